#include "cli/bench/message.h"

#include "cli/bench/reply.h"
#include "cli/login.h"
#include "rpc/frame.h"
#include "rpc/pack.h"

#define UNNUMBERED_ID (UINT64_C(1) << 32)
#define FINISH_ID (UNNUMBERED_ID + 1)

static msgpack_packer start_request(struct tl_buf *out) {
    msgpack_packer packer = tl_packer(out);
    msgpack_pack_array(&packer, 4);
    msgpack_pack_int(&packer, TL_MESSAGE_REQUEST);
    return packer;
}

/* The caller packs the one parameter. */
static msgpack_packer start_unnumbered(struct tl_buf *out, uint64_t id, const char *method) {
    msgpack_packer packer = start_request(out);
    msgpack_pack_uint64(&packer, id);
    tl_pack_text(&packer, method);
    msgpack_pack_array(&packer, 1);
    return packer;
}

/* Does nothing for NULL. */
static void pack_statement(struct tl_buf *out, const char *statement) {
    if (statement != NULL) {
        msgpack_packer packer = start_unnumbered(out, UNNUMBERED_ID, "sql");
        tl_pack_text(&packer, statement);
    }
}

void tl_bench_print_set_timeline(struct tl_buf *out, const struct tl_bench *bench) {
    tl_buf_printf(out, "SET timeline = \"");
    for (const char *at = bench->timeline; *at != '\0'; at++) {
        tl_buf_printf(out, "%s%c", *at == '"' ? "\"" : "", *at);
    }
    tl_buf_printf(out, "\"");
}

static void pack_greeting(struct tl_buf *out, const struct tl_bench *bench) {
    struct tl_credentials credentials = tl_login_credentials();
    bool known = bench->cluster_id[0] != '\0';
    msgpack_packer packer = start_unnumbered(out, UNNUMBERED_ID, "hello");
    msgpack_pack_map(&packer, known + 2U * (credentials.user != NULL));
    if (known) {
        tl_pack_text_field(&packer, "cluster", bench->cluster_id);
    }
    if (credentials.user != NULL) {
        tl_pack_text_field(&packer, "user", credentials.user);
        tl_pack_text_field(&packer, "password", credentials.password);
    }
    if (bench->op->reads) {
        struct tl_buf statement = {0};
        tl_bench_print_set_timeline(&statement, bench);
        pack_statement(out, statement.data);
        tl_buf_free(&statement);
    }
}

static void pack_call(struct tl_bench_call *call, const struct tl_bench *bench) {
    struct tl_buf *out = &call->bytes;
    pack_statement(out, bench->op->before);
    msgpack_packer packer = start_request(out);
    msgpack_pack_fix_uint32(&packer, 0);
    call->id_offset = out->size - sizeof(uint32_t);
    tl_pack_text(&packer, bench->op->method);
    bench->op->pack_params(call, bench);
    pack_statement(out, bench->op->after);
}

static void pack_release(struct tl_buf *out, int64_t hold) {
    msgpack_packer packer = start_unnumbered(out, UNNUMBERED_ID, "release");
    msgpack_pack_int64(&packer, hold);
}

static void pack_finish(struct tl_buf *out, struct tl_timestamp ts) {
    msgpack_packer packer = start_unnumbered(out, FINISH_ID, "finish");
    tl_pack_timestamp(&packer, ts.domain_id, ts.ticks);
}

void tl_bench_pack_bye(struct tl_buf *out) {
    msgpack_packer packer = start_unnumbered(out, UNNUMBERED_ID, "bye");
    msgpack_pack_map(&packer, 0);
}

static struct tl_str text_of(const msgpack_object *map, const char *key) {
    struct tl_str text;
    return tl_unpack_str_field(map, key, &text) ? text : TL_STR("");
}

