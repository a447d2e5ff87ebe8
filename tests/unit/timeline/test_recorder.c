/* The history's batches, in cases that real processes would take too long to reach. */
#include <stdio.h>

#include "base/number.h"
#include "sql/parse.h"
#include "timeline/api/history_batch.h"
#include "timeline/engine.h"
#include "unit.h"

enum { HOLDS = 100000, OPEN_PER_BATCH_MAX = 5000 };

struct leader {
    struct tl_image image;
    struct tl_engine *engine;
    struct tl_session *session;
    int64_t now_ns;
    struct tl_batch_head latest;
    size_t steps[TL_HISTORY_RESYNC_ENDS + 1]; /* records, in this leader epoch */
};

static void activate(struct leader *leader) {
    struct tl_engine_limits limits = {.collections_per_call = 1, .history_sample_ns = TL_SECOND_NS};
    if (leader->engine != NULL) {
        tl_engine_close(leader->engine);
    }
    leader->engine =
        tl_engine_open(&leader->image, limits, (struct tl_moment){leader->now_ns, leader->now_ns});
    leader->session = tl_engine_join(leader->engine, leader, "client:1");
    memset(leader->steps, 0, sizeof leader->steps);
}

/* Batches must rise, or a node would pass over them. */
static void commit(struct leader *leader) {
    struct tl_buf entry = {0};
    struct tl_arena arena = {0};
    struct tl_reader in = {0};
    tl_engine_seal(leader->engine, &entry);
    assert_true(tl_image_apply_noting(&leader->image, tl_buf_str(&entry), &in.rest));
    if (in.rest.size > 0) {
        struct tl_batch_head head = tl_batch_get_head(&in);
        assert_true(head.leader_epoch > leader->latest.leader_epoch ||
                    (head.leader_epoch == leader->latest.leader_epoch &&
                     head.number > leader->latest.number));
        leader->latest = head;
    }
    while (in.rest.size > 0) {
        struct tl_history_record record;
        tl_batch_get_record(&in, &arena, &record);
        assert_false(in.failed);
        leader->steps[record.step]++;
    }
    tl_arena_free(&arena);
    tl_buf_free(&entry);
}

static void run(struct leader *leader, const char *statement) {
    struct tl_arena arena = {0};
    struct tl_request request = {0};
    struct tl_fault fault;
    assert_true(tl_sql_parse(tl_str_of(statement), 1, &arena, &request, &fault));
    assert_int_not_equal(tl_engine_execute(leader->engine, leader->session, &request)->shape,
                         TL_SHAPE_FAULT);
    tl_arena_free(&arena);
}

static void make_hold(struct leader *leader, int number) {
    char statement[64];
    snprintf(statement, sizeof statement, "CREATE HOLD h%d ON (c) NOWAIT", number);
    run(leader, statement);
}

/* Runs the next timers, and commits what they changed. */
static void tick(struct leader *leader) {
    leader->now_ns = tl_engine_deadline_ns(leader->engine);
    tl_engine_set_time(leader->engine, (struct tl_moment){leader->now_ns, leader->now_ns});
    assert_false(tl_engine_poll(leader->engine, &(struct tl_engine_event){0}));
    if (tl_engine_has_changes(leader->engine)) {
        commit(leader);
    }
}

static int begin(void **state) {
    struct leader *leader = *state = TL_NEW(struct leader);
    leader->now_ns = TL_SECOND_NS;
    activate(leader);
    run(leader, "CREATE COLLECTION c");
    return 0;
}

static int end(void **state) {
    struct leader *leader = *state;
    tl_engine_close(leader->engine);
    tl_image_free(&leader->image);
    free(leader);
    return 0;
}

/* As when the wall clocks are behind the ceiling that it inherits. */
static void batches_rise_though_a_leader_does_not_raise_the_ceiling(void **state) {
    struct leader *leader = *state;
    for (int leader_epoch = 0; leader_epoch < 3; leader_epoch++) {
        make_hold(leader, leader_epoch);
        commit(leader);
        assert_int_equal(leader->steps[TL_HISTORY_OPEN], 1);
        activate(leader);
    }
}

static void a_resync_of_many_holds_is_spread_out_and_seldom(void **state) {
    struct leader *leader = *state;
    for (int i = 0; i < HOLDS; i++) {
        make_hold(leader, i);
    }
    commit(leader);
    activate(leader);
    int64_t began_ns = leader->now_ns;
    size_t turns = 0;
    for (; leader->steps[TL_HISTORY_RESYNC_ENDS] == 0; turns++) {
        size_t before = leader->steps[TL_HISTORY_OPEN];
        tick(leader);
        assert_in_range(leader->steps[TL_HISTORY_OPEN] - before, 0, OPEN_PER_BATCH_MAX);
    }
    assert_int_equal(leader->steps[TL_HISTORY_OPEN], HOLDS);
    assert_in_range(turns, HOLDS / 200, HOLDS / 50);
    while (leader->steps[TL_HISTORY_RESYNC_BEGINS] == 1) {
        tick(leader);
    }
    assert_in_range((leader->now_ns - began_ns) / TL_SECOND_NS, HOLDS / 100, HOLDS / 100 + 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(batches_rise_though_a_leader_does_not_raise_the_ceiling,
                                        begin, end),
        cmocka_unit_test_setup_teardown(a_resync_of_many_holds_is_spread_out_and_seldom, begin,
                                        end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
