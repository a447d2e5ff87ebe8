/* A link that speaks PostgreSQL's protocol.
 *
 * What it writes in one turn is held back as one reply, so an Execute's answer and the messages
 * around it leave in one write. */
#include "base/hash.h"
#include "node/link.h"
#include "node/login.h"
#include "node/mismatch.h"
#include "node/scans.h"
#include "rpc/pg/pg.h"

/* Process ids start far above those of sessions, so that neither is taken for the other. */
enum { PROCESS_MIN = 1 << 30 };

struct tl_pg_link {
    struct tl_link *link;
    struct tl_pg *connection;
    struct tl_pg_key key;
    UT_hash_handle hh;

    struct tl_buf written;     /* in this turn */
    struct tl_held_reply held; /* what that rests on */
    bool consulted;            /* the engine had a part in it */
    struct tl_reply completed;
    bool in_doubt; /* while it is deposed */
};

static const struct tl_reply *note_reply(struct tl_link *link, const struct tl_reply *reply) {
    struct tl_pg_link *pg = link->pg;
    pg->consulted |= link->session != NULL;
    pg->held.needs = reply->needs > pg->held.needs ? reply->needs : pg->held.needs;
    if (reply->wrote != 0 && (pg->held.wrote == 0 || reply->wrote < pg->held.wrote)) {
        pg->held.wrote = reply->wrote;
    }
    return tl_link_complete(link, reply, &pg->completed);
}

static void hold_written(struct tl_link *link, bool is_news) {
    struct tl_pg_link *pg = link->pg;
    if (pg->written.size > 0) {
        tl_buf_append(&link->outbox.bytes, pg->written.data, pg->written.size);
        pg->held.size = pg->written.size;
        pg->held.answers = !is_news;
        tl_link_hold(link, pg->held, pg->consulted);
        tl_buf_consume(&pg->written, pg->written.size);
        tl_link_trim(link, &pg->written);
    }
    pg->held = (struct tl_held_reply){0};
    pg->consulted = false;
}

static bool leads(void *owner, const char **leader) {
    struct tl_node *node = ((struct tl_link *)owner)->node;
    *leader = node->engine == NULL ? tl_node_cluster(node)->leader : NULL;
    return node->engine != NULL;
}

static const char *waiting(void *owner) {
    return tl_node_cluster(((struct tl_link *)owner)->node)->waiting;
}

static const struct tl_reply *execute(void *owner, const struct tl_request *request) {
    struct tl_link *link = owner;
    link->logged_in = true; /* no statement gets here before that */
    if (request->ticket.kind == TL_REQUEST_DISCARD) {
        link->session = tl_engine_discard(link->node->engine, tl_link_session(link));
    }
    const struct tl_reply *reply = request->ticket.kind == TL_REQUEST_HISTORY
                                       ? tl_link_query(link, request)
                                       : tl_link_execute(link, request);
    return reply != NULL ? note_reply(link, reply) : NULL;
}

static void withdraw(void *owner, uint64_t id) {
    struct tl_link *link = owner;
    tl_link_cancel_query(link, id);
    if (link->session != NULL) {
        tl_engine_cancel(link->node->engine, link->session, id);
    }
}

static enum tl_transaction_status transaction(void *owner) {
    return tl_engine_transaction(((struct tl_link *)owner)->session);
}

static struct tl_pg_link *find_process(const struct tl_node *node, uint32_t process) {
    struct tl_pg_link *found;
    HASH_FIND(hh, node->pg_links, &process, sizeof process, found);
    return found;
}

static uint64_t find_session(void *owner, int64_t process) {
    const struct tl_link *link = owner;
    const struct tl_pg_link *target =
        process == (uint32_t)process ? find_process(link->node, (uint32_t)process) : NULL;
    return link->session != NULL && target != NULL && target->link->session != NULL
               ? tl_engine_session_id(target->link->session)
               : 0;
}

static void cancel(void *owner, struct tl_pg_key key) {
    struct tl_pg_link *target = find_process(((struct tl_link *)owner)->node, key.process);
    if (target != NULL && target->key.secret == key.secret && !target->link->closing) {
        tl_pg_cancel(target->connection);
        hold_written(target->link, false);
        tl_link_enlist(target->link, TL_LINKS_RUNNABLE);
    }
}

static bool find_verifier(void *owner, struct tl_str user, struct tl_verifier *verifier) {
    struct tl_link *link = owner;
    tl_logins_claim(link->node->logins, user, &link->claim);
    return tl_logins_find(link->node->logins, user, verifier);
}

static void refuse_login(void *owner, const char *doubt) {
    struct tl_link *link = owner;
    if (!link->closing) {
        tl_pg_refuse_login(link->pg->connection, doubt);
        hold_written(link, false);
        tl_link_begin_closing(link);
    }
}

static void note_mismatch(void *owner) {
    struct tl_link *link = owner;
    tl_mismatch_add(link->node, link->address, &link->claim, refuse_login, link);
}

static bool take_place(void *link, struct tl_str user, struct tl_fault *fault) {
    return tl_link_take_place(link, user, fault);
}

