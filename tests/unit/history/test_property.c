/* Random queries of random rows find what a row-by-row evaluation finds, with each optimisation on
 * and off.
 *
 *     test_history_property [FIRST_SEED COUNT]
 *
 * A query's text and its expected rows are drawn together, so the parser is under test too. */
#include "unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/number.h"
#include "base/sabotage.h"
#include "shelf.h"

#define NOW_MS INT64_C(1750000000000)
#define YEAR_MS (INT64_C(365) * 86400000)

enum { QUERIES = 60, SEGMENTS = 12, FULL_SIZE_EVERY = 20, FULL_SIZE_QUERIES = 6 };
enum { NO, MAYBE, YES };

static unsigned long long first_seed = 1;
static unsigned long long seed_count = 20;

/* Over all queries, by the switches as in check_query(). */
static struct tl_search_tally totals[4];

static const char *const texts[] = {"", "a", "ab", "b", "B", "it's", "\xc3\xa9"};

struct trial {
    unsigned short random[3];
    struct shelf *shelf;
    struct tl_arena arena;
    enum tl_history_table table;
    const struct tl_history_schema *schema;
    struct tl_extent other_bounds;
    struct tl_history_record *rows;
    size_t count;

    struct tl_buf sql;
    struct tl_sort_key keys[3];
    size_t key_count;
};

static size_t below(struct trial *trial, size_t bound) {
    return (size_t)nrand48(trial->random) % bound;
}

#define ONE_OF(trial, array) (array)[below(trial, TL_COUNT(array))]

static int64_t draw_beside(struct trial *trial, int64_t number) {
    return tl_add_clamped(number, (int64_t)below(trial, 3) - 1);
}

static int64_t draw_edge(struct trial *trial) {
    const int64_t edges[] = {TL_TRIM_BOUNDS.min,
                             TL_TRIM_BOUNDS.max,
                             trial->other_bounds.min,
                             trial->other_bounds.max,
                             TL_NO_EXPIRY_MS,
                             -100 * YEAR_MS,
                             INT64_MIN,
                             INT64_MAX,
                             0};
    return draw_beside(trial, ONE_OF(trial, edges));
}

/* Percentages, which hold for a run of rows. */
struct habit {
    size_t nulls, edges;
};

static struct tl_cell draw_cell(struct trial *trial, enum tl_cell_type type, struct habit habit) {
    struct tl_cell cell = {.type = below(trial, 100) < habit.nulls ? TL_CELL_NULL : type};
    if (cell.type == TL_CELL_TEXT) {
        cell.text = ONE_OF(trial, texts);
    } else if (cell.type == TL_CELL_LIST) {
        cell.item_count = (uint32_t)below(trial, 3);
        cell.items = &texts[below(trial, TL_COUNT(texts) - 1)];
    } else if (cell.type != TL_CELL_NULL) {
        cell.number = below(trial, 100) < habit.edges
                          ? draw_edge(trial)
                          : NOW_MS + (int64_t)(trial->count + below(trial, 5));
    }
    return cell;
}

static void write_segment(struct trial *trial, size_t rows, bool open) {
    static const size_t rates[] = {0, 0, 0, 10, 10, 50, 100};
    struct tl_columns leaves = trial->schema->leaves;
    struct habit habits[TL_LEAVES_MAX] = {0};
    for (size_t i = 0; i < leaves.count; i++) {
        habits[i].nulls = ONE_OF(trial, rates);
        habits[i].edges = ONE_OF(trial, rates);
    }
    trial->rows = tl_resize(trial->rows, trial->count + rows + 1, sizeof *trial->rows);
    for (; rows > 0; rows--, trial->count++) {
        struct tl_history_record *row = &trial->rows[trial->count];
        *row = (struct tl_history_record){.step = open ? TL_HISTORY_OPEN : TL_HISTORY_ROW,
                                          .table = trial->table};
        if (trial->table == TL_HISTORY_HOLDS) {
            row->key = tl_arena_printf(&trial->arena, "%zu", trial->count);
        }
        for (size_t i = 0; i < leaves.count; i++) {
            row->leaves[i] = draw_cell(trial, leaves.items[i].type, habits[i]);
        }
        tl_batch_put_record(&trial->shelf->records, row);
    }
    assert_true(shelf_write(trial->shelf));
}

