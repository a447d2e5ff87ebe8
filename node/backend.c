#include "node/backend.h"

#include "node/mismatch.h"
#include "node/scans.h"

static bool run_admin_command(void *owner, struct tl_admin_command *command) {
    struct tl_channel *channel = owner;
    switch (command->request->ticket.kind) {
    case TL_REQUEST_BACKUP:
        return tl_backup_run(channel, command);
    case TL_REQUEST_ACCEPT_CLOCK:
        tl_replica_accept_clocks(channel->node->replica);
        return true;
    default:
        return tl_members_run(channel->node, command);
    }
}

static const char *make_verifier(struct tl_str password, struct tl_arena *arena,
                                 struct tl_fault *fault) {
    struct tl_verifier verifier;
    return tl_verifier_make(password, &verifier, fault)
               ? tl_arena_copy(arena, tl_str_of(tl_verifier_print(&verifier).text)).data
               : NULL;
}

const struct tl_engine_host tl_node_host = {run_admin_command, make_verifier};

struct tl_session *tl_channel_session(struct tl_channel *channel) {
    if (channel->session == NULL) {
        channel->session = tl_engine_join(channel->node->engine, channel, channel->address);
    }
    return channel->session;
}

/* Every reply within a session waits for a read index. The history needs no leader, but a client
 * takes any such reply as a sign that its lease was renewed. */
struct tl_response tl_channel_respond(struct tl_channel *channel, const struct tl_reply *reply) {
    bool waits = reply != NULL && channel->session != NULL;
    return (struct tl_response){reply,
                                waits ? tl_replica_request_read_index(channel->node->replica) : 0};
}

void tl_node_poll_engine(struct tl_node *node) {
    struct tl_engine_event event;
    while (node->engine != NULL && tl_engine_poll(node->engine, &event)) {
        struct tl_channel *channel = event.owner;
        switch (event.kind) {
        case TL_ENGINE_REPLY:
            tl_connection_reply(channel->conn, tl_channel_respond(channel, event.reply));
            break;
        case TL_ENGINE_NOTIFICATION:
            tl_connection_notify(channel->conn);
            break;
        case TL_ENGINE_ENDED:
            tl_connection_terminate(channel->conn);
            break;
        }
    }
}

static int64_t refresh(void *node) {
    return tl_node_refresh(node);
}

static int64_t now_ns(void *node) {
    return tl_node_time_ns(node);
}

static const struct tl_cluster_state *cluster(void *node) {
    return tl_node_cluster(node);
}

static bool needs_login(void *node) {
    return tl_logins_are_required(((struct tl_node *)node)->logins);
}

static struct tl_channel *open_channel(void *node, struct tl_connection *conn, const char *address,
                                       bool logs_in_first) {
    struct tl_channel *channel = TL_NEW(struct tl_channel);
    *channel = (struct tl_channel){
        .node = node, .conn = conn, .address = address, .logged_in = logs_in_first};
    LIST_INSERT_HEAD(&channel->node->channels, channel, in_node);
    return channel;
}

static void end_session(struct tl_channel *channel) {
    tl_channel_drop_queries(channel, NULL);
    if (channel->session != NULL) {
        tl_engine_leave(channel->node->engine, channel->session);
        channel->session = NULL;
    }
}

static void close_channel(struct tl_channel *channel) {
    tl_mismatch_forget(channel->node, channel->conn);
    tl_backup_forget(channel);
    LIST_REMOVE(channel, in_node);
    free(channel->claim.role);
    free(channel);
}

static struct tl_response submit(struct tl_channel *channel, const struct tl_request *request) {
    struct tl_engine *engine = channel->node->engine;
    enum tl_request_kind kind = request->ticket.kind;
    channel->node->tally.requests[kind]++;
    if (kind == TL_REQUEST_HISTORY) {
        return tl_channel_respond(channel, tl_channel_query(channel, request));
    }
    if (kind == TL_REQUEST_CANCEL) {
        tl_channel_cancel_query(channel, request->cancelled_id);
    } else if (kind == TL_REQUEST_DISCARD) {
        channel->session = tl_engine_discard(engine, tl_channel_session(channel));
    }
    return tl_channel_respond(channel,
                              tl_engine_execute(engine, tl_channel_session(channel), request));
}

