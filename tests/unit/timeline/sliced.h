/* An engine whose slices are tiny, and three clients of it. A test runs each pass of its loop. */
#ifndef TL_TESTS_TIMELINE_SLICED_H
#define TL_TESTS_TIMELINE_SLICED_H

#include "base/number.h"
#include "timeline/engine.h"
#include "unit.h"

enum { MANY = 40, KEYS = 2 + MANY, SUCCEEDED = -1, WAITS = -2, PARTIAL = -3 };

struct client {
    struct tl_session *session;
    int outcome; /* of its latest request: a fault's code, or one of the above */
    uint64_t last_id;
    size_t changes; /* to its resume state, in that reply */
};

/* The one leased session, as its client keeps it. */
struct kept {
    uint64_t id, attempt;
    struct tl_resume_item items[KEYS];
    struct tl_arena arena;
};

extern const struct tl_engine_limits limits;
extern struct tl_image image;
extern struct tl_engine *engine;
extern struct tl_moment moment;
extern struct client admin, reader, other;
extern struct kept kept;

/* It begins with one time domain, the counter `n`. */
void open_engine(void);
void close_engine(void);

/* Hands out the replies that are ready, and commits the changes to `image`. */
void pass(void);

/* Opens another engine from `image`, and gives each client a new session in it. */
void change_leader(void);

/* These set and return the client's outcome. A request that waits has a NULL reply. */
int receive(struct client *client, const struct tl_reply *reply);
int TL_PRINTF(2, 3) run(struct client *client, const char *format, ...);

/* Rewrites the stored names "z" and "s.z" in these bytes as "*" and "s.*", which stand for a whole
 * domain and a whole schema. */
void widen_to_group(struct tl_str bytes);

#define DO(...) assert_int_equal(run(&admin, __VA_ARGS__), SUCCEEDED)

#endif
