#include <stdio.h>

#include "base/host.h"
#include "cli/steward.h"

static void transfer(struct tl_steward *steward, const char *address) {
    struct tl_member_row leader;
    char first[TL_ADDRESS_SIZE] = "";
    while (tl_steward_find(steward, NULL, &leader)) {
        if (first[0] == '\0') {
            snprintf(first, sizeof first, "%s", leader.address);
        }
        if (address != NULL ? strcmp(leader.address, address) == 0
                            : strcmp(leader.address, first) != 0) {
            printf("%s leads\n", leader.address);
            return;
        }
        if (!tl_steward_order(steward, address != NULL ? "TRANSFER LEADER TO" : "TRANSFER LEADER",
                              address) ||
            !tl_steward_await(steward, "%s still leads", leader.address)) {
            return;
        }
    }
    steward->status =
        tl_cli_fail(steward->command, TL_EXIT_FAILED, "no member is listed as leader");
}

int tl_cli_transfer_leader(int argc, char **argv) {
    struct tl_steward steward = {.command = "transfer-leader"};
    const char *address = NULL;
    const struct tl_flag flags[] = {tl_flag_connect(&steward.addresses),
                                    tl_steward_timeout_flag(&steward)};
    const struct tl_argument successor = {
        "ADDR", "the voter that is to lead; by default any that is up to date", &address, true};
    const struct tl_usage usage = {
        .command = "transfer-leader",
        .description =
            "Has the leader finish the calls under way and hand over, and waits until it has.",
        .flags = flags,
        .flag_count = TL_COUNT(flags),
        .arguments = &successor,
        .argument_count = 1};
    int status;
    if (!tl_flags_parse(&usage, argc, argv, &status)) {
        return status;
    }
    if (tl_steward_open(&steward, address)) {
        transfer(&steward, address);
    }
    return tl_steward_close(&steward);
}
