/* Reads the parameters and options of one call. A function that fails has set the reading's fault,
 * which names `what` was wrong and shows how the method is called. */
#ifndef TL_RPC_MSGPACK_PARAM_H
#define TL_RPC_MSGPACK_PARAM_H

#include "base/mem.h"
#include "rpc/pack.h"
#include "timeline/api/request.h"

/* One request being decoded. */
struct tl_reading {
    struct tl_arena *arena;
    size_t list_max;
    const struct tl_method *method;
    const msgpack_object *params;
    const msgpack_object *options; /* a map, or NULL */
    struct tl_request *request;
    struct tl_fault *fault;
};

struct tl_method {
    struct tl_str name;
    enum tl_request_kind kind;
    uint32_t least, most; /* parameters before the options; those left out are nil */
    bool (*read)(struct tl_reading *reading);
    const char *usage;
    const char *options[9]; /* its own, ending with NULL */
};

/* Checks the number of parameters and the names of the options, takes the options that every
 * method has, and leaves the rest to the method's `read`. */
bool tl_param_read_all(struct tl_reading *reading, const msgpack_object *array);

/* hello.c: the `read` of `hello`. */
bool tl_param_hello(struct tl_reading *reading);

static inline bool tl_param_wrong(struct tl_reading *reading, const char *what,
                                  const char *wanted) {
    return TL_FAIL(reading->fault, INVALID_ARGUMENT, "%s must be %s; the call is %s(%s)", what,
                   wanted, reading->method->name.data, reading->method->usage);
}

/* NULL if it is not given. */
static inline const msgpack_object *tl_param_option(const struct tl_reading *reading,
                                                    const char *name) {
    return reading->options != NULL ? tl_unpack_field(reading->options, name) : NULL;
}

static inline bool tl_param_is_nil(const msgpack_object *object) {
    return object == NULL || object->type == MSGPACK_OBJECT_NIL;
}

/* Each of these leaves its result alone for nil or NULL. */
bool tl_param_flag(struct tl_reading *reading, const msgpack_object *object, const char *what,
                   bool *flag);
bool tl_param_natural(struct tl_reading *reading, const msgpack_object *object, const char *what,
                      int64_t *value);
bool tl_param_text(struct tl_reading *reading, const msgpack_object *object, const char *what,
                   struct tl_str *text);
bool tl_param_timestamp(struct tl_reading *reading, const msgpack_object *object, const char *what,
                        struct tl_time_expr *expr);

#endif
