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
        channel->session = tl_engine_join(channel->node->engine, channel, channel->setup.address);
        tl_engine_carry(channel->session, channel->setup.use == TL_CHANNEL_FOR_LINK);
    }
    return channel->session;
}

/* `reply` may be NULL. */
static void follow_pipeline(struct tl_channel *channel, const struct tl_reply *reply) {
    if (channel->under_way != 0 && reply != NULL && reply->ticket.id == channel->under_way &&
        !reply->interim) {
        channel->succeeded = reply->shape != TL_SHAPE_FAULT ? channel->under_way : 0;
        channel->under_way = 0;
    }
}

static void follow_parts(struct tl_channel *channel, const struct tl_reply *reply) {
    if (reply->partial && reply->ticket.streamed) {
        channel->unrepeatable = (struct tl_unrepeatable){true, reply->ticket.id};
    } else if (!reply->partial && reply->ticket.id == channel->unrepeatable.id) {
        channel->unrepeatable.unanswered = false;
    }
}

bool tl_node_has_long_work(const struct tl_node *node) {
    const struct tl_channel *channel;
    LIST_FOREACH (channel, &node->channels, in_node) {
        if (channel->session != NULL &&
            (channel->unrepeatable.unanswered || channel->backup != NULL)) {
            return true;
        }
    }
    return false;
}

/* Every reply within a session waits for a read index. The history needs no leader, but a client
 * takes any such reply as a sign that its lease was renewed. */
struct tl_response tl_channel_respond(struct tl_channel *channel, const struct tl_reply *reply) {
    follow_pipeline(channel, reply);
    if (reply != NULL) {
        follow_parts(channel, reply);
    }
    bool waits = reply != NULL && channel->session != NULL;
    return (struct tl_response){
        reply, waits ? tl_replica_request_confirmation(channel->node->replica) : 0};
}

/* For the answer that a request gets as it runs, of which a follower's term can be the proof. One
 * that comes later may show what happened after that term was read. */
static struct tl_response respond_at_once(struct tl_channel *channel,
                                          const struct tl_reply *reply) {
    if (reply == NULL || reply->interim || channel->setup.member == NULL) {
        return tl_channel_respond(channel, reply);
    }
    follow_pipeline(channel, reply);
    return (struct tl_response){
        reply, tl_node_as_host.request_read_index(channel->node, channel->setup.member)};
}

void tl_node_poll_engine(struct tl_node *node) {
    struct tl_engine_event event;
    while (node->engine != NULL && tl_engine_poll(node->engine, &event)) {
        struct tl_channel *channel = event.owner;
        const struct tl_channel_setup *setup = &channel->setup;
        switch (event.kind) {
        case TL_ENGINE_REPLY:
            setup->caller->reply(setup->owner, tl_channel_respond(channel, event.reply));
            break;
        case TL_ENGINE_NOTIFICATION:
            setup->caller->wake(setup->owner);
            break;
        case TL_ENGINE_ENDED:
            setup->caller->terminate(setup->owner, NULL);
            break;
        }
    }
}

static struct tl_channel *open_channel(void *node, struct tl_channel_setup setup) {
    struct tl_channel *channel = TL_NEW(struct tl_channel);
    *channel = (struct tl_channel){.node = node, .setup = setup, .logged_in = setup.logs_in_first};
    LIST_INSERT_HEAD(&channel->node->channels, channel, in_node);
    return channel;
}

/* After a step-down the session is the past engine's to free. */
static void end_session(struct tl_channel *channel, bool may_resume) {
    struct tl_engine *engine = channel->node->engine;
    tl_channel_drop_queries(channel);
    if (channel->session != NULL && engine != NULL) {
        if (channel->waives_grace) {
            tl_engine_waive_grace(engine, channel->session);
        }
        (may_resume ? tl_engine_detach : tl_engine_leave)(engine, channel->session);
    }
    channel->session = NULL;
    channel->unrepeatable.unanswered = false;
}

static void waive_grace(struct tl_channel *channel) {
    channel->waives_grace = true;
}

static void close_channel(struct tl_channel *channel) {
    tl_mismatch_forget(channel->node, channel->setup.owner);
    tl_channel_forget_catch_up(channel);
    tl_buf_free(&channel->cancelled);
    tl_backup_forget(channel);
    LIST_REMOVE(channel, in_node);
    free(channel->claim.role);
    free(channel);
}

static bool end_request(struct tl_channel *channel, uint64_t id, bool *was_query) {
    *was_query = tl_channel_cancel_query(channel, id);
    return (channel->session != NULL &&
            tl_engine_cancel(channel->node->engine, channel->session, id)) ||
           *was_query;
}

