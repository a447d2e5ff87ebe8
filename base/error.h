/* Why something was refused: a code for programs, and a message that says what to do. */
#ifndef TL_BASE_ERROR_H
#define TL_BASE_ERROR_H

#include <stdint.h>

#include "base/check.h"
#include "base/str.h"

#define TL_FAULTS(X)                        \
    X(NOT_LEADER, not_leader)               \
    X(UNAVAILABLE, unavailable)             \
    X(TIMEOUT, timeout)                     \
    X(CANCELLED, cancelled)                 \
    X(SYNTAX_ERROR, syntax_error)           \
    X(INVALID_ARGUMENT, invalid_argument)   \
    X(UNKNOWN_OBJECT, unknown_object)       \
    X(DUPLICATE_OBJECT, duplicate_object)   \
    X(IN_USE, in_use)                       \
    X(DOMAIN_MISMATCH, domain_mismatch)     \
    X(COMPACTED, compacted)                 \
    X(TOO_FAR_AHEAD, too_far_ahead)         \
    X(OUT_OF_RANGE, out_of_range)           \
    X(OUTSIDE_READ_SET, outside_read_set)   \
    X(HOLD_LOST, hold_lost)                 \
    X(LIMIT_EXCEEDED, limit_exceeded)       \
    X(PERMISSION_DENIED, permission_denied) \
    X(WRONG_CLUSTER, wrong_cluster)         \
    X(WENT_BACK, went_back)                 \
    X(FENCED, fenced)                       \
    X(UPPER_MISMATCH, upper_mismatch)

enum tl_fault_code {
#define TL_FAULT_CONSTANT(constant, name) TL_FAULT_##constant,
    TL_FAULTS(TL_FAULT_CONSTANT)
#undef TL_FAULT_CONSTANT
};

enum { TL_FAULT_CODES = TL_FAULT_UPPER_MISMATCH + 1 };

struct tl_fault {
    enum tl_fault_code code;
    size_t position;    /* in a statement, in bytes from 1; or 0 */
    const char *leader; /* borrowed; or NULL */
    uint64_t cluster;   /* of `wrong_cluster`: the one that answers; or 0 */
    struct {
        const char *collection; /* borrowed; or NULL */
        uint32_t domain_id;
        int64_t ticks;
    } earliest; /* of `compacted`; or the upper of `upper_mismatch`, in domain 0 if closed */
    char message[1536]; /* UTF-8 */
};

/* Fills `fault`, with no details. */
void tl_fault_set(struct tl_fault *fault, enum tl_fault_code code, const char *format, ...)
    TL_PRINTF(3, 4);

/* For `return TL_FAIL(fault, IN_USE, "...", ...)` in a function that returns success. */
#define TL_FAIL(fault, code, ...) (tl_fault_set(fault, TL_FAULT_##code, __VA_ARGS__), false)

const char *tl_fault_name(enum tl_fault_code code);

#endif
