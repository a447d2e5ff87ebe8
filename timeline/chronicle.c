#include "timeline/chronicle.h"

#include "timeline/acquired.h"
#include "timeline/wait.h"

#define PERIOD_NS TL_SECOND_NS
#define PAUSE_NS TL_MILLISECOND_NS /* between slices */
/* Many holds make a census seldom, so that it adds little to the log. */
#define CENSUS_PERIOD_NS (60 * TL_SECOND_NS)
#define CENSUS_PER_HOLD_NS (10 * TL_MILLISECOND_NS)
#define SHORT_HOLD_NS TL_SECOND_NS
#define SHORT_WAIT_NS (100 * TL_MILLISECOND_NS)

enum {
    /* In one batch. What can wait is put off beyond the first size, and the rest is dropped beyond
     * the second, so that the history never burdens the log. */
    SAMPLES_MAX = 1000,
    OPEN_HOLDS_MAX = 5000,
    ROOMY_SIZE = 1 << 20,
    BATCH_SIZE_MAX = 2 << 20,

    SLICE_RECORDS = 128, /* made while requests wait */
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

static bool is_worth_telling(const struct tl_engine *engine, const struct tl_read_hold *hold) {
    return hold->holder == TL_HOLDER_NAMED ||
           tl_sub_clamped(engine->now_ns, hold->placed_ns) > SHORT_HOLD_NS;
}

void tl_chronicle_note_hold(struct tl_engine *engine, struct tl_read_hold *hold) {
    struct tl_chronicle *chronicle = &engine->chronicle;
    /* The census under way must not end without one that changed, or came back with its session. */
    bool awaited = chronicle->due_has_all && is_worth_telling(engine, hold);
    list(awaited ? &chronicle->uncounted : &chronicle->untold, hold);
}

static void tell_open(struct tl_engine *engine, struct tl_read_hold *hold) {
    add(engine, tl_chronicle_hold_row(engine, hold, NULL));
    list(&engine->chronicle.told, hold);
}

void tl_chronicle_note_new_hold(struct tl_engine *engine, struct tl_read_hold *hold) {
    if (has_room(engine)) {
        tell_open(engine, hold);
        send_batch(engine);
    }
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
        add(engine, tl_chronicle_hold_row(engine, hold, outcome));
        if (hold->holder == TL_HOLDER_NAMED) {
            send_batch(engine);
        }
    }
}

void tl_chronicle_end_wait(struct tl_engine *engine, struct tl_wait *wait, const char *outcome) {
    if (wait->hold != NULL && !wait->chronicled &&
        tl_elapsed_ns(engine, wait->started_ns) > SHORT_WAIT_NS && has_room(engine)) {
        add(engine, tl_chronicle_wait_row(engine, wait, outcome));
    }
    wait->chronicled = true;
}

/* `to` is empty. */
static void move_all(struct tl_hold_list *from, struct tl_hold_list *to) {
    TL_ASSERT(LIST_EMPTY(to));
    *to = *from;
    LIST_INIT(from);
    if (!LIST_EMPTY(to)) {
        LIST_FIRST(to)->in_chronicle.le_prev = &to->lh_first;
    }
}

/* It closes the rows of holds whose end was lost with a leader, or missed by one node. */
static void begin_census(struct tl_engine *engine) {
    struct tl_chronicle *chronicle = &engine->chronicle;
    chronicle->in_census = true;
    chronicle->census_began_ns = engine->moment.monotonic_ns;
    chronicle->counted = 0;
    move_all(&chronicle->told, &chronicle->uncounted);
    add(engine, (struct tl_history_record){.step = TL_HISTORY_CENSUS_BEGINS});
}

static void begin_round(struct tl_engine *engine) {
    struct tl_chronicle *chronicle = &engine->chronicle;
    int64_t now_ns = engine->moment.monotonic_ns;
    chronicle->round_began_ns = now_ns;
    chronicle->holds_left = OPEN_HOLDS_MAX;
    chronicle->samples_left = SAMPLES_MAX;
    if (!chronicle->in_census &&
        now_ns - chronicle->census_began_ns >=
            tl_max(CENSUS_PERIOD_NS, chronicle->counted * CENSUS_PER_HOLD_NS)) {
        begin_census(engine);
    }
    if (LIST_EMPTY(&chronicle->due)) {
        move_all(&chronicle->untold, &chronicle->due);
        /* A session of the last leader may yet come back with its holds. */
        chronicle->due_has_all = chronicle->in_census && engine->absent_leases == 0;
    }
    /* The timer rings a little late each time, which must not skip a whole period. */
    if (chronicle->next_sample == NULL && now_ns + PERIOD_NS / 2 >= chronicle->samples_due_ns) {
        chronicle->next_sample = engine->collections;
        chronicle->samples_due_ns = now_ns + engine->limits.history_sample_ns;
    }
}