static void write_rows(struct trial *trial, bool full_size) {
    const struct tl_extent bounds[] = {TL_TRIM_BOUNDS, TL_TRIM_BOUNDS, trial->other_bounds, {1, 0}};
    trial->shelf->head.at_ms = -1; /* so that not even INT64_MIN is too old */
    trial->shelf->store->pack_rows = full_size ? TL_PACK_ROWS : 1 + below(trial, 24);
    for (size_t i = 0; i < SEGMENTS; i++) {
        if (below(trial, SEGMENTS) == 0) {
            shelf_reopen(trial->shelf, ROOMY);
        }
        trial->shelf->store->trim_bounds = ONE_OF(trial, bounds);
        write_segment(trial, full_size ? 800 : below(trial, 30),
                      trial->table == TL_HISTORY_HOLDS && i + 1 == SEGMENTS);
    }
    trial->shelf->head.at_ms = NOW_MS;
}

struct operand {
    const char *text;
    int64_t number;
    int microseconds; /* after that */
};

static void spell_instant(struct trial *trial, struct operand *operand) {
    bool has_date = operand->number > -200 * YEAR_MS && operand->number < 200 * YEAR_MS;
    size_t spelling = has_date ? below(trial, 3) : 0;
    if (spelling == 0) {
        tl_buf_printf(&trial->sql, "%" PRId64, operand->number);
    } else if (spelling == 1) {
        int64_t offset = operand->number - NOW_MS;
        tl_buf_printf(&trial->sql, "now() %c '%" PRId64 "ms'", offset < 0 ? '-' : '+',
                      imaxabs(offset));
    } else {
        time_t second = tl_floor_div(operand->number, 1000);
        char date[32];
        assert_true(strftime(date, sizeof date, "%F %T", gmtime_r(&second, &(struct tm){0})) > 0);
        operand->microseconds = (int)below(trial, 2) * 500;
        tl_buf_printf(&trial->sql, "'%s.%03d%03d'", date, (int)(operand->number - second * 1000),
                      operand->microseconds);
    }
}

static struct operand draw_operand(struct trial *trial, size_t leaf) {
    enum tl_cell_type type = trial->schema->leaves.items[leaf].type;
    struct operand operand = {0};
    if (!tl_is_number(type)) {
        operand.text = ONE_OF(trial, texts);
        tl_buf_printf(&trial->sql, "'%s'", strchr(operand.text, '\'') ? "it''s" : operand.text);
        return operand;
    }
    operand.number = below(trial, 4) == 0 ? draw_edge(trial)
                                          : NOW_MS - 2 + (int64_t)below(trial, trial->count + 9);
    if (type == TL_CELL_INSTANT) {
        spell_instant(trial, &operand);
    } else {
        tl_buf_printf(&trial->sql, "%" PRId64, operand.number);
    }
    return operand;
}

static int compare(const struct tl_cell *cell, struct operand operand) {
    if (operand.text != NULL) {
        return strcmp(cell->text, operand.text);
    }
    if (cell->number == operand.number) {
        return -operand.microseconds;
    }
    return cell->number < operand.number ? -1 : 1;
}

enum form { LT, LE, EQ, NE, GE, GT, BETWEEN, IN, IS_NULL, ANY };

static bool holds(enum form form, const struct tl_cell *cell, const struct operand *operands) {
    if (form == ANY) {
        bool found = false;
        TL_ASSERT(operands[0].text != NULL);
        for (size_t i = 0; i < cell->item_count; i++) {
            found |= strcmp(cell->items[i], operands[0].text) == 0;
        }
        return found;
    }
    int a = compare(cell, operands[0]);
    int b = form >= BETWEEN ? compare(cell, operands[1]) : 0;
    const bool truths[] = {a < 0,  a <= 0, a == 0,           a != 0,
                           a >= 0, a > 0,  a >= 0 && b <= 0, a == 0 || b == 0};
    return truths[form];
}