/* A timestamp, or a map that has one and perhaps a hold, which is released. */
static bool unpack_result(const msgpack_object *result, struct tl_bench_reply *reply,
                          struct tl_buf *out) {
    const msgpack_object *ts = tl_unpack_field(result, "ts");
    const msgpack_object *hold = tl_unpack_field(result, "hold");
    int64_t held;
    if (hold != NULL && tl_unpack_int(hold, &held)) {
        pack_release(out, held);
    }
    return tl_unpack_timestamp(ts != NULL ? ts : result, &reply->ts.domain_id, &reply->ts.ticks);
}

static void note_refusal(struct tl_bench_tally *tally, const msgpack_object *error) {
    struct tl_str code = text_of(error, "code");
    if (!tl_str_is(code, "not_leader") && !tl_str_is(code, "unavailable") &&
        !tl_str_is(code, "wrong_cluster")) {
        struct tl_str message = text_of(error, "message");
        tl_bench_fail(tally, "the server refused a request: %.*s", TL_SHOWN(message));
    }
}

/* It is kept apart, so that the usual reply does not pay for its frame. */
__attribute__((noinline)) static enum tl_bench_reading decode(struct tl_str input,
                                                              struct tl_bench *bench,
                                                              struct tl_bench_reply *reply,
                                                              struct tl_buf *out) {
    static const struct tl_frame_limits limits = {.size_max = 1 << 24, .values_max = 1 << 21};
    struct tl_bench_tally *tally = &bench->tally;
    struct tl_fault fault;
    struct tl_frame_scan scan = {0};
    enum tl_frame_status status = tl_frame_scan(&scan, input, &limits, &reply->size, &fault);
    if (status == TL_FRAME_PARTIAL) {
        return TL_BENCH_PARTIAL;
    }
    msgpack_object message = {.type = MSGPACK_OBJECT_NIL};
    if (status == TL_FRAME_WHOLE) {
        message = tl_frame_unpack((struct tl_str){input.data, reply->size}, bench->zone);
    }
    if (message.type != MSGPACK_OBJECT_ARRAY || message.via.array.size != 4 ||
        message.via.array.ptr[1].type != MSGPACK_OBJECT_POSITIVE_INTEGER) {
        tl_bench_fail(tally, "the server sent something that is not a reply");
        return TL_BENCH_REFUSED;
    }
    const msgpack_object *parts = message.via.array.ptr;
    reply->id = parts[1].via.u64;
    if (parts[2].type != MSGPACK_OBJECT_NIL) {
        note_refusal(tally, &parts[2]);
        return TL_BENCH_REFUSED;
    }
    if (reply->id == UNNUMBERED_ID || reply->id == FINISH_ID) {
        return reply->id == FINISH_ID ? TL_BENCH_FINISHED : TL_BENCH_DONE;
    }
    if (bench->op->advances) {
        if (parts[3].type != MSGPACK_OBJECT_ARRAY || parts[3].via.array.size > 0) {
            tl_bench_fail(tally, "a frontier did not move: something else advances the "
                                 "collections in bench0, bench1 and so on");
            return TL_BENCH_REFUSED;
        }
        reply->ts = bench->start;
    } else if (!unpack_result(&parts[3], reply, out)) {
        tl_bench_fail(tally, "the server gave no timestamp");
        return TL_BENCH_REFUSED;
    }
    return TL_BENCH_TIMESTAMP;
}

static enum tl_bench_reading read_reply(struct tl_str input, struct tl_bench *bench,
                                        struct tl_bench_reply *reply, struct tl_buf *out) {
    reply->size = tl_bench_read_reply(input, &reply->id, &reply->ts);
    enum tl_bench_reading reading =
        reply->size > 0 ? TL_BENCH_TIMESTAMP : decode(input, bench, reply, out);
    if (bench->op->writes && reading == TL_BENCH_TIMESTAMP) {
        pack_finish(out, reply->ts);
    }
    return reading;
}

const struct tl_bench_protocol tl_bench_rpc = {
    .pack_greeting = pack_greeting, .pack_call = pack_call, .read_reply = read_reply};
