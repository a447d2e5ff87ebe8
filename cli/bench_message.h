/* The requests that `tideline bench` puts on the wire, and the replies that it gets.
 *
 * One request of each call is numbered, and its reply has the call's timestamp. The others, such
 * as BEGIN and `release`, share an id that no call has, and their replies need only be no error. */
#ifndef TL_CLI_BENCH_MESSAGE_H
#define TL_CLI_BENCH_MESSAGE_H

#include "base/buf.h"
#include "cli/bench.h"

/* The statement that puts a session on the benchmark's timeline, with a NUL after it. */
void tl_bench_print_set_timeline(struct tl_buf *out, const struct tl_bench *bench);

/* What a connection sends ahead of its first call, if anything. */
void tl_bench_pack_greeting(struct tl_buf *out, const struct tl_bench *bench);

/* Returns where in `out` the call's number goes, as four big-endian bytes. */
size_t tl_bench_pack_call(struct tl_buf *out, const struct tl_bench *bench);

void tl_bench_pack_release(struct tl_buf *out, int64_t hold);

enum tl_bench_reading {
    TL_BENCH_PARTIAL,   /* more bytes are needed */
    TL_BENCH_TIMESTAMP, /* the reply to a numbered request */
    TL_BENCH_DONE,      /* another request succeeded */
    TL_BENCH_REFUSED,   /* the node does not lead; or else the tally has failed */
};

struct tl_bench_reply {
    size_t size;
    uint64_t id;
    struct tl_timestamp ts;
    int64_t hold; /* to be released; or 0 */
};

/* Reads any reply from the front of `input` into `reply`, which is zeroed. */
enum tl_bench_reading tl_bench_decode(struct tl_str input, msgpack_zone *zone,
                                      struct tl_bench_tally *tally, struct tl_bench_reply *reply);

#endif
