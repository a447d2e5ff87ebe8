/* The cluster's members, as an operator sees and changes them. */
#include "node/host.h"

bool tl_members_run(struct tl_node *node, struct tl_errand *errand) {
    if (errand->request->ticket.kind != TL_REQUEST_SHOW) {
        return TL_FAIL(errand->fault, INVALID_ARGUMENT, "this version cannot change a cluster");
    }
    const struct tl_cluster_state *cluster = tl_node_cluster(node);
    for (size_t i = 0; i < cluster->member_count; i++) {
        const char *address = cluster->members[i];
        if (tl_like(address, errand->request->name)) {
            tl_table_text(errand->table, address);
            tl_table_text(errand->table,
                          strcmp(address, cluster->address) == 0 ? "leader" : "follower");
            tl_table_bool(errand->table, true);
            tl_table_null(errand->table);
            tl_table_null(errand->table);
        }
    }
    tl_table_sort(errand->table);
    return true;
}

void tl_node_begin_leaving(struct tl_node *node) {
    node->leaving = true;
}

bool tl_node_has_left(const struct tl_node *node) {
    return node->leaving;
}
