/* The shell's own commands. */
#include "cli/shell/shell.h"
#include "cli/text.h"
#include "cli/words.h"
#include "sql/lex.h"
#include "sql/parse.h"

static void print_help(FILE *out) {
    fputs("Shell\n"
          "  \\?  this help    \\q  quit    \\format table|csv|json    \\timing [on|off]\n"
          "  Tab completes, Up and Ctrl-R recall, and Ctrl-C cancels a statement or a line.\n",
          out);
    for (const struct tl_syntax_group *const *group = tl_sql_grammar; *group != NULL; group++) {
        fprintf(out, "%s\n", (*group)->title);
        for (const struct tl_syntax *entry = (*group)->entries; entry->synopsis != NULL; entry++) {
            for (const char *line = entry->synopsis; *line != '\0';) {
                int size = (int)strcspn(line, "\n");
                fprintf(out, "  %.*s\n", size, line);
                line += size + (line[size] == '\n');
            }
        }
    }
}

/* A command's name and its argument, which may be empty. */
struct command {
    struct tl_str name;
    struct tl_str argument;
};

static struct tl_str span(struct tl_str line, size_t start, size_t end) {
    return (struct tl_str){line.data + start, end - start};
}

/* As in a statement, a comment or a semicolon may follow. */
static struct command take_apart(struct tl_str line) {
    struct tl_token name = tl_lex(line, strlen("\\"), true);
    struct tl_token first = tl_lex(line, name.end, true);
    size_t end = first.start;
    for (struct tl_token token = first; token.kind != TL_TOKEN_END;
         token = tl_lex(line, token.end, true)) {
        end = line.data[token.start] == ';' ? end : token.end;
    }
    return (struct command){span(line, name.start, name.end), span(line, first.start, end)};
}

static bool set_format(struct tl_shell *shell, struct tl_str argument, struct tl_fault *fault) {
    if (argument.size > 0 && !tl_choose(tl_format_names, argument, &shell->format)) {
        return TL_FAIL(fault, INVALID_ARGUMENT, "\\format takes table, csv or json, not \"%.*s\"",
                       TL_SHOWN(argument));
    }
    if (shell->interactive || argument.size == 0) {
        tl_tell("The format is %s.", shell->format == TL_FORMAT_ROWBINARY
                                         ? "rowbinary"
                                         : tl_format_names[shell->format]);
    }
    return true;
}

static bool set_timing(struct tl_shell *shell, struct tl_str argument, struct tl_fault *fault) {
    static const char *const states[] = {"off", "on", NULL};
    unsigned state = !shell->timing;
    if (argument.size > 0 && !tl_choose(states, argument, &state)) {
        return TL_FAIL(fault, INVALID_ARGUMENT, "\\timing takes on or off, not \"%.*s\"",
                       TL_SHOWN(argument));
    }
    shell->timing = state == 1;
    if (shell->interactive) {
        tl_tell("Timing is %s.", states[state]);
    }
    return true;
}

bool tl_shell_backslash(struct tl_shell *shell, struct tl_str line, struct tl_fault *fault) {
    static const char *const helps[] = {"?", "h", "help", NULL};
    static const char *const quits[] = {"q", "quit", NULL};
    struct command command = take_apart(line);
    unsigned which;
    if (tl_str_is_word(command.name, "format")) {
        return set_format(shell, command.argument, fault);
    }
    if (tl_str_is_word(command.name, "timing")) {
        return set_timing(shell, command.argument, fault);
    }
    if (tl_choose(helps, command.name, &which)) {
        print_help(tl_shell_remarks(shell));
        return true;
    }
    if (tl_choose(quits, command.name, &which)) {
        shell->done = true;
        return true;
    }
    return TL_FAIL(fault, SYNTAX_ERROR,
                   "expected \\?, \\q, \\format or \\timing, found \\%.*s; SHOW lists objects",
                   TL_SHOWN(command.name));
}
