/* What a statement can do, by the server's own grammar. */
#ifndef TL_RPC_CLIENT_EFFECT_H
#define TL_RPC_CLIENT_EFFECT_H

#include "timeline/api/effect.h"

/* A newer server may take a statement that this grammar does not. That one counts as the kind that
 * the parser had come to, or as TL_EFFECT_UNREPEATABLE if it had come to none. */
enum tl_effect tl_core_effect_of(const char *statement);

#endif
