/* Restoring a copy of the image, on a made-up clock. tests/e2e/test_backup.py runs the commands. */
#include "base/codec.h"
#include "timeline/catalog/domain.h"
#include "timeline/catalog/named_hold.h"
#include "timeline/engine.h"
#include "timeline/restore.h"
#include "timeline/session/lease.h"
#include "timeline/sweep.h"
#include "unit.h"

#define PRESENT_NS (1800000000 * TL_SECOND_NS)
#define HOUR_NS (3600 * TL_SECOND_NS)

/* Of a new cluster whose clock showed this. */
static struct tl_image image_at(int64_t clock_ns) {
    struct tl_image image = {0};
    struct tl_buf entry = {0};
    struct tl_engine *engine =
        tl_engine_open(&image, (struct tl_engine_limits){0}, (struct tl_moment){0, clock_ns});
    assert_int_equal(tl_domain_peek(engine, engine->built_in), clock_ns / TL_MILLISECOND_NS);
    tl_engine_seal(engine, &entry);
    tl_engine_close(engine);
    assert_true(tl_image_apply(&image, tl_buf_str(&entry)));
    tl_buf_free(&entry);
    return image;
}

static bool restore(struct tl_image *image, int64_t taken_ns, const char *floor) {
    struct tl_restore_options options = {
        .now_ns = PRESENT_NS, .taken_ns = taken_ns, .floors = &floor, .floor_count = floor != NULL};
    struct tl_buf report = {0};
    struct tl_fault fault;
    bool restored = tl_restore(image, &options, &report, &fault);
    assert_contains(report.data, restored ? "resumes at" : "had reached");
    tl_buf_free(&report);
    return restored;
}

static bool needs_a_floor(int64_t clock_ns, int64_t taken_ns) {
    struct tl_image image = image_at(clock_ns);
    bool refused = !restore(&image, taken_ns, NULL);
    assert_true(!refused || restore(&image, taken_ns, "mz_epoch_ms=2027-02-01"));
    tl_image_free(&image);
    return refused;
}

/* The old cluster went on from a time that this clock has yet to reach. */
TEST(a_backup_from_the_future_needs_floors_for_its_clocks) {
    int64_t soon_ns = PRESENT_NS + TL_SECOND_NS / 2;
    int64_t later_ns = PRESENT_NS + 5 * TL_SECOND_NS;
    assert_false(needs_a_floor(soon_ns, soon_ns));
    assert_true(needs_a_floor(later_ns, later_ns));
}

/* The lost members may have gone on from there, for a time that nothing tells. */
TEST(a_survivor_that_is_ahead_of_the_present_needs_floors_for_its_clocks) {
    assert_false(needs_a_floor(PRESENT_NS, TL_UNDATED));
    assert_false(needs_a_floor(PRESENT_NS - HOUR_NS, TL_UNDATED));
    assert_true(needs_a_floor(PRESENT_NS + 5 * TL_SECOND_NS, TL_UNDATED));
    assert_false(needs_a_floor(PRESENT_NS + HOUR_NS, PRESENT_NS)); /* a backup dates its lead */
}

static bool compacts_after(struct tl_engine *engine, int64_t elapsed_ms) {
    int64_t elapsed_ns = elapsed_ms * TL_MILLISECOND_NS;
    tl_engine_set_time(engine, (struct tl_moment){elapsed_ns, PRESENT_NS + elapsed_ns});
    struct tl_engine_event event;
    assert_false(tl_engine_poll(engine, &event));
    return !tl_sweep_is_suspended(engine->domains);
}

TEST(compaction_waits_out_the_longest_lease_and_then_goes_on) {
    struct tl_image image = image_at(PRESENT_NS);
    assert_true(restore(&image, PRESENT_NS, NULL));
    struct tl_engine *engine =
        tl_engine_open(&image, (struct tl_engine_limits){0}, (struct tl_moment){0, PRESENT_NS});
    assert_false(compacts_after(engine, TL_LEASE_MS_AFTER_RESTORE));
    assert_true(compacts_after(engine, TL_LEASE_MS_AFTER_RESTORE + 4000));
    tl_engine_close(engine);
    tl_image_free(&image);
}

TEST(a_ttl_in_a_backup_without_epochs_goes_on_from_when_that_was_taken) {
    const int64_t taken_ns = PRESENT_NS - 2 * HOUR_NS;
    struct tl_image image = image_at(taken_ns);
    struct tl_buf entry = {0};
    struct tl_engine *engine =
        tl_engine_open(&image, (struct tl_engine_limits){0}, (struct tl_moment){0, taken_ns});
    tl_named_hold_changed(engine,
                          tl_named_hold_add(engine, TL_STR("h"), TL_STR(""), engine->built_in,
                                            (struct tl_targets){0}, 0, taken_ns + HOUR_NS));
    tl_engine_seal(engine, &entry);
    tl_engine_close(engine);
    assert_true(tl_image_apply(&image, tl_buf_str(&entry)));
    tl_buf_free(&entry);
    tl_put_uint(&entry, TL_IMAGE_FORMAT);
    for (uint32_t slot = 0; slot < image.count; slot++) {
        struct tl_str row = tl_image_row(&image, slot);
        if (row.size > 0 && row.data[0] == TL_ROW_EPOCH) {
            tl_put_uint(&entry, slot);
            tl_put_bytes(&entry, TL_STR(""));
        }
    }
    assert_true(tl_image_apply(&image, tl_buf_str(&entry)));

    assert_true(restore(&image, taken_ns, NULL));
    engine =
        tl_engine_open(&image, (struct tl_engine_limits){0}, (struct tl_moment){0, PRESENT_NS});
    assert_int_equal(tl_named_hold_find(engine, TL_STR("h"))->expires_ns - engine->served_ns,
                     HOUR_NS);
    tl_engine_close(engine);
    tl_buf_free(&entry);
    tl_image_free(&image);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_backup_from_the_future_needs_floors_for_its_clocks),
        cmocka_unit_test(a_survivor_that_is_ahead_of_the_present_needs_floors_for_its_clocks),
        cmocka_unit_test(compaction_waits_out_the_longest_lease_and_then_goes_on),
        cmocka_unit_test(a_ttl_in_a_backup_without_epochs_goes_on_from_when_that_was_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
