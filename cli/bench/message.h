/* The requests that `tideline bench` puts on the wire, and the replies that it gets.
 *
 * One request of each call is numbered, and its reply has the call's timestamp. The others, such
 * as BEGIN and `release`, have ids that no call has, and their replies need only be no error. */
#ifndef TL_CLI_BENCH_MESSAGE_H
#define TL_CLI_BENCH_MESSAGE_H

#include "cli/bench/pipeline.h"

/* Its greeting has the benchmark's cluster, login and timeline. It needs the benchmark's `zone`. */
extern const struct tl_bench_protocol tl_bench_rpc;

/* The statement that puts a session on the benchmark's timeline, with a NUL after it. */
void tl_bench_print_set_timeline(struct tl_buf *out, const struct tl_bench *bench);

void tl_bench_pack_bye(struct tl_buf *out);

#endif
