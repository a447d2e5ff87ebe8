/* Requests that repeat, but for their ids and counts, get the answers that they would get one at a
 * time.
 *
 * Each script is played in two equal worlds. In the second, every other request has an empty map of
 * options, so none is a repeat of the one before. */
#include "base/log.h"
#include "line.h"
#include "node/internal.h"
#include "rpc/msgpack/decode.h"
#include "rpc/pack.h"
#include "unit.h"

#define COUNTER {"sql", "CREATE TIME DOMAIN n (TYPE COUNTER, MAX JUMP 100)", 1, {0}}

/* One without a method ends a script. */
struct calls {
    const char *method;
    const char *text; /* of a read: its collections, whose names are single letters */
    int times;
    int64_t counts[8]; /* of a `next`, in turn, up to the last that is not 0 */
};

struct transcript {
    struct tl_buf bytes;
    uint64_t merged_runs;
    int timestamps, errors;
    int64_t last_ticks;
};

/* From the last of one width on, so that a run has every width. */
static uint64_t id_of(uint64_t number) {
    static const uint64_t tops[] = {INT8_MAX, UINT8_MAX, UINT16_MAX, UINT32_MAX, UINT64_MAX};
    return number < 500 ? tops[number % 5] - number / 5 : number;
}

static int64_t count_of(const struct calls *calls, size_t turn) {
    size_t size = TL_COUNT(calls->counts);
    while (size > 1 && calls->counts[size - 1] == 0) {
        size--;
    }
    return calls->counts[turn % size];
}

static void pack_call(struct tl_buf *out, uint64_t id, const struct calls *calls, size_t turn,
                      bool options) {
    msgpack_packer packer = tl_packer(out);
    bool is_next = strcmp(calls->method, "next") == 0;
    msgpack_pack_array(&packer, 4);
    msgpack_pack_uint8(&packer, TL_MESSAGE_REQUEST);
    msgpack_pack_uint64(&packer, id);
    tl_pack_text(&packer, calls->method);
    msgpack_pack_array(&packer, 1U + is_next + options);
    if (strcmp(calls->method, "read") == 0 || strcmp(calls->method, "acquire") == 0) {
        msgpack_pack_array(&packer, strlen(calls->text));
        for (const char *name = calls->text; *name != '\0'; name++) {
            tl_pack_text(&packer, (char[]){*name, '\0'});
        }
    } else {
        tl_pack_text(&packer, calls->text);
    }
    if (is_next) {
        msgpack_pack_int64(&packer, count_of(calls, turn));
    }
    if (options) {
        msgpack_pack_map(&packer, 0);
    }
}

/* As from a socket, whose buffer is used again at once. */
static void feed(struct tl_connection *conn, struct tl_str input, size_t item_size) {
    while (input.size > 0) {
        size_t size = input.size < item_size ? input.size : item_size;
        char *item = memcpy(tl_alloc(size, 1), input.data, size);
        tl_connection_receive(conn, (struct tl_str){item, size});
        explicit_bzero(item, size);
        free(item);
        input = tl_str_after(input, size);
    }
}

static void count_replies(struct transcript *transcript) {
    msgpack_unpacked message;
    msgpack_unpacked_init(&message);
    for (size_t at = 0; at < transcript->bytes.size;) {
        assert_int_equal(
            msgpack_unpack_next(&message, transcript->bytes.data, transcript->bytes.size, &at),
            MSGPACK_UNPACK_SUCCESS);
        const msgpack_object *parts = message.data.via.array.ptr;
        const msgpack_object *selected = tl_unpack_field(&parts[3], "ts");
        uint32_t domain_id;
        transcript->errors += parts[2].type != MSGPACK_OBJECT_NIL;
        transcript->timestamps += tl_unpack_timestamp(selected != NULL ? selected : &parts[3],
                                                      &domain_id, &transcript->last_ticks);
    }
    msgpack_unpacked_destroy(&message);
}

static struct transcript play(const struct calls *script, size_t item_size, bool varied) {
    struct world *world = world_open(1, 1, 0);
    struct server *server = &world->servers[0];
    server_start(server);
    tl_sim_run(world->sim, SECOND);
    struct tl_connection *conn = tl_connection_open(tl_node_frontend(server->node), NULL, "test");
    struct transcript transcript = {0};
    uint64_t merged_before = world_merged_runs;
    uint64_t number = 0;
    for (const struct calls *calls = script; calls->method != NULL; calls++) {
        struct tl_buf input = {0};
        for (int i = 0; i < calls->times; i++) {
            pack_call(&input, id_of(number++), calls, (size_t)i, varied && i % 2 == 1);
        }
        feed(conn, tl_buf_str(&input), item_size);
        tl_buf_free(&input);
        tl_sim_wake(server->host);
        tl_sim_run(world->sim, SECOND);
    }
    tl_buf_append(&transcript.bytes, tl_connection_output(conn).data,
                  tl_connection_output(conn).size);
    transcript.merged_runs = world_merged_runs - merged_before;
    count_replies(&transcript);
    tl_connection_close(conn);
    world_close(world);
    return transcript;
}

