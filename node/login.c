#include "node/link.h"

bool tl_node_admits(struct tl_node *node, struct tl_str user, struct tl_str password) {
    (void)user;
    (void)password;
    return node->config.admin_password == NULL;
}
