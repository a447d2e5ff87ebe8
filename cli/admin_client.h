/* What the commands that change a cluster share: they run a statement, and then watch SHOW MEMBERS
 * until it has taken effect. */
#ifndef TL_CLI_ADMIN_CLIENT_H
#define TL_CLI_ADMIN_CLIENT_H

#include "cli/connect.h"

/* A row of SHOW MEMBERS. */
struct tl_member_row {
    const char *address, *role;
    const char *id; /* or NULL */
    bool voter, reachable;
    int64_t lag;
};

/* Fill in `command`, and give the flags their places. */
struct tl_admin_client {
    const char *command;
    const char *addresses;
    uint32_t timeout_s;

    struct tl_client *client;
    struct tl_result *members; /* as last seen */
    int status;                /* the exit status, once a step has returned false */
    int64_t deadline_ns, next_order_ns, next_report_ns;
};

struct tl_flag tl_admin_client_timeout_flag(struct tl_admin_client *admin);

/* Each of these returns false once it has printed why the command has failed. */

/* Connects, and takes a first look. `address` is the member in question, or NULL. */
bool tl_admin_client_open(struct tl_admin_client *admin, const char *address);

/* Runs ALTER CLUSTER `action` 'address', unless it has just done so. `address` may be NULL. */
bool tl_admin_client_order(struct tl_admin_client *admin, const char *action, const char *address);

/* Waits a moment and looks again. If it has been long, it says what it is waiting for. */
bool tl_admin_client_await(struct tl_admin_client *admin, const char *format, ...) TL_PRINTF(2, 3);

/* Returns false beyond the last. Valid until the next look. */
bool tl_admin_client_row(const struct tl_admin_client *admin, size_t place,
                         struct tl_member_row *row);

/* The member at `address`, or for NULL the leader. Valid until the next look. */
bool tl_admin_client_find(const struct tl_admin_client *admin, const char *address,
                          struct tl_member_row *row);

/* Returns the exit status. */
int tl_admin_client_close(struct tl_admin_client *admin);

#endif