/* Returns the transcript without its bytes. */
static struct transcript compare(const struct calls *script, size_t item_size) {
    struct transcript repeated = play(script, item_size, false);
    struct transcript varied = play(script, item_size, true);
    assert_int_equal(varied.merged_runs, 0);
    assert_int_equal(repeated.bytes.size, varied.bytes.size);
    assert_memory_equal(repeated.bytes.data, varied.bytes.data, varied.bytes.size);
    tl_buf_free(&repeated.bytes);
    tl_buf_free(&varied.bytes);
    return repeated;
}

static struct transcript expect(const struct calls *script, int timestamps, int errors) {
    struct transcript transcript = compare(script, SIZE_MAX);
    assert_int_equal(transcript.timestamps, timestamps);
    assert_int_equal(transcript.errors, errors);
    assert_true(transcript.merged_runs > 0);
    return transcript;
}

TEST(runs_of_next_and_ts) {
    const struct calls script[] = {
        {"sql", "CREATE TIME DOMAIN n (TYPE COUNTER)", 1, {0}},
        {"sql", "CREATE TIMELINE shared (TIME DOMAIN n, POLICY fast)", 1, {0}},
        {"next", "n", 300, {1}},
        {"ts", "n", 300, {0}},
        {"next", "shared", 200, {7}},
        {"next", "n", 3, {2}},
        {"ts", "shared", 3, {0}},
        {0},
    };
    assert_int_equal(expect(script, 806, 0).last_ticks, 300 + 200 * 7);
}

TEST(max_jump_bounds_each_call_and_not_the_run) {
    const struct calls script[] = {
        COUNTER, {"next", "n", 150, {30}}, {"next", "n", 4, {101}}, {"next", "n", 4, {100}}, {0},
    };
    assert_int_equal(expect(script, 154, 4).last_ticks, 150 * 30 + 3 * 100 + 1);
}

TEST(runs_shrink_to_what_is_granted_and_grow_again) {
    const struct calls shrinking[] = {COUNTER, {"next", "n", 300, {10, 20}}, {0}};
    assert_in_range(expect(shrinking, 300, 0).merged_runs, 50, 75);
    const struct calls growing[] = {COUNTER, {"next", "n", 20, {99}}, {"ts", "n", 1000, {0}}, {0}};
    assert_in_range(expect(growing, 1020, 0).merged_runs, 8, 16);
}

TEST(a_run_waits_where_max_drift_ends) {
    const struct calls script[] = {
        {"sql", "CREATE TIME DOMAIN ms (TYPE TIMESTAMP(3), MAX DRIFT '200ms')", 1, {0}},
        {"next", "ms", 500, {1}},
        {"next", "ms", 100, {7}},
        {"next", "ms", 3, {201}},
        {"ts", "ms", 5, {0}},
        {0},
    };
    expect(script, 605, 3);
}

TEST(a_run_is_served_up_to_the_largest_tick) {
    const struct calls script[] = {
        {"sql", "CREATE TIME DOMAIN n (TYPE COUNTER, MAX JUMP 9223372036854775807)", 1, {0}},
        {"next", "n", 20, {INT64_MAX / 7 - 2}}, /* the sum of the counts overflows too */
        {"next", "n", 3, {2}},
        {"next", "n", 20, {1}},
        {0},
    };
    assert_int_equal(expect(script, 7 + 3 + 8, 13 + 12).last_ticks, INT64_MAX);
}

TEST(each_call_of_a_refused_run_gets_its_error) {
    const struct calls script[] = {
        COUNTER,
        {"next", "nowhere", 5, {1}},
        {"ts", "nowhere", 5, {0}},
        {"next", "n", 5, {0}},
        {"next", "n", 5, {1}},
        {0},
    };
    assert_int_equal(expect(script, 5, 15).last_ticks, 5);
}

TEST(unequal_calls_run_as_one_and_each_gets_its_share) {
    const struct calls script[] = {
        {"sql", "CREATE TIME DOMAIN n (TYPE COUNTER, MAX JUMP 1000000000000)", 1, {0}},
        {"next", "n", 100, {1, 127, 128, 65536, INT64_C(1) << 32}}, /* every width */
        {"next", "n", 90, {1, 2, 3}},
        {"ts", "n", 1, {0}},
        {0},
    };
    struct transcript transcript = expect(script, 191, 0);
    assert_int_equal(transcript.last_ticks, 20 * (65792 + (INT64_C(1) << 32)) + 180);
    assert_int_equal(transcript.merged_runs, 2);
}

