#include "rpc/frame.h"
#include "rpc/pack.h"
#include "unit.h"

static const struct tl_frame_limits limits = {.size_max = 1 << 20, .values_max = 1 << 17};

static enum tl_frame_status scan_once(struct tl_str input, struct tl_fault *fault) {
    struct tl_frame_scan scan = {0};
    size_t size;
    return tl_frame_scan(&scan, input, &limits, &size, fault);
}

static void pack_every_format(struct tl_buf *out) {
    static const size_t sizes[] = {0, 1, 2, 4, 8, 16, 31, 32, 255, 256, 65536};
    static const char filler[65536];
    msgpack_packer packer = tl_packer(out);
    msgpack_pack_array(&packer, 3 * TL_COUNT(sizes) + 126 + 6);
    for (size_t i = 0; i < TL_COUNT(sizes); i++) {
        msgpack_pack_str_with_body(&packer, filler, sizes[i]);
        msgpack_pack_bin_with_body(&packer, filler, sizes[i]);
        msgpack_pack_ext_with_body(&packer, filler, sizes[i], 1);
    }
    for (int bit = 0; bit < 63; bit++) {
        msgpack_pack_int64(&packer, INT64_C(1) << bit);
        msgpack_pack_int64(&packer, -(INT64_C(1) << bit));
    }
    msgpack_pack_float(&packer, 1);
    msgpack_pack_double(&packer, 1);
    msgpack_pack_true(&packer);
    msgpack_pack_array(&packer, 0);
    msgpack_pack_array(&packer, 65536);
    for (int i = 0; i < 65536; i++) {
        msgpack_pack_nil(&packer);
    }
    msgpack_pack_map(&packer, 16);
    for (int i = 0; i < 32; i++) {
        msgpack_pack_map(&packer, 0);
    }
}

TEST(a_message_that_trickles_in_is_whole_at_its_last_byte) {
    struct tl_buf message = {0};
    struct tl_frame_scan scan = {0};
    struct tl_fault fault;
    size_t size = 0;
    pack_every_format(&message);
    for (size_t arrived = 0; arrived <= message.size; arrived++) {
        assert_int_equal(
            tl_frame_scan(&scan, (struct tl_str){message.data, arrived}, &limits, &size, &fault),
            arrived < message.size ? TL_FRAME_PARTIAL : TL_FRAME_WHOLE);
    }
    assert_int_equal(size, message.size);
    msgpack_zone *zone = msgpack_zone_new(1024);
    assert_int_equal(tl_frame_unpack(tl_buf_str(&message), zone).type, MSGPACK_OBJECT_ARRAY);
    msgpack_zone_free(zone);
    tl_buf_free(&message);
}

TEST(a_declared_size_is_refused_before_its_bytes_arrive) {
    const struct tl_str headers[] = {TL_STR("\xdd\xff\xff\xff\xff"), TL_STR("\xdf\xff\xff\xff\xff"),
                                     TL_STR("\xdb\x00\x10\x00\x00"),
                                     TL_STR("\xdd\x00\x02\x00\x01")};
    for (size_t i = 0; i < TL_COUNT(headers); i++) {
        struct tl_fault fault;
        assert_int_equal(scan_once(headers[i], &fault), TL_FRAME_REFUSED);
        assert_int_equal(fault.code, TL_FAULT_LIMIT_EXCEEDED);
    }
}

TEST(nesting_stops_at_sixteen) {
    char nested[TL_FRAME_DEPTH_MAX + 2];
    struct tl_fault fault;
    memset(nested, 0x91, sizeof nested);
    nested[sizeof nested - 1] = 0;
    assert_int_equal(scan_once((struct tl_str){nested + 1, sizeof nested - 1}, &fault),
                     TL_FRAME_WHOLE);
    assert_int_equal(scan_once((struct tl_str){nested, sizeof nested}, &fault), TL_FRAME_REFUSED);
    assert_contains(fault.message, "16 deep");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_that_trickles_in_is_whole_at_its_last_byte),
        cmocka_unit_test(a_declared_size_is_refused_before_its_bytes_arrive),
        cmocka_unit_test(nesting_stops_at_sixteen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
