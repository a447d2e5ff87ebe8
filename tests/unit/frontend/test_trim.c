/* How much room the buffers of idle connections keep. */
#include "rpc/frontend/frontend.h"
#include "unit.h"

/* What one buffer keeps after a burst of `size` bytes has passed through it. */
static size_t kept_after(size_t size, size_t connection_count) {
    struct tl_frontend frontend = {.connection_count = connection_count};
    struct tl_buf buf = {0};
    tl_buf_reserve(&buf, size);
    tl_frontend_trim(&frontend, &buf);
    size_t kept = buf.capacity;
    tl_buf_free(&buf);
    return kept;
}

TEST(many_connections_keep_no_more_than_a_few) {
    for (size_t count = 1; count <= 512; count++) {
        for (size_t size = KIB; size <= MIB; size += size / 2) {
            assert_in_range(count * kept_after(size, count), 0, 2 * MIB);
        }
    }
}

TEST(a_usual_burst_needs_no_new_buffer) {
    assert_int_equal(kept_after(128 * KIB, 16), 128 * KIB);
    assert_int_equal(kept_after(4 * KIB, 10000), 4 * KIB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_connections_keep_no_more_than_a_few),
        cmocka_unit_test(a_usual_burst_needs_no_new_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
