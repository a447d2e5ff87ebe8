/* A link's replies: into the outbox, and out of it or replaced by errors. */
#include "base/sabotage.h"
#include "node/link.h"
#include "rpc/server/encode.h"

static void post(struct tl_link *link, const struct tl_reply *reply, uint64_t round) {
    struct tl_outbox *outbox = &link->outbox;
    size_t start = outbox->bytes.size;
    tl_rpc_encode(reply, &link->node->scratch, &outbox->bytes);
    tl_outbox_hold(outbox, (struct tl_held_reply){.round = round,
                                                  .needs = reply->needs,
                                                  .wrote = reply->wrote,
                                                  .id = reply->ticket.id,
                                                  .size = outbox->bytes.size - start,
                                                  .answers = !reply->interim});
    tl_link_enlist(link, TL_LINKS_HOLDING);
}

void tl_link_post_unconfirmed(struct tl_link *link, const struct tl_reply *reply) {
    post(link, reply, 0);
    tl_link_release(link, 0, 0);
}

static void post_fault(struct tl_link *link, uint64_t id, const struct tl_fault *fault) {
    tl_link_post_unconfirmed(
        link, &(struct tl_reply){.ticket.id = id, .shape = TL_SHAPE_FAULT, .fault = fault});
}

void tl_link_post(struct tl_link *link, const struct tl_reply *reply) {
    struct tl_reply completed;
    if (reply->shape == TL_SHAPE_WELCOME || reply->shape == TL_SHAPE_CLUSTER) {
        completed = *reply;
        completed.cluster = tl_node_cluster(link->node);
        reply = &completed;
    }
    post(link, reply, tl_replica_request_round(link->node->replica));
    if (TL_SABOTAGED("confirmation")) {
        tl_link_release(link, UINT64_MAX, link->node->released_batch);
    }
}

void tl_link_post_not_leader(struct tl_link *link, uint64_t id, bool maybe_took_effect) {
    const struct tl_cluster_state *cluster = tl_node_cluster(link->node);
    struct tl_fault fault;
    if (maybe_took_effect) {
        tl_fault_set(&fault, TL_FAULT_UNAVAILABLE,
                     "%s stopped leading with this request under way, so it may or may not have "
                     "taken effect; connect to the new leader",
                     cluster->address);
    } else if (cluster->leader != NULL && strcmp(cluster->leader, cluster->address) != 0) {
        tl_fault_set(&fault, TL_FAULT_NOT_LEADER, "%s is not the leader; connect to %s",
                     cluster->address, cluster->leader);
    } else if (link->deposed) {
        tl_fault_set(&fault, TL_FAULT_NOT_LEADER,
                     "this session ended when %s stopped leading; connect again", cluster->address);
    } else {
        tl_fault_set(&fault, TL_FAULT_NOT_LEADER, "%s knows of no leader that serves: %s",
                     cluster->address,
                     cluster->waiting != NULL ? cluster->waiting : "try again in a moment");
    }
    fault.leader = cluster->leader;
    post_fault(link, id, &fault);
}

void tl_link_post_refusal(struct tl_link *link, uint64_t id, const struct tl_fault *fault) {
    if (link->session != NULL) {
        tl_link_post(link, tl_engine_refuse(link->node->engine, link->session, id, fault));
    } else if (link->deposed) {
        tl_link_post_not_leader(link, id, false);
    } else {
        post_fault(link, id, fault);
    }
}

void tl_link_post_news(struct tl_link *link) {
    /* While one is on its way, later moves merge into the next. */
    if (!link->has_news || link->session == NULL || link->outbox.held_notifications > 0 ||
        link->outbox.released > 0) {
        return;
    }
    while (link->has_news && !tl_link_is_backed_up(link)) {
        const struct tl_reply *news = tl_engine_news(link->node->engine, link->session);
        link->has_news = news != NULL;
        if (news != NULL) {
            tl_link_post(link, news);
        }
    }
}

void tl_link_release(struct tl_link *link, uint64_t confirmed_round, uint64_t committed) {
    if (!tl_outbox_release(&link->outbox, confirmed_round, committed)) {
        return;
    }
    tl_link_enlist(link, TL_LINKS_STIRRED);
    if (!tl_outbox_is_holding(&link->outbox)) {
        tl_link_delist(link, TL_LINKS_HOLDING);
    }
}

static void replace_held(void *link, uint64_t id, bool in_doubt) {
    tl_link_post_not_leader(link, id, in_doubt);
}

static void fail_waiting(void *link, struct tl_ticket ticket) {
    tl_link_post_not_leader(link, ticket.id, ticket.kind != TL_REQUEST_NEXT);
}

void tl_link_depose(struct tl_link *link) {
    link->deposed |= link->session != NULL;
    tl_link_delist(link, TL_LINKS_HOLDING);
    tl_outbox_recall(&link->outbox, link->node->released_round, link->node->proposed, replace_held,
                     link);
    if (link->session != NULL) {
        tl_engine_each_waiting(link->session, fail_waiting);
        /* A client that only listens would never learn that its watch is over. */
        link->closing |= tl_engine_is_watching(link->session);
        link->session = NULL;
        link->has_news = false;
        tl_link_enlist(link, TL_LINKS_RUNNABLE);
    }
    tl_link_enlist(link, TL_LINKS_STIRRED);
}