/* Returns whether it is negated. */
static bool spell_predicate(struct trial *trial, enum form form, size_t leaf,
                            struct operand *operands) {
    static const char *const words[] = {"<", "<=", "=", "<>", ">=", ">", "BETWEEN", "IN ("};
    const char *name = trial->schema->leaves.items[leaf].name;
    bool negated = form >= BETWEEN && form != ANY && below(trial, 3) == 0;
    if (form == ANY) {
        operands[0] = draw_operand(trial, leaf);
        tl_buf_printf(&trial->sql, " = ANY(%s)", name);
    } else if (form == IS_NULL) {
        tl_buf_printf(&trial->sql, "%s IS %sNULL", name, negated ? "NOT " : "");
    } else {
        tl_buf_printf(&trial->sql, "%s %s%s ", name, negated ? "NOT " : "", words[form]);
        operands[0] = draw_operand(trial, leaf);
    }
    if (form == BETWEEN || form == IN) {
        tl_buf_printf(&trial->sql, form == IN ? ", " : " AND ");
        operands[1] = draw_operand(trial, leaf);
        tl_buf_printf(&trial->sql, "%s", form == IN ? ")" : "");
    }
    return negated;
}

/* Mostly an instant. */
static size_t draw_leaf(struct trial *trial) {
    struct tl_columns leaves = trial->schema->leaves;
    bool instant = below(trial, 3) > 0;
    size_t leaf;
    do {
        leaf = below(trial, leaves.count);
    } while (instant && leaves.items[leaf].type != TL_CELL_INSTANT);
    return leaf;
}

/* These three add to the text, and return its truth for each row. */

static uint8_t *draw_predicate(struct trial *trial) {
    size_t leaf = draw_leaf(trial);
    enum form form = (enum form)below(trial, ANY);
    if (trial->schema->leaves.items[leaf].type == TL_CELL_LIST && form != IS_NULL) {
        form = ANY;
    }
    struct operand operands[2] = {0};
    bool negated = spell_predicate(trial, form, leaf, operands);
    uint8_t *truths = tl_arena_alloc(&trial->arena, trial->count, 1);
    for (size_t i = 0; i < trial->count; i++) {
        const struct tl_cell *cell = &trial->rows[i].leaves[leaf];
        bool is_null = cell->type == TL_CELL_NULL;
        if (is_null && form != IS_NULL) {
            truths[i] = MAYBE;
        } else {
            bool truth = form == IS_NULL ? is_null : holds(form, cell, operands);
            truths[i] = truth != negated ? YES : NO;
        }
    }
    return truths;
}

/* NOLINTBEGIN(misc-no-recursion): `depth` falls */

static uint8_t *draw_joined(struct trial *trial, int depth, bool is_or);

static uint8_t *draw_factor(struct trial *trial, int depth) {
    if (depth == 0 || below(trial, 3) > 0) {
        return draw_predicate(trial);
    }
    bool negated = below(trial, 2) == 0;
    tl_buf_printf(&trial->sql, negated ? "NOT (" : "(");
    uint8_t *truths = draw_joined(trial, depth - 1, true);
    tl_buf_printf(&trial->sql, ")");
    for (size_t i = 0; negated && i < trial->count; i++) {
        truths[i] = YES - truths[i];
    }
    return truths;
}

static uint8_t *draw_joined(struct trial *trial, int depth, bool is_or) {
    uint8_t *truths = is_or ? draw_joined(trial, depth, false) : draw_factor(trial, depth);
    while (below(trial, 4) == 0) {
        tl_buf_printf(&trial->sql, is_or ? " OR " : " AND ");
        const uint8_t *more = is_or ? draw_joined(trial, depth, false) : draw_factor(trial, depth);
        for (size_t i = 0; i < trial->count; i++) {
            truths[i] = (uint8_t)(is_or ? tl_max : tl_min)(truths[i], more[i]);
        }
    }
    return truths;
}

/* NOLINTEND(misc-no-recursion) */

