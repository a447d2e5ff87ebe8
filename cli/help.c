#include "cli/help.h"

#include <stdio.h>

enum { HELP_COLUMN = 28 };

/* ---- Parts of both --help and the manual ---- */

/* Each entry is a term and its meaning. */
typedef void print_entry_fn(const char *term, const char *meaning);

static void append_synopsis(struct tl_buf *out, const struct tl_usage *usage) {
    tl_buf_printf(out, "tideline %s", usage->command);
    for (size_t i = 0; i < usage->argument_count; i++) {
        tl_buf_printf(out, usage->arguments[i].optional ? " [%s]" : " %s",
                      usage->arguments[i].name);
    }
    tl_buf_printf(out, " [FLAG]...");
}

static void print_flag(const struct tl_flag *flag, print_entry_fn *print_entry) {
    struct tl_buf term = {0};
    struct tl_buf preset = {0};
    struct tl_buf meaning = {0};
    if (flag->letter != '\0') {
        tl_buf_printf(&term, "-%c, --%s", flag->letter, flag->name);
    } else {
        tl_buf_printf(&term, "    --%s", flag->name);
    }
    tl_buf_printf(&term, "%s", flag->on == NULL ? " " : "");
    tl_flag_append_form(&term, flag);
    tl_flag_append_value(&preset, flag);
    tl_buf_printf(&meaning, "%s%s", flag->help, flag->list != NULL ? " (may be repeated)" : "");
    if (preset.size > 0) {
        tl_buf_printf(&meaning, " (default %s)", preset.data);
    }
    print_entry(term.data, meaning.data);
    tl_buf_free(&term);
    tl_buf_free(&preset);
    tl_buf_free(&meaning);
}

static void print_entries(const struct tl_usage *usage, print_entry_fn *print_entry) {
    for (size_t i = 0; i < usage->argument_count; i++) {
        print_entry(usage->arguments[i].name, usage->arguments[i].help);
    }
    for (size_t i = 0; i < usage->flag_count; i++) {
        print_flag(&usage->flags[i], print_entry);
    }
}

/* ---- --help ---- */

static void print_help_entry(const char *term, const char *meaning) {
    int width = printf("  %s", term);
    if (width >= HELP_COLUMN - 1) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s\n", HELP_COLUMN - width, "", meaning);
}

static void print_help(const struct tl_usage *usage) {
    struct tl_buf synopsis = {0};
    append_synopsis(&synopsis, usage);
    printf("Usage: %s\n\n%s\n\n", synopsis.data, usage->description);
    print_entries(usage, print_help_entry);
    print_help_entry("-h, --help", "show this help");
    tl_buf_free(&synopsis);
}

/* ---- The manual page ---- */

static void print_roff(const char *before, const char *text, const char *after) {
    printf("%s\\&", before);
    for (; *text != '\0'; text++) {
        const char *special = "-\\'\n";
        static const char *const escapes[] = {"\\-", "\\e", "\\(aq", "\n\\&"};
        const char *found = strchr(special, *text);
        if (found != NULL) {
            fputs(escapes[found - special], stdout);
        } else {
            putchar(*text);
        }
    }
    printf("%s\n", after);
}

static void print_manual_entry(const char *term, const char *meaning) {
    print_roff(".TP\n\\fB", term + strspn(term, " "), "\\fR");
    print_roff("", meaning, "");
}

static void print_manual(const struct tl_usage *usage) {
    struct tl_buf synopsis = {0};
    append_synopsis(&synopsis, usage);
    print_roff(".SS ", synopsis.data, "");
    print_roff("", usage->description, "");
    print_entries(usage, print_manual_entry);
    tl_buf_free(&synopsis);
}

/* ---- Completions ---- */

static struct {
    const char *previous;
    const char *start;
} typed;

static void offer(const char *dashes, struct tl_str word) {
    struct tl_buf whole = {0};
    tl_buf_printf(&whole, "%s%.*s", dashes, (int)word.size, word.data);
    if (strncmp(whole.data, typed.start, strlen(typed.start)) == 0) {
        puts(whole.data);
    }
    tl_buf_free(&whole);
}

/* Offers the words of a form such as "text|json". One such as "FILE" is left to the shell. */
static void offer_choices(const char *form) {
    bool choices = strchr(form, '|') != NULL;
    while (choices && *form != '\0') {
        struct tl_str choice = {form, strcspn(form, "|")};
        offer("", choice);
        form += choice.size + (form[choice.size] == '|');
    }
}

static bool is_named(const struct tl_flag *flag, const char *word) {
    return (strncmp(word, "--", 2) == 0 && strcmp(word + 2, flag->name) == 0) ||
           (flag->letter != '\0' && word[0] == '-' && word[1] == flag->letter && word[2] == '\0');
}

static void print_completions(const struct tl_usage *usage) {
    for (size_t i = 0; i < usage->flag_count; i++) {
        if (usage->flags[i].on == NULL && is_named(&usage->flags[i], typed.previous)) {
            struct tl_buf form = {0};
            tl_flag_append_form(&form, &usage->flags[i]);
            offer_choices(form.data);
            tl_buf_free(&form);
            return;
        }
    }
    if (usage->argument_count > 0 && typed.start[0] != '-') {
        offer_choices(strcmp(typed.previous, usage->command) == 0 ? usage->arguments[0].name : "");
        return;
    }
    for (size_t i = 0; i < usage->flag_count; i++) {
        offer("--", tl_str_of(usage->flags[i].name));
    }
    offer("--", TL_STR("help"));
}

static void (*describe)(const struct tl_usage *usage) = print_help;

void tl_help_describe(const struct tl_usage *usage) {
    describe(usage);
}

void tl_help_want_manual(void) {
    describe = print_manual;
}

void tl_help_want_completions(const char *previous, const char *start) {
    typed.previous = previous;
    typed.start = start;
    describe = print_completions;
}