TEST(unequal_calls_on_the_sessions_timeline_run_as_one) {
    const struct calls script[] = {
        COUNTER,
        {"sql", "SET timeline = n", 1, {0}},
        {"next", NULL, 31, {1, 2, 3}},
        {0},
    };
    struct transcript transcript = expect(script, 31, 0);
    assert_int_equal(transcript.last_ticks, 61);
    assert_int_equal(transcript.merged_runs, 1);
}

TEST(a_wrong_count_in_a_run_fails_alone) {
    const struct calls script[] = {
        COUNTER,
        {"next", "n", 40, {1, 2, 3, 0, 1, 2, -1, 4}},
        {"next", "n", 20, {1, 2, 101, INT64_MAX, 3}},
        {"ts", "n", 1, {0}},
        {0},
    };
    assert_int_equal(expect(script, 30 + 12 + 1, 10 + 8).last_ticks, 5 * 13 + 4 * 6);
}

/* With one decoder that has seen the first, and with a new one. Returns whether it was a repeat. */
static bool decodes_alike(struct tl_str first, struct tl_str second) {
    struct tl_rpc_decoder decoders[2];
    struct tl_decoded decoded[2];
    for (size_t i = 0; i < 2; i++) {
        tl_rpc_decoder_init(&decoders[i], (struct tl_frame_limits){1024, 1024}, 16);
        if (i == 0) {
            assert_int_equal(tl_rpc_decode(&decoders[i], &(struct tl_frame_scan){0}, first).status,
                             TL_DECODED);
        }
        decoded[i] = tl_rpc_decode(&decoders[i], &(struct tl_frame_scan){0}, second);
    }
    assert_int_equal(decoded[0].status, decoded[1].status);
    assert_int_equal(decoded[0].size, decoded[1].size);
    if (decoded[0].status == TL_DECODED) {
        assert_int_equal(decoded[0].request->ticket.id, decoded[1].request->ticket.id);
        assert_int_equal(decoded[0].request->count, decoded[1].request->count);
        assert_int_equal(decoded[0].request->timeout_ns, decoded[1].request->timeout_ns);
        assert_true(tl_str_equal(decoded[0].request->name, decoded[1].request->name));
    }
    tl_rpc_decoder_free(&decoders[0]);
    tl_rpc_decoder_free(&decoders[1]);
    return decoded[0].repeated;
}

#define NEXT(params) TL_STR("\x94\x00\x07\xA4next" params)
#define TIMEOUT "\x81\xAAtimeout_ms"

TEST(a_repeat_is_what_decoding_would_give) {
    const struct tl_str messages[] = {
        NEXT("\x90"),
        NEXT("\x91\xA1n"),
        NEXT("\x92\xA1n\xC0"),
        NEXT("\x92\xA1n\x05"),
        NEXT("\x92\xC0\xD1\x01\x00"),
        NEXT("\x92\xA1n\xCA\x40\x00\x00\x00"),
        NEXT("\x92\xA1n" TIMEOUT "\x05"),
        NEXT("\x93\xA1n\x02" TIMEOUT "\x05"),
        NEXT("\x93\xA1n\xCF\x7F\x00\x00\x00\x00\x00\x00\x00" TIMEOUT "\x05"),
        NEXT("\x93\xA1n\xD3\x00\x00\x00\x00\x00\x00\x00\x09" TIMEOUT "\x05"),
        NEXT("\xDC\x00\x02\xA1n\x05"),
    };
    static const unsigned char bytes[] = {0x00, 0x03, 0x7F, 0x80, 0xC0, 0xCC, 0xCF, 0xD0, 0xFF};
    for (size_t i = 0; i < TL_COUNT(messages); i++) {
        struct tl_str message = messages[i];
        for (size_t j = 0; j < TL_COUNT(messages); j++) {
            assert_int_equal(decodes_alike(message, messages[j]),
                             i == j || (i >= 7 && i <= 9 && j >= 7 && j <= 9));
        }
        for (size_t at = 1; at < message.size; at++) {
            char *cut = memcpy(tl_alloc(at, 1), message.data, at);
            char *changed = memcpy(tl_alloc(message.size, 1), message.data, message.size);
            assert_false(decodes_alike(message, (struct tl_str){cut, at}));
            for (size_t j = 0; j < TL_COUNT(bytes); j++) {
                changed[at] = (char)bytes[j];
                decodes_alike(message, (struct tl_str){changed, message.size});
            }
            free(cut);
            free(changed);
        }
    }
}

TEST(a_run_may_be_cut_anywhere) {
    const struct calls script[] = {
        COUNTER, {"next", "n", 20, {3, 1, 4, 4}}, {"ts", "n", 10, {0}}, {0}};
    uint64_t merged_runs = 0;
    for (size_t item_size = 1; item_size < 100; item_size++) {
        struct transcript transcript = compare(script, item_size);
        assert_int_equal(transcript.timestamps, 30);
        assert_int_equal(transcript.last_ticks, 60);
        merged_runs += transcript.merged_runs;
    }
    assert_true(merged_runs > 0);
}

