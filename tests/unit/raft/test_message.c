/* The peer codec, and the queue behind the write barrier. */
#include "base/mem.h"
#include "raft/adapter/inbox.h"
#include "unit.h"

static const struct tl_configuration conf = {
    2, {{11, TL_MEMBER_VOTER, "a:1"}, {12, TL_MEMBER_INVITED, "b:1"}}};

/* Decodes from a block of exactly that size, so that the sanitizer sees any overrun. */
static const char *defect_of(struct tl_str bytes) {
    char *copy = memcpy(tl_alloc(bytes.size, 1), bytes.data, bytes.size);
    struct tl_message message;
    const char *defect = tl_message_decode((struct tl_str){copy, bytes.size}, &message);
    free(copy);
    return defect;
}

static void put_payload(struct tl_buf *out, enum tl_message_kind kind) {
    struct tl_str data = TL_STR("data");
    if (kind == TL_MESSAGE_APPEND) {
        struct tl_buf change = {0};
        tl_configuration_to_entry(&change, &conf);
        tl_put_entry(out, (struct tl_entry_view){2, TL_ENTRY_CONFIGURATION, tl_buf_str(&change)});
        tl_put_entry(out, (struct tl_entry_view){3, TL_ENTRY_COMMAND, data});
        tl_buf_free(&change);
    } else if (kind == TL_MESSAGE_CHUNKS) {
        tl_put_bytes(out, TL_STR("data"));
    } else if (kind == TL_MESSAGE_SNAPSHOT || kind == TL_MESSAGE_OFFER) {
        tl_put_snapshot(out, &(struct tl_snapshot_view){9, 2, 1, conf, data});
    } else if (kind == TL_MESSAGE_JOIN || kind == TL_MESSAGE_INTRODUCTION ||
               kind == TL_MESSAGE_REMOVED) {
        tl_put_configuration(out, &(struct tl_configuration){1, {conf.members[0]}});
    } else if (kind >= TL_MESSAGE_HELLO && kind <= TL_MESSAGE_WELCOME) {
        tl_put_configuration(out, &conf);
    }
}

static struct tl_buf encode(struct tl_message message) {
    struct tl_buf bytes = {0};
    message.from = 11;
    message.to = 12;
    message.cluster_id = message.kind == TL_MESSAGE_HELLO ? 0 : tl_configuration_digest(&conf);
    tl_message_encode(&bytes, &message);
    put_payload(&bytes, message.kind);
    return bytes;
}

static const struct tl_message samples[] = {
    {TL_MESSAGE_APPEND, .term = 3, .append = {700, 2, 600, 2}},
    {TL_MESSAGE_APPEND_RESULT, .term = 3, .result = {5, 4}},
    {TL_MESSAGE_VOTE, .term = 3, .campaign = {8, 2, true, false}},
    {TL_MESSAGE_VOTE_RESULT, .term = 3, .ballot = {false, true}},
    {TL_MESSAGE_SNAPSHOT, .term = 3},
    {TL_MESSAGE_TIMEOUT_NOW, .term = 3, .campaign = {8, 3, false, false}},
    {TL_MESSAGE_PROBE, .term = 3,
     .probe = {UINT64_MAX, 6, 700, 0, true, true, 77, 5, UINT64_MAX, true, 0}},
    {TL_MESSAGE_ACK, .term = 3,
     .probe = {5, 6, 0, INT64_MIN, false, false, 77, 5, 0, false, TL_PROMISE_MAX_NS}},
    {TL_MESSAGE_HELLO, .term = 0},
    {TL_MESSAGE_BOOTSTRAPPED, .term = 0},
    {TL_MESSAGE_JOIN, .term = 0},
    {TL_MESSAGE_JOIN, .replaces = true, .challenge = UINT64_MAX},
    {TL_MESSAGE_WELCOME, .membership = {7, 11}},
    {TL_MESSAGE_REFUSAL, .refusal = TL_REFUSAL_FULL},
    {TL_MESSAGE_REFUSAL, .refusal = TL_REFUSAL_CHALLENGE, .challenge = 9},
    {TL_MESSAGE_INTRODUCTION, .term = 0},
    {TL_MESSAGE_REMOVED, .membership = {7, 0}},
    {TL_MESSAGE_LEAVE, .term = 0},
    {TL_MESSAGE_OFFER, .term = 3, .chunks = {9, 0, 700}},
    {TL_MESSAGE_FETCH, .term = 3, .chunks = {9, 16, 16}},
    {TL_MESSAGE_CHUNKS, .term = 3, .chunks = {9, 16, 1}},
};

