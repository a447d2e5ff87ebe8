/* A command's flags, declared once as a table from which parsing, checks and --help follow. */
#ifndef TL_CLI_FLAGS_H
#define TL_CLI_FLAGS_H

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/mem.h"
#include "cli/commands.h"

enum { TL_FLAGS_MAX = 48, TL_FLAG_LIST_MAX = 256 };

/* The values of a flag that may be repeated, in the order given. */
struct tl_flag_list {
    const char *items[TL_FLAG_LIST_MAX];
    size_t count;
};

/* Exactly one of `on`, `text`, `list`, `number` and `choice` says where the value goes. What is
 * there beforehand is the default, which --help shows unless it is NULL or 0. */
struct tl_flag {
    const char *name; /* without the dashes */
    char letter;      /* of its short form; or 0 */
    bool secret;      /* its value is never shown */
    bool unabridged;  /* its name may not be cut short, since --password must not be taken for it */
    bool logs_in;     /* it brings the flags of login.h with it */
    const char *value; /* what --help calls the value, such as "DIR"; not for `on` or `choice` */
    const char *help;
    bool *on;
    const char **text;
    struct tl_flag_list *list;
    uint32_t *number; /* from `least` to `most` */
    uint32_t least;
    uint32_t most;
    unsigned *choice;           /* an index into `choices` */
    const char *const *choices; /* ends with NULL */
};

/* A word that follows no flag. Flags may stand before, between and after such words. */
struct tl_argument {
    const char *name; /* what --help calls it, such as "FILE" */
    const char *help;
    const char **text; /* left alone if the argument is omitted */
    bool optional;     /* as are all that follow it */
};

struct tl_usage {
    const char *command;
    const char *description; /* for --help, with no final newline */
    const struct tl_flag *flags;
    size_t flag_count;
    const struct tl_argument *arguments; /* in their order */
    size_t argument_count;
};

/* Returns true if the command should run. Otherwise it has printed the help or what is wrong, and
 * `*status` is the exit status. */
bool tl_flags_parse(const struct tl_usage *usage, int argc, char **argv, int *status);

/* Each overrides those before it. */
enum tl_flag_origin {
    TL_FLAG_ORIGIN_DEFAULT,
    TL_FLAG_ORIGIN_FILE,
    TL_FLAG_ORIGIN_VARIABLE,
    TL_FLAG_ORIGIN_COMMAND_LINE
};

/* Flags that are being filled. That goes on after a mistake, so that the flags which say how to
 * report it take effect. Zeroed but for `usage` is the start. */
struct tl_parse {
    const struct tl_usage *usage;
    enum tl_flag_origin origins[TL_FLAGS_MAX];
    bool failed;
    struct tl_fault fault; /* the first mistake */
};

/* The first step of tl_flags_parse(). Returns false if it has printed the help instead. */
bool tl_parse_command_line(struct tl_parse *parse, int argc, char **argv);

/* Checks `value`, and stores it unless the flag has one from a stronger origin. `label` is what
 * a message calls the flag. `value` is borrowed. */
void tl_parse_store(struct tl_parse *parse, size_t index, enum tl_flag_origin origin,
                    const char *label, const char *value);

void tl_parse_refuse(struct tl_parse *parse, const char *format, ...) TL_PRINTF(2, 3);

/* Appends what the flag takes, such as "DIR" or "text|json"; nothing for a switch. */
void tl_flag_append_form(struct tl_buf *out, const struct tl_flag *flag);

/* Appends what the flag holds now; nothing if it is unset, off, 0, a list or a secret. */
void tl_flag_append_value(struct tl_buf *out, const struct tl_flag *flag);

#endif
