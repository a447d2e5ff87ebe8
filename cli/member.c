#include <stdio.h>

#include "cli/admin_client.h"
#include "cli/output.h"
#include "raft/core/member_name.h"

enum action { LIST, ADD, REMOVE, ACTIONS };

static void list(const struct tl_admin_client *admin, unsigned format) {
    struct tl_output output = {.format = format};
    tl_output_rows(&output, admin->members->rows);
    tl_output_free(&output);
}

/* It does not wait for a node that has yet to be started. */
static void add(struct tl_admin_client *admin, const char *address) {
    struct tl_member_row row;
    bool going = true;
    while (going && !tl_admin_client_find(admin, address, &row)) {
        going = tl_admin_client_order(admin, "ADD MEMBER", address) &&
                tl_admin_client_await(admin, "%s is not listed yet", address);
    }
    while (going && strcmp(row.role, "learner") == 0) {
        going = row.reachable
                    ? tl_admin_client_await(admin, "%s is catching up, %lld entries behind",
                                            address, (long long)row.lag)
                    : tl_admin_client_await(admin, "%s is not reachable", address);
        if (going && !tl_admin_client_find(admin, address, &row)) {
            admin->status =
                tl_cli_fail(admin->command, TL_EXIT_FAILED, "%s was removed meanwhile", address);
            return;
        }
    }
    if (going && !row.voter) {
        printf("%s is invited, and joins once it runs: tideline serve --data DIR --listen %s "
               "--join %s\n",
               address, address, admin->addresses);
    } else if (going) {
        printf("%s is a voter%s\n", address,
               row.reachable ? ""
                             : ", and is not reachable. If it has lost its data, remove it first");
    }
}

/* Counts the members that `name` may mean, and adds their names as ADDRESS/ID to `names`. */
static size_t resolve(const struct tl_admin_client *admin, const char *name, struct tl_buf *names) {
    struct tl_member_row row;
    size_t count = 0;
    for (size_t i = 0; tl_admin_client_row(admin, i, &row); i++) {
        if (row.address != NULL && row.id != NULL &&
            tl_member_name_fits(name, row.address, row.id)) {
            struct tl_str address = tl_member_name_address(row.address, row.id);
            tl_buf_printf(names, "%s%.*s/%s", count++ > 0 ? " and " : "", (int)address.size,
                          address.data, row.id);
        }
    }
    return count;
}

/* A leader of release 0.1.0 shows no ids. There, a voter that seems to have become a learner is a
 * new node at the same address. */
static bool is_listed(const struct tl_admin_client *admin, const char *name, const char *address,
                      bool voted) {
    struct tl_buf names = {0};
    struct tl_member_row row;
    bool listed = tl_admin_client_row(admin, 0, &row) && row.id != NULL
                      ? resolve(admin, name, &names) > 0
                      : tl_admin_client_find(admin, address, &row) && (row.voter || !voted);
    tl_buf_free(&names);
    return listed;
}

/* Each try names the member by its id, since its address may pass to another. */
static void remove_member(struct tl_admin_client *admin, const char *address) {
    struct tl_member_row row;
    bool voted = tl_admin_client_find(admin, address, &row) && row.voter;
    struct tl_buf names = {0};
    size_t count = resolve(admin, address, &names);
    const char *name = count == 1 ? names.data : address;
    if (count > 1) {
        admin->status = tl_cli_fail(admin->command, TL_EXIT_FAILED,
                                    "%s is ambiguous: %s have that address. Name one of them; "
                                    "`tideline member list` shows which is reachable",
                                    address, names.data);
    }
    while (count <= 1 && tl_admin_client_order(admin, "DROP MEMBER", name) &&
           tl_admin_client_await(admin, "%s is still a member", address)) {
        if (!is_listed(admin, name, address, voted)) {
            printf("%s is removed\n", address);
            break;
        }
    }
    tl_buf_free(&names);
}

int tl_cli_member(int argc, char **argv) {
    static const char *const names[ACTIONS] = {"list", "add", "remove"};
    struct tl_admin_client admin = {.command = "member"};
    unsigned format = TL_FORMAT_TABLE;
    const char *name = NULL;
    const char *address = NULL;
    const struct tl_flag flags[] = {tl_flag_connect(&admin.addresses), tl_flag_format(&format),
                                    tl_admin_client_timeout_flag(&admin)};
    const struct tl_argument arguments[] = {
        {"list|add|remove", "what to do", &name, false},
        {"ADDR", "the member to add or remove, as HOST:PORT", &address, true}};
    const struct tl_usage usage = {
        .command = "member",
        .description =
            "Lists the members as the leader sees them, or adds or removes one. "
            "A node that is started\n"
            "with --join adds itself; `add` keeps a place for it, or waits until it has caught up.",
        .flags = flags,
        .flag_count = TL_COUNT(flags),
        .arguments = arguments,
        .argument_count = TL_COUNT(arguments)};
    int status;
    if (!tl_flags_parse(&usage, argc, argv, &status)) {
        return status;
    }
    enum action action = LIST;
    while (action < ACTIONS && strcmp(name, names[action]) != 0) {
        action++;
    }
    if (action == ACTIONS || (action == LIST) != (address == NULL)) {
        return tl_cli_fail("member", TL_EXIT_USAGE, "write `list`, `add ADDR` or `remove ADDR`");
    }
    if (tl_admin_client_open(&admin, address)) {
        if (action == LIST) {
            list(&admin, format);
        } else {
            (action == ADD ? add : remove_member)(&admin, address);
        }
    }
    return tl_admin_client_close(&admin);
}