static struct tl_response submit_merged(struct tl_channel *channel,
                                        const struct tl_request *request, size_t count) {
    struct tl_node *node = channel->node;
    const struct tl_reply *reply = channel->session != NULL
                                       ? tl_engine_attempt(node->engine, channel->session, request)
                                       : NULL;
    node->tally.requests[request->ticket.kind] += reply != NULL ? count : 0;
    return tl_channel_respond(channel, reply);
}

static struct tl_response refuse(struct tl_channel *channel, uint64_t id,
                                 const struct tl_fault *fault) {
    struct tl_session *session = tl_channel_session(channel);
    return tl_channel_respond(channel, tl_engine_refuse(channel->node->engine, session, id, fault));
}

static bool cancel(struct tl_channel *channel, uint64_t id) {
    if (channel->session != NULL) {
        tl_engine_cancel(channel->node->engine, channel->session, id);
    }
    return tl_channel_cancel_query(channel, id);
}

/* Any request that waits, other than a `next`, may have changed something. */
static void abort_waiting(void *owner, struct tl_ticket ticket) {
    struct tl_channel *channel = owner;
    tl_connection_abort(channel->conn, ticket.id, ticket.kind != TL_REQUEST_NEXT);
}

static void abort_channel(struct tl_channel *channel) {
    if (channel->session != NULL) {
        tl_engine_each_waiting(channel->session, abort_waiting);
        tl_channel_drop_queries(channel, tl_connection_abort);
        channel->session = NULL;
    }
}

static bool is_blocked(const struct tl_channel *channel) {
    return channel->session != NULL && tl_engine_is_blocked(channel->session);
}

static struct tl_session_status status(const struct tl_channel *channel) {
    return channel->session != NULL ? tl_engine_status(channel->session)
                                    : (struct tl_session_status){0};
}

static void renew_lease(struct tl_channel *channel) {
    if (channel->session != NULL) {
        tl_engine_heard(channel->node->engine, channel->session);
    }
}

static bool wants_part(void *channel, uint64_t id) {
    return tl_connection_wants_part(((struct tl_channel *)channel)->conn, id);
}

static void resume(struct tl_channel *channel) {
    if (channel->session != NULL) {
        tl_engine_continue(channel->node->engine, channel->session, wants_part);
    }
}

static struct tl_response next_notification(struct tl_channel *channel) {
    struct tl_session *session = channel->session;
    return tl_channel_respond(
        channel, session != NULL ? tl_engine_notification(channel->node->engine, session) : NULL);
}

static bool authenticate(struct tl_channel *channel, struct tl_hello *hello, bool for_session,
                         struct tl_fault *fault) {
    struct tl_node *node = channel->node;
    bool matched = tl_logins_check(node->logins, hello->user, hello->password, &hello->login,
                                   &node->verifier, fault);
    if (!for_session) {
        tl_logins_claim(node->logins, hello->user, &channel->claim);
        channel->logged_in = matched;
    }
    if (!matched && for_session) {
        tl_node_note_bad_login(node, channel->address);
    } else if (!matched) {
        tl_mismatch_add(node, channel->address, &channel->claim, NULL, NULL);
    }
    return matched;
}

static bool find_verifier(struct tl_channel *channel, struct tl_str user,
                          struct tl_verifier *verifier) {
    tl_logins_claim(channel->node->logins, user, &channel->claim);
    return tl_logins_find(channel->node->logins, user, verifier);
}

static void refuse_login(void *conn, const char *doubt) {
    tl_connection_refuse_login(conn, doubt);
}

static void note_mismatch(struct tl_channel *channel) {
    tl_mismatch_add(channel->node, channel->address, &channel->claim, refuse_login, channel->conn);
}

const struct tl_backend tl_local_backend = {.refresh = refresh,
                                            .now_ns = now_ns,
                                            .cluster = cluster,
                                            .needs_login = needs_login,
                                            .open = open_channel,
                                            .end_session = end_session,
                                            .close = close_channel,
                                            .submit = submit,
                                            .submit_merged = submit_merged,
                                            .refuse = refuse,
                                            .cancel = cancel,
                                            .abort = abort_channel,
                                            .is_blocked = is_blocked,
                                            .status = status,
                                            .renew_lease = renew_lease,
                                            .resume = resume,
                                            .next_notification = next_notification,
                                            .authenticate = authenticate,
                                            .find_verifier = find_verifier,
                                            .note_mismatch = note_mismatch};
