#include "timeline/observe/recorder.h"

#include "timeline/catalog/named_hold.h"
#include "timeline/session/acquired.h"
#include "timeline/session/wait.h"

#define PERIOD_NS TL_SECOND_NS
#define PAUSE_NS TL_MILLISECOND_NS /* between slices */
/* Many holds make a resync seldom, so that it adds little to the log. */
#define RESYNC_PERIOD_NS (60 * TL_SECOND_NS)
#define RESYNC_PER_HOLD_NS (10 * TL_MILLISECOND_NS)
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
    return engine->recorder.timer.fire != NULL;
}

static void add(struct tl_engine *engine, struct tl_history_record record) {
    tl_batch_put_record(&engine->recorder.records, &record);
}

static bool has_room(const struct tl_engine *engine) {
    return is_kept(engine) && engine->recorder.records.size < BATCH_SIZE_MAX;
}

static void send_batch(struct tl_engine *engine) {
    if (engine->recorder.records.size > 0) {
        tl_journal_renew(&engine->journal, &engine->recorder.row);
    }
}

void tl_recorder_write(struct tl_row *row, struct tl_buf *out) {
    struct tl_engine *engine = TL_OWNER(row, struct tl_engine, recorder.row);
    struct tl_recorder *recorder = &engine->recorder;
    tl_batch_put_head(out, (struct tl_batch_head){recorder->leader_epoch, ++recorder->number,
                                                  tl_floor_div(engine->now_ns, TL_MILLISECOND_NS)});
    tl_buf_append(out, recorder->records.data, recorder->records.size);
    tl_buf_consume(&recorder->records, recorder->records.size);
}

static void unlist(struct tl_read_hold *hold) {
    if (hold->recorded) {
        LIST_REMOVE(hold, in_recorder);
    }
    hold->recorded = false;
}

static void list(struct tl_hold_list *list, struct tl_read_hold *hold) {
    unlist(hold);
    LIST_INSERT_HEAD(list, hold, in_recorder);
    hold->recorded = true;
}

static bool is_worth_telling(const struct tl_engine *engine, const struct tl_read_hold *hold) {
    return hold->holder == TL_HOLDER_NAMED ||
           tl_sub_clamped(engine->now_ns, hold->placed_ns) > SHORT_HOLD_NS;
}

void tl_recorder_note_hold(struct tl_engine *engine, struct tl_read_hold *hold) {
    struct tl_recorder *recorder = &engine->recorder;
    /* The resync under way must not end without one that changed, or came back with its session. */
    bool awaited = recorder->due_has_all && is_worth_telling(engine, hold);
    list(awaited ? &recorder->uncounted : &recorder->untold, hold);
}

static void tell_open(struct tl_engine *engine, struct tl_read_hold *hold) {
    add(engine, tl_recorder_hold_row(engine, hold, NULL));
    list(&engine->recorder.told, hold);
}

void tl_recorder_note_new_hold(struct tl_engine *engine, struct tl_read_hold *hold) {
    if (has_room(engine)) {
        tell_open(engine, hold);
        send_batch(engine);
    }
}

/* Whether the history knows it as another session's: the one that it is resumed in, or from. */
static bool goes_on_elsewhere(const struct tl_read_hold *hold) {
    if (hold->holder == TL_HOLDER_NAMED) {
        return false;
    }
    const struct tl_acquired *acquired = hold->owner;
    const struct tl_session *session =
        hold->holder == TL_HOLDER_ACQUIRE ? acquired->session : hold->owner;
    return session->superseded || session->resuming != NULL;
}

void tl_recorder_end_hold(struct tl_engine *engine, struct tl_read_hold *hold,
                          const char *outcome) {
    if (hold == NULL || !hold->recorded) {
        return;
    }
    unlist(hold);
    if (is_worth_telling(engine, hold) && has_room(engine) && !goes_on_elsewhere(hold)) {
        add(engine, tl_recorder_hold_row(engine, hold, outcome));
        if (hold->holder == TL_HOLDER_NAMED) {
            send_batch(engine);
        }
    }
}

void tl_recorder_note_lost_inputs(struct tl_engine *engine, const struct tl_read_hold *hold,
                                  enum tl_hold_loss loss) {
    if (has_room(engine)) {
        add(engine, tl_recorder_hold_row(engine, hold, tl_hold_loss_name(loss)));
        send_batch(engine);
    }
}

void tl_recorder_end_wait(struct tl_engine *engine, struct tl_wait *wait, const char *outcome) {
    if (wait->hold != NULL && !wait->recorded &&
        tl_elapsed_ns(engine, wait->started_ns) > SHORT_WAIT_NS && has_room(engine)) {
        add(engine, tl_recorder_wait_row(engine, wait, outcome));
    }
    wait->recorded = true;
}

/* `to` is empty. */
static void move_all(struct tl_hold_list *from, struct tl_hold_list *to) {
    TL_ASSERT(LIST_EMPTY(to));
    *to = *from;
    LIST_INIT(from);
    if (!LIST_EMPTY(to)) {
        LIST_FIRST(to)->in_recorder.le_prev = &to->lh_first;
    }
}

/* It closes the rows of holds whose end was lost with a leader, or missed by one node. */
static void begin_resync(struct tl_engine *engine) {
    struct tl_recorder *recorder = &engine->recorder;
    recorder->in_resync = true;
    recorder->resync_began_ns = engine->moment.monotonic_ns;
    recorder->counted = 0;
    move_all(&recorder->told, &recorder->uncounted);
    add(engine, (struct tl_history_record){.step = TL_HISTORY_RESYNC_BEGINS});
}

