#include "cli/connect.h"
#include "cli/shell/shell.h"
#include "cli/shell/signals.h"

int tl_cli_sql(int argc, char **argv) {
    struct tl_shell shell = {.command = "sql"};
    const char *addresses;
    struct tl_flag flags[1 + TL_SHELL_FLAGS] = {tl_flag_connect(&addresses)};
    tl_shell_flags(&shell, &flags[1]);
    const struct tl_usage usage = {
        "sql", "Opens the shell on a cluster, or runs the statements of -c, -f or a pipe.",
        .flags = flags, .flag_count = TL_COUNT(flags)};
    int status;
    if (!tl_flags_parse(&usage, argc, argv, &status)) {
        return status;
    }
    struct tl_buf banner = {0};
    tl_buf_printf(&banner, "connected to %s", addresses);
    tl_signals_catch();
    status = tl_shell_run(&shell, addresses, banner.data);
    tl_buf_free(&banner);
    tl_signals_finish();
    return status;
}
