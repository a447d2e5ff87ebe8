#include "node/mismatch.h"

#define PATIENCE_NS TL_SECOND_NS

struct tl_mismatch {
    char *address;
    struct tl_claim claim;
    uint64_t ticket;
    int64_t deadline_ns;
    tl_mismatch_callback *callback;
    void *context;
    TAILQ_ENTRY(tl_mismatch) next;
};

void tl_mismatch_add(struct tl_node *node, const char *address, const struct tl_claim *claim,
                     tl_mismatch_callback *callback, void *context) {
    struct tl_mismatch *mismatch = TL_NEW(struct tl_mismatch);
    *mismatch = (struct tl_mismatch){.address = tl_copy(tl_str_of(address)),
                                     .claim = {tl_copy(tl_str_of(claim->role)), claim->stored_key},
                                     .ticket = tl_replica_request_catch_up(node->replica),
                                     .deadline_ns = tl_node_time_ns(node) + PATIENCE_NS,
                                     .callback = callback,
                                     .context = context};
    TAILQ_INSERT_TAIL(&node->mismatches, mismatch, next);
    node->replica_deadline_ns = 0; /* so that the node runs */
}

bool tl_node_admits(struct tl_node *node, const char *address, struct tl_str user,
                    struct tl_str password, tl_mismatch_callback *callback, void *context) {
    struct tl_login login;
    struct tl_verifier_text room;
    struct tl_fault fault;
    bool admitted = tl_logins_check(node->logins, user, password, &login, &room, &fault);
    if (!admitted) {
        struct tl_claim claim = {0};
        tl_logins_claim(node->logins, user, &claim);
        tl_mismatch_add(node, address, &claim, callback, context);
        free(claim.role);
    }
    return admitted;
}

void tl_mismatch_forget(struct tl_node *node, const void *context) {
    struct tl_mismatch *mismatch;
    TAILQ_FOREACH (mismatch, &node->mismatches, next) {
        if (mismatch->context == context) {
            mismatch->callback = NULL;
        }
    }
}

/* `doubt` is as for tl_mismatch_callback. Frees `mismatch`. */
static void settle(struct tl_node *node, struct tl_mismatch *mismatch, const char *doubt) {
    TAILQ_REMOVE(&node->mismatches, mismatch, next);
    if (doubt == NULL) {
        tl_logins_note_refusal(node->logins, mismatch->address, tl_node_time_ns(node));
    }
    if (mismatch->callback != NULL) {
        mismatch->callback(mismatch->context, doubt);
    }
    free(mismatch->claim.role);
    free(mismatch->address);
    free(mismatch);
}

/* A leader that cannot confirm steps down, so one that is only busy need not give up. */
static int64_t deadline_of(const struct tl_node *node, const struct tl_mismatch *mismatch) {
    return node->engine != NULL ? TL_NEVER : mismatch->deadline_ns;
}

static void judge(struct tl_node *node, struct tl_mismatch *mismatch, bool stopping) {
    const struct tl_cluster_state *cluster = tl_node_cluster(node);
    struct tl_fault fault;
    if (tl_logins_is_own(node->logins, tl_str_of(mismatch->claim.role))) {
        settle(node, mismatch, NULL);
    } else if (tl_replica_has_caught_up(node->replica, mismatch->ticket)) {
        bool unchanged = tl_logins_are_required(node->logins) &&
                         tl_logins_recheck(node->logins, &mismatch->claim, &fault);
        settle(node, mismatch, unchanged ? NULL : "this node's roles were out of date; try again");
    } else if (cluster->waiting != NULL) {
        /* Anyone may ask for this in `status`. */
        settle(node, mismatch, cluster->waiting);
    } else if (cluster->leader == NULL || stopping ||
               tl_node_time_ns(node) >= deadline_of(node, mismatch)) {
        settle(node, mismatch,
               "no leader confirms that this node's roles are current; try again, or try another "
               "node");
    }
}

void tl_mismatches_run(struct tl_node *node, bool stopping) {
    for (struct tl_mismatch *mismatch = TAILQ_FIRST(&node->mismatches), *next; mismatch != NULL;
         mismatch = next) {
        next = TAILQ_NEXT(mismatch, next);
        judge(node, mismatch, stopping);
    }
}

int64_t tl_mismatches_deadline_ns(const struct tl_node *node) {
    const struct tl_mismatch *first = TAILQ_FIRST(&node->mismatches);
    return first != NULL ? deadline_of(node, first) : TL_NEVER;
}
