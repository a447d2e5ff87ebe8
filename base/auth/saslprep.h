/* SASLprep (RFC 4013), which SCRAM's clients apply to a password before they hash it. */
#ifndef TL_BASE_AUTH_SASLPREP_H
#define TL_BASE_AUTH_SASLPREP_H

#include "base/mem.h"

/* As in PostgreSQL, a password that SASLprep prohibits, or leaves nothing of, comes back as it is.
 */
struct tl_str tl_saslprep(struct tl_arena *arena, struct tl_str password);

#endif
