#include "node/host.h"

static bool run_errand(void *owner, struct tl_errand *errand) {
    struct tl_link *link = owner;
    return errand->request->ticket.kind == TL_REQUEST_BACKUP ? tl_backup_run(link, errand)
                                                             : tl_members_run(link->node, errand);
}

const struct tl_engine_host tl_node_host = {run_errand};
