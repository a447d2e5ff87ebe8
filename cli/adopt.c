#include <stdio.h>

#include "cli/flags.h"
#include "raft/offline.h"

static int adopt(const char *data) {
    struct tl_offline offline;
    struct tl_fault fault;
    if (!tl_offline_open_used(&offline, data, &fault)) {
        return tl_cli_fail("adopt", TL_EXIT_FAILED, "%s", fault.message);
    }
    struct tl_adoption adoption = {0};
    bool done = tl_offline_adopt(&offline, &adoption, &fault);
    tl_offline_close(&offline);
    if (!done) {
        return tl_cli_fail("adopt", TL_EXIT_FAILED, "%s", fault.message);
    }
    if (adoption.was_claimed) {
        printf("Another cluster had claimed this node's address. That claim is lifted, until a "
               "node\nof that cluster runs again.\n");
    }
    if (adoption.was_copy) {
        printf("%s is now the original. Delete the directory that it was copied from.\n", data);
    } else if (!adoption.was_claimed) {
        printf("%s is no copy, and needs no adopting.\n", data);
    }
    return TL_EXIT_DONE;
}

int tl_cli_adopt(int argc, char **argv) {
    const char *data = NULL;
    const struct tl_flag flags[] = {
        {"data", .value = "DIR", .text = &data, .help = "a stopped node's directory; required"}};
    const struct tl_usage usage = {
        .command = "adopt",
        .description =
            "Declares that a copied data directory was moved whole, so that its node takes part.\n"
            "Run it only if the node was stopped before the copy was made, and has not run since.\n"
            "An older copy would issue timestamps again: for that, use 'tideline recover'.\n"
            "It also lifts another cluster's claim on the node's address: stop that cluster first.",
        .flags = flags,
        .flag_count = TL_COUNT(flags)};
    int status;
    if (!tl_flags_parse(&usage, argc, argv, &status)) {
        return status;
    }
    if (data == NULL || data[0] == '\0') {
        return tl_cli_fail("adopt", TL_EXIT_USAGE, "--data DIR is required");
    }
    return adopt(data);
}
