/* What the node does for its engine. */
#ifndef TL_NODE_HOST_H
#define TL_NODE_HOST_H

#include "node/link.h"

extern const struct tl_engine_host tl_node_host;

/* members.c: SHOW MEMBERS and ALTER CLUSTER. */
bool tl_members_run(struct tl_node *node, struct tl_errand *errand);

/* backup.c: BACKUP. The link keeps what it is reading until it is closed. */
bool tl_backup_run(struct tl_link *link, struct tl_errand *errand);
void tl_backup_forget(struct tl_link *link);

#endif
