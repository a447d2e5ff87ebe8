#include <stdio.h>

#include "cli/output.h"
#include "cli/steward.h"

enum action { LIST, ADD, REMOVE, ACTIONS };

static void list(const struct tl_steward *steward, unsigned format) {
    struct tl_output output = {.format = format};
    tl_output_rows(&output, steward->members->rows);
    tl_output_free(&output);
}

/* It does not wait for a node that has yet to be started. */
static void add(struct tl_steward *steward, const char *address) {
    struct tl_member_row row;
    bool going = true;
    while (going && !tl_steward_find(steward, address, &row)) {
        going = tl_steward_order(steward, "ADD MEMBER", address) &&
                tl_steward_await(steward, "%s is not listed yet", address);
    }
    while (going && strcmp(row.role, "learner") == 0) {
        going = row.reachable ? tl_steward_await(steward, "%s is catching up, %lld entries behind",
                                                 address, (long long)row.lag)
                              : tl_steward_await(steward, "%s is not reachable", address);
        if (going && !tl_steward_find(steward, address, &row)) {
            steward->status =
                tl_cli_fail(steward->command, TL_EXIT_FAILED, "%s was removed meanwhile", address);
            return;
        }
    }
    if (going && !row.voter) {
        printf("%s is invited, and joins once it runs: tideline serve --data DIR --listen %s "
               "--join %s\n",
               address, address, steward->addresses);
    } else if (going) {
        printf("%s is a voter%s\n", address,
               row.reachable ? ""
                             : ", and is not reachable. If it has lost its data, remove it first");
    }
}

static void remove_member(struct tl_steward *steward, const char *address) {
    struct tl_member_row row;
    bool voted = tl_steward_find(steward, address, &row) && row.voter;
    /* A voter never becomes a learner, so that would be a new node at the same address. */
    do {
        if (!tl_steward_order(steward, "DROP MEMBER", address) ||
            !tl_steward_await(steward, "%s is still a member", address)) {
            return;
        }
    } while (tl_steward_find(steward, address, &row) && (row.voter || !voted));
    printf("%s is removed\n", address);
}

int tl_cli_member(int argc, char **argv) {
    static const char *const names[ACTIONS] = {"list", "add", "remove"};
    struct tl_steward steward = {.command = "member"};
    unsigned format = TL_FORMAT_TABLE;
    const char *name = NULL;
    const char *address = NULL;
    const struct tl_flag flags[] = {tl_flag_connect(&steward.addresses), tl_flag_format(&format),
                                    tl_steward_timeout_flag(&steward)};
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
    if (tl_steward_open(&steward, address)) {
        if (action == LIST) {
            list(&steward, format);
        } else {
            (action == ADD ? add : remove_member)(&steward, address);
        }
    }
    return tl_steward_close(&steward);
}