/* Its place among the ids that were cancelled ahead; or NULL. */
static char *find_cancelled(const struct tl_channel *channel, uint64_t id) {
    for (size_t at = 0; at < channel->cancelled.size; at += sizeof id) {
        if (memcmp(channel->cancelled.data + at, &id, sizeof id) == 0) {
            return channel->cancelled.data + at;
        }
    }
    return NULL;
}

/* A request that has yet to run may be the one that comes to hold up its own `cancel`. */
static bool cancel(struct tl_channel *channel, uint64_t id) {
    enum { CANCELLED_MAX = 1024 };
    bool was_query;
    if (!end_request(channel, id, &was_query) && channel->setup.use != TL_CHANNEL_FOR_LOGIN &&
        channel->cancelled.size < CANCELLED_MAX * sizeof id &&
        find_cancelled(channel, id) == NULL) {
        tl_buf_append(&channel->cancelled, &id, sizeof id);
    }
    return was_query;
}

static struct tl_response refuse(struct tl_channel *channel, uint64_t id,
                                 const struct tl_fault *fault) {
    struct tl_session *session = tl_channel_session(channel);
    return respond_at_once(channel, tl_engine_refuse(channel->node->engine, session, id, fault));
}

static bool is_blocked(const struct tl_channel *channel) {
    return channel->session != NULL &&
           (channel->under_way != 0 || tl_engine_is_blocked(channel->session));
}

static struct tl_response submit(struct tl_channel *channel, const struct tl_request *request,
                                 struct tl_str source) {
    (void)source;
    struct tl_engine *engine = channel->node->engine;
    enum tl_request_kind kind = request->ticket.kind;
    bool was_query;
    if (request->after != 0 && request->after != channel->succeeded) {
        struct tl_fault fault;
        tl_fault_set(&fault, TL_FAULT_CANCELLED, "the statement before this one has failed");
        return refuse(channel, request->ticket.id, &fault);
    }
    channel->under_way = request->pipelined ? request->ticket.id : 0;
    channel->node->tally.requests[kind] += request->hello == NULL || request->hello->carry == 0;
    if (kind == TL_REQUEST_HISTORY) {
        return tl_channel_respond(channel, tl_channel_query(channel, request));
    }
    if (kind == TL_REQUEST_CANCEL) {
        char *noted = find_cancelled(channel, request->cancelled_id);
        if (noted != NULL) {
            channel->cancelled.size -= sizeof request->cancelled_id;
            memmove(noted, channel->cancelled.data + channel->cancelled.size,
                    sizeof request->cancelled_id);
        }
        tl_channel_cancel_query(channel, request->cancelled_id);
    } else if (kind == TL_REQUEST_DISCARD) {
        channel->session = tl_engine_discard(engine, tl_channel_session(channel));
    }
    const struct tl_reply *reply = tl_engine_execute(engine, tl_channel_session(channel), request);
    if (reply == NULL && tl_request_rules[kind].effect == TL_EFFECT_UNREPEATABLE) {
        channel->unrepeatable = (struct tl_unrepeatable){true, request->ticket.id};
    }
    if (is_blocked(channel) && find_cancelled(channel, request->ticket.id) != NULL) {
        end_request(channel, request->ticket.id, &was_query);
    }
    return respond_at_once(channel, reply);
}

static struct tl_response submit_merged(struct tl_channel *channel,
                                        const struct tl_request *request, size_t count,
                                        struct tl_str sources) {
    (void)sources;
    struct tl_node *node = channel->node;
    const struct tl_reply *reply = channel->session != NULL
                                       ? tl_engine_attempt(node->engine, channel->session, request)
                                       : NULL;
    node->tally.requests[request->ticket.kind] += reply != NULL ? count : 0;
    return respond_at_once(channel, reply);
}

static struct tl_session_status status(const struct tl_channel *channel) {
    return channel->session != NULL
               ? tl_engine_status(channel->session)
               : (struct tl_session_status){.busy = !LIST_EMPTY(&channel->queries)};
}

static void renew_lease(struct tl_channel *channel) {
    if (channel->session != NULL) {
        tl_engine_heard(channel->node->engine, channel->session);
    }
}

static bool wants_part(void *owner, uint64_t id) {
    const struct tl_channel *channel = owner;
    return channel->setup.caller->wants_part(channel->setup.owner, id);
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

const struct tl_backend tl_local_backend = {.open = open_channel,
                                            .end_session = end_session,
                                            .waive_grace = waive_grace,
                                            .close = close_channel,
                                            .submit = submit,
                                            .submit_merged = submit_merged,
                                            .refuse = refuse,
                                            .cancel = cancel,
                                            .is_blocked = is_blocked,
                                            .status = status,
                                            .renew_lease = renew_lease,
                                            .resume = resume,
                                            .next_notification = next_notification};
