/* When a held reply may leave, and what a step-down leaves. */
#include "rpc/frontend/outbox.h"
#include "unit.h"

/* One that starts in upper case is a notification. */
static void hold(struct tl_outbox *outbox, const char *text, struct tl_held_reply reply) {
    reply.size = strlen(text);
    reply.answers = text[0] >= 'a';
    tl_buf_append(&outbox->bytes, text, reply.size);
    tl_outbox_hold(outbox, reply);
}

#define HOLD(outbox, text, ...) hold(outbox, text, (struct tl_held_reply){__VA_ARGS__})

static void assert_released(const struct tl_outbox *outbox, const char *text) {
    assert_int_equal(outbox->released, strlen(text));
    assert_memory_equal(outbox->bytes.data, text, strlen(text));
}

TEST(a_reply_waits_for_both_its_read_index_and_its_batch) {
    struct tl_outbox outbox = {0};
    HOLD(&outbox, "one", .read_index = 5, .needs = 3);
    assert_false(tl_outbox_release(&outbox, 4, 100));
    assert_false(tl_outbox_release(&outbox, 100, 2));
    assert_true(tl_outbox_is_holding(&outbox));
    assert_released(&outbox, "");
    assert_true(tl_outbox_release(&outbox, 5, 3));
    assert_false(tl_outbox_is_holding(&outbox));
    assert_false(tl_outbox_release(&outbox, 5, 3));
    assert_released(&outbox, "one");
    tl_outbox_free(&outbox);
}

TEST(a_safe_reply_does_not_pass_one_that_waits) {
    struct tl_outbox outbox = {0};
    HOLD(&outbox, "a", .read_index = 0);
    HOLD(&outbox, "bb", .read_index = 1, .needs = 2);
    HOLD(&outbox, "c", .read_index = 0);
    HOLD(&outbox, "d", .read_index = 2);
    assert_true(tl_outbox_release(&outbox, 0, 0));
    assert_false(tl_outbox_release(&outbox, 1, 1));
    assert_released(&outbox, "a");
    assert_true(tl_outbox_release(&outbox, 1, 2));
    assert_released(&outbox, "abbc");
    tl_outbox_free(&outbox);
}

TEST(a_partial_send_keeps_the_rest_and_releases_nothing) {
    struct tl_outbox outbox = {0};
    HOLD(&outbox, "first", .read_index = 1);
    HOLD(&outbox, "second", .read_index = 2);
    tl_outbox_release(&outbox, 1, 0);
    tl_outbox_sent(&outbox, 3);
    assert_released(&outbox, "st");
    tl_outbox_release(&outbox, 2, 0);
    assert_released(&outbox, "stsecond");
    tl_outbox_free(&outbox);
}

TEST(notifications_are_counted_while_they_are_held) {
    struct tl_outbox outbox = {0};
    HOLD(&outbox, "N", .read_index = 1);
    HOLD(&outbox, "a", .read_index = 1);
    HOLD(&outbox, "M", .read_index = 2);
    assert_int_equal(outbox.held_notifications, 2);
    tl_outbox_release(&outbox, 1, 0);
    assert_int_equal(outbox.held_notifications, 1);
    tl_outbox_free(&outbox);
}

TEST(a_recall_keeps_only_what_was_released_or_rests_on_no_leader) {
    struct tl_outbox outbox = {0};
    HOLD(&outbox, "kept ", .read_index = 1);
    HOLD(&outbox, "answer", .read_index = 2);
    HOLD(&outbox, "status ", .read_index = 0);
    HOLD(&outbox, "Notification", .read_index = 2);
    HOLD(&outbox, "acknowledged", .read_index = 0, .needs = 3);
    HOLD(&outbox, "behind", .read_index = 0);
    tl_outbox_release(&outbox, 1, 0);
    tl_outbox_recall(&outbox);
    assert_released(&outbox, "kept status behind");
    assert_int_equal(outbox.bytes.size, outbox.released);
    assert_int_equal(outbox.held_notifications, 0);
    assert_false(tl_outbox_is_holding(&outbox));
    tl_outbox_free(&outbox);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reply_waits_for_both_its_read_index_and_its_batch),
        cmocka_unit_test(a_safe_reply_does_not_pass_one_that_waits),
        cmocka_unit_test(a_partial_send_keeps_the_rest_and_releases_nothing),
        cmocka_unit_test(notifications_are_counted_while_they_are_held),
        cmocka_unit_test(a_recall_keeps_only_what_was_released_or_rests_on_no_leader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
