/* A tl_error together with the room for its texts. */
#ifndef TL_RPC_CLIENT_FAILURE_H
#define TL_RPC_CLIENT_FAILURE_H

#include <msgpack.h>

#include "base/check.h"
#include "rpc/client/tideline.h"

/* `error` points into the struct, so copy one only with tl_failure_copy(). */
struct tl_failure {
    struct tl_error error;
    char name[64];
    char collection[256];
    char message[2048];
};

/* Each of these returns the code that it has set. */

enum tl_code tl_failure_set(struct tl_failure *failure, enum tl_code code, const char *format, ...)
    TL_PRINTF(3, 4);
enum tl_code tl_failure_copy(struct tl_failure *failure, const struct tl_error *error);

/* From the `error` of a reply. `not_leader` is TL_ERR_OTHER with that name. */
enum tl_code tl_failure_unpack(struct tl_failure *failure, const msgpack_object *error);

/* What tl_last_error() shows on this thread. */
struct tl_failure *tl_failure_last(void);

/* For `return TL_REFUSE(INVALID_ARGUMENT, "...", ...)` in a public function. */
#define TL_REFUSE(code, ...) \
    (tl_failure_set(tl_failure_last(), TL_ERR_##code, __VA_ARGS__), TL_ERR_##code)

#endif
