#include "cli/connect.h"

#include "base/host.h"

struct tl_flag tl_flag_connect(const char **addresses) {
    const char *variable = getenv("TIDELINE_CONNECT");
    *addresses = variable != NULL && variable[0] != '\0' ? variable : TL_DEFAULT_ADDRESS;
    return (struct tl_flag){"connect", .value = "A,B,C", .text = addresses, .logs_in = true,
                            .help = "one or more nodes; also TIDELINE_CONNECT"};
}

struct tl_addresses tl_addresses_split(const char *list, struct tl_arena *arena) {
    static const char separators[] = ", \t\r\n";
    struct tl_addresses all = {0};
    for (list += strspn(list, separators); *list != '\0'; list += strspn(list, separators)) {
        struct tl_str item = {list, strcspn(list, separators)};
        all.items = tl_arena_grow(arena, all.items, all.count, sizeof *all.items);
        all.items[all.count++] = tl_arena_copy(arena, item).data;
        list += item.size;
    }
    return all;
}

int tl_cli_open(const char *command, const char *addresses, const struct tl_client_options *options,
                struct tl_client **client) {
    enum tl_code code = tl_client_open(addresses, options, client);
    if (code == TL_ERR_INVALID_ARGUMENT) {
        return tl_cli_fail(command, TL_EXIT_USAGE, "%s", tl_last_error()->message);
    }
    return code == TL_OK ? TL_EXIT_DONE : tl_cli_fail_call(command);
}

int tl_cli_fail_call(const char *command) {
    const struct tl_error *error = tl_last_error();
    int status = error->code == TL_ERR_UNREACHABLE ? TL_EXIT_UNREACHED : TL_EXIT_FAILED;
    return tl_cli_fail(command, status, "%s", error->message);
}
