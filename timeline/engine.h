/* The leader's state machine: every rule about timestamps, frontiers, holds and sessions.
 *
 * An engine is built from the committed image when a leader epoch begins, and thrown away when it
 * ends. It makes no system call: the time comes in as an argument, and replies and log entries go
 * out as values. Its caller owes each reply two things before sending it: the commit of the batch
 * that it `needs`, and a confirmation of leadership begun after the reply was made. */
#ifndef TL_TIMELINE_ENGINE_H
#define TL_TIMELINE_ENGINE_H

#include "timeline/api/host.h"
#include "timeline/catalog/image.h"

struct tl_engine;
struct tl_session;

/* Returns NULL if a row cannot be read. The image is not used afterwards. */
struct tl_engine *tl_engine_open(const struct tl_image *image, struct tl_engine_limits limits,
                                 struct tl_moment moment);

/* Frees the sessions too. */
void tl_engine_close(struct tl_engine *engine);

/* The same two in steps of about `objects` each, so that a large catalog does not stall the caller.
 * Until it is loaded an engine can only be closed, and its image must not change. */

struct tl_engine *tl_engine_begin(const struct tl_image *image, struct tl_engine_limits limits,
                                  struct tl_moment moment);
enum tl_loading tl_engine_load(struct tl_engine *engine, size_t objects);

/* Returns whether it is gone. Nothing else may be called after the first step. */
bool tl_engine_dismantle(struct tl_engine *engine, size_t objects);

/* Sets the time for the calls that follow. */
void tl_engine_set_time(struct tl_engine *engine, struct tl_moment moment);

/* How far the built-in domain's clock is ahead of the majority's. */
int64_t tl_engine_clock_lead_ns(const struct tl_engine *engine);

/* The committed verifier of a role's password, which any node can look up; or empty. It points
 * into the image. */
struct tl_str tl_image_verifier(const struct tl_image *image, struct tl_str role);

/* Of the time domain that this timestamp is valid in; or empty. */
struct tl_str tl_image_domain_name(const struct tl_image *image, uint32_t id, int64_t ticks);

/* Which cluster the image is of. The id is 0 until the first entry has been applied. */
struct tl_identity tl_image_identity(const struct tl_image *image);

/* Sessions. */

/* Begins the session of a connection. `owner` comes back in events; `address` is copied. */
struct tl_session *tl_engine_join(struct tl_engine *engine, void *owner, const char *address);

/* A gateway keeps the new session's resume state, whether or not it comes to have a lease. With
 * `keeps_position` the gateway is also told how far in the log the session's replies reach. */
void tl_engine_carry(struct tl_session *session, bool keeps_position);

/* Ends it with its holds, unless it has a lease. tl_engine_leave() must follow. */
void tl_engine_waive_grace(struct tl_engine *engine, struct tl_session *session);

/* Its connection is gone, though its holds may stand for a time. The caller must not use `session`
 * again. */
void tl_engine_leave(struct tl_engine *engine, struct tl_session *session);

/* The same when only its gateway is out of touch, and may yet resume it. */
void tl_engine_detach(struct tl_engine *engine, struct tl_session *session);

/* Ends a session that has no lease, and returns a new one with its id and its login. */
struct tl_session *tl_engine_discard(struct tl_engine *engine, struct tl_session *session);

struct tl_session_status tl_engine_status(const struct tl_session *session);

/* Renews its lease, for a request that has arrived and cannot run yet. */
void tl_engine_heard(struct tl_engine *engine, struct tl_session *session);

/* Runs a request. Returns NULL if it waits; the reply then comes as an event. */
const struct tl_reply *tl_engine_execute(struct tl_engine *engine, struct tl_session *session,
                                         const struct tl_request *request);

/* For a `ts` or a `next`. If that fails or would wait, it returns NULL and nothing has happened. */
const struct tl_reply *tl_engine_attempt(struct tl_engine *engine, struct tl_session *session,
                                         const struct tl_request *request);

/* Answers a request that could not be decoded. */
const struct tl_reply *tl_engine_refuse(struct tl_engine *engine, struct tl_session *session,
                                        uint64_t id, const struct tl_fault *fault);

/* For a query of the history, which the node runs. The first returns NULL if the session may ask,
 * and otherwise the refusal. The second makes the outcome, a table or else a fault, an answer like
 * any other: it brings a leased session the changes to its resume state. */
const struct tl_reply *tl_engine_admit(struct tl_engine *engine, struct tl_session *session,
                                       struct tl_ticket ticket);
const struct tl_reply *tl_engine_answer(struct tl_engine *engine, struct tl_session *session,
                                        const struct tl_reply *outcome);

/* A `next`, a DROP, a resume or a report waits, and the session's later requests must not run
 * before it is answered. */
bool tl_engine_is_blocked(const struct tl_session *session);

/* Ends the wait or the watch of this request. Returns whether there is one. */
bool tl_engine_cancel(struct tl_engine *engine, struct tl_session *session, uint64_t id);

/* After a partial reply its request pauses, until the client has room for more. `wanted` says
 * which go on; with NULL all do. */
void tl_engine_continue(struct tl_engine *engine, struct tl_session *session,
                        bool (*wanted)(void *owner, uint64_t id));

/* One notification of moved frontiers, or NULL when there are no more. Moves merge until they are
 * asked for, so ask only when the client can take them. */
const struct tl_reply *tl_engine_notification(struct tl_engine *engine, struct tl_session *session);

/* Events. */

struct tl_engine_event {
    enum tl_engine_event_kind {
        TL_ENGINE_REPLY,        /* reply */
        TL_ENGINE_NOTIFICATION, /* tl_engine_notification() has something */
        TL_ENGINE_ENDED,        /* the session is over: close its connection and leave */
    } kind;
    void *owner;
    const struct tl_reply *reply;
};

/* Does what is due, and returns false once there is no more to tell in this pass of the loop. */
bool tl_engine_poll(struct tl_engine *engine, struct tl_engine_event *event);

/* The monotonic time by which to poll again. */
int64_t tl_engine_deadline_ns(const struct tl_engine *engine);

/* The log. */

bool tl_engine_has_changes(const struct tl_engine *engine);

/* Before a planned change of leader: lowers each clock's ceiling to what it has issued, so that the
 * successor is not ahead of the wall clock. Returns the batch that does it. If this leader goes on,
 * call it again with false. Either way no reply passes a ceiling that is not committed. */
uint64_t tl_engine_set_parting(struct tl_engine *engine, bool parting);

/* Appends the changes since the last call to `entry`. The nth entry is batch n. */
void tl_engine_seal(struct tl_engine *engine, struct tl_buf *entry);

#endif
