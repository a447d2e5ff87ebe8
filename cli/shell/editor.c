/* The shell on a terminal, with libedit. */
#include <errno.h>
#include <histedit.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/secret.h"
#include "cli/shell/complete.h"
#include "cli/shell/shell.h"
#include "cli/shell/signals.h"
#include "cli/text.h"

enum { HISTORY_SIZE = 1000, LISTED_MAX = 100, LIST_COLUMNS = 79 };

struct editor {
    struct tl_shell *shell;
    struct tl_source source;
    struct tl_buf entry;        /* the lines that will be one entry of the history */
    struct tl_buf history_path; /* empty if the history is not kept */
    FILE *out;
    EditLine *line;
    History *history;
};

static struct editor *editor_of(EditLine *line) {
    void *editor = NULL;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static bool is_midway(const struct editor *editor) {
    return editor->source.splitter.begun || tl_splitter_enclosed(&editor->source.splitter);
}

static const char *prompt(EditLine *line) {
    const struct editor *editor = editor_of(line);
    const struct tl_splitter *splitter = &editor->source.splitter;
    if (splitter->quote != '\0') {
        return splitter->quote == '"' ? "tideline\"> " : "tideline'> ";
    }
    if (splitter->comment_depth > 0) {
        return "tideline*> ";
    }
    return splitter->begun ? "tideline-> " : "tideline=> ";
}

/* libedit's own signal handling passes each signal on to the whole process group, so it is off,
 * and keys are read here. Returns 1, or 0 at the end of the input, or -1 for a signal. */
static int read_key(EditLine *line, wchar_t *key) {
    mbstate_t state = {0};
    while (tl_signals_stop() == 0) {
        if (tl_signals_take_redraw()) {
            el_set(line, EL_PREP_TERM, 0);
            el_set(line, EL_PREP_TERM, 1);
            el_resize(line);
            fputc('\r', editor_of(line)->out);
            el_set(line, EL_REFRESH);
        }
        char byte;
        if (!tl_signals_wait(STDIN_FILENO)) {
            continue;
        }
        if (read(STDIN_FILENO, &byte, 1) != 1) {
            return 0;
        }
        size_t size = mbrtowc(key, &byte, 1, &state);
        if (size == (size_t)-1) {
            state = (mbstate_t){0};
        } else if (size != (size_t)-2) {
            return 1;
        }
    }
    return -1;
}

static void list_completions(FILE *out, const struct tl_completions *all) {
    size_t column = LIST_COLUMNS;
    for (size_t i = 0; i < all->count && i < LISTED_MAX; i++) {
        size_t size = strlen(all->words[i]) + 2;
        bool fits = column + size <= LIST_COLUMNS;
        column = fits ? column + size : size;
        fprintf(out, "%s%s", fits ? "  " : "\n", all->words[i]);
    }
    if (all->count > LISTED_MAX) {
        fprintf(out, "\nand %zu more", all->count - LISTED_MAX);
    }
    fputc('\n', out);
}

static bool more_keys_wait(void) {
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
}

static unsigned char on_tab(EditLine *line, wint_t key) {
    (void)key;
    struct editor *editor = editor_of(line);
    /* A tab in pasted text is white space. */
    if (more_keys_wait()) {
        el_insertstr(line, " ");
        return CC_REFRESH;
    }
    const LineInfo *info = el_line(line);
    struct tl_str before = {info->buffer, (size_t)(info->cursor - info->buffer)};
    struct tl_completions all = tl_complete(editor->shell->client, before, is_midway(editor));
    unsigned char outcome = all.count == 0 ? CC_REFRESH_BEEP : CC_REFRESH;
    if (all.addition.size > 0) {
        el_insertstr(line, tl_arena_copy(&all.arena, all.addition).data);
    } else if (all.count > 1) {
        list_completions(editor->out, &all);
        outcome = CC_REDISPLAY;
    }
    tl_arena_free(&all.arena);
    return outcome;
}

/* libedit replaces the file and its mode, so anything but a regular file is left alone. */
static void choose_history_path(struct tl_buf *path) {
    const char *chosen = getenv("TIDELINE_HISTORY");
    const char *home = getenv("HOME");
    if (chosen != NULL) {
        tl_buf_printf(path, "%s", chosen);
    } else if (home != NULL) {
        tl_buf_printf(path, "%s/.tideline_history", home);
    }
    struct stat status;
    if (path->size > 0 && stat(path->data, &status) == 0 && !S_ISREG(status.st_mode)) {
        path->size = 0;
    }
}

/* The file is read again first, to keep what other shells have added. */
static void remember_entry(struct editor *editor) {
    if (tl_secret_suspected(editor->entry.data)) {
        editor->entry.size = 0;
        return;
    }
    HistEvent event;
    bool kept = editor->history_path.size > 0;
    if (kept) {
        history(editor->history, &event, H_CLEAR);
        history(editor->history, &event, H_LOAD, editor->history_path.data);
    }
    history(editor->history, &event, H_ENTER, editor->entry.data);
    if (kept && history(editor->history, &event, H_SAVE, editor->history_path.data) < 0) {
        tl_tell("NOTICE: cannot keep the history in %s: %s", editor->history_path.data,
                strerror(errno));
        editor->history_path.size = 0;
    }
    editor->entry.size = 0;
}

static void open_editor(struct editor *editor) {
    static const char *const bindings[][2] = {
        {"^I", "tideline-complete"},   {"^R", "em-inc-search-prev"},
        {"^W", "ed-delete-prev-word"}, {"\\e[3~", "ed-delete-next-char"},
        {"\\e[1~", "ed-move-to-beg"},  {"\\e[4~", "ed-move-to-end"},
        {"\\e[1;5C", "em-next-word"},  {"\\e[1;5D", "ed-prev-word"},
    };
    editor->out = isatty(STDOUT_FILENO) ? stdout : stderr;
    editor->history = history_init();
    editor->line = el_init("tideline", stdin, editor->out, stderr);
    TL_ASSERT(editor->history != NULL && editor->line != NULL);

    HistEvent event;
    history(editor->history, &event, H_SETSIZE, HISTORY_SIZE);
    history(editor->history, &event, H_SETUNIQUE, 1);
    choose_history_path(&editor->history_path);
    if (editor->history_path.size > 0) {
        history(editor->history, &event, H_LOAD, editor->history_path.data);
    }
    el_set(editor->line, EL_CLIENTDATA, editor);
    el_set(editor->line, EL_HIST, history, editor->history);
    el_set(editor->line, EL_PROMPT, prompt);
    el_set(editor->line, EL_EDITOR, "emacs");
    el_wset(editor->line, EL_GETCFN, read_key);
    el_wset(editor->line, EL_ADDFN, L"tideline-complete", L"Complete the word", on_tab);
    for (size_t i = 0; i < TL_COUNT(bindings); i++) {
        el_set(editor->line, EL_BIND, bindings[i][0], bindings[i][1], NULL);
    }
    el_source(editor->line, NULL);
}

static void discard_input(struct editor *editor) {
    tl_buf_free(&editor->source.pending);
    editor->source = (struct tl_source){0};
    editor->entry.size = 0;
}

/* The command that a line stands for, whether or not a statement is half typed; or NULL. */
static const char *command_in(const struct editor *editor, const char *line) {
    const char *start = line + strspn(line, " ");
    struct tl_str word = {start, strcspn(start, " ;\n")};
    bool alone = !is_midway(editor) && start[word.size + strspn(start + word.size, " ;\n")] == '\0';
    if (alone && (tl_str_is_word(word, "quit") || tl_str_is_word(word, "exit"))) {
        return "\\q";
    }
    if (alone && tl_str_is_word(word, "help")) {
        return "\\?";
    }
    return start[0] == '\\' && !tl_splitter_enclosed(&editor->source.splitter) ? start : NULL;
}

static void take_line(struct editor *editor, const char *line) {
    const char *command = command_in(editor, line);
    bool aside = command != NULL && is_midway(editor);
    int size = (int)strlen(line) - (line[strlen(line) - 1] == '\n');
    if (size > 0 && !aside) {
        tl_buf_printf(&editor->entry, "%s%.*s", editor->entry.size > 0 ? "\n" : "", size, line);
    }
    struct tl_source commands = {0};
    struct tl_source *source = command != NULL ? &commands : &editor->source;
    tl_buf_printf(&source->pending, "%s", command != NULL ? command : line);
    tl_shell_drain(editor->shell, source, command != NULL);
    tl_buf_free(&commands.pending);
    if (editor->entry.size > 0 && (!is_midway(editor) || tl_signals_stop() != 0)) {
        remember_entry(editor);
    }
}

void tl_shell_converse(struct tl_shell *shell) {
    struct editor editor = {.shell = shell};
    open_editor(&editor);
    while (!shell->done && tl_signals_stop() == 0) {
        int size;
        const char *line = el_gets(editor.line, &size);
        if (line != NULL && line[0] != '\0' && tl_signals_stop() == 0) {
            take_line(&editor, line);
        } else if (tl_signals_stop() == SIGINT) {
            fputs("^C\n", editor.out);
        } else {
            fputc('\n', editor.out);
            if (is_midway(&editor)) {
                tl_tell("NOTICE: the last statement had no end, and was not run");
            }
            shell->done = true;
        }
        if (tl_signals_stop() == SIGINT) {
            discard_input(&editor);
            tl_signals_forget_interrupt();
        }
    }
    discard_input(&editor);
    el_end(editor.line);
    history_end(editor.history);
    tl_buf_free(&editor.entry);
    tl_buf_free(&editor.history_path);
}
