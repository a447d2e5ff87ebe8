#include "timeline/chronicle.h"

#include "timeline/acquired.h"
#include "timeline/wait.h"

#define PERIOD_NS TL_SECOND_NS
#define CENSUS_PERIOD_NS (60 * TL_SECOND_NS)
#define SHORT_HOLD_NS TL_SECOND_NS
#define SHORT_WAIT_NS (100 * TL_MILLISECOND_NS)

enum {
    /* In one batch. What can wait is put off beyond the first size, and the rest is dropped beyond
     * the second, so that the history never burdens the log. */
    SAMPLES_MAX = 1000,
    OPEN_HOLDS_MAX = 5000,
    ROOMY_SIZE = 1 << 20,
    BATCH_SIZE_MAX = 2 << 20,
};

static bool is_kept(const struct tl_engine *engine) {
    return engine->chronicle.timer.fire != NULL;
}

static void add(struct tl_engine *engine, struct tl_history_record record) {
    tl_batch_put_record(&engine->chronicle.records, &record);
}

static bool has_room(const struct tl_engine *engine) {
    return is_kept(engine) && engine->chronicle.records.size < BATCH_SIZE_MAX;
}

static void send_batch(struct tl_engine *engine) {
    if (engine->chronicle.records.size > 0) {
        tl_journal_renew(&engine->journal, &engine->chronicle.row);
    }
}

void tl_chronicle_write(struct tl_row *row, struct tl_buf *out) {
    struct tl_engine *engine = TL_OWNER(row, struct tl_engine, chronicle.row);
    struct tl_chronicle *chronicle = &engine->chronicle;
    tl_batch_put_head(out, (struct tl_batch_head){chronicle->reign, ++chronicle->number,
                                                  tl_floor_div(engine->now_ns, TL_MILLISECOND_NS)});
    tl_buf_append(out, chronicle->records.data, chronicle->records.size);
    tl_buf_consume(&chronicle->records, chronicle->records.size);
}

static void unlist(struct tl_read_hold *hold) {
    if (hold->chronicled) {
        LIST_REMOVE(hold, in_chronicle);
    }
    hold->chronicled = false;
}

static void list(struct tl_hold_list *list, struct tl_read_hold *hold) {
    unlist(hold);
    LIST_INSERT_HEAD(list, hold, in_chronicle);
    hold->chronicled = true;
}

void tl_chronicle_note_hold(struct tl_engine *engine, struct tl_read_hold *hold) {
    list(&engine->chronicle.untold, hold);
}

static void tell_open(struct tl_engine *engine, struct tl_read_hold *hold) {
    add(engine, tl_hold_record_of(engine, hold, NULL));
    list(&engine->chronicle.told, hold);
}

void tl_chronicle_note_new_hold(struct tl_engine *engine, struct tl_read_hold *hold) {
    if (has_room(engine)) {
        tell_open(engine, hold);
        send_batch(engine);
    }
}

static bool is_worth_telling(const struct tl_engine *engine, const struct tl_read_hold *hold) {
    return hold->holder == TL_HOLDER_NAMED ||
           tl_sub_clamped(engine->now_ns, hold->placed_ns) > SHORT_HOLD_NS;
}

static bool goes_on_elsewhere(const struct tl_read_hold *hold) {
    if (hold->holder == TL_HOLDER_NAMED) {
        return false;
    }
    const struct tl_acquired *acquired = hold->owner;
    const struct tl_session *session =
        hold->holder == TL_HOLDER_ACQUIRE ? acquired->session : hold->owner;
    return session->superseded;
}

void tl_chronicle_end_hold(struct tl_engine *engine, struct tl_read_hold *hold,
                           const char *outcome) {
    if (hold == NULL || !hold->chronicled) {
        return;
    }
    unlist(hold);
    if (is_worth_telling(engine, hold) && has_room(engine) && !goes_on_elsewhere(hold)) {
        add(engine, tl_hold_record_of(engine, hold, outcome));
        if (hold->holder == TL_HOLDER_NAMED) {
            send_batch(engine);
        }
    }
}

