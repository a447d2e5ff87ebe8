/* The shell that `sql` and `dev` share: one session, fed from a terminal, a file or a pipe. */
#ifndef TL_CLI_SHELL_SHELL_H
#define TL_CLI_SHELL_SHELL_H

#include <stdio.h>

#include "base/buf.h"
#include "base/error.h"
#include "cli/output.h"
#include "sql/split.h"

struct tl_shell {
    /* Chosen by flags. */
    const char *command; /* "sql" or "dev" */
    const char *text;
    const char *file;
    unsigned format;
    bool echo;
    bool continue_on_error;

    struct tl_client *client;
    bool interactive;
    bool timing;
    bool exported; /* a RowBinary header has been written */
    bool done;     /* nothing more is to be run */
    int status;    /* the exit status so far */
};

enum { TL_SHELL_FLAGS = 5 };

/* The entries of a table of flags that fill `shell`. */
void tl_shell_flags(struct tl_shell *shell, struct tl_flag flags[TL_SHELL_FLAGS]);

/* Connects, runs all of the input and returns the exit status. On a terminal it greets with
 * `banner`. Call tl_signals_catch() first. */
int tl_shell_run(struct tl_shell *shell, const char *addresses, const char *banner);

/* Input that has arrived and has not been run. Zeroed but for `name` is the start. */
struct tl_source {
    const char *name; /* of a script; or NULL */
    struct tl_buf pending;
    struct tl_splitter splitter;
    size_t lines_before; /* `pending` */
};

/* Runs the statements and commands that are whole, and all that is left if this is the `last`. */
void tl_shell_drain(struct tl_shell *shell, struct tl_source *source, bool last);

/* script.c: runs UTF-8 or UTF-16 text as it arrives. */
void tl_shell_read(struct tl_shell *shell, int descriptor, const char *name);

/* editor.c: runs what is typed. */
void tl_shell_converse(struct tl_shell *shell);

/* backslash.c: runs a line such as "\timing on". Returns false, and what is wrong in `fault`. */
bool tl_shell_backslash(struct tl_shell *shell, struct tl_str line, struct tl_fault *fault);

/* Where all but rows and errors go: standard output only while that has a table's format. */
FILE *tl_shell_remarks(const struct tl_shell *shell);

#endif
