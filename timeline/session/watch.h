/* Watches. A move only marks its watchers; the frontiers are read when the client can take them,
 * so a slow reader costs one mark per collection however far behind it is. */
#ifndef TL_TIMELINE_SESSION_WATCH_H
#define TL_TIMELINE_SESSION_WATCH_H

#include "timeline/catalog/collection.h"
#include "timeline/session/session.h"

#define TL_HEARTBEAT_MIN_NS (10 * TL_MILLISECOND_NS)

struct tl_watched {
    struct tl_watch *watch;
    struct tl_collection *collection; /* NULL once it is dropped */
    char *dropped_name;
    int64_t upper; /* as it was last reported */
    bool ready;
    bool out_of_order;                    /* it was ready as it came, ahead of some that are not */
    LIST_ENTRY(tl_watched) in_collection; /* the latest reported first, so the ready ones last */
    STAILQ_ENTRY(tl_watched) in_ready;
};

struct tl_watch {
    struct tl_asset asset;
    struct tl_session *session;
    struct tl_ticket ticket;
    STAILQ_HEAD(, tl_watched) ready;
    TAILQ_ENTRY(tl_watch) in_ready;
    UT_hash_handle hh;
    bool begun; /* its first report is out, and it is an asset of its session */
    /* A heartbeat is a report of nothing, once `heartbeat_ns` have passed without another. It waits
     * for a read index like any other. */
    bool heartbeat_due;
    int64_t heartbeat_ns; /* or 0 */
    struct tl_timer timer;
    size_t count, capacity;
    struct tl_watched items[];
};

/* A key of 0 takes the next. Every name is reported once, as dropped unless it exists with an id of
 * at most `newest`. */
struct tl_watch *tl_watch_add(struct tl_engine *engine, struct tl_session *session, uint64_t key,
                              struct tl_ticket ticket, int64_t heartbeat_ns, struct tl_names names,
                              uint64_t newest);

/* One that has not begun, with room for `capacity` collections. The second adds one, and reports it
 * in the engine's reply. */
struct tl_watch *tl_watch_new(struct tl_session *session, struct tl_ticket ticket,
                              int64_t heartbeat_ns, size_t capacity);
void tl_watch_report_first(struct tl_engine *engine, struct tl_watch *watch,
                           struct tl_collection *collection);

/* Makes it an asset of its session, under `key` or for 0 the next. */
void tl_watch_begin(struct tl_engine *engine, struct tl_watch *watch, uint64_t key);

void tl_watch_free(struct tl_watch *watch);

void tl_watch_moved(struct tl_engine *engine, struct tl_collection *collection);

/* The same for an upper that follows G: it marks only those who have been shown a lower one. */
void tl_watch_catch_up(struct tl_engine *engine, struct tl_collection *collection);

/* Call before the collection is freed. Returns false if the slice ends first. */
bool tl_watch_dropped(struct tl_engine *engine, struct tl_collection *collection);

/* Fills the engine's reply with what has moved since the last report, or a slice of that. */
void tl_watch_report(struct tl_engine *engine, struct tl_watch *watch);

#endif
