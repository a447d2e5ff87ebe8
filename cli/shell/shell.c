#include "cli/shell/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/host.h"
#include "base/number.h"
#include "cli/connect.h"
#include "cli/secret.h"
#include "cli/shell/excerpt.h"
#include "cli/shell/signals.h"
#include "cli/text.h"

/* Long enough for a node that was started a moment ago. */
enum { CONNECT_TIMEOUT_MS = 2000 };

/* One statement or command under way. */
struct run {
    struct tl_shell *shell;
    struct tl_str text;
    struct tl_str shown; /* the same, without passwords */
    const char *file;    /* or NULL */
    size_t line;
    struct tl_output output;
    bool streaming;
};

void tl_shell_flags(struct tl_shell *shell, struct tl_flag flags[TL_SHELL_FLAGS]) {
    const struct tl_flag own[TL_SHELL_FLAGS] = {
        {"command", 'c', .value = "TEXT", .text = &shell->text,
         .help = "run these statements and exit"},
        {"file", 'f', .value = "FILE", .text = &shell->file,
         .help = "run this script and exit; - is standard input"},
        tl_flag_any_format(&shell->format),
        {"echo", .on = &shell->echo, .help = "print each statement before its result"},
        {"continue-on-error", .on = &shell->continue_on_error,
         .help = "go on after an error; the exit status is still 1"},
    };
    memcpy(flags, own, sizeof own);
}

FILE *tl_shell_remarks(const struct tl_shell *shell) {
    fflush(stdout);
    return shell->format == TL_FORMAT_TABLE ? stdout : stderr;
}

static void report(const struct run *run, const char *code, const char *message, size_t position) {
    struct tl_shell *shell = run->shell;
    tl_tell("ERROR: %s: %s", code, message);
    /* An echo has already shown which statement it was. */
    if (position > 0 || (run->file != NULL && !shell->echo)) {
        tl_excerpt_place(run->shown, position, run->file, run->line);
    }
    if (!shell->interactive) {
        shell->status = TL_EXIT_FAILED;
        shell->done = !shell->continue_on_error;
    }
}

static void report_last_error(const struct run *run) {
    const struct tl_error *error = tl_last_error();
    struct tl_shell *shell = run->shell;
    report(run, error->name, error->message, error->position);
    bool unreached = error->code == TL_ERR_UNREACHABLE && !shell->interactive;
    if (unreached || error->code == TL_ERR_SESSION_LOST) {
        shell->status = unreached ? TL_EXIT_UNREACHED : TL_EXIT_FAILED;
        shell->done = true;
    }
}

static bool export_rows(struct run *run, const struct tl_rowset *rows) {
    struct tl_fault fault;
    bool second = run->shell->exported && run->output.types == NULL;
    bool exported = second ? TL_FAIL(&fault, INVALID_ARGUMENT,
                                     "RowBinary holds one table, so the rows of this statement, "
                                     "which has run, are left out")
                           : tl_output_binary(&run->output, rows, &fault);
    run->shell->exported = true;
    if (!exported) {
        report(run, tl_fault_name(fault.code), fault.message, 0);
    }
    return exported;
}

static bool print_rows(struct run *run, const struct tl_rowset *rows) {
    for (size_t i = 0; i < rows->notice_count; i++) {
        tl_tell("NOTICE: %s", rows->notices[i]);
    }
    if (run->output.format == TL_FORMAT_ROWBINARY) {
        return rows->column_count == 0 || export_rows(run, rows);
    }
    tl_output_rows(&run->output, rows);
    return true;
}

static void print_result(struct run *run, const struct tl_rowset *rows) {
    print_rows(run, rows);
    if (run->output.format != TL_FORMAT_TABLE) {
        return;
    }
    if (rows->column_count > 0) {
        printf("(%zu row%s)\n\n", rows->row_count, rows->row_count == 1 ? "" : "s");
    } else if (rows->tag[0] != '\0') {
        tl_excerpt_whole(stdout, tl_str_of(rows->tag));
    }
}

static void on_waiting(void *context, const char *message) {
    const struct run *run = context;
    tl_tell("WAITING: %s%s", message, run->shell->interactive ? " (Ctrl-C cancels)" : "");
}

static bool on_update(void *context, const struct tl_result *update) {
    struct run *run = context;
    if (!run->streaming && run->shell->interactive) {
        tl_tell("Streaming; Ctrl-C stops.");
    }
    run->streaming = true;
    return print_rows(run, update->rows) && fflush(stdout) == 0 && !ferror(stdout);
}

static void run_statement(struct run *run) {
    struct tl_shell *shell = run->shell;
    char *statement = tl_copy(run->text);
    struct tl_result *result;
    int64_t start_ns = tl_monotonic_ns();
    enum tl_code code = tl_sql(shell->client, statement,
                               TL_CALL_OPTIONS(.timeout_ms = TL_TIMEOUT_SESSION,
                                               .on_waiting = on_waiting, .on_update = on_update,
                                               .context = run, .canceller = tl_signals_canceller()),
                               &result);
    int64_t elapsed_ns = tl_monotonic_ns() - start_ns;
    if (code == TL_ERR_CANCELLED && shell->interactive) {
        fputc('\n', stderr); /* after the terminal's ^C */
    }
    if (result != NULL) {
        print_result(run, result->rows);
    } else if (code != TL_OK && !(code == TL_ERR_CANCELLED && run->streaming)) {
        report_last_error(run);
    }
    if (shell->timing) {
        fprintf(tl_shell_remarks(shell), "Time: %.3f ms\n",
                (double)elapsed_ns / (double)TL_MILLISECOND_NS);
    }
    tl_result_free(result);
    free(statement);
}

