/* A connection's replies: into the outbox, and out of it. */
#include "base/log.h"
#include "base/number.h"
#include "rpc/frontend/connection.h"
#include "rpc/frontend/link.h"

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
    room->identity = reply->identity != NULL ? reply->identity : &room->cluster->identity;
    return room;
}

void tl_frontend_explain_no_leader(struct tl_frontend *frontend, struct tl_fault *fault) {
    const struct tl_cluster_state *cluster = frontend->host->cluster(frontend->context);
    /* A proxy's clients are to come back to it, and may have no way to a node. */
    const char *leader = frontend->host->follow != NULL ? cluster->leader : NULL;
    if (leader != NULL && strcmp(leader, cluster->address) != 0) {
        tl_fault_set(fault, TL_FAULT_NOT_LEADER,
                     "%s is not the leader, and has no link to it; connect to %s", cluster->address,
                     leader);
    } else {
        tl_fault_set(
            fault, TL_FAULT_NOT_LEADER, "%s knows of no leader that serves: %s", cluster->address,
            cluster->waiting != NULL ? cluster->waiting
                                     : "an election is under way, or a majority is out of reach");
    }
    fault->leader = leader;
}

void tl_connection_explain_mismatch(struct tl_connection *conn, const char *doubt,
                                    struct tl_fault *fault) {
    const struct tl_cluster_state *cluster = tl_connection_cluster(conn);
    if (doubt == NULL) {
        tl_fault_set(fault, TL_FAULT_PERMISSION_DENIED,
                     "the role's password is wrong, or there is no such role");
    } else if (cluster->leader == NULL) {
        tl_frontend_explain_no_leader(conn->frontend, fault);
    } else {
        tl_fault_set(fault, TL_FAULT_NOT_LEADER, "%s cannot check the login now: %s",
                     cluster->address, doubt);
        fault->leader = cluster->leader;
    }
}

bool tl_reply_ends_connection(const struct tl_reply *reply) {
    return reply->shape == TL_SHAPE_FAULT && reply->ticket.kind == TL_REQUEST_HELLO &&
           (reply->fault->code == TL_FAULT_WENT_BACK ||
            reply->fault->code == TL_FAULT_WRONG_CLUSTER);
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
void tl_frontend_note_lost_log(struct tl_frontend *frontend, const char *address) {
    int64_t now_ns = tl_frontend_now_ns(frontend);
    frontend->rollbacks++;
    if (now_ns >= frontend->next_rollback_warning_ns) {
        frontend->next_rollback_warning_ns = now_ns + TL_SECOND_NS;
        tl_log(TL_LOG_ERROR,
               "refused the client at %s: it has seen a part of the log that this cluster lacks. "
               "The nodes' data was rolled back, so timestamps may be issued again: stop the "
               "cluster, and run `tideline recover` with floors",
               address);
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
            conn->saw_lost_log = false;
            tl_frontend_note_lost_log(conn->frontend, conn->address);
        }
    }
}

void tl_connection_hold_reply(struct tl_connection *conn, struct tl_held_reply held) {
    tl_outbox_hold(&conn->outbox, held);
    tl_connection_enlist(conn, TL_CONNECTIONS_HOLDING);
    if (held.read_index <= conn->frontend->confirmed) {
        release(conn, conn->frontend->confirmed, conn->frontend->committed);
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
    tl_links_release(frontend);
}

bool tl_frontend_is_holding(const struct tl_frontend *frontend) {
    return tl_frontend_has(frontend, TL_CONNECTIONS_HOLDING) || tl_links_are_holding(frontend);
}

void tl_frontend_step_down(struct tl_frontend *frontend) {
    tl_links_resign(frontend);
    struct tl_connection *conn;
    while ((conn = tl_frontend_pop(frontend, TL_CONNECTIONS_HOLDING)) != NULL) {
        conn->saw_lost_log = false;
        tl_outbox_recall(&conn->outbox);
        tl_connection_enlist(conn, TL_CONNECTIONS_READY);
    }
    frontend->confirmed = frontend->committed = 0;
}
