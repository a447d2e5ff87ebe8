/* Lengths of time as people write them: '500ms', '1h30m', '1 hour', '2 days', 'PT1H30M'. */
#ifndef TL_ORACLE_TIME_DURATION_H
#define TL_ORACLE_TIME_DURATION_H

#include "oracle/time/type.h"

/* Never negative. Fails with `invalid_argument`, or `out_of_range` beyond 292 years. */
bool tl_duration_parse(struct tl_str text, int64_t *duration_ns, struct tl_fault *fault);

/* It may be negative too: '-5s', '@ 5 secs ago'. */
bool tl_duration_parse_signed(struct tl_str text, int64_t *duration_ns, struct tl_fault *fault);

/* Exact and short, in a form that tl_duration_parse() reads: "1h30m", "1.5s", "0s". */
struct tl_text tl_duration_print(int64_t duration_ns);

#endif
