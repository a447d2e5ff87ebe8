/* What the reporter and the session share. On any failure these say why, and exit with 1. */
#ifndef REPLICA_COMMON_H
#define REPLICA_COMMON_H

#include <libpq-fe.h>
#include <tideline.h>

/* A PostgreSQL replica, and what stands for it in Tideline. */
struct replica {
    PGconn *postgres;
    struct tl_client *tideline;
    char domain[32];     /* of its primary's LSNs */
    uint32_t domain_id;  /* on the branch that was last followed: see branch.h */
    char collection[48]; /* complete through the LSN that it has replayed */
};

_Noreturn void fail(const char *message);
void check(enum tl_code code);

PGconn *connect_postgres(const char *conninfo);

/* The caller clears the result. */
PGresult *execute(PGconn *postgres, const char *statement);

/* The one integer that a query gives. */
int64_t query_integer(PGconn *postgres, const char *query);

/* Shared by a primary and its replicas, and by no other server. */
int64_t system_identifier(PGconn *postgres);

/* Connects to the replica and to TIDELINE_CONNECT, and creates what is missing there. */
struct replica replica_open(const char *conninfo, const char *application);

/* The LSN that a query gives, as a count of bytes: `SELECT some_lsn - '0/0'`. */
struct tl_timestamp query_lsn(const struct replica *replica, PGconn *postgres, const char *query);

#endif
