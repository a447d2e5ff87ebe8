/* Notices a timeline that goes back.
 *
 * A reply is compared only with what had arrived before its request was sent. Write timestamps rise
 * throughout a domain. Any other timestamp is compared only until this client runs a statement that
 * may give the name to another timeline, since the server lets no other client do that to it. */
#include <inttypes.h>

#include "rpc/client/state.h"

#define BUILT_IN_TIMELINE "mz_system"

static uint64_t epoch_of(const struct tl_core *core, const struct tl_core_line *line) {
    bool built_in = line->name != NULL && strcmp(line->name, BUILT_IN_TIMELINE) == 0;
    return built_in ? 0 : core->names_epoch;
}

struct tl_core_floor tl_core_floor_now(const struct tl_core *core,
                                       const struct tl_core_line *line) {
    struct tl_core_floor floor = line->floor;
    uint64_t epoch = epoch_of(core, line);
    if (floor.epoch != epoch) {
        floor.epoch = epoch;
        floor.seen = INT64_MIN;
    }
    return floor;
}

void tl_core_floor_raise(struct tl_core *core, const struct tl_core_request *request,
                         struct tl_timestamp ts) {
    struct tl_core_floor floor = tl_core_floor_now(core, request->line);
    if (floor.domain_id != ts.domain_id) {
        floor = (struct tl_core_floor){ts.domain_id, floor.epoch, INT64_MIN, INT64_MIN};
    }
    if (request->floor.epoch == floor.epoch) {
        floor.seen = tl_max(floor.seen, ts.ticks);
    }
    if (request->count > 0) {
        floor.written = tl_max(floor.written, ts.ticks);
    }
    request->line->floor = floor;
}

static void accept_answer(struct tl_core *core, struct tl_core_request *request,
                          struct tl_timestamp first) {
    struct tl_timestamp last = {first.domain_id, first.ticks + tl_max(request->count - 1, 0)};
    tl_core_floor_raise(core, request, last);
    tl_core_hand_out(core, request, first);
}

static void raise_alarm(struct tl_core *core, struct tl_core_request *request,
                        struct tl_timestamp ts, int64_t earlier) {
    const char *name = request->line->name;
    struct tl_failure failure;
    tl_failure_set(&failure, TL_ERR_WENT_BACK,
                   "timeline %s went back: %s gave %" PRId64 " after %" PRId64
                   " in time domain %" PRIu32
                   ". Stop writing, and check whether the cluster's data was lost, or the timeline "
                   "was dropped and created anew",
                   name != NULL ? name : "of the session", core->link->address, ts.ticks, earlier,
                   ts.domain_id);
    tl_core_fail_all(core, &request->calls, &failure.error);
}

void tl_core_check_and_hand_out(struct tl_core *core, struct tl_core_request *request,
                                struct tl_timestamp first) {
    const struct tl_core_floor *floor = &request->floor;
    bool comparable = floor->domain_id == first.domain_id;
    bool writing = request->count > 0;
    if (comparable && writing && first.ticks <= floor->written) {
        raise_alarm(core, request, first, floor->written);
    } else if (comparable && (writing ? first.ticks <= floor->seen : first.ticks < floor->seen)) {
        raise_alarm(core, request, first, floor->seen);
    } else {
        accept_answer(core, request, first);
    }
}
