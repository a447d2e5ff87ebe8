/* The shell's own commands. */
#include "cli/shell/shell.h"
#include "cli/text.h"
#include "cli/words.h"
#include "sql/lex.h"

static const char help[] =
    "Shell\n"
    "  \\?  this help    \\q  quit    \\format table|csv|json    \\timing [on|off]\n"
    "  Tab completes, Up and Ctrl-R recall, and Ctrl-C cancels a statement or a line.\n"
    "Timestamps\n"
    "  SELECT ts(['timeline']);                one to read at\n"
    "  SELECT next_ts([n [, 'timeline']]);     n to write at\n"
    "  SELECT finalize(t [, 'timeline']);      make all later ones at least t\n"
    "  SELECT ts() FROM a, b [AS OF [AT LEAST] t | AS OF HOLD name] [NOWAIT];\n"
    "  t is '2026-12-25 08:00:00', '16/B374D848', 42, ts() or now(), [::domain] [+ '5s']\n"
    "Objects\n"
    "  CREATE TIME DOMAIN d (TYPE TIMESTAMP(p)|PG_LSN|COUNTER [, MAX DRIFT|JUMP x]);\n"
    "  CREATE [TEMPORARY] TIMELINE name [(TIME DOMAIN d, POLICY fresh|fast,\n"
    "      MAX STALENESS x, COLLECTIONS (a, s.*), READ HOLDS on|off, MAX HOLD LAG x)];\n"
    "  CREATE [CONSTANT] COLLECTION name [(TIME DOMAIN d, SINCE t, UPPER t,\n"
    "      RETAIN HISTORY x|FOREVER, INPUTS (a, b))];\n"
    "  CREATE HOLD name ON (a, b) [AT t|EARLIEST] [(TTL x)] [NOWAIT];\n"
    "  ALTER TIME DOMAIN|TIMELINE|COLLECTION|HOLD name SET (option, ...);\n"
    "  DROP TIME DOMAIN|TIMELINE|COLLECTION|HOLD [IF EXISTS] name [CASCADE];\n"
    "  ADVANCE COLLECTION a TO|THROUGH t;  CLOSE COLLECTION a;  ADVANCE HOLD h TO t;\n"
    "  x is a duration such as '1h30m', or ticks\n"
    "Session\n"
    "  SET timeline|transaction_isolation|statement_timeout = value;  RESET ALL;\n"
    "  BEGIN [ACQUIRE READ HOLDS (a, b)];  COMMIT;  ROLLBACK;\n"
    "Cluster\n"
    "  ALTER CLUSTER ACCEPT CLOCK;             believe a step of the wall clocks\n"
    "  DROP SESSION [IF EXISTS] id;            end a session and its holds\n"
    "Inspection\n"
    "  SHOW TIME DOMAINS|TIMELINES|COLLECTIONS|HOLDS|SESSIONS|MEMBERS [LIKE 'a%'];\n"
    "  SHOW ALL;  EXPLAIN TIMESTAMP FOR SELECT ts() FROM a;\n"
    "  EXPLAIN COMPACTION FOR a;  SUBSCRIBE TO a, b;\n";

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
        fputs(help, tl_shell_remarks(shell));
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
