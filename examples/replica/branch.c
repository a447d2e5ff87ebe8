#include "branch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LSN_SIZE = 18 };

PGconn *connect_replication(const char *conninfo) {
    PGconn *replication = PQconnectdbParams((const char *[]){"dbname", "replication", NULL},
                                            (const char *[]){conninfo, "database", NULL}, true);
    if (PQstatus(replication) != CONNECTION_OK) {
        fail(PQerrorMessage(replication));
    }
    return replication;
}

int64_t current_branch(PGconn *replication) {
    PGresult *result = execute(replication, "IDENTIFY_SYSTEM");
    int64_t branch = strtoll(PQgetvalue(result, 0, PQfnumber(result, "timeline")), NULL, 10);
    PQclear(result);
    return branch;
}

/* Where `branch` left `former`. Its history has a line for each ancestor: its number, and the LSN
 * at which it was left. Of one that is no ancestor, nothing is trusted. */
static void find_fork(PGconn *replication, int64_t branch, int64_t former, char lsn[LSN_SIZE]) {
    char command[48];
    snprintf(command, sizeof command, "TIMELINE_HISTORY %" PRId64, branch);
    PGresult *result = execute(replication, command);
    snprintf(lsn, LSN_SIZE, "0/0");
    for (char *line = PQgetvalue(result, 0, 1); line != NULL; line = strchr(line, '\n')) {
        line += strspn(line, "\n");
        if (strtoll(line, &line, 10) == former) {
            line += strspn(line, "\t");
            snprintf(lsn, LSN_SIZE, "%.*s", (int)strspn(line, "0123456789ABCDEF/"), line);
        }
    }
    PQclear(result);
}

/* The first row's value in a column of integers; or 0 for null. */
static int64_t integer_in(const struct tl_result *result, const char *column) {
    for (size_t i = 0; result->rows->row_count > 0 && i < result->rows->column_count; i++) {
        if (strcmp(result->rows->columns[i], column) == 0) {
            return result->rows->values[i].integer;
        }
    }
    fail("the time domain is gone");
}

bool follow_branch(struct replica *replica, PGconn *replication, int64_t branch) {
    /* After this, Tideline takes the LSNs in our statements to be of the domain's present history.
     */
    char sql[160];
    snprintf(sql, sizeof sql, "SET timeline = %s", replica->domain);
    check(tl_sql(replica->tideline, sql, NULL, NULL));

    struct tl_result *result;
    snprintf(sql, sizeof sql, "SHOW TIME DOMAINS LIKE '%s'", replica->domain);
    check(tl_sql(replica->tideline, sql, NULL, &result));
    int64_t former = integer_in(result, "branch") > 0 ? integer_in(result, "branch") : 1;
    if (former < branch) {
        /* With BRANCH it does no harm if another process has noticed the same. */
        char lsn[LSN_SIZE];
        find_fork(replication, branch, former, lsn);
        snprintf(sql, sizeof sql, "ALTER TIME DOMAIN %s RESTART AT '%s' BRANCH %" PRId64,
                 replica->domain, lsn, branch);
        tl_result_free(result);
        check(tl_sql(replica->tideline, sql, NULL, &result));
    }
    replica->domain_id = former <= branch ? (uint32_t)integer_in(result, "id") : 0;
    tl_result_free(result);
    return former <= branch;
}
