/* A connection's replies: into the outbox, and out of it or replaced by errors. */
#include "base/log.h"
#include "base/number.h"
#include "base/sabotage.h"
#include "rpc/frontend/connection.h"

const struct tl_reply *tl_connection_complete(struct tl_connection *conn,
                                              const struct tl_reply *reply, struct tl_reply *room) {
    if (reply->shape == TL_SHAPE_FAULT) {
        conn->frontend->faults[reply->fault->code]++;
    }
    if (reply->shape != TL_SHAPE_WELCOME && reply->shape != TL_SHAPE_CLUSTER) {
        return reply;
    }
    *room = *reply;
    room->cluster = tl_connection_cluster(conn);
    return room;
}

void tl_connection_explain_not_leader(struct tl_connection *conn, bool in_doubt,
                                      struct tl_fault *fault) {
    const struct tl_cluster_state *cluster = tl_connection_cluster(conn);
    if (in_doubt) {
        tl_fault_set(fault, TL_FAULT_UNAVAILABLE,
                     "%s stopped leading with this request under way, so it may or may not have "
                     "taken effect; connect to the new leader",
                     cluster->address);
    } else if (cluster->leader != NULL && strcmp(cluster->leader, cluster->address) != 0) {
        tl_fault_set(fault, TL_FAULT_NOT_LEADER, "%s is not the leader; connect to %s",
                     cluster->address, cluster->leader);
    } else if (conn->state == TL_CONNECTION_SESSION_LOST) {
        tl_fault_set(fault, TL_FAULT_NOT_LEADER,
                     "this session ended when %s stopped leading; connect again", cluster->address);
    } else {
        tl_fault_set(fault, TL_FAULT_NOT_LEADER, "%s knows of no leader that serves: %s",
                     cluster->address,
                     cluster->waiting != NULL ? cluster->waiting : "try again in a moment");
    }
    fault->leader = cluster->leader;
}

void tl_connection_post_notifications(struct tl_connection *conn) {
    const struct tl_protocol *protocol = conn->protocol;
    /* While one notification is on its way, later moves merge into the next. */
    if (conn->outbox.held_notifications > 0 || conn->outbox.released > 0) {
        return;
    }
    while (conn->has_notifications && !tl_connection_is_backed_up(conn) &&
           (protocol->wants_notifications == NULL || protocol->wants_notifications(conn))) {
        struct tl_response response = conn->backend->next_notification(conn->channel);
        conn->has_notifications = response.reply != NULL;
        if (response.reply != NULL) {
            protocol->post(conn, response);
        }
    }
}

/* Only a confirmed refusal counts: a leader that has been replaced lacks its successor's log. */
static void note_lost_log(struct tl_connection *conn) {
    struct tl_frontend *frontend = conn->frontend;
    int64_t now_ns = tl_frontend_now_ns(frontend);
    conn->saw_lost_log = false;
    frontend->rollbacks++;
    if (now_ns >= frontend->next_rollback_warning_ns) {
        frontend->next_rollback_warning_ns = now_ns + TL_SECOND_NS;
        tl_log(TL_LOG_ERROR,
               "refused the client at %s: it has seen a part of the log that this cluster lacks. "
               "The nodes' data was rolled back, so timestamps may be issued again: stop the "
               "cluster, and run `tideline recover` with floors",
               conn->address);
    }
}

static void release(struct tl_connection *conn, uint64_t confirmed, uint64_t committed) {
    if (!tl_outbox_release(&conn->outbox, confirmed, committed)) {
        return;
    }
    tl_connection_enlist(conn, TL_CONNECTIONS_READY);
    if (!tl_outbox_is_holding(&conn->outbox)) {
        tl_connection_delist(conn, TL_CONNECTIONS_HOLDING);
        if (conn->saw_lost_log) {
            note_lost_log(conn);
        }
    }
}

void tl_connection_hold_reply(struct tl_connection *conn, struct tl_held_reply held) {
    tl_outbox_hold(&conn->outbox, held);
    tl_connection_enlist(conn, TL_CONNECTIONS_HOLDING);
    if (held.read_index == 0) {
        release(conn, 0, 0);
    } else if (TL_SABOTAGED("confirmation")) {
        release(conn, UINT64_MAX, conn->frontend->committed);
    }
}

void tl_frontend_release(struct tl_frontend *frontend, uint64_t confirmed, uint64_t committed) {
    if (confirmed == frontend->confirmed && committed == frontend->committed) {
        return;
    }
    frontend->confirmed = confirmed;
    frontend->committed = committed;
    struct tl_connection_entry *entry = TAILQ_FIRST(&frontend->lists[TL_CONNECTIONS_HOLDING]),
                               *next;
    for (; entry != NULL; entry = next) {
        next = TAILQ_NEXT(entry, next);
        release(entry->conn, confirmed, committed);
    }
}

void tl_connection_abort(struct tl_connection *conn, uint64_t id, bool in_doubt) {
    conn->protocol->abort(conn, id, in_doubt);
}

static void step_down(struct tl_connection *conn, uint64_t proposed) {
    struct tl_session_status session = conn->backend->status(conn->channel);
    if (session.id == 0 && !tl_outbox_is_holding(&conn->outbox)) {
        return;
    }
    if (session.id != 0) {
        conn->state = TL_CONNECTION_SESSION_LOST;
        tl_connection_enlist(conn, TL_CONNECTIONS_RUNNABLE);
    }
    conn->saw_lost_log = conn->has_notifications = false;
    tl_connection_delist(conn, TL_CONNECTIONS_HOLDING);
    tl_connection_enlist(conn, TL_CONNECTIONS_READY);
    tl_outbox_recall(&conn->outbox, conn->frontend->confirmed, proposed, conn->protocol->abort,
                     conn);
    conn->backend->abort(conn->channel);
    if (conn->protocol->step_down != NULL) {
        conn->protocol->step_down(conn);
    }
    /* A client that only listens would never learn that its watch is over. */
    if (session.watching) {
        tl_connection_begin_closing(conn);
    }
}

void tl_frontend_step_down(struct tl_frontend *frontend, uint64_t proposed) {
    const struct tl_connection_entry *entry;
    TAILQ_FOREACH (entry, &frontend->lists[TL_CONNECTIONS_ALL], next) {
        step_down(entry->conn, proposed);
    }
    frontend->confirmed = frontend->committed = 0;
}