static void open_link(struct tl_link *link) {
    static const struct tl_pg_host host = {leads,         waiting,     execute,       withdraw,
                                           transaction,   cancel,      find_verifier, take_place,
                                           note_mismatch, find_session};
    struct tl_node *node = link->node;
    struct tl_pg_link *pg = link->pg = TL_NEW(struct tl_pg_link);
    pg->link = link;
    /* It is drawn, so that one from another node, or from before a restart, names no one here. */
    do {
        memcpy(&pg->key, tl_random_digest().bytes, sizeof pg->key);
        pg->key.process = pg->key.process % PROCESS_MIN + PROCESS_MIN;
    } while (find_process(node, pg->key.process) != NULL);

    HASH_ADD(hh, node->pg_links, key.process, sizeof pg->key.process, pg);
    pg->connection =
        tl_pg_open((struct tl_pg_setup){.host = &host,
                                        .owner = link,
                                        .key = pg->key,
                                        .out = &pg->written,
                                        .scratch = &node->scratch,
                                        .pooled_bytes = &node->pg_pooled_bytes,
                                        .message_size_max = node->config.max_message_bytes,
                                        .list_max = node->config.max_collections_per_call,
                                        .prepared_max = node->config.max_session_objects});
    struct tl_fault fault;
    if (!tl_node_needs_login(node) && !tl_link_take_place(link, TL_STR(""), &fault)) {
        tl_pg_turn_away(pg->connection, fault.message);
    }
}

static void close_link(struct tl_link *link) {
    tl_mismatch_forget(link->node, link);
    HASH_DEL(link->node->pg_links, link->pg);
    tl_pg_close(link->pg->connection);
    tl_buf_free(&link->pg->written);
    free(link->pg);
}

static struct tl_link_step step(struct tl_link *link, struct tl_str input) {
    struct tl_pg_link *pg = link->pg;
    struct tl_link_step step = {.stalled = true};
    if (link->node->engine != NULL || !tl_link_park(link)) {
        step.stalled = step.hungry = !tl_pg_step(pg->connection, input, &step.size);
    }
    if (pg->written.size >= TL_BACKLOG_MAX || tl_pg_is_over(pg->connection)) {
        hold_written(link, false);
    }
    if (tl_pg_is_over(pg->connection)) {
        tl_link_begin_closing(link);
    }
    return step;
}

static bool is_blocked(const struct tl_link *link) {
    return tl_pg_is_busy(link->pg->connection);
}

static void end_turn(struct tl_link *link, size_t done) {
    (void)done;
    hold_written(link, false);
    /* No client of this protocol half-closes its connection, so this one is gone. */
    if (link->input_ended && is_blocked(link)) {
        tl_link_begin_closing(link);
    }
}

static bool wants_news(const struct tl_link *link) {
    return tl_pg_wants_news(link->pg->connection);
}

static bool wants_part(void *link, uint64_t id) {
    return tl_pg_awaits(((struct tl_link *)link)->pg->connection, id);
}

static void post(struct tl_link *link, const struct tl_reply *reply) {
    bool is_news = reply->interim;
    tl_pg_reply(link->pg->connection, note_reply(link, reply));
    hold_written(link, is_news);
    if (!is_blocked(link)) {
        tl_link_enlist(link, TL_LINKS_RUNNABLE);
    }
}

static void refuse(struct tl_link *link, const struct tl_fault *fault) {
    tl_pg_end(link->pg->connection, fault);
    hold_written(link, false);
}

static void tell_ended(struct tl_link *link) {
    tl_pg_terminate(link->pg->connection);
    hold_written(link, false);
}

static void note_recalled(void *owner, uint64_t id, bool in_doubt) {
    (void)id;
    ((struct tl_link *)owner)->pg->in_doubt |= in_doubt;
}

static void note_waiting(void *link, struct tl_ticket ticket) {
    note_recalled(link, ticket.id, tl_waiter_is_in_doubt(ticket));
}

/* Drivers look for the leader only when they connect, so the connection ends. */
static void depose(struct tl_link *link) {
    if (link->session == NULL && !tl_outbox_is_holding(&link->outbox)) {
        return;
    }
    tl_outbox_recall(&link->outbox, link->node->released_round, link->node->proposed, note_recalled,
                     link);
    if (link->session != NULL) {
        tl_engine_each_waiting(link->session, note_waiting);
    }
    struct tl_fault fault;
    tl_link_explain_not_leader(link, link->pg->in_doubt, &fault);
    refuse(link, &fault);
    tl_link_drop_queries(link, NULL);
    link->closing = true;
}

const struct tl_link_protocol tl_link_pg = {.open = open_link,
                                            .step = step,
                                            .end_turn = end_turn,
                                            .is_blocked = is_blocked,
                                            .wants_news = wants_news,
                                            .wants_part = wants_part,
                                            .tell_ended = tell_ended,
                                            .post = post,
                                            .refuse = refuse,
                                            .depose = depose,
                                            .close = close_link};
