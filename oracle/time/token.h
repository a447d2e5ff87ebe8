/* A timestamp as text that carries its time domain: "t", then the domain's id in 8 hexadecimal
 * digits and the ticks in 16. The length is fixed, so that a token which was cut short is none. */
#ifndef TL_ORACLE_TIME_TOKEN_H
#define TL_ORACLE_TIME_TOKEN_H

#include "oracle/time/type.h"

struct tl_text tl_time_token_print(uint32_t domain_id, int64_t ticks);

/* Returns false, and changes nothing, if `text` is no token. */
bool tl_time_token_parse(struct tl_str text, uint32_t *domain_id, int64_t *ticks);

#endif