TEST(repeats_of_read_and_acquire_keep_their_own_names) {
    const struct calls script[] = {
        COUNTER,
        {"sql", "CREATE COLLECTION a (TIME DOMAIN n, UPPER 9)", 1, {0}},
        {"sql", "CREATE COLLECTION b (TIME DOMAIN n, UPPER 9)", 1, {0}},
        {"sql", "CREATE COLLECTION c (TIME DOMAIN n, UPPER 1)", 1, {0}},
        {"next", "n", 1, {5}},
        {"read", "ab", 5, {0}},
        {"acquire", "bc", 5, {0}}, /* these wait, while others take their place in the decoder */
        {"read", "ca", 5, {0}},
        {"read", "az", 5, {0}},
        {"acquire", "abababababababab", 5, {0}}, /* the most that are kept, and one more */
        {"acquire", "ababababababababa", 5, {0}},
        {"sql", "ADVANCE COLLECTION c THROUGH 5", 1, {0}},
        {0},
    };
    for (size_t item_size = 1; item_size < 200; item_size += 11) {
        struct transcript transcript = compare(script, item_size);
        assert_int_equal(transcript.timestamps, 26);
        assert_int_equal(transcript.errors, 5);
        assert_int_equal(transcript.last_ticks, 5);
    }
}

static void check_run_of_a_lost_leader(const char *method, bool heals) {
    enum { RUN = 40 };
    struct world *world = world_open(1, 3, 1);
    for (size_t i = 0; i < world->size; i++) {
        server_start(&world->servers[i]);
    }
    tl_sim_run(world->sim, 2 * SECOND);
    struct server *leader = world_leader(world);
    struct line line;
    struct line_reply reply;
    line_open(&line, &world->sim->hosts[3], leader);
    line_ask(&line, "sql", "CREATE TIME DOMAIN n (TYPE COUNTER)");
    tl_sim_run(world->sim, 50 * MS);
    assert_true(line_take(&line, &reply));

    for (size_t i = 0; i < world->size; i++) {
        world->sim->network.cut[leader->host->number][i] = true;
    }
    uint64_t merged_before = world_merged_runs;
    const struct calls calls = {method, "n", RUN, {1, 200, 3}};
    bool counts = strcmp(method, "next") == 0;
    for (size_t turn = 0; turn < RUN; turn++) {
        pack_call(&line.out, line.asked++, &calls, turn, false);
    }
    line_send(&line);
    tl_sim_run(world->sim, 2 * SECOND);
    assert_true(world_merged_runs > merged_before);
    assert_false(line_take(&line, &reply));
    if (heals) {
        world_heal(world);
    }
    tl_sim_run(world->sim, 3 * SECOND);
    for (uint64_t id = 1; id <= RUN; id++) {
        int64_t before = reply.ticks;
        assert_true(line_take(&line, &reply));
        assert_int_equal(reply.id, id);
        assert_string_equal(reply.code, heals ? "" : "unavailable");
        if (heals && id > 1) {
            assert_int_equal(reply.ticks - before, counts ? count_of(&calls, id - 2) : 0);
        }
    }
    assert_false(line_take(&line, &reply));
    line_close(&line);
    world_close(world);
}

TEST(every_held_call_of_a_run_is_repeated_or_failed_when_the_leader_epoch_ends) {
    check_run_of_a_lost_leader("ts", true);
    check_run_of_a_lost_leader("next", true);
    check_run_of_a_lost_leader("next", false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_of_next_and_ts),
        cmocka_unit_test(max_jump_bounds_each_call_and_not_the_run),
        cmocka_unit_test(runs_shrink_to_what_is_granted_and_grow_again),
        cmocka_unit_test(a_run_waits_where_max_drift_ends),
        cmocka_unit_test(a_run_is_served_up_to_the_largest_tick),
        cmocka_unit_test(each_call_of_a_refused_run_gets_its_error),
        cmocka_unit_test(unequal_calls_run_as_one_and_each_gets_its_share),
        cmocka_unit_test(unequal_calls_on_the_sessions_timeline_run_as_one),
        cmocka_unit_test(a_wrong_count_in_a_run_fails_alone),
        cmocka_unit_test(a_repeat_is_what_decoding_would_give),
        cmocka_unit_test(a_run_may_be_cut_anywhere),
        cmocka_unit_test(repeats_of_read_and_acquire_keep_their_own_names),
        cmocka_unit_test(every_held_call_of_a_run_is_repeated_or_failed_when_the_leader_epoch_ends),
    };
    tl_log_set_level(TL_LOG_NOTHING);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
