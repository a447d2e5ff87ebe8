/* A link's replies: into the outbox, and out of it or replaced by errors. */
#include "base/log.h"
#include "base/sabotage.h"
#include "node/link.h"

const struct tl_reply *tl_link_complete(struct tl_link *link, const struct tl_reply *reply,
                                        struct tl_reply *room) {
    if (reply->shape == TL_SHAPE_FAULT) {
        link->node->tally.faults[reply->fault->code]++;
    }
    if (reply->shape != TL_SHAPE_WELCOME && reply->shape != TL_SHAPE_CLUSTER) {
        return reply;
    }
    *room = *reply;
    room->cluster = tl_node_cluster(link->node);
    return room;
}

void tl_link_hold(struct tl_link *link, struct tl_held_reply held, bool confirmed) {
    held.round = confirmed ? tl_replica_request_round(link->node->replica) : 0;
    tl_outbox_hold(&link->outbox, held);
    tl_link_enlist(link, TL_LINKS_HOLDING);
    if (!confirmed) {
        tl_link_release(link, 0, 0);
    } else if (TL_SABOTAGED("confirmation")) {
        tl_link_release(link, UINT64_MAX, link->node->released_batch);
    }
}

void tl_link_explain_not_leader(struct tl_link *link, bool maybe_took_effect,
                                struct tl_fault *fault) {
    const struct tl_cluster_state *cluster = tl_node_cluster(link->node);
    if (maybe_took_effect) {
        tl_fault_set(fault, TL_FAULT_UNAVAILABLE,
                     "%s stopped leading with this request under way, so it may or may not have "
                     "taken effect; connect to the new leader",
                     cluster->address);
    } else if (cluster->leader != NULL && strcmp(cluster->leader, cluster->address) != 0) {
        tl_fault_set(fault, TL_FAULT_NOT_LEADER, "%s is not the leader; connect to %s",
                     cluster->address, cluster->leader);
    } else if (link->deposed) {
        tl_fault_set(fault, TL_FAULT_NOT_LEADER,
                     "this session ended when %s stopped leading; connect again", cluster->address);
    } else {
        tl_fault_set(fault, TL_FAULT_NOT_LEADER, "%s knows of no leader that serves: %s",
                     cluster->address,
                     cluster->waiting != NULL ? cluster->waiting : "try again in a moment");
    }
    fault->leader = cluster->leader;
}

void tl_link_post_news(struct tl_link *link) {
    /* While one is on its way, later moves merge into the next. */
    if (!link->has_news || link->session == NULL || link->outbox.held_notifications > 0 ||
        link->outbox.released > 0) {
        return;
    }
    while (link->has_news && !tl_link_is_backed_up(link) && link->protocol->wants_news(link)) {
        const struct tl_reply *news = tl_engine_news(link->node->engine, link->session);
        link->has_news = news != NULL;
        if (news != NULL) {
            link->protocol->post(link, news);
        }
    }
}

/* Only a confirmed refusal counts: a leader that has been replaced lacks its successor's log. */
static void note_lost_log(struct tl_link *link) {
    struct tl_node *node = link->node;
    int64_t now_ns = tl_node_time_ns(node);
    link->saw_lost_log = false;
    node->tally.rollbacks++;
    if (now_ns >= node->next_rollback_warning_ns) {
        node->next_rollback_warning_ns = now_ns + TL_SECOND_NS;
        tl_log(TL_LOG_ERROR,
               "refused the client at %s: it has seen a part of the log that this cluster lacks. "
               "The nodes' data was rolled back, so timestamps may be issued again: stop the "
               "cluster, and run `tideline recover` with floors",
               link->address);
    }
}

void tl_link_release(struct tl_link *link, uint64_t confirmed_round, uint64_t committed) {
    if (!tl_outbox_release(&link->outbox, confirmed_round, committed)) {
        return;
    }
    tl_link_enlist(link, TL_LINKS_STIRRED);
    if (!tl_outbox_is_holding(&link->outbox)) {
        tl_link_delist(link, TL_LINKS_HOLDING);
        if (link->saw_lost_log) {
            note_lost_log(link);
        }
    }
}

void tl_link_depose(struct tl_link *link) {
    link->deposed |= link->session != NULL;
    link->saw_lost_log = false;
    tl_link_delist(link, TL_LINKS_HOLDING);
    link->protocol->depose(link);
    if (link->session != NULL) {
        link->session = NULL;
        link->has_news = false;
        tl_link_enlist(link, TL_LINKS_RUNNABLE);
    }
    tl_link_enlist(link, TL_LINKS_STIRRED);
}
