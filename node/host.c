#include "node/host.h"

#include "auth/verifier.h"

static bool run_errand(void *owner, struct tl_errand *errand) {
    struct tl_link *link = owner;
    switch (errand->request->ticket.kind) {
    case TL_REQUEST_BACKUP:
        return tl_backup_run(link, errand);
    case TL_REQUEST_ACCEPT_CLOCK:
        tl_replica_accept_clocks(link->node->replica);
        return true;
    default:
        return tl_members_run(link->node, errand);
    }
}

static const char *make_verifier(struct tl_str password, struct tl_arena *arena,
                                 struct tl_fault *fault) {
    struct tl_verifier verifier;
    return tl_verifier_make(password, &verifier, fault)
               ? tl_arena_copy(arena, tl_str_of(tl_verifier_print(&verifier).text)).data
               : NULL;
}

const struct tl_engine_host tl_node_host = {run_errand, make_verifier};