TEST(every_kind_comes_back_as_it_was_sent) {
    for (size_t i = 0; i < TL_COUNT(samples); i++) {
        struct tl_buf bytes = encode(samples[i]);
        struct tl_buf again = {0};
        struct tl_message decoded;
        assert_null(tl_message_decode(tl_buf_str(&bytes), &decoded));
        tl_message_encode(&again, &decoded);
        assert_true(tl_str_equal(tl_buf_str(&bytes), tl_buf_str(&again)));
        tl_buf_free(&bytes);
        tl_buf_free(&again);
    }
}

TEST(the_layout_of_version_2_is_fixed) {
    struct tl_buf bytes = {0};
    struct tl_message answer = {
        TL_MESSAGE_ACK, 300, 2, 3, 4, .probe = {5, 6, 7, -1, true, true, 8, 9, 10, true, 11}};
    answer.version = 2;
    answer.sender = (struct tl_release){2, 3, 4, 5, 6};
    tl_message_encode(&bytes, &answer);
    assert_true(tl_str_is(tl_buf_str(&bytes), "\2\2\3\4\5\6"
                                              "\10\254\2\2\3\4\5\6\7\1\1\1\10\11\12\1\13"));
    bytes.data[0] = 1;
    assert_contains(defect_of(tl_buf_str(&bytes)), "release 0.1.0");
    tl_buf_free(&bytes);
}

TEST(a_message_cut_short_is_refused) {
    for (size_t i = 0; i < TL_COUNT(samples); i++) {
        struct tl_buf bytes = encode(samples[i]);
        for (size_t size = 0; size < bytes.size; size++) {
            assert_non_null(defect_of((struct tl_str){bytes.data, size}));
        }
        tl_buf_free(&bytes);
    }
}

TEST(fields_added_at_the_end_of_any_kind_are_passed_over) {
    for (size_t i = 0; i < TL_COUNT(samples); i++) {
        struct tl_buf bytes = encode(samples[i]);
        size_t size = bytes.size;
        tl_message_finish(&bytes, &samples[i]);
        tl_put_bytes(&bytes, TL_STR("news"));
        struct tl_message decoded;
        struct tl_buf again = {0};
        assert_null(tl_message_decode(tl_buf_str(&bytes), &decoded));
        tl_message_encode(&again, &decoded);
        assert_true(tl_str_equal((struct tl_str){bytes.data, size}, tl_buf_str(&again)));
        tl_buf_free(&bytes);
        tl_buf_free(&again);
    }
}

TEST(the_entries_of_an_append_are_bounded_in_number) {
    for (uint64_t count = TL_APPEND_ENTRIES_MAX; count <= TL_APPEND_ENTRIES_MAX + 1; count++) {
        struct tl_buf bytes = {0};
        struct tl_message append = {TL_MESSAGE_APPEND, .from = 11, .term = 3,
                                    .append.count = count};
        tl_message_encode(&bytes, &append);
        for (uint64_t i = 0; i < count; i++) {
            tl_put_entry(&bytes, (struct tl_entry_view){.term = 3, .type = TL_ENTRY_COMMAND});
        }
        assert_int_equal(defect_of(tl_buf_str(&bytes)) != NULL, count > TL_APPEND_ENTRIES_MAX);
        tl_buf_free(&bytes);
    }
}

