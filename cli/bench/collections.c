/* Creates the collections that a benchmark advances, before its time starts. */
#include "cli/bench/bench.h"

enum { UNDER_WAY_MAX = 1024 };

struct creation {
    struct tl_bench_tally *tally;
    size_t under_way;
};

void tl_bench_print_collection(struct tl_buf *out, size_t connection, size_t index) {
    tl_buf_printf(out, "bench%zu.c%zu", connection, index);
}

static void on_created(void *context, const struct tl_error *error,
                       const struct tl_result *result) {
    (void)result;
    struct creation *creation = context;
    creation->under_way--;
    if (error != NULL) {
        tl_bench_fail(creation->tally, "%s", error->message);
    }
}

void tl_bench_create_collections(struct tl_bench *bench) {
    struct tl_async *async;
    if (!tl_bench_open_client(bench, &async)) {
        return;
    }
    struct creation creation = {.tally = &bench->tally};
    struct tl_buf statement = {0};
    size_t left = (size_t)bench->connections * bench->frontiers;
    while (left + creation.under_way > 0 && bench->tally.failure[0] == '\0') {
        if (left == 0 || creation.under_way == UNDER_WAY_MAX) {
            TL_ASSERT(event_base_loop(bench->base, EVLOOP_ONCE) == 0);
            continue;
        }
        left--;
        statement.size = 0;
        tl_buf_printf(&statement, "CREATE COLLECTION IF NOT EXISTS ");
        tl_bench_print_collection(&statement, left / bench->frontiers, left % bench->frontiers);
        tl_buf_printf(&statement, " (TIME DOMAIN %s, SINCE 0, UPPER 1)", bench->timeline);
        creation.under_way++;
        if (tl_async_sql(async, statement.data, NULL, on_created, &creation) == 0) {
            on_created(&creation, tl_last_error(), NULL);
        }
    }
    tl_buf_free(&statement);
    tl_async_close(async);
}