static void draw_order(struct trial *trial) {
    trial->key_count = 0;
    while (trial->key_count < TL_COUNT(trial->keys) && below(trial, 2) == 0) {
        struct tl_sort_key key = {.leaf = draw_leaf(trial)};
        key.descending = below(trial, 2) == 0;
        const struct tl_column *leaf = &trial->schema->leaves.items[key.leaf];
        if (leaf->type != TL_CELL_LIST) {
            tl_buf_printf(&trial->sql, "%s %s%s", trial->key_count == 0 ? " ORDER BY" : ",",
                          leaf->name, key.descending ? " DESC" : "");
            trial->keys[trial->key_count++] = key;
        }
    }
}

static int by_keys(const void *left, const void *right, void *argument) {
    const struct trial *trial = argument;
    size_t first = *(const size_t *)left;
    size_t second = *(const size_t *)right;
    for (const struct tl_sort_key *key = trial->keys; key < trial->keys + trial->key_count; key++) {
        const struct tl_cell *a = &trial->rows[first].leaves[key->leaf];
        const struct tl_cell *b = &trial->rows[second].leaves[key->leaf];
        int order = (a->type == TL_CELL_NULL) - (b->type == TL_CELL_NULL);
        if (order == 0 && a->type != TL_CELL_NULL) {
            order = compare(a, b->type == TL_CELL_TEXT ? (struct operand){.text = b->text}
                                                       : (struct operand){.number = b->number});
        }
        if (order != 0) {
            return key->descending ? -order : order;
        }
    }
    return first < second ? -1 : first > second;
}

struct selected {
    const struct tl_column *column;
    size_t leaf;
};

/* One leaf, or one column, which may be a record. */
static struct selected draw_selected(struct trial *trial) {
    if (below(trial, 2) == 0) {
        size_t leaf = below(trial, trial->schema->leaves.count);
        return (struct selected){&trial->schema->leaves.items[leaf], leaf};
    }
    struct selected selected = {trial->schema->columns.items, 0};
    for (size_t skips = below(trial, trial->schema->columns.count); skips > 0; skips--) {
        selected.leaf += tl_column_width(selected.column++);
    }
    return selected;
}

static void print_selected(struct tl_buf *out, const struct tl_history_record *row,
                           struct selected selected, const char *after) {
    struct tl_cell cell = row->leaves[selected.leaf];
    const char *fields[TL_LEAVES_MAX];
    if (selected.column->type == TL_CELL_RECORD) {
        cell = (struct tl_cell){.type = TL_CELL_RECORD, .items = fields};
        for (; cell.item_count < selected.column->field_count; cell.item_count++) {
            const struct tl_cell *field = &row->leaves[selected.leaf + cell.item_count];
            fields[cell.item_count] = field->type == TL_CELL_TEXT ? field->text : NULL;
        }
    }
    print_cell(out, &cell);
    tl_buf_printf(out, "%s", after);
}

static void draw_query(struct trial *trial, struct tl_buf *expected) {
    struct selected first = draw_selected(trial);
    struct selected second = draw_selected(trial);
    bool counts = below(trial, 4) == 0;
    trial->sql.size = 0;
    tl_buf_printf(&trial->sql, counts ? "SELECT count(*)" : "SELECT %s, %s", first.column->name,
                  second.column->name);
    tl_buf_printf(&trial->sql, " FROM history.%s", trial->schema->name);
    const uint8_t *truths = NULL;
    if (below(trial, 8) > 0) {
        tl_buf_printf(&trial->sql, " WHERE ");
        truths = draw_joined(trial, 2, true);
    }
    size_t *found = tl_arena_alloc(&trial->arena, trial->count, sizeof *found);
    size_t count = 0;
    for (size_t i = 0; i < trial->count; i++) {
        found[count] = i;
        count += truths == NULL || truths[i] == YES;
    }
    if (counts) {
        tl_buf_printf(expected, "%zu;", count);
        return;
    }
    draw_order(trial);
    qsort_r(found, count, sizeof *found, by_keys, trial);
    size_t limit = SIZE_MAX;
    if (below(trial, 3) > 0) {
        limit = below(trial, below(trial, 4) > 0 ? 10 : trial->count + 2);
        tl_buf_printf(&trial->sql, " LIMIT %zu", limit);
    }
    for (size_t i = 0; i < count && i < limit; i++) {
        print_selected(expected, &trial->rows[found[i]], first, " ");
        print_selected(expected, &trial->rows[found[i]], second, ";");
    }
}

