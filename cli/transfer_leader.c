#include <stdio.h>

#include "base/host.h"
#include "cli/admin_client.h"

static void transfer(struct tl_admin_client *admin, const char *address) {
    struct tl_member_row leader;
    char first[TL_ADDRESS_SIZE] = "";
    while (tl_admin_client_find(admin, NULL, &leader)) {
        if (first[0] == '\0') {
            snprintf(first, sizeof first, "%s", leader.address);
        }
        if (address != NULL ? strcmp(leader.address, address) == 0
                            : strcmp(leader.address, first) != 0) {
            printf("%s leads\n", leader.address);
            return;
        }
        if (!tl_admin_client_order(
                admin, address != NULL ? "TRANSFER LEADER TO" : "TRANSFER LEADER", address) ||
            !tl_admin_client_await(admin, "%s still leads", leader.address)) {
            return;
        }
    }
    admin->status = tl_cli_fail(admin->command, TL_EXIT_FAILED, "no member is listed as leader");
}

int tl_cli_transfer_leader(int argc, char **argv) {
    struct tl_admin_client admin = {.command = "transfer-leader"};
    const char *address = NULL;
    const struct tl_flag flags[] = {tl_flag_connect(&admin.addresses),
                                    tl_admin_client_timeout_flag(&admin)};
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
    if (tl_admin_client_open(&admin, address)) {
        transfer(&admin, address);
    }
    return tl_admin_client_close(&admin);
}
