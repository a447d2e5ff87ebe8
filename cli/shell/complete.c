#include "cli/shell/complete.h"

#include <ctype.h>
#include <strings.h>

#include "base/characters.h"
#include "cli/shell/signals.h"
#include "sql/lex.h"
#include "sql/parse.h"

/* The prompt is frozen while it waits. */
enum { LOOKUP_TIMEOUT_MS = 1000 };

static const char later_words[] =
    "ACCEPT ACQUIRE ALL AS AT AUTO CASCADE CLOCK CLUSTER COLLECTION COLLECTIONS COMPACTION "
    "CONSTANT COUNTER DEFAULT "
    "DOMAIN DOMAINS DRIFT DateTime64 EARLIEST EXISTS EpochMillis FOR FOREVER FROM HISTORY HOLD "
    "HOLDS IF INPUTS JUMP LAG LEAST LIKE LOST MAX MEMBERS NOT NOWAIT OF ON OR PG_LSN POLICY "
    "PROGRESS READ RETAIN "
    "ROLE ROLES SELECT SESSION SESSIONS SET SINCE STALENESS TEMPORARY THROUGH TIME TIMELINE "
    "TIMELINES "
    "TIMEOUT TIMESTAMP TO TOKEN TTL TYPE UPPER WITH WRITE WRITES ZONE application_name csv fast "
    "finalize( fresh json next_ts( now() reclock( serializable session_timeline statement_timeout "
    "strict strong table transaction_isolation ts(";

static bool in_word(char byte) {
    return (unsigned char)byte >= 0x80 || isalnum((unsigned char)byte) ||
           strchr("_.\"\\", byte) != NULL;
}

static void offer(struct tl_completions *all, const char *word) {
    bool exact = all->typed.size > 0 && all->typed.data[0] == '"';
    if ((exact ? strncmp : strncasecmp)(word, all->typed.data, all->typed.size) == 0) {
        all->words = tl_arena_grow(&all->arena, all->words, all->count, sizeof *all->words);
        all->words[all->count++] = word;
    }
}

static char *lowered(struct tl_arena *arena, struct tl_str text) {
    char *copy = tl_arena_alloc(arena, text.size + 1, 1);
    for (size_t i = 0; i < text.size; i++) {
        copy[i] = (char)tolower((unsigned char)text.data[i]);
    }
    return copy;
}

/* Keywords follow the case in which the word was begun. */
static void offer_keywords(struct tl_completions *all, const char *list) {
    bool lower = all->typed.size > 0 && islower((unsigned char)all->typed.data[0]);
    while (*list != '\0') {
        struct tl_str word = {list, strcspn(list, " ")};
        offer(all, lower ? lowered(&all->arena, word) : tl_arena_copy(&all->arena, word).data);
        list += word.size + (list[word.size] == ' ');
    }
}

static void offer_first_words(struct tl_completions *all) {
    offer_keywords(all, "\\format \\q \\timing");
    for (const struct tl_syntax_group *const *group = tl_sql_grammar; *group != NULL; group++) {
        for (const struct tl_syntax *entry = (*group)->entries; entry->synopsis != NULL; entry++) {
            offer_keywords(all, entry->start == NULL || entry->unlisted ? "" : entry->start);
        }
    }
}

static bool is_word(struct tl_str text) {
    struct tl_token token = tl_lex(text, 0, false);
    return token.kind == TL_TOKEN_WORD && token.start == 0 && token.end == text.size;
}

static bool needs_quotes(struct tl_arena *arena, struct tl_str name, bool collection) {
    const char *dot = collection ? memchr(name.data, '.', name.size) : NULL;
    size_t schema_size = dot != NULL ? (size_t)(dot - name.data) : name.size;
    return !tl_str_is(name, lowered(arena, name)) ||
           !is_word((struct tl_str){name.data, schema_size}) ||
           (dot != NULL && !is_word((struct tl_str){dot + 1, name.size - schema_size - 1}));
}

