#include "base/codec.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/heap.h"
#include "base/mem.h"
#include "base/number.h"
#include "unit.h"

static uint64_t next_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return *seed >> 33;
}

TEST(hash_table_agrees_with_an_array_and_grows_a_bucket_at_a_time) {
    enum { ITEMS = 20000 };
    static struct item {
        size_t key;
        bool present;
        UT_hash_handle hh;
    } items[ITEMS];
    struct item *table = NULL;
    unsigned buckets = HASH_INITIAL_NUM_BUCKETS;
    uint64_t seed = 1;
    for (int step = 0; step < 10 * ITEMS; step++) {
        size_t key = next_random(&seed) % ITEMS;
        struct item *found;
        HASH_FIND(hh, table, &key, sizeof key, found);
        assert_ptr_equal(found, items[key].present ? &items[key] : NULL);
        if (found == NULL) {
            items[key] = (struct item){.key = key, .present = true};
            HASH_ADD(hh, table, key, sizeof key, &items[key]);
            assert_in_range(table->hh.tbl->num_buckets, buckets, buckets + 1);
            buckets = table->hh.tbl->num_buckets;
            assert_true(buckets >= HASH_COUNT(table));
        } else if (step % 3 == 0) {
            found->present = false;
            HASH_DEL(table, found);
        }
    }
    HASH_CLEAR(hh, table);
}

TEST(heap_agrees_with_a_scan) {
    enum { NODES = 50 };
    struct tl_heap heap = {0};
    struct tl_heap_node nodes[NODES] = {0};
    int64_t keys[NODES] = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 20000; step++) {
        size_t i = next_random(&seed) % NODES;
        if (next_random(&seed) % 3 == 0) {
            tl_heap_remove(&heap, &nodes[i]);
        } else {
            keys[i] = (int64_t)(next_random(&seed) % 100);
            tl_heap_set(&heap, &nodes[i], keys[i]);
        }
        int64_t least = INT64_MAX;
        for (i = 0; i < NODES; i++) {
            least = nodes[i].place != 0 ? tl_min(least, keys[i]) : least;
        }
        assert_int_equal(tl_heap_least(&heap), least);
        assert_null(tl_heap_take(&heap, least - 1));
    }
    tl_heap_free(&heap);
}

TEST(buffer_is_a_queue_of_bounded_size) {
    struct tl_buf buf = {0};
    uint64_t seed = 2;
    unsigned char written = 0;
    unsigned char read = 0;
    for (int step = 0; step < 20000; step++) {
        for (size_t n = next_random(&seed) % 40; n > 0; n--, written++) {
            tl_buf_append(&buf, &written, 1);
        }
        size_t size = buf.size > 100 ? buf.size - 100 : 0;
        for (size_t i = 0; i < size; i++, read++) {
            assert_int_equal((unsigned char)buf.data[i], read);
        }
        tl_buf_consume(&buf, size);
    }
    assert_in_range(buf.capacity + buf.consumed, 100, 1000);
    tl_buf_free(&buf);
}

static void append_run(struct tl_buf *buf, char first, size_t count) {
    for (size_t i = 0; i < count; i++) {
        tl_buf_append(buf, &(char){(char)(first + (int)i)}, 1);
    }
}

TEST(joined_buffers_keep_their_order_and_the_back_stays_put_if_there_is_room) {
    enum { MOST = 5 };
    for (size_t i = 0; i < (size_t)MOST * MOST * MOST; i++) {
        size_t front_size = i % MOST;
        size_t back_size = i / MOST % MOST;
        size_t gap = i / MOST / MOST;
        struct tl_buf front = {0};
        struct tl_buf back = {0};
        append_run(&front, 'a', front_size);
        append_run(&back, 'A', gap);
        append_run(&back, (char)('a' + front_size), back_size);
        tl_buf_consume(&back, gap);
        uintptr_t back_was_at = (uintptr_t)back.data;

        tl_buf_join(&front, &back);
        assert_int_equal(back.size, 0);
        assert_null(back.data);
        if (front_size > 0 && back_size > 0) {
            assert_int_equal((uintptr_t)front.data + front_size == back_was_at, gap >= front_size);
        }
        size_t size = front_size + back_size;
        append_run(&front, (char)('a' + size), 26 - size);
        assert_true(tl_str_is(tl_buf_str(&front), "abcdefghijklmnopqrstuvwxyz"));
        tl_buf_free(&front);
    }
}

TEST(arena_list_keeps_its_items) {
    struct tl_arena arena = {0};
    size_t *items = NULL;
    for (size_t i = 0; i < 10000; i++) {
        items = tl_arena_grow(&arena, items, i, sizeof *items);
        items[i] = i;
    }
    for (size_t i = 0; i < 10000; i++) {
        assert_int_equal(items[i], i);
    }
    tl_arena_free(&arena);
}

TEST(codec_reads_what_it_wrote_and_nothing_shorter) {
    static const int64_t values[] = {0, 1, -1, 63, 64, -65, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < TL_COUNT(values); i++) {
        struct tl_buf buf = {0};
        tl_put_int(&buf, values[i]);
        tl_put_bytes(&buf, TL_STR("ab"));
        for (size_t size = 0; size <= buf.size; size++) {
            struct tl_reader in = {.rest = {buf.data, size}};
            int64_t value = tl_get_int(&in);
            bool same = tl_str_is(tl_get_bytes(&in), "ab") && value == values[i];
            assert_int_equal(tl_reader_done(&in), size == buf.size);
            assert_int_equal(same, size == buf.size);
        }
        tl_buf_free(&buf);
    }
    struct tl_reader too_wide = {.rest = TL_STR("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02")};
    tl_get_uint(&too_wide);
    assert_true(too_wide.failed);
}

TEST(messages_are_utf8_whatever_they_quote) {
    assert_true(tl_utf8_valid(TL_STR("z\xc3\xbc\xe2\x82\xac\xf0\x9f\x8c\x8a")));
    assert_false(tl_utf8_valid(TL_STR("\xc0\x80")));
    assert_false(tl_utf8_valid(TL_STR("\xed\xa0\x80")));
    assert_false(tl_utf8_valid(TL_STR("\xe2\x82")));
    struct tl_fault fault;
    tl_fault_set(&fault, TL_FAULT_IN_USE, "%s", "a\xff\xc3\xbc");
    assert_string_equal(fault.message, "a?\xc3\xbc");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hash_table_agrees_with_an_array_and_grows_a_bucket_at_a_time),
        cmocka_unit_test(heap_agrees_with_a_scan),
        cmocka_unit_test(buffer_is_a_queue_of_bounded_size),
        cmocka_unit_test(joined_buffers_keep_their_order_and_the_back_stays_put_if_there_is_room),
        cmocka_unit_test(arena_list_keeps_its_items),
        cmocka_unit_test(codec_reads_what_it_wrote_and_nothing_shorter),
        cmocka_unit_test(messages_are_utf8_whatever_they_quote),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
