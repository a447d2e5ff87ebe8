/* What a statement can do, by the server's own grammar. */
#ifndef TL_RPC_CLIENT_EFFECT_H
#define TL_RPC_CLIENT_EFFECT_H

#include <stdbool.h>

#include "timeline/api/effect.h"

/* A newer server may take a statement that this grammar does not. That one counts as the kind that
 * the parser had come to, or as TL_EFFECT_UNREPEATABLE if it had come to none. */
enum tl_effect tl_core_examine(const char *statement, bool *leaves_trace);

static inline enum tl_effect tl_core_effect_of(const char *statement) {
    return tl_core_examine(statement, &(bool){false});
}

#endif
