/* Tells Tideline how far a PostgreSQL replica has replayed, until it is stopped. */
#include <stdio.h>
#include <time.h>

#include "common.h"

static const struct timespec POLL_INTERVAL = {.tv_nsec = 5000000};

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("Usage: replica_report REPLICA\nREPLICA is a libpq connection string.\n", stderr);
        return 2;
    }
    struct replica replica = replica_open(argv[1], "replica_report");
    struct tl_upper replayed = {.collection = replica.collection};
    for (int64_t reported = 0;; nanosleep(&POLL_INTERVAL, NULL)) {
        replayed.ts =
            query_lsn(&replica, replica.postgres, "SELECT pg_last_wal_replay_lsn() - '0/0'");
        if (replayed.ts.ticks <= reported) {
            continue;
        }

        /* THROUGH, not TO: a commit that ends exactly at this LSN is visible, and on an idle
         * primary nothing comes after it. */
        enum tl_code code =
            tl_advance(replica.tideline, &replayed, 1, TL_CALL_OPTIONS(.through = true), NULL);
        if (code == TL_ERR_UNREACHABLE || code == TL_ERR_UNAVAILABLE || code == TL_ERR_TIMEOUT) {
            fprintf(stderr, "%s; trying again\n", tl_last_error()->message);
            continue;
        }
        check(code);
        reported = replayed.ts.ticks;
    }
}
