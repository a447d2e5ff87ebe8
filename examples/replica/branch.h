/* Keeps the time domain on the same history as PostgreSQL.
 *
 * A server that is promoted, or recovered to an earlier point, starts a new branch of the WAL,
 * which PostgreSQL calls a timeline. That uses the LSNs after the fork again. */
#ifndef REPLICA_BRANCH_H
#define REPLICA_BRANCH_H

#include "common.h"

/* Only a replication connection can ask about branches. */
PGconn *connect_replication(const char *conninfo);

/* The one that a primary writes, or that a replica has replayed last. */
int64_t current_branch(PGconn *replication);

/* Restarts the domain for the server's branch, unless another process has, and takes its id.
 * Returns false if the domain has gone on to a later branch. */
bool follow_branch(struct replica *replica, PGconn *replication, int64_t branch);

#endif