static bool check_query(struct trial *trial, struct tl_buf *complaint) {
    struct tl_buf expected = {0};
    draw_query(trial, &expected);
    tl_buf_append(&expected, "", 1);
    for (size_t i = 0; i < TL_COUNT(totals) && complaint->size == 0; i++) {
        trial->shelf->switches = (struct tl_search_switches){i % 2 == 1, i / 2 == 1};
        const char *answer = shelf_ask(trial->shelf, trial->sql.data);
        totals[i].rows_scanned += trial->shelf->tally.rows_scanned;
        totals[i].bytes_read += trial->shelf->tally.bytes_read;
        if (strcmp(answer, expected.data) != 0) {
            tl_buf_printf(complaint, "%s\nno_trim %zu, no_pushdown %zu\ngave %.300s\n not %.300s",
                          trial->sql.data, i % 2, i / 2, answer, expected.data);
        }
    }
    tl_buf_free(&expected);
    return complaint->size == 0;
}

static bool run_seed(unsigned long long seed, struct tl_buf *complaint) {
    unsigned long long mixed = seed * UINT64_C(0x9E3779B97F4A7C15) >> 16;
    struct trial trial = {.shelf = shelf_open(ROOMY), .table = seed % TL_HISTORY_TABLES};
    memcpy(trial.random, &mixed, sizeof trial.random);
    trial.schema = &tl_history_schemas[trial.table];
    trial.other_bounds.min = NOW_MS + (int64_t)below(&trial, 100);
    trial.other_bounds.max = trial.other_bounds.min + (int64_t)below(&trial, 150);
    bool full_size = seed % FULL_SIZE_EVERY == 0;
    write_rows(&trial, full_size);
    for (int left = full_size ? FULL_SIZE_QUERIES : QUERIES;
         left > 0 && check_query(&trial, complaint); left--) {
    }
    shelf_close(trial.shelf);
    tl_arena_free(&trial.arena);
    tl_buf_free(&trial.sql);
    free(trial.rows);
    return complaint->size == 0;
}

TEST(every_query_finds_the_same_rows) {
    struct tl_buf complaint = {0};
    print_message("%llu seeds from %llu\n", seed_count, first_seed);
    for (unsigned long long seed = first_seed; seed - first_seed < seed_count; seed++) {
        if (!run_seed(seed, &complaint)) {
            fail_msg("%s\nreplay with test_history_property %llu 1", complaint.data, seed);
        }
    }
}

TEST(both_optimisations_were_at_work) {
    assert_true(totals[0].rows_scanned < totals[1].rows_scanned);
    assert_true(totals[0].bytes_read < totals[2].bytes_read);
}

TEST(it_notices_when_a_mark_is_ignored) {
    static const char *const marks[] = {"mark_below", "mark_above"};
    for (size_t i = 0; i < TL_COUNT(marks); i++) {
        struct tl_buf complaint = {0};
        tl_sabotage(marks[i]);
        for (unsigned long long seed = 1; run_seed(seed, &complaint); seed++) {
            assert_true(seed < seed_count);
        }
        tl_sabotage(NULL);
        assert_contains(complaint.data, "no_trim 0");
        tl_buf_free(&complaint);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_query_finds_the_same_rows),
                                       cmocka_unit_test(both_optimisations_were_at_work),
                                       cmocka_unit_test(it_notices_when_a_mark_is_ignored)};
    if (argc > 1) {
        first_seed = strtoull(argv[1], NULL, 10);
        seed_count = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
        cmocka_set_test_filter("every_query_*");
    }
    if (first_seed == 0 || seed_count == 0) {
        fprintf(stderr, "usage: %s [FIRST_SEED COUNT], both from 1\n", argv[0]);
        return 2;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
