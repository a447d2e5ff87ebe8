#include "cli/bench/pipeline.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>

#include "base/host.h"
#include "base/mem.h"

enum { READ_SIZE = 64 * 1024 };

void tl_bench_pipeline_hang_up(struct tl_bench_pipeline *pipeline) {
    if (pipeline->dial != NULL) {
        tl_dial_cancel(pipeline->dial);
        pipeline->dial = NULL;
    }
    if (!tl_bench_pipeline_is_open(pipeline)) {
        return;
    }
    event_free(pipeline->readable);
    event_free(pipeline->writable);
    tl_stream_close(&pipeline->stream);
    tl_buf_free(&pipeline->in);
    tl_buf_free(&pipeline->out);
    if (pipeline->stage != TL_BENCH_PARTING) {
        pipeline->bench->tally.lost += pipeline->sent - pipeline->ended;
    }
    pipeline->answered = pipeline->ended = pipeline->sent;
}

void tl_bench_pipeline_flush(struct tl_bench_pipeline *pipeline) {
    struct tl_buf *out = &pipeline->out;
    ssize_t size = tl_stream_send(&pipeline->stream, out->data, out->size);
    if (size < 0 && errno != EAGAIN && errno != EINTR) {
        tl_bench_pipeline_hang_up(pipeline);
        return;
    }
    tl_buf_consume(out, size > 0 ? (size_t)size : 0);
    if (out->size > 0 || tl_stream_has_output(&pipeline->stream)) {
        event_add(pipeline->writable, NULL);
    }
}

static void append_call(struct tl_buf *out, const struct tl_bench_call *call, uint32_t number,
                        int64_t upper) {
    uint32_t id = htobe32(number);
    uint64_t ticks = htobe64((uint64_t)upper);
    char *at = tl_buf_reserve(out, call->bytes.size);
    out->size += call->bytes.size;
    memcpy(at, call->bytes.data, call->bytes.size);
    if (call->id_offset > 0) {
        memcpy(at + call->id_offset, &id, sizeof id);
    }
    for (size_t i = 0; i < call->upper_count; i++) {
        memcpy(at + call->upper_offsets[i], &ticks, sizeof ticks);
    }
}

static void fill(struct tl_bench_pipeline *pipeline, int64_t now_ns) {
    const struct tl_bench *bench = pipeline->bench;
    uint32_t depth = pipeline->stage == TL_BENCH_CALLING ? bench->pipeline : 0;
    for (; pipeline->sent - pipeline->ended < depth; pipeline->sent++) {
        const struct tl_bench_call *call =
            &pipeline->calls[tl_bench_counts_take(&bench->counts, &pipeline->turn)];
        append_call(&pipeline->out, call, pipeline->sent, ++pipeline->upper);
        pipeline->flights[pipeline->sent & pipeline->mask] =
            tl_bench_depart(&bench->tally, call->count, now_ns);
    }
    if (pipeline->out.size > 0) {
        tl_bench_pipeline_flush(pipeline);
    }
}

/* Returns false if it is not the reply that was due. */
static bool take_timestamp(struct tl_bench_pipeline *pipeline, const struct tl_bench_reply *reply) {
    struct tl_bench *bench = pipeline->bench;
    if (reply->id != pipeline->answered || pipeline->answered == pipeline->sent) {
        tl_bench_fail(&bench->tally, "the server answered request %" PRIu64 " out of turn%s",
                      reply->id, bench->op->reads ? ", or a read had to wait" : "");
        return false;
    }
    const struct tl_bench_flight *flight =
        &pipeline->flights[pipeline->answered++ & pipeline->mask];
    struct tl_timestamp first = reply->ts;
    first.ticks -= pipeline->protocol->gives_last ? flight->count - 1 : 0;
    tl_bench_check_order(&bench->tally, flight, &pipeline->previous, first);
    return true;
}

/* Returns false if the connection is of no more use. */
static bool take_replies(struct tl_bench_pipeline *pipeline, int64_t now_ns) {
    struct tl_bench *bench = pipeline->bench;
    enum tl_bench_reading ending = bench->op->writes ? TL_BENCH_FINISHED : TL_BENCH_TIMESTAMP;
    struct tl_str input = tl_buf_str(&pipeline->in);
    while (input.size > 0) {
        struct tl_bench_reply reply = {.id = pipeline->answered};
        enum tl_bench_reading reading =
            pipeline->protocol->read_reply(input, bench, &reply, &pipeline->out);
        if (reading == TL_BENCH_PARTIAL) {
            break;
        }
        if (reading == TL_BENCH_REFUSED ||
            (reading == TL_BENCH_TIMESTAMP && !take_timestamp(pipeline, &reply))) {
            return false;
        }
        if (reading == ending && pipeline->ended != pipeline->answered) {
            tl_bench_count(&bench->tally, &pipeline->flights[pipeline->ended++ & pipeline->mask],
                           now_ns);
        }
        input = (struct tl_str){input.data + reply.size, input.size - reply.size};
    }
    tl_buf_consume(&pipeline->in, pipeline->in.size - input.size);
    return true;
}

