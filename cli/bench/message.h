/* The requests that `tideline bench` puts on the wire, and the replies that it gets.
 *
 * One request of each call is numbered, and its reply has the call's timestamp. The others, such
 * as BEGIN and `release`, share an id that no call has, and their replies need only be no error. */
#ifndef TL_CLI_BENCH_MESSAGE_H
#define TL_CLI_BENCH_MESSAGE_H

#include <endian.h>

#include "base/buf.h"
#include "cli/bench/bench.h"

/* The statement that puts a session on the benchmark's timeline, with a NUL after it. */
void tl_bench_print_set_timeline(struct tl_buf *out, const struct tl_bench *bench);

/* What a connection sends ahead of its first call: its cluster, its login and its timeline. */
void tl_bench_pack_greeting(struct tl_buf *out, const struct tl_bench *bench);

struct tl_bench_call tl_bench_call_new(const struct tl_bench *bench, size_t connection);
void tl_bench_call_free(struct tl_bench_call *call);

/* Writes the call's bytes at `at`, with this number and, if it advances, this upper. */
static inline void tl_bench_call_write(const struct tl_bench_call *call, char *at, uint32_t number,
                                       int64_t upper) {
    uint32_t id = htobe32(number);
    uint64_t ticks = htobe64((uint64_t)upper);
    memcpy(at, call->bytes.data, call->bytes.size);
    memcpy(at + call->id_offset, &id, sizeof id);
    for (size_t i = 0; i < call->upper_count; i++) {
        memcpy(at + call->upper_offsets[i], &ticks, sizeof ticks);
    }
}

void tl_bench_pack_release(struct tl_buf *out, int64_t hold);
void tl_bench_pack_bye(struct tl_buf *out);

enum tl_bench_reading {
    TL_BENCH_PARTIAL,   /* more bytes are needed */
    TL_BENCH_TIMESTAMP, /* the reply to a numbered request; for `advance`, the run's start */
    TL_BENCH_DONE,      /* another request succeeded */
    TL_BENCH_REFUSED,   /* the node does not lead this cluster; or else the tally has failed */
};

struct tl_bench_reply {
    size_t size;
    uint64_t id;
    struct tl_timestamp ts;
    int64_t hold; /* to be released; or 0 */
};

/* Reads any reply from the front of `input` into `reply`, which is zeroed. */
enum tl_bench_reading tl_bench_decode(struct tl_str input, msgpack_zone *zone,
                                      struct tl_bench *bench, struct tl_bench_reply *reply);

#endif