TEST(impossible_fields_are_refused) {
    static const struct tl_message impossible[] = {
        {TL_MESSAGE_APPEND, .term = 2, .append = {700, 2, 600, 2}}, /* an entry above the term */
        {TL_MESSAGE_APPEND, .term = 3, .append = {700, 3, 600, 2}}, /* terms that fall */
        {TL_MESSAGE_APPEND, .term = 3, .append = {700, 0, 600, 2}},
        {TL_MESSAGE_APPEND, .term = 3, .append = {UINT64_MAX, 2, 600, 2}},
        {TL_MESSAGE_APPEND, .term = 3, .append = {700, 2, 600, UINT32_MAX}},
        {TL_MESSAGE_SNAPSHOT, .term = 1},
        {TL_MESSAGE_OFFER, .term = 3, .chunks = {8, 0, 700}}, /* of another snapshot */
        {TL_MESSAGE_FETCH, .term = 3, .chunks = {9, 0, TL_FETCH_CHUNKS_MAX + 1}},
        {TL_MESSAGE_VOTE, .term = UINT64_MAX},
        {TL_MESSAGE_PROBE, .term = 0},
        {0, .term = 1},
        {TL_MESSAGE_LEAVE, .version = 2,
         .sender = {3, 3, 0, 2, 0}}, /* a version that its sender lacks */
        {TL_MESSAGE_LEAVE, .version = 2, .sender = {2, 1, 0, 2, 0}},
        {TL_MESSAGE_LEAVE, .version = 2, .sender = {0, 2, 0, 2, 0}},
        {TL_MESSAGE_LEAVE, .version = 2, .sender = {2, 2, UINT16_MAX + 1, 0, 0}},
    };
    for (size_t i = 0; i < TL_COUNT(impossible); i++) {
        struct tl_buf bytes = encode(impossible[i]);
        assert_non_null(defect_of(tl_buf_str(&bytes)));
        tl_buf_free(&bytes);
    }
}

TEST(a_configuration_that_the_library_would_overrun_is_refused) {
    enum { COUNT_AT = 1, FIRST_ID_AT = 9, FIRST_ROLE_AT = 21, USED = 35 };
    struct tl_buf entry = {0};
    tl_configuration_to_entry(&entry, &conf);
    char *bytes = entry.data;
    assert_true(tl_configuration_entry_valid(tl_buf_str(&entry)));
    for (size_t size = 0; size < USED; size++) {
        assert_false(tl_configuration_entry_valid((struct tl_str){bytes, size}));
    }
    static const struct {
        size_t at;
        char value;
    } damage[] = {{0, 2},           {COUNT_AT, 0},     {COUNT_AT, 3},      {COUNT_AT + 7, 1},
                  {FIRST_ID_AT, 0}, {FIRST_ID_AT, 12}, {FIRST_ROLE_AT, 3}, {FIRST_ROLE_AT, 0}};
    for (size_t i = 0; i < TL_COUNT(damage); i++) {
        char before = bytes[damage[i].at];
        bytes[damage[i].at] = damage[i].value;
        assert_false(tl_configuration_entry_valid(tl_buf_str(&entry)));
        bytes[damage[i].at] = before;
    }
    tl_buf_free(&entry);
}

TEST(the_inbox_is_bounded_in_messages_and_in_bytes) {
    enum { CHUNK_BYTES = TL_INBOX_BYTES_MAX / 4 };
    struct tl_inbox *inbox = TL_NEW(struct tl_inbox);
    for (int i = 0; i < 1000; i++) {
        tl_inbox_put(inbox, &samples[1]);
    }
    assert_int_equal(inbox->count, TL_INBOX_MESSAGES_MAX);
    tl_inbox_clear(inbox);

    char *chunk = tl_alloc(CHUNK_BYTES, 1);
    for (uint64_t i = 0; i < 10; i++) {
        struct tl_message next = {TL_MESSAGE_APPEND, .term = 1, .append = {i, 1, i, 1},
                                  .payload = {chunk, CHUNK_BYTES}};
        tl_inbox_put(inbox, &next);
    }
    struct tl_queued joined = tl_inbox_take(inbox);
    assert_int_equal(inbox->count, 0);
    assert_int_equal(joined.message.append.count, 4);
    assert_int_equal(joined.message.append.commit_index, 3);
    assert_int_equal(joined.message.payload.size, TL_INBOX_BYTES_MAX);
    tl_buf_free(&joined.payload);
    free(chunk);
    free(inbox);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_comes_back_as_it_was_sent),
        cmocka_unit_test(the_layout_of_version_2_is_fixed),
        cmocka_unit_test(a_message_cut_short_is_refused),
        cmocka_unit_test(fields_added_at_the_end_of_any_kind_are_passed_over),
        cmocka_unit_test(the_entries_of_an_append_are_bounded_in_number),
        cmocka_unit_test(impossible_fields_are_refused),
        cmocka_unit_test(a_configuration_that_the_library_would_overrun_is_refused),
        cmocka_unit_test(the_inbox_is_bounded_in_messages_and_in_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
