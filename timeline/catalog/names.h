/* What a name may be, and the refusals that all kinds of object share. */
#ifndef TL_TIMELINE_CATALOG_NAMES_H
#define TL_TIMELINE_CATALOG_NAMES_H

#include "timeline/catalog/state.h"

/* Each has its own names. A time domain goes by its global timeline. These numbers are in the state
 * that a client keeps. */
enum tl_namespace {
    TL_COLLECTION_NAMES = 0,
    TL_TIMELINE_NAMES = 1,
    TL_HOLD_NAMES = 2,
    TL_FORK_NAMES = 3, /* an LSN domain, with how many forks it has had */
};

/* An object under its name. */
struct tl_referent {
    enum tl_namespace space;
    const char *name;
    uint64_t id;
    uint64_t batch; /* one that it exists in */
};

bool tl_name_is_valid(struct tl_str name);

/* Fails unless `name` is valid. `kind` is the kind of object, as in "a timeline". */
bool tl_name_check(struct tl_call *call, const char *kind, struct tl_str name);

/* As it must be written in a statement: quoted if it needs to be. In the engine's arena. */
const char *tl_name_quoted(struct tl_engine *engine, struct tl_str name);

/* One allocation: `head_size` bytes for the caller, the names, and then their text. */
void *tl_names_copy(struct tl_names names, size_t head_size);

/* One allocation, for a request that waits: it has its own names, name and token, and its own
 * `time` if that is a pair. */
struct tl_request *tl_request_copy(const struct tl_request *request);

/* Fails with `unknown_object`, quoting the CREATE `keyword` that would make it. */
void tl_name_unknown(struct tl_call *call, const char *kind, const char *keyword,
                     struct tl_str name);

/* Fails with `unknown_object`, for what a DROP … CASCADE is still at work on. */
void tl_name_going(struct tl_call *call, const char *kind, struct tl_str name);

/* Fails with `duplicate_object`, for a CREATE of the same. */
bool tl_name_not_free(struct tl_call *call, const char *kind);

/* Fails with `duplicate_object`: what exists is not what CREATE … IF NOT EXISTS describes, because
 * its `option` is `value`, which is NULL for none. Without an option, `value` says what it is. */
bool tl_name_differs(struct tl_call *call, const char *kind, const char *option, const char *value);

/* The outcome of a CREATE whose name is taken, and of a DROP whose name is not: with IF NOT EXISTS
 * or IF EXISTS a notice, and otherwise a failure. */
bool tl_name_taken(struct tl_call *call, const char *kind);
bool tl_name_missing(struct tl_call *call, const char *kind);

#endif
