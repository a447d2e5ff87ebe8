/* Tells Tideline how far a PostgreSQL replica has replayed, until it is stopped. */
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "branch.h"

static const struct timespec POLL_INTERVAL = {.tv_nsec = 5000000};

static enum tl_code report(const struct replica *replica, struct tl_timestamp lsn) {
    /* THROUGH, not TO: a commit that ends exactly at this LSN is visible, and on an idle primary
     * nothing comes after it. */
    struct tl_upper replayed = {.collection = replica->collection, .ts = lsn};
    enum tl_code code =
        tl_advance(replica->tideline, &replayed, 1, TL_CALL_OPTIONS(.through = true), NULL);
    if (code != TL_ERR_COMPACTED) {
        return code;
    }

    /* The collection had passed a fork. A replica that is on the new branch has nothing of the old
     * one's, so it has been rewound or replaced. */
    char sql[160];
    snprintf(sql, sizeof sql, "ALTER COLLECTION %s REBUILT AT '%" PRIX32 "/%" PRIX32 "'",
             replica->collection, (uint32_t)(lsn.ticks >> 32), (uint32_t)lsn.ticks);
    return tl_sql(replica->tideline, sql, NULL, NULL);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("Usage: replica_report REPLICA\nREPLICA is a libpq connection string.\n", stderr);
        return 2;
    }
    struct replica replica = replica_open(argv[1], "replica_report");
    PGconn *replication = connect_replication(argv[1]);
    int64_t followed = 0;
    bool abandoned = false; /* the domain has left the replica's branch */
    for (int64_t reported = 0;; nanosleep(&POLL_INTERVAL, NULL)) {
        /* In this order, so that an LSN of a new branch never passes for one of the old. */
        struct tl_timestamp lsn =
            query_lsn(&replica, replica.postgres, "SELECT pg_last_wal_replay_lsn() - '0/0'");
        int64_t branch = current_branch(replication);
        if (branch != followed) {
            abandoned = !follow_branch(&replica, replication, branch);
            followed = branch;
            reported = 0;
            continue;
        }
        if (abandoned || lsn.ticks <= reported) {
            continue;
        }
        enum tl_code code = report(&replica, lsn);
        if (code == TL_ERR_UNREACHABLE || code == TL_ERR_UNAVAILABLE || code == TL_ERR_TIMEOUT ||
            code == TL_ERR_IN_USE) {
            fprintf(stderr, "%s; trying again\n", tl_last_error()->message);
        } else if (code == TL_ERR_DOMAIN_MISMATCH) {
            fputs("the time domain was restarted; waiting for the replica to follow\n", stderr);
            abandoned = true;
        } else {
            check(code);
            reported = lsn.ticks;
        }
    }
}
