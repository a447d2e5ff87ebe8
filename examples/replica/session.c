/* A session that writes to a PostgreSQL primary, reads from its replica, and sees its own writes.
 * Each line of input is a transaction, and gets one line of output. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "branch.h"

static const char USAGE[] =
    "Usage: replica_session [--no-wait] [--lsn QUERY] PRIMARY REPLICA\n"
    "PRIMARY and REPLICA are libpq connection strings. A line of input that starts with SELECT\n"
    "runs on the replica and prints its first value. Any other runs on the primary.\n"
    "  --no-wait    read at once, as without Tideline\n"
    "  --lsn QUERY  another way to learn a commit's LSN, in bytes\n";

/* An LSN that is not below the end of the session's last commit, and that the replica will reach
 * even if nothing more is written. No one function gives that: the flush LSN is below an
 * asynchronous commit, and the insert LSN may lie past a page header or an open transaction's
 * records, which are not sent. If the two agree, neither is the case. If not, we commit an empty
 * message: that gives the end of its own record, and gets everything before it sent. */
static const char COMMIT_LSN[] =
    "SELECT CASE WHEN flushed = pg_current_wal_insert_lsn() THEN flushed"
    "            ELSE pg_logical_emit_message(true, 'tideline', '') END - '0/0'"
    "  FROM pg_current_wal_flush_lsn() AS flushed";

struct session {
    PGconn *primary;
    struct replica replica;
    const char *lsn_query;
    bool no_wait;
};

static void open_session(struct session *session, const char *primary, const char *replica) {
    session->primary = connect_postgres(primary);
    session->replica = replica_open(replica, "replica_session");
    if (system_identifier(session->primary) != system_identifier(session->replica.postgres)) {
        fail("REPLICA is not a replica of PRIMARY: their system identifiers differ");
    }

    /* A primary keeps to its branch for as long as a connection lasts. */
    PGconn *replication = connect_replication(primary);
    if (!follow_branch(&session->replica, replication, current_branch(replication))) {
        fail("PRIMARY is on a branch that was abandoned: another server has been promoted");
    }
    PQfinish(replication);

    /* The timeline is this session's alone, so its writes make no other session wait. */
    char sql[96];
    snprintf(sql, sizeof sql, "CREATE TEMPORARY TIMELINE mine (TIME DOMAIN %s)",
             session->replica.domain);
    check(tl_sql(session->replica.tideline, sql, NULL, NULL));
    check(tl_sql(session->replica.tideline, "SET timeline = mine", NULL, NULL));
}

static void write_primary(const struct session *session, const char *statement) {
    PGresult *result = execute(session->primary, statement);
    if (PQtransactionStatus(session->primary) != PQTRANS_IDLE) {
        fail("a transaction must end on the line where it begins");
    }
    struct tl_timestamp lsn = query_lsn(&session->replica, session->primary, session->lsn_query);
    check(tl_finalize(session->replica.tideline, NULL, lsn, NULL));
    puts(PQcmdStatus(result));
    PQclear(result);
}

static void read_replica(const struct session *session, const char *query) {
    if (!session->no_wait) {
        /* Returns once the replica has replayed through the timeline's LSN. */
        const char *collection = session->replica.collection;
        check(tl_read(session->replica.tideline, &collection, 1, NULL, NULL, NULL));
    }
    PGresult *result = execute(session->replica.postgres, query);
    puts(PQntuples(result) > 0 && PQnfields(result) > 0 ? PQgetvalue(result, 0, 0) : "");
    PQclear(result);
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"no-wait", no_argument, NULL, 'n'}, {"lsn", required_argument, NULL, 'l'}, {0}};
    struct session session = {.lsn_query = COMMIT_LSN};
    int option;
    while ((option = getopt_long(argc, argv, "", options, NULL)) == 'n' || option == 'l') {
        session.no_wait |= option == 'n';
        session.lsn_query = option == 'l' ? optarg : session.lsn_query;
    }
    if (option != -1 || argc - optind != 2) {
        fputs(USAGE, stderr);
        return 2;
    }
    open_session(&session, argv[optind], argv[optind + 1]);

    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0; fflush(stdout)) {
        if (strncasecmp(line + strspn(line, " \t"), "SELECT", strlen("SELECT")) == 0) {
            read_replica(&session, line);
        } else {
            write_primary(&session, line);
        }
    }
    free(line);
    tl_client_close(session.replica.tideline);
    PQfinish(session.replica.postgres);
    PQfinish(session.primary);
}
