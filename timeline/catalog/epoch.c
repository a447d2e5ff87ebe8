#include "timeline/catalog/epoch.h"

#include <utlist.h>

#include "base/sabotage.h"

/* A client that has been away for more changes of leader than this is taken at its word. */
enum { EPOCHS_MAX = 1024 };

/* So that a client whose numbers are doubles gives an epoch back unchanged. */
#define NUMBER_MAX ((UINT64_C(1) << 53) - 1)

static int latest_first(const struct tl_epoch *a, const struct tl_epoch *b) {
    return tl_compare_uint64(&b->first, &a->first);
}

static void keep_only(struct tl_engine *engine, size_t count) {
    struct tl_epoch **end = &engine->epoch;
    for (; *end != NULL && count > 0; count--) {
        end = &(*end)->earlier;
    }
    while (*end != NULL) {
        struct tl_epoch *epoch = *end;
        *end = epoch->earlier;
        tl_journal_delete(&engine->journal, &epoch->row);
        free(epoch);
    }
}

static struct tl_epoch *add(struct tl_engine *engine) {
    struct tl_epoch *epoch = TL_NEW(struct tl_epoch);
    epoch->row.kind = TL_ROW_EPOCH;
    LL_PREPEND2(engine->epoch, epoch, earlier);
    return epoch;
}

void tl_epoch_begin(struct tl_engine *engine) {
    LL_SORT2(engine->epoch, latest_first, earlier);
    struct tl_epoch *epoch = add(engine);
    const struct tl_epoch *earlier = epoch->earlier;
    epoch->number = tl_engine_random(engine) % NUMBER_MAX + 1;
    epoch->first = earlier != NULL ? earlier->last + 1 : 1;
    /* Starting from the clock keeps the expiries of rows that were written without epochs. */
    epoch->served_ns = engine->served_ns = earlier != NULL ? earlier->served_ns : engine->now_ns;
    keep_only(engine, EPOCHS_MAX);
}

void tl_epoch_extend(struct tl_engine *engine) {
    struct tl_epoch *epoch = engine->epoch;
    epoch->last = tl_epoch_position(engine, engine->journal.open).index;
    epoch->served_ns = engine->served_ns;
    tl_journal_renew(&engine->journal, &epoch->row);
}

void tl_epoch_log_served(struct tl_engine *engine, int64_t interval_ns) {
    if (engine->served_ns - engine->epoch->served_ns >= interval_ns) {
        tl_journal_renew(&engine->journal, &engine->epoch->row);
    }
}

void tl_epochs_start_anew(struct tl_engine *engine) {
    keep_only(engine, 1);
    engine->epoch->first = 1;
}

void tl_epochs_free(struct tl_engine *engine) {
    while (engine->epoch != NULL) {
        struct tl_epoch *epoch = engine->epoch;
        engine->epoch = epoch->earlier;
        free(epoch);
    }
}

struct tl_log_position tl_epoch_position(const struct tl_engine *engine, uint64_t batch) {
    return (struct tl_log_position){engine->epoch->first - 1 + batch, engine->epoch->number};
}

bool tl_epochs_check_seen(struct tl_call *call, struct tl_log_position seen) {
    const struct tl_epoch *epoch = call->engine->epoch;
    while (epoch != NULL && seen.index < epoch->first) {
        epoch = epoch->earlier;
    }
    if (epoch == NULL || (epoch->number == seen.epoch && seen.index <= epoch->last) ||
        TL_SABOTAGED("seen_check")) {
        return true;
    }
    return TL_REFUSE(call, WENT_BACK,
                     "this client has seen batch %llu of leader epoch %llu, which the log of "
                     "cluster %s lacks. Its nodes' data was rolled back, so it may issue "
                     "timestamps again: stop it, and run `tideline recover` with floors",
                     (unsigned long long)seen.index, (unsigned long long)seen.epoch,
                     tl_cluster_name_of(call->engine->counters.identity.id).text);
}

void tl_epoch_write(struct tl_row *row, struct tl_buf *out) {
    const struct tl_epoch *epoch = TL_OWNER(row, struct tl_epoch, row);
    tl_put_uint(out, epoch->number);
    tl_put_uint(out, epoch->first);
    tl_put_uint(out, epoch->last);
    tl_put_int(out, epoch->served_ns);
}

struct tl_row *tl_epoch_load(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_epoch *epoch = add(engine);
    epoch->number = tl_get_bounded(in, NUMBER_MAX);
    epoch->first = tl_get_bounded(in, INT64_MAX);
    epoch->last = tl_get_bounded(in, INT64_MAX);
    epoch->served_ns = tl_get_int(in);
    return epoch->first > 0 && epoch->first <= epoch->last ? &epoch->row : NULL;
}