static bool has_control(struct tl_str text) {
    while (text.size > 0) {
        if (tl_text_is_control(tl_text_take(&text))) {
            return true;
        }
    }
    return false;
}

static const char *quoted(struct tl_arena *arena, struct tl_str name) {
    char *text = tl_arena_alloc(arena, 2 * name.size + sizeof "\"\"", 1);
    size_t size = 0;
    text[size++] = '"';
    for (size_t i = 0; i < name.size; i++) {
        text[size++] = name.data[i];
        if (name.data[i] == '"') {
            text[size++] = '"';
        }
    }
    text[size] = '"';
    return text;
}

/* The server narrows the list by as much of the word as is safe in a pattern. */
static const char *listing_statement(struct tl_completions *all, const char *listing) {
    const char *typed = tl_arena_copy(&all->arena, all->typed).data;
    const char *start = typed[0] == '"' ? typed + 1 : lowered(&all->arena, all->typed);
    return tl_arena_printf(&all->arena, "SHOW %s LIKE '%.*s%%'", listing,
                           (int)strcspn(start, "\"\\"), start)
        .data;
}

/* If the cluster does not answer, there are only keywords. */
static void offer_names(struct tl_completions *all, struct tl_client *client, const char *listing) {
    struct tl_result *result;
    tl_sql(client, listing_statement(all, listing),
           TL_CALL_OPTIONS(.timeout_ms = LOOKUP_TIMEOUT_MS, .canceller = tl_signals_canceller()),
           &result);
    for (size_t i = 0; result != NULL && i < result->rows->row_count; i++) {
        const struct tl_datum *first = &result->rows->values[i * result->rows->column_count];
        struct tl_str name = {first->text, first->text_size};
        if (first->type == TL_DATUM_TEXT && !has_control(name)) {
            bool quote = needs_quotes(&all->arena, name, strcmp(listing, "COLLECTIONS") == 0);
            offer(all, quote ? quoted(&all->arena, name) : tl_arena_copy(&all->arena, name).data);
        }
    }
    tl_result_free(result);
}

static int compare_words(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort_distinct(struct tl_completions *all) {
    qsort(all->words, all->count, sizeof *all->words, compare_words);
    size_t kept = 1;
    for (size_t i = 1; i < all->count; i++) {
        if (strcmp(all->words[i], all->words[kept - 1]) != 0) {
            all->words[kept++] = all->words[i];
        }
    }
    all->count = kept;
}

static struct tl_str shared_addition(const struct tl_completions *all) {
    struct tl_str shared = tl_str_of(all->words[0] + all->typed.size);
    for (size_t i = 1; i < all->count; i++) {
        while (strncmp(shared.data, all->words[i] + all->typed.size, shared.size) != 0 ||
               !tl_utf8_valid(shared)) {
            shared.size--;
        }
    }
    return shared;
}

struct tl_completions tl_complete(struct tl_client *client, struct tl_str line, bool continued) {
    static const char *const listings[] = {"TIME DOMAINS", "TIMELINES", "COLLECTIONS", "HOLDS"};
    size_t start = line.size;
    while (start > 0 && in_word(line.data[start - 1])) {
        start--;
    }
    size_t before = start;
    while (before > 0 && line.data[before - 1] == ' ') {
        before--;
    }
    struct tl_completions all = {0};
    all.typed = tl_arena_copy(&all.arena, (struct tl_str){line.data + start, line.size - start});
    if (before == 0 ? !continued : line.data[before - 1] == ';') {
        offer_first_words(&all);
    } else {
        offer_keywords(&all, later_words);
        for (size_t i = 0; i < TL_COUNT(listings); i++) {
            offer_names(&all, client, listings[i]);
        }
    }
    if (all.count > 0) {
        sort_distinct(&all);
        all.addition = shared_addition(&all);
    }
    return all;
}
