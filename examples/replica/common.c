#include "common.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

void check(enum tl_code code) {
    if (code != TL_OK) {
        fprintf(stderr, "%s: ", tl_last_error()->name);
        fail(tl_last_error()->message);
    }
}

PGconn *connect_postgres(const char *conninfo) {
    PGconn *postgres = PQconnectdb(conninfo);
    if (PQstatus(postgres) != CONNECTION_OK) {
        fail(PQerrorMessage(postgres));
    }
    return postgres;
}

PGresult *execute(PGconn *postgres, const char *statement) {
    PGresult *result = PQexec(postgres, statement);
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_FATAL_ERROR) {
        fail(PQerrorMessage(postgres));
    }
    if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK && status != PGRES_EMPTY_QUERY) {
        fail("COPY is not supported");
    }
    return result;
}

int64_t query_integer(PGconn *postgres, const char *query) {
    PGresult *result = execute(postgres, query);
    const char *text = PQntuples(result) == 1 ? PQgetvalue(result, 0, 0) : NULL;
    char *end = NULL;
    errno = 0;
    int64_t integer = text ? strtoll(text, &end, 10) : 0;
    if (end == text || *end != '\0' || errno != 0) {
        fprintf(stderr, "%s: ", query);
        fail("expected one integer");
    }
    PQclear(result);
    return integer;
}

int64_t system_identifier(PGconn *postgres) {
    return query_integer(postgres, "SELECT system_identifier FROM pg_control_system()");
}

struct replica replica_open(const char *conninfo, const char *application) {
    struct replica replica = {.postgres = connect_postgres(conninfo)};
    if (!query_integer(replica.postgres, "SELECT pg_is_in_recovery()::int")) {
        fail("REPLICA is not a replica: it is not in recovery");
    }

    /* Another primary's LSNs say nothing about this one's, so each gets a domain of its own. */
    snprintf(replica.domain, sizeof replica.domain, "pg_%" PRIu64,
             (uint64_t)system_identifier(replica.postgres));
    snprintf(replica.collection, sizeof replica.collection, "%s.replica", replica.domain);

    char sql[160];
    check(tl_client_open(NULL, TL_CLIENT_OPTIONS(.application = application), &replica.tideline));
    snprintf(sql, sizeof sql, "CREATE TIME DOMAIN IF NOT EXISTS %s (TYPE PG_LSN)", replica.domain);
    check(tl_sql(replica.tideline, sql, NULL, NULL));
    snprintf(sql, sizeof sql, "CREATE COLLECTION IF NOT EXISTS %s (TIME DOMAIN %s)",
             replica.collection, replica.domain);
    check(tl_sql(replica.tideline, sql, NULL, NULL));
    return replica;
}

struct tl_timestamp query_lsn(const struct replica *replica, PGconn *postgres, const char *query) {
    return (struct tl_timestamp){replica->domain_id, query_integer(postgres, query)};
}