/* Output is flushed after each statement, for a program that waits for it on a pipe. */
static void flush_output(struct tl_shell *shell) {
    if (fflush(stdout) == 0 && !ferror(stdout)) {
        return;
    }
    if (tl_signals_stop() == 0) {
        if (errno != EPIPE) {
            tl_cli_fail(shell->command, TL_EXIT_FAILED, "cannot write the output: %s",
                        strerror(errno));
        }
        shell->status = TL_EXIT_FAILED;
        shell->done = true;
    }
    clearerr(stdout);
}

static void run_piece(struct run *run, enum tl_split_kind kind) {
    struct tl_shell *shell = run->shell;
    struct tl_fault fault;
    char *masked = tl_secret_mask(run->text);
    run->shown = (struct tl_str){masked, run->text.size};
    if (shell->echo) {
        tl_excerpt_whole(tl_shell_remarks(shell), run->shown);
    }
    if (kind == TL_SPLIT_STATEMENT) {
        run_statement(run);
    } else if (!tl_shell_backslash(shell, run->text, &fault)) {
        report(run, tl_fault_name(fault.code), fault.message, 0);
    }
    flush_output(shell);
    tl_output_free(&run->output);
    free(masked);
}

void tl_shell_drain(struct tl_shell *shell, struct tl_source *source, bool last) {
    while (!shell->done && tl_signals_stop() == 0) {
        struct tl_str input = tl_buf_str(&source->pending);
        struct tl_split split = tl_sql_split(&source->splitter, input, last);
        if (split.kind == TL_SPLIT_NOTHING) {
            return;
        }
        source->lines_before += tl_count_line_ends((struct tl_str){input.data, split.start});
        struct run run = {.shell = shell,
                          .text = {input.data + split.start, split.end - split.start},
                          .file = source->name,
                          .line = source->lines_before + 1,
                          .output = {.format = shell->format}};
        run_piece(&run, split.kind);
        source->lines_before += tl_count_line_ends(run.text);
        tl_buf_consume(&source->pending, split.end);
    }
}

/* A cluster that answers and has no leader yet is left to the first statement to wait for. If a
 * node has said why it takes no part, the user hears that now. */
static int open_session(struct tl_shell *shell, const char *addresses) {
    int status = tl_cli_open(shell->command, addresses,
                             TL_CLIENT_OPTIONS(.application = "tideline"), &shell->client);
    const struct tl_call_options *options =
        TL_CALL_OPTIONS(.timeout_ms = CONNECT_TIMEOUT_MS, .canceller = tl_signals_canceller());
    enum tl_code code = status == TL_EXIT_DONE ? tl_ping(shell->client, options) : TL_OK;
    if (code == TL_ERR_UNREACHABLE) {
        return tl_cli_fail_call(shell->command);
    }
    if (code == TL_ERR_UNAVAILABLE &&
        strstr(tl_last_error()->message, "no leader that serves") != NULL) {
        tl_tell("WAITING: %s", tl_last_error()->message);
    }
    return status;
}

static void run_input(struct tl_shell *shell, int descriptor, const char *banner) {
    if (shell->text != NULL) {
        struct tl_source source = {0};
        tl_buf_append(&source.pending, shell->text, strlen(shell->text));
        tl_shell_drain(shell, &source, true);
        tl_buf_free(&source.pending);
    } else if (shell->file == NULL && isatty(descriptor)) {
        shell->interactive = true;
        tl_tell("Tideline " TL_VERSION ", %s", banner);
        tl_tell("End a statement with a semicolon. Type \\? for help and \\q to quit.");
        tl_shell_converse(shell);
    } else {
        tl_shell_read(shell, descriptor, descriptor == STDIN_FILENO ? "stdin" : shell->file);
    }
}

int tl_shell_run(struct tl_shell *shell, const char *addresses, const char *banner) {
    if (shell->text != NULL && shell->file != NULL) {
        return tl_cli_fail(shell->command, TL_EXIT_USAGE, "give -c or -f, not both");
    }
    if (shell->format == TL_FORMAT_ROWBINARY && isatty(STDOUT_FILENO)) {
        return tl_cli_fail(shell->command, TL_EXIT_USAGE,
                           "rowbinary is not for a terminal; send it to a file or a pipe");
    }
    bool named = shell->file != NULL && strcmp(shell->file, "-") != 0;
    int descriptor = named ? open(shell->file, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (descriptor < 0) {
        return tl_cli_fail(shell->command, TL_EXIT_FAILED, "cannot open %s: %s", shell->file,
                           strerror(errno));
    }
    shell->status = open_session(shell, addresses);
    if (shell->status == TL_EXIT_DONE) {
        run_input(shell, descriptor, banner);
    }
    tl_client_close(shell->client);
    if (named) {
        close(descriptor);
    }
    return shell->status;
}