static void begin_cycle(struct tl_engine *engine) {
    struct tl_recorder *recorder = &engine->recorder;
    int64_t now_ns = engine->moment.monotonic_ns;
    recorder->cycle_began_ns = now_ns;
    recorder->holds_left = OPEN_HOLDS_MAX;
    recorder->samples_left = SAMPLES_MAX;
    if (!recorder->in_resync &&
        now_ns - recorder->resync_began_ns >=
            tl_max(RESYNC_PERIOD_NS, recorder->counted * RESYNC_PER_HOLD_NS)) {
        begin_resync(engine);
    }
    if (LIST_EMPTY(&recorder->due)) {
        move_all(&recorder->untold, &recorder->due);
        /* A session of the last leader may yet come back with its holds. */
        recorder->due_has_all = recorder->in_resync && engine->absent_leases == 0;
    }
    /* The timer rings a little late each time, which must not skip a whole period. */
    if (recorder->next_sample == NULL && now_ns + PERIOD_NS / 2 >= recorder->samples_due_ns) {
        recorder->next_sample = TAILQ_FIRST(&engine->collections.all);
        recorder->samples_due_ns = now_ns + engine->limits.history_sample_ns;
    }
}

/* These two return false if the cycle has no more of their work. */

static bool tell_a_hold(struct tl_engine *engine) {
    struct tl_recorder *recorder = &engine->recorder;
    struct tl_read_hold *hold =
        LIST_FIRST(LIST_EMPTY(&recorder->due) ? &recorder->uncounted : &recorder->due);
    if (hold == NULL || recorder->holds_left == 0 || recorder->records.size >= ROOMY_SIZE) {
        return false;
    }
    if (is_worth_telling(engine, hold) && !goes_on_elsewhere(hold)) {
        tell_open(engine, hold);
        recorder->holds_left--;
        recorder->counted += recorder->in_resync;
    } else {
        list(&recorder->untold, hold);
    }
    return true;
}

static bool take_a_sample(struct tl_engine *engine) {
    struct tl_recorder *recorder = &engine->recorder;
    const struct tl_collection *collection = recorder->next_sample;
    if (collection == NULL || recorder->samples_left == 0 || !has_room(engine)) {
        return false;
    }
    recorder->next_sample = TAILQ_NEXT(collection, in_index);
    recorder->samples_left--;
    if (!tl_collection_is_constant(collection)) {
        add(engine, tl_recorder_frontier_row(engine, collection));
    }
    return true;
}

static void end_cycle(struct tl_engine *engine) {
    struct tl_recorder *recorder = &engine->recorder;
    if (recorder->due_has_all && LIST_EMPTY(&recorder->due) && LIST_EMPTY(&recorder->uncounted)) {
        recorder->in_resync = recorder->due_has_all = false;
        add(engine, (struct tl_history_record){.step = TL_HISTORY_RESYNC_ENDS});
    }
    send_batch(engine);
}

/* A cycle makes one batch, a slice at a time. */
static void ring(struct tl_engine *engine, struct tl_timer *timer) {
    struct tl_recorder *recorder = &engine->recorder;
    tl_arena_reset(&engine->arena);
    if (!recorder->in_cycle) {
        begin_cycle(engine);
    }
    size_t done = 0;
    while (done < SLICE_RECORDS && (tell_a_hold(engine) || take_a_sample(engine))) {
        done++;
    }
    recorder->in_cycle = done == SLICE_RECORDS;
    if (recorder->in_cycle) {
        tl_timer_start(engine, timer, PAUSE_NS);
        return;
    }
    end_cycle(engine);
    tl_timer_start(engine, timer,
                   tl_max(PAUSE_NS, PERIOD_NS - tl_elapsed_ns(engine, recorder->cycle_began_ns)));
}

/* Above that of every earlier leader epoch. The sum of these ceilings never falls, and one of them
 * rises now. */
static uint64_t number_leader_epoch(struct tl_engine *engine) {
    const struct tl_oracle *clock = &engine->built_in->oracle;
    if (clock->record.ceiling == clock->inherited) {
        engine->last_session_id = ++engine->counters.session_ceiling;
    }
    return (uint64_t)clock->record.ceiling + engine->counters.session_ceiling;
}

void tl_recorder_note_ceiling(struct tl_engine *engine, int64_t former) {
    int64_t fallen = former - engine->built_in->oracle.record.ceiling;
    if (fallen > 0) {
        engine->counters.session_ceiling += (uint64_t)fallen;
        tl_journal_renew(&engine->journal, &engine->counters.row);
    }
}

void tl_recorder_start(struct tl_engine *engine) {
    struct tl_recorder *recorder = &engine->recorder;
    if (engine->limits.history_sample_ns == 0) {
        return;
    }
    recorder->row.kind = TL_ROW_HISTORY;
    recorder->leader_epoch = number_leader_epoch(engine);
    recorder->timer.fire = ring;
    begin_resync(engine);
    tl_timer_start(engine, &recorder->timer, PERIOD_NS);
}

void tl_recorder_stop(struct tl_engine *engine) {
    tl_timer_stop(engine, &engine->recorder.timer);
    engine->recorder.timer.fire = NULL;
    tl_buf_free(&engine->recorder.records);
}
