#include "cli/commands.h"

#include "base/mem.h"
#include "cli/text.h"

int tl_cli_fail(const char *command, int status, const char *format, ...) {
    struct tl_arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    struct tl_str message = tl_arena_vprintf(&arena, format, arguments);
    va_end(arguments);
    const char *program =
        command == NULL ? "tideline" : tl_arena_format(&arena, "tideline %s", command);
    tl_tell("%s: %s", program, message.data);
    if (status == TL_EXIT_USAGE) {
        tl_tell("Try '%s --help'.", program);
    }
    tl_arena_free(&arena);
    return status;
}
