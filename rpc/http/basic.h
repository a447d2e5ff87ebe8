/* The credentials of HTTP Basic authentication. */
#ifndef TL_RPC_HTTP_BASIC_H
#define TL_RPC_HTTP_BASIC_H

#include "base/str.h"

typedef bool tl_basic_judge(void *context, struct tl_str user, struct tl_str password);

/* `header` is the value of Authorization. Returns false if it is NULL or malformed, and otherwise
 * what `judge` does. */
bool tl_basic_admits(const char *header, tl_basic_judge *judge, void *context);

#endif
