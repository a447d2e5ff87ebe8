#include "cli/steward.h"

#include <stdio.h>
#include <time.h>

#include "base/host.h"
#include "base/number.h"

#define LOOK_INTERVAL_NS (20 * TL_MILLISECOND_NS)
#define ORDER_INTERVAL_NS TL_SECOND_NS
#define REPORT_INTERVAL_NS TL_SECOND_NS

enum { DEFAULT_TIMEOUT_S = 60, CONNECT_TIMEOUT_MS = 5000 };

/* The first columns of SHOW MEMBERS. */
enum { ADDRESS, ROLE, VOTER, REACHABLE, LAG, COLUMNS };

struct tl_flag tl_steward_timeout_flag(struct tl_steward *steward) {
    steward->timeout_s = DEFAULT_TIMEOUT_S;
    return (struct tl_flag){"timeout-s",
                            .value = "N",
                            .help = "how long to wait for the change",
                            .number = &steward->timeout_s,
                            .least = 1,
                            .most = 86400};
}

static bool fail(struct tl_steward *steward, int status, const char *message) {
    steward->status = tl_cli_fail(steward->command, status, "%s", message);
    return false;
}

static bool fail_with_last_error(struct tl_steward *steward) {
    steward->status = tl_cli_fail_call(steward->command);
    return false;
}

static enum tl_code run(struct tl_steward *steward, const char *statement,
                        struct tl_result **result) {
    int64_t left_ms = (steward->deadline_ns - tl_monotonic_ns()) / TL_MILLISECOND_NS;
    return tl_sql(steward->client, statement, TL_CALL_OPTIONS(.timeout_ms = tl_max(left_ms, 1000)),
                  result);
}

static bool look(struct tl_steward *steward) {
    tl_result_free(steward->members);
    steward->members = NULL;
    if (run(steward, "SHOW MEMBERS", &steward->members) != TL_OK) {
        return fail_with_last_error(steward);
    }
    return steward->members->rows->column_count >= COLUMNS ||
           fail(steward, TL_EXIT_FAILED, "the leader's list of members has the wrong shape");
}

bool tl_steward_open(struct tl_steward *steward, const char *address) {
    if (address != NULL && (address[0] == '\0' || strchr(address, '\'') != NULL)) {
        return fail(steward, TL_EXIT_USAGE, "that is not a member's address: write HOST:PORT");
    }
    int64_t now_ns = tl_monotonic_ns();
    steward->deadline_ns = now_ns + steward->timeout_s * TL_SECOND_NS;
    steward->next_report_ns = now_ns + REPORT_INTERVAL_NS;
    const struct tl_client_options *options =
        TL_CLIENT_OPTIONS(.application = "tideline", .lease_ms = TL_NO_LEASE);
    steward->status = tl_cli_open(steward->command, steward->addresses, options, &steward->client);
    if (steward->status != TL_EXIT_DONE) {
        return false;
    }
    int64_t timeout_ms = tl_min(CONNECT_TIMEOUT_MS, (int64_t)steward->timeout_s * 1000);
    if (tl_ping(steward->client, TL_CALL_OPTIONS(.timeout_ms = timeout_ms)) == TL_ERR_UNREACHABLE) {
        return fail_with_last_error(steward);
    }
    return look(steward);
}

bool tl_steward_order(struct tl_steward *steward, const char *action, const char *address) {
    if (tl_monotonic_ns() < steward->next_order_ns) {
        return true;
    }
    struct tl_buf statement = {0};
    tl_buf_printf(&statement, "ALTER CLUSTER %s", action);
    if (address != NULL) {
        tl_buf_printf(&statement, " '%s'", address);
    }
    enum tl_code code = run(steward, statement.data, NULL);
    tl_buf_free(&statement);
    bool repeated = steward->next_order_ns != 0;
    if (code == TL_ERR_IN_USE) {
        return true;
    }
    steward->next_order_ns = tl_monotonic_ns() + ORDER_INTERVAL_NS;
    return code == TL_OK || code == TL_ERR_UNAVAILABLE ||
           (code == TL_ERR_UNKNOWN_OBJECT && repeated) || fail_with_last_error(steward);
}

bool tl_steward_await(struct tl_steward *steward, const char *format, ...) {
    char state[2 * TL_ADDRESS_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(state, sizeof state, format, arguments);
    va_end(arguments);
    int64_t now_ns = tl_monotonic_ns();
    if (now_ns >= steward->deadline_ns) {
        steward->status = tl_cli_fail(
            steward->command, TL_EXIT_FAILED,
            "gave up after %u s: %s. It may yet happen, and the command is safe to repeat",
            steward->timeout_s, state);
        return false;
    }
    if (now_ns >= steward->next_report_ns) {
        steward->next_report_ns = now_ns + REPORT_INTERVAL_NS;
        fprintf(stderr, "%s\n", state);
    }
    nanosleep(&(struct timespec){.tv_nsec = LOOK_INTERVAL_NS}, NULL);
    return look(steward);
}

bool tl_steward_find(const struct tl_steward *steward, const char *address,
                     struct tl_member_row *row) {
    const struct tl_rowset *rows = steward->members->rows;
    for (size_t i = 0; i < rows->row_count; i++) {
        const struct tl_datum *values = &rows->values[i * rows->column_count];
        *row = (struct tl_member_row){values[ADDRESS].text, values[ROLE].text,
                                      values[VOTER].integer != 0, values[REACHABLE].integer != 0,
                                      values[LAG].integer};
        if (row->address != NULL && row->role != NULL &&
            (address != NULL ? strcmp(row->address, address) : strcmp(row->role, "leader")) == 0) {
            return true;
        }
    }
    return false;
}

int tl_steward_close(struct tl_steward *steward) {
    tl_result_free(steward->members);
    tl_client_close(steward->client);
    return steward->status;
}
