/* The part of history.py that needs the store itself, in a folder that no node is using.
 *
 *     history-store fill FOLDER ROWS END_MS   writes holds that end 8 ms apart, up to END_MS
 *     history-store ask FOLDER QUERY          prints its counts, with and without each optimisation
 */
#include <inttypes.h>
#include <stdio.h>

#include "history/search.h"
#include "sql/parse.h"

enum { GAP_MS = 8, TTL_MS = 30000, SENTINEL_ONE_IN = 10000, BACKUP_ONE_IN = 1000 };
enum { BATCH_ROWS = 8 * TL_PACK_ROWS };

static const struct tl_history_limits limits = {.age_ms = INT64_MAX, .size_bytes = 1 << 30};

/* The same in every run. */
static int below(int bound) {
    static unsigned short state[3] = {1, 2, 3};
    return (int)(nrand48(state) % bound);
}

#define TEXT(...) {.type = TL_CELL_TEXT, .text = tl_arena_printf(arena, __VA_ARGS__).data}
#define NUMBER(kind, value) {.type = TL_CELL_##kind, .number = (value)}

static void put_hold(struct tl_buf *batch, int64_t released_ms, struct tl_arena *arena) {
    int64_t acquired_ms = released_ms - 1000 - below(4000);
    int64_t expires_ms = below(SENTINEL_ONE_IN) == 0 ? TL_NO_EXPIRY_MS : acquired_ms + TTL_MS;
    bool is_backup = below(BACKUP_ONE_IN) == 0;
    int client = below(100);
    const char *collection = tl_arena_printf(arena, "orders_%d", below(50)).data;
    struct tl_history_record record = {
        .table = TL_HISTORY_HOLDS,
        .key = TL_STR("key"),
        .leaves = {[TL_HOLDS_NAME] = TEXT("session %d", client),
                   [TL_HOLDS_KIND] = TEXT("transaction"),
                   [TL_HOLDS_DOMAIN] = TEXT("mz_system"),
                   [TL_HOLDS_TS] = NUMBER(INT, acquired_ms),
                   [TL_HOLDS_COLLECTIONS] = {TL_CELL_LIST, 1, .items = &collection},
                   [TL_HOLDS_ROLE] = TEXT("role_%d", client % 5),
                   [TL_HOLDS_APPLICATION] = TEXT(is_backup ? "backup" : "report_%d", client % 20),
                   [TL_HOLDS_ADDRESS] = TEXT("192.0.2.%d:50000", client),
                   [TL_HOLDS_ACQUIRED_AT] = NUMBER(INSTANT, acquired_ms),
                   [TL_HOLDS_EXPIRES_AT] = NUMBER(INSTANT, expires_ms),
                   [TL_HOLDS_RELEASED_AT] = NUMBER(INSTANT, released_ms),
                   [TL_HOLDS_OUTCOME] = TEXT("released")}};
    tl_batch_put_record(batch, &record);
    tl_arena_reset(arena);
}

static bool fill(struct tl_store *store, int64_t rows, int64_t end_ms) {
    struct tl_arena arena = {0};
    bool written = true;
    for (uint64_t number = 1; rows > 0 && written; number++) {
        struct tl_buf batch = {0};
        struct tl_buf sized = {0};
        tl_batch_put_head(&batch, (struct tl_batch_head){1, number, end_ms});
        for (int i = 0; i < BATCH_ROWS && rows > 0; i++) {
            put_hold(&batch, end_ms - --rows * GAP_MS, &arena);
        }
        tl_put_bytes(&sized, tl_buf_str(&batch));
        written = tl_store_write(store, tl_buf_str(&sized));
        tl_buf_free(&batch);
        tl_buf_free(&sized);
    }
    tl_arena_free(&arena);
    return written;
}

static bool ask(struct tl_store *store, const char *sql) {
    static const struct {
        const char *name;
        struct tl_search_switches switches;
    } ways[] = {
        {"both", {0}}, {"no_trim", {.no_trim = true}}, {"no_pushdown", {.no_pushdown = true}}};
    struct tl_arena arena = {0};
    struct tl_request request = {0};
    struct tl_fault fault = {.message = "that is no query of the history"};
    bool good = tl_sql_parse(tl_str_of(sql), SIZE_MAX, &arena, &request, &fault) &&
                request.ticket.kind == TL_REQUEST_HISTORY;
    for (size_t i = 0; good && i < TL_COUNT(ways); i++) {
        struct tl_search *search = tl_search_new(request.query, 0);
        search->switches = ways[i].switches;
        while (tl_search_step(search, store)) {
        }
        const struct tl_search_tally *tally = &search->tally;
        printf("%s %" PRId64 " %" PRId64 " %" PRId64 " %d %" PRId64 "\n", ways[i].name,
               tally->packs_read, tally->rows_scanned, tally->rows_found,
               __builtin_popcount(tally->leaves_read), tally->bytes_read);
        good = !search->failed;
        fault = search->fault;
        tl_search_free(search);
    }
    if (!good) {
        fprintf(stderr, "%s\n", fault.message);
    }
    tl_arena_free(&arena);
    return good;
}

int main(int argc, char **argv) {
    bool fills = argc == 5 && strcmp(argv[1], "fill") == 0;
    if (!fills && (argc != 4 || strcmp(argv[1], "ask") != 0)) {
        fprintf(stderr, "usage: history-store fill FOLDER ROWS END_MS | ask FOLDER QUERY\n");
        return 2;
    }
    struct tl_store *store = tl_store_open(argv[2], limits);
    bool good = fills ? fill(store, strtoll(argv[3], NULL, 10), strtoll(argv[4], NULL, 10))
                      : ask(store, argv[3]);
    tl_store_close(store);
    return good ? 0 : 1;
}
