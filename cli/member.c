#include "cli/flags.h"

int tl_cli_member(int argc, char **argv) {
    (void)argc;
    return tl_cli_fail(argv[0], TL_EXIT_FAILED, "this version lacks this command");
}
