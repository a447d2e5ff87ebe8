/* What `serve` and `proxy` share: their settings' origins, their log, and running until a signal.
 */
#ifndef TL_CLI_DAEMON_H
#define TL_CLI_DAEMON_H

#include "cli/flags.h"
#include "node/config.h"

/* What the flags fill. */
struct tl_daemon {
    struct tl_config config;
    const char *config_file;
    const char *password_file;
    unsigned log_level;
    unsigned log_format;
    bool check;
    struct tl_arena arena;

    /* The command sets these. */
    const char **password; /* in `config`: what `password_file` holds */
    /* Turns the command's own flags into `config`. */
    bool (*settle)(struct tl_daemon *daemon, const struct tl_parse *parse, struct tl_fault *fault);
};

/* With the flags' defaults. */
struct tl_daemon tl_daemon_preset(void);

/* The flag that both commands have for this field of `daemon`. */
struct tl_flag tl_daemon_flag(struct tl_daemon *daemon, const void *field);

/* Where the flag that fills `text` got its value. */
enum tl_flag_origin tl_daemon_origin(const struct tl_parse *parse, const char *const *text);

/* Returns the exit status. */
int tl_daemon_main(struct tl_daemon *daemon, const struct tl_usage *usage, int argc, char **argv);

#endif