void tl_chronicle_end_wait(struct tl_engine *engine, struct tl_wait *wait, const char *outcome) {
    if (wait->hold != NULL && !wait->chronicled &&
        tl_elapsed_ns(engine, wait->started_ns) > SHORT_WAIT_NS && has_room(engine)) {
        add(engine, tl_wait_record_of(engine, wait, outcome));
    }
    wait->chronicled = true;
}

/* Returns whether it got through the list. Those too young to tell stay on it. */
static bool tell_holds(struct tl_engine *engine, struct tl_hold_list *holds, size_t *budget) {
    for (struct tl_read_hold *hold = LIST_FIRST(holds), *next; hold != NULL; hold = next) {
        next = LIST_NEXT(hold, in_chronicle);
        if (*budget == 0 || engine->chronicle.records.size >= ROOMY_SIZE) {
            return false;
        }
        if (is_worth_telling(engine, hold)) {
            tell_open(engine, hold);
            --*budget;
        }
    }
    return true;
}

/* It closes the rows of holds whose end was lost with a leader, or missed by one node. */
static void begin_census(struct tl_engine *engine) {
    struct tl_chronicle *chronicle = &engine->chronicle;
    chronicle->in_census = true;
    chronicle->census_due_ns = engine->moment.monotonic_ns + CENSUS_PERIOD_NS;
    while (!LIST_EMPTY(&chronicle->told)) {
        list(&chronicle->uncounted, LIST_FIRST(&chronicle->told));
    }
    add(engine, (struct tl_history_record){.step = TL_HISTORY_CENSUS_BEGINS});
}

static void tell_open_holds(struct tl_engine *engine) {
    struct tl_chronicle *chronicle = &engine->chronicle;
    if (!chronicle->in_census && engine->moment.monotonic_ns >= chronicle->census_due_ns) {
        begin_census(engine);
    }
    size_t budget = OPEN_HOLDS_MAX;
    bool all_told = tell_holds(engine, &chronicle->untold, &budget) &&
                    tell_holds(engine, &chronicle->uncounted, &budget);
    /* A session of the last leader may yet come back with its holds. */
    if (chronicle->in_census && all_told && engine->absent_leases == 0) {
        chronicle->in_census = false;
        add(engine, (struct tl_history_record){.step = TL_HISTORY_CENSUS_ENDS});
    }
}

static void sample_frontiers(struct tl_engine *engine) {
    struct tl_chronicle *chronicle = &engine->chronicle;
    /* The timer rings a little late each time, which must not skip a whole period. */
    if (chronicle->next_sample == NULL &&
        engine->moment.monotonic_ns + PERIOD_NS / 2 >= chronicle->samples_due_ns) {
        chronicle->next_sample = engine->collections;
        chronicle->samples_due_ns = engine->moment.monotonic_ns + engine->limits.history_sample_ns;
    }
    for (size_t i = 0; i < SAMPLES_MAX && chronicle->next_sample != NULL && has_room(engine); i++) {
        const struct tl_collection *collection = chronicle->next_sample;
        chronicle->next_sample = collection->hh.next;
        if (!tl_collection_is_constant(collection)) {
            add(engine, tl_frontier_record_of(engine, collection));
        }
    }
}

static void ring(struct tl_engine *engine, struct tl_timer *timer) {
    tl_arena_reset(&engine->arena);
    tell_open_holds(engine);
    sample_frontiers(engine);
    send_batch(engine);
    tl_timer_start(engine, timer, PERIOD_NS);
}

void tl_chronicle_start(struct tl_engine *engine) {
    struct tl_chronicle *chronicle = &engine->chronicle;
    if (engine->limits.history_sample_ns == 0) {
        return;
    }
    chronicle->row.kind = TL_ROW_HISTORY;
    chronicle->reign =
        (uint64_t)engine->built_in->oracle.record.ceiling; /* above every earlier one */
    chronicle->timer.fire = ring;
    begin_census(engine);
    tl_timer_start(engine, &chronicle->timer, PERIOD_NS);
}

void tl_chronicle_stop(struct tl_engine *engine) {
    tl_timer_stop(engine, &engine->chronicle.timer);
    engine->chronicle.timer.fire = NULL;
    tl_buf_free(&engine->chronicle.records);
}