/* These two return false if the round has no more of their work. */

static bool tell_a_hold(struct tl_engine *engine) {
    struct tl_chronicle *chronicle = &engine->chronicle;
    struct tl_read_hold *hold =
        LIST_FIRST(LIST_EMPTY(&chronicle->due) ? &chronicle->uncounted : &chronicle->due);
    if (hold == NULL || chronicle->holds_left == 0 || chronicle->records.size >= ROOMY_SIZE) {
        return false;
    }
    if (is_worth_telling(engine, hold)) {
        tell_open(engine, hold);
        chronicle->holds_left--;
        chronicle->counted += chronicle->in_census;
    } else {
        list(&chronicle->untold, hold);
    }
    return true;
}

static bool take_a_sample(struct tl_engine *engine) {
    struct tl_chronicle *chronicle = &engine->chronicle;
    const struct tl_collection *collection = chronicle->next_sample;
    if (collection == NULL || chronicle->samples_left == 0 || !has_room(engine)) {
        return false;
    }
    chronicle->next_sample = collection->hh.next;
    chronicle->samples_left--;
    if (!tl_collection_is_constant(collection)) {
        add(engine, tl_chronicle_frontier_row(engine, collection));
    }
    return true;
}

static void end_round(struct tl_engine *engine) {
    struct tl_chronicle *chronicle = &engine->chronicle;
    if (chronicle->due_has_all && LIST_EMPTY(&chronicle->due) &&
        LIST_EMPTY(&chronicle->uncounted)) {
        chronicle->in_census = chronicle->due_has_all = false;
        add(engine, (struct tl_history_record){.step = TL_HISTORY_CENSUS_ENDS});
    }
    send_batch(engine);
}

/* A round makes one batch, a slice at a time. */
static void ring(struct tl_engine *engine, struct tl_timer *timer) {
    struct tl_chronicle *chronicle = &engine->chronicle;
    tl_arena_reset(&engine->arena);
    if (!chronicle->in_round) {
        begin_round(engine);
    }
    size_t done = 0;
    while (done < SLICE_RECORDS && (tell_a_hold(engine) || take_a_sample(engine))) {
        done++;
    }
    chronicle->in_round = done == SLICE_RECORDS;
    if (chronicle->in_round) {
        tl_timer_start(engine, timer, PAUSE_NS);
        return;
    }
    end_round(engine);
    tl_timer_start(engine, timer,
                   tl_max(PAUSE_NS, PERIOD_NS - tl_elapsed_ns(engine, chronicle->round_began_ns)));
}

/* Above that of every earlier reign. Neither ceiling ever falls, and one of them rises now. */
static uint64_t number_reign(struct tl_engine *engine) {
    const struct tl_oracle *clock = &engine->built_in->oracle;
    if (clock->record.ceiling == clock->inherited) {
        engine->last_session_id = ++engine->counters.session_ceiling;
    }
    return (uint64_t)clock->record.ceiling + engine->counters.session_ceiling;
}

void tl_chronicle_start(struct tl_engine *engine) {
    struct tl_chronicle *chronicle = &engine->chronicle;
    if (engine->limits.history_sample_ns == 0) {
        return;
    }
    chronicle->row.kind = TL_ROW_HISTORY;
    chronicle->reign = number_reign(engine);
    chronicle->timer.fire = ring;
    begin_census(engine);
    tl_timer_start(engine, &chronicle->timer, PERIOD_NS);
}

void tl_chronicle_stop(struct tl_engine *engine) {
    tl_timer_stop(engine, &engine->chronicle.timer);
    engine->chronicle.timer.fire = NULL;
    tl_buf_free(&engine->chronicle.records);
}