static void on_readable(evutil_socket_t descriptor, short events, void *argument) {
    (void)descriptor;
    (void)events;
    struct tl_bench_pipeline *pipeline = argument;
    char *room = tl_buf_reserve(&pipeline->in, READ_SIZE + TL_BENCH_PADDING);
    ssize_t size = tl_stream_receive(&pipeline->stream, room, READ_SIZE);
    if (size <= 0) {
        if (size == 0 || (errno != EAGAIN && errno != EINTR)) {
            tl_bench_pipeline_hang_up(pipeline);
        }
        return;
    }
    if (pipeline->stage == TL_BENCH_PARTING) {
        return;
    }
    memset(room + size, 0, TL_BENCH_PADDING);
    pipeline->in.size += (size_t)size;
    int64_t now_ns = tl_monotonic_ns();
    if (take_replies(pipeline, now_ns)) {
        fill(pipeline, now_ns);
    } else {
        tl_bench_pipeline_hang_up(pipeline);
    }
}

static void on_writable(evutil_socket_t descriptor, short events, void *pipeline) {
    (void)descriptor;
    (void)events;
    tl_bench_pipeline_flush(pipeline);
}

static void on_dialled(void *context, struct tl_dial_outcome outcome) {
    struct tl_bench_pipeline *pipeline = context;
    struct tl_bench *bench = pipeline->bench;
    pipeline->dial = NULL;
    if (outcome.failure != NULL) {
        if (outcome.error == EMFILE || outcome.error == ENFILE) {
            tl_bench_fail(&bench->tally,
                          "too many open files: lower --connections, or raise ulimit -n");
        }
        return;
    }
    pipeline->stream = outcome.stream;
    int descriptor = outcome.stream.descriptor;
    pipeline->readable =
        event_new(bench->base, descriptor, EV_READ | EV_PERSIST, on_readable, pipeline);
    pipeline->writable = event_new(bench->base, descriptor, EV_WRITE, on_writable, pipeline);
    TL_ASSERT(pipeline->readable != NULL && pipeline->writable != NULL);
    event_add(pipeline->readable, NULL);
    if (pipeline->protocol->pack_greeting != NULL) {
        pipeline->protocol->pack_greeting(&pipeline->out, bench);
    }
    fill(pipeline, tl_monotonic_ns());
}

void tl_bench_pipeline_dial(struct tl_bench_pipeline *pipeline, const struct tl_network *network,
                            const char *address) {
    if (!tl_bench_pipeline_is_open(pipeline) && pipeline->dial == NULL) {
        pipeline->dial = tl_dial_start(network, address, on_dialled, pipeline);
    }
}

struct tl_bench_pipeline *tl_bench_pipelines_new(struct tl_bench *bench,
                                                 const struct tl_bench_protocol *protocol) {
    uint32_t mask = 0;
    while (mask < bench->pipeline - 1) {
        mask = 2 * mask + 1;
    }
    struct tl_bench_pipeline *pipelines = tl_alloc(bench->connections, sizeof *pipelines);
    for (size_t i = 0; i < bench->connections; i++) {
        struct tl_bench_call *calls = tl_alloc(bench->counts.size, sizeof *calls);
        for (size_t turn = 0; turn < bench->counts.size; turn++) {
            calls[turn] =
                (struct tl_bench_call){.connection = i, .count = bench->counts.items[turn]};
            protocol->pack_call(&calls[turn], bench);
        }
        pipelines[i] = (struct tl_bench_pipeline){
            .bench = bench,
            .protocol = protocol,
            .stream.descriptor = -1,
            .calls = calls,
            .upper = bench->start.ticks,
            .flights = tl_alloc(mask + 1, sizeof(struct tl_bench_flight)),
            .mask = mask,
            .previous = INT64_MIN,
        };
    }
    return pipelines;
}

void tl_bench_pipelines_free(struct tl_bench *bench, struct tl_bench_pipeline *pipelines) {
    for (size_t i = 0; i < bench->connections; i++) {
        struct tl_bench_pipeline *pipeline = &pipelines[i];
        pipeline->stage = TL_BENCH_PARTING;
        tl_bench_pipeline_hang_up(pipeline);
        for (size_t turn = 0; turn < bench->counts.size; turn++) {
            tl_buf_free(&pipeline->calls[turn].bytes);
            free(pipeline->calls[turn].upper_offsets);
        }
        free(pipeline->calls);
        free(pipeline->flights);
    }
    free(pipelines);
}
