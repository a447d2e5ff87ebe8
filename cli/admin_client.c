#include "cli/admin_client.h"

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
enum { ID = 7 }; /* a leader of release 0.1.0 has none */

struct tl_flag tl_admin_client_timeout_flag(struct tl_admin_client *admin) {
    admin->timeout_s = DEFAULT_TIMEOUT_S;
    return (struct tl_flag){"timeout-s",
                            .value = "N",
                            .help = "how long to wait for the change",
                            .number = &admin->timeout_s,
                            .least = 1,
                            .most = 86400};
}

static bool fail(struct tl_admin_client *admin, int status, const char *message) {
    admin->status = tl_cli_fail(admin->command, status, "%s", message);
    return false;
}

static bool fail_with_last_error(struct tl_admin_client *admin) {
    const struct tl_error *error = tl_last_error();
    /* The error names the time that the last call had, which is only what was left. */
    bool late = error->code != TL_ERR_UNREACHABLE && tl_monotonic_ns() >= admin->deadline_ns;
    admin->status = late ? tl_cli_fail(admin->command, TL_EXIT_FAILED,
                                       "gave up after %u s. In the last try, %s", admin->timeout_s,
                                       error->message)
                         : tl_cli_fail_call(admin->command);
    return false;
}

static enum tl_code run(struct tl_admin_client *admin, const char *statement,
                        struct tl_result **result) {
    int64_t left_ms = (admin->deadline_ns - tl_monotonic_ns()) / TL_MILLISECOND_NS + 1;
    return tl_sql(admin->client, statement, TL_CALL_OPTIONS(.timeout_ms = tl_max(left_ms, 1000)),
                  result);
}

static bool look(struct tl_admin_client *admin) {
    tl_result_free(admin->members);
    admin->members = NULL;
    if (run(admin, "SHOW MEMBERS", &admin->members) != TL_OK) {
        return fail_with_last_error(admin);
    }
    return admin->members->rows->column_count >= COLUMNS ||
           fail(admin, TL_EXIT_FAILED, "the leader's list of members has the wrong shape");
}

bool tl_admin_client_open(struct tl_admin_client *admin, const char *address) {
    if (address != NULL && (address[0] == '\0' || strchr(address, '\'') != NULL)) {
        return fail(admin, TL_EXIT_USAGE, "that is not a member's address: write HOST:PORT");
    }
    int64_t now_ns = tl_monotonic_ns();
    admin->deadline_ns = now_ns + admin->timeout_s * TL_SECOND_NS;
    admin->next_report_ns = now_ns + REPORT_INTERVAL_NS;
    const struct tl_client_options *options =
        TL_CLIENT_OPTIONS(.application = "tideline", .lease_ms = TL_NO_LEASE);
    admin->status = tl_cli_open(admin->command, admin->addresses, options, &admin->client);
    if (admin->status != TL_EXIT_DONE) {
        return false;
    }
    int64_t timeout_ms = tl_min(CONNECT_TIMEOUT_MS, (int64_t)admin->timeout_s * 1000);
    enum tl_code code = tl_ping(admin->client, TL_CALL_OPTIONS(.timeout_ms = timeout_ms));
    if (code == TL_ERR_UNREACHABLE || (code != TL_OK && tl_monotonic_ns() >= admin->deadline_ns)) {
        return fail_with_last_error(admin);
    }
    return look(admin);
}

bool tl_admin_client_order(struct tl_admin_client *admin, const char *action, const char *address) {
    if (tl_monotonic_ns() < admin->next_order_ns) {
        return true;
    }
    struct tl_buf statement = {0};
    tl_buf_printf(&statement, "ALTER CLUSTER %s", action);
    if (address != NULL) {
        tl_buf_printf(&statement, " '%s'", address);
    }
    enum tl_code code = run(admin, statement.data, NULL);
    tl_buf_free(&statement);
    bool repeated = admin->next_order_ns != 0;
    if (code == TL_ERR_IN_USE) {
        return true;
    }
    admin->next_order_ns = tl_monotonic_ns() + ORDER_INTERVAL_NS;
    return code == TL_OK || code == TL_ERR_UNAVAILABLE ||
           (code == TL_ERR_UNKNOWN_OBJECT && repeated) || fail_with_last_error(admin);
}

bool tl_admin_client_await(struct tl_admin_client *admin, const char *format, ...) {
    char state[2 * TL_ADDRESS_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(state, sizeof state, format, arguments);
    va_end(arguments);
    int64_t now_ns = tl_monotonic_ns();
    if (now_ns >= admin->deadline_ns) {
        admin->status = tl_cli_fail(
            admin->command, TL_EXIT_FAILED,
            "gave up after %u s: %s. It may yet happen, and the command is safe to repeat",
            admin->timeout_s, state);
        return false;
    }
    if (now_ns >= admin->next_report_ns) {
        admin->next_report_ns = now_ns + REPORT_INTERVAL_NS;
        fprintf(stderr, "%s\n", state);
    }
    nanosleep(&(struct timespec){.tv_nsec = LOOK_INTERVAL_NS}, NULL);
    return look(admin);
}

bool tl_admin_client_row(const struct tl_admin_client *admin, size_t place,
                         struct tl_member_row *row) {
    const struct tl_rowset *rows = admin->members->rows;
    if (place >= rows->row_count) {
        return false;
    }
    const struct tl_datum *values = &rows->values[place * rows->column_count];
    *row = (struct tl_member_row){.address = values[ADDRESS].text,
                                  .role = values[ROLE].text,
                                  .id = rows->column_count > ID ? values[ID].text : NULL,
                                  .voter = values[VOTER].integer != 0,
                                  .reachable = values[REACHABLE].integer != 0,
                                  .lag = values[LAG].integer};
    return true;
}

bool tl_admin_client_find(const struct tl_admin_client *admin, const char *address,
                          struct tl_member_row *row) {
    for (size_t i = 0; tl_admin_client_row(admin, i, row); i++) {
        if (row->address != NULL && row->role != NULL &&
            (address != NULL ? strcmp(row->address, address) : strcmp(row->role, "leader")) == 0) {
            return true;
        }
    }
    return false;
}

int tl_admin_client_close(struct tl_admin_client *admin) {
    tl_result_free(admin->members);
    tl_client_close(admin->client);
    return admin->status;
}
