/* Notices a timeline that goes back, and raises no false alarm.
 *
 * A reply is compared only with what had arrived before its request was sent. Write timestamps rise
 * throughout a domain, so one that does not is proof. Any other step back may be innocent: another
 * client can drop a timeline and create it anew, starting from 0. The server is then asked about
 * the timeline, and the alarm is raised if no other client can have done that. */
#include <inttypes.h>

#include "rpc/client/state.h"
#include "rpc/pack.h"

#define BUILT_IN_TIMELINE "mz_system"
#define PRIVATE_TIMELINE "mz_temp"

static bool is_built_in(const char *timeline) {
    return strcmp(timeline, BUILT_IN_TIMELINE) == 0;
}

static uint64_t epoch_of(const struct tl_core *core, const struct tl_core_line *line) {
    if (line->name == NULL) {
        return core->own_epoch;
    }
    return is_built_in(line->name) ? 0 : core->names_epoch;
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
                   ". Stop writing, and check whether the cluster's data was lost or replaced",
                   name != NULL ? name : "of the session", core->search.leader, ts.ticks, earlier,
                   ts.domain_id);
    tl_core_fail_all(core, &request->calls, &failure.error);
}

/* Moves the request's calls to a question about `timeline`, or with NULL about its name. */
static void inquire(struct tl_core *core, struct tl_core_request *request, struct tl_timestamp ts,
                    const char *timeline) {
    msgpack_packer packer;
    struct tl_core_request *question = tl_core_request_new(core, TL_CORE_SQL, 1, &packer);
    tl_pack_text(&packer, timeline != NULL ? "SHOW TIMELINES" : "SHOW timeline");
    question->inquiry = TL_NEW(struct tl_core_inquiry);
    question->inquiry->ts = ts;
    question->inquiry->timeline = timeline != NULL ? tl_copy(tl_str_of(timeline)) : NULL;
    question->line = request->line;
    question->line->users++;
    question->floor = request->floor;
    question->count = request->count;
    struct tl_core_call *call;
    while ((call = TAILQ_FIRST(&request->calls)) != NULL) {
        tl_core_move(call, &question->calls);
        call->request = question;
    }
}

static void suspect(struct tl_core *core, struct tl_core_request *request, struct tl_timestamp ts,
                    const char *timeline) {
    if (timeline != NULL && (is_built_in(timeline) || strcmp(timeline, PRIVATE_TIMELINE) == 0)) {
        raise_alarm(core, request, ts, request->floor.seen);
    } else {
        inquire(core, request, ts, timeline);
    }
}

void tl_core_check_and_hand_out(struct tl_core *core, struct tl_core_request *request,
                                struct tl_timestamp first) {
    const struct tl_core_floor *floor = &request->floor;
    bool comparable = floor->domain_id == first.domain_id;
    bool writing = request->count > 0;
    if (comparable && writing && first.ticks <= floor->written) {
        raise_alarm(core, request, first, floor->written);
    } else if (comparable && (writing ? first.ticks <= floor->seen : first.ticks < floor->seen)) {
        bool unchanged = request->line->name == NULL && floor->epoch == 0;
        suspect(core, request, first, unchanged ? BUILT_IN_TIMELINE : request->line->name);
    } else {
        accept_answer(core, request, first);
    }
}

/* The value in the column of that name; nil if there is none. */
static struct tl_datum cell(const struct tl_rowset *rows, size_t row, const char *column) {
    for (size_t i = 0; i < rows->column_count; i++) {
        if (strcmp(rows->columns[i], column) == 0) {
            return rows->values[row * rows->column_count + i];
        }
    }
    return (struct tl_datum){.type = TL_DATUM_NIL};
}

static bool is_text(struct tl_datum value, const char *text) {
    return value.text != NULL && strcmp(value.text, text) == 0;
}

/* A global timeline lasts as long as its domain, and a temporary one is this session's alone. */
static bool is_irreplaceable(const struct tl_rowset *timelines, const char *name) {
    for (size_t row = 0; row < timelines->row_count; row++) {
        if (is_text(cell(timelines, row, "name"), name) &&
            (is_text(cell(timelines, row, "domain"), name) ||
             cell(timelines, row, "temporary").integer != 0)) {
            return true;
        }
    }
    return false;
}

void tl_core_on_inquiry(struct tl_core *core, struct tl_core_request *request,
                        const struct tl_rowset *rows) {
    const struct tl_core_inquiry *inquiry = request->inquiry;
    bool current = request->floor.epoch == epoch_of(core, request->line);
    const char *own = rows != NULL && rows->row_count == 1 ? cell(rows, 0, "timeline").text : NULL;
    if (current && inquiry->timeline == NULL && own != NULL) {
        suspect(core, request, inquiry->ts, own);
    } else if (current && (rows == NULL || inquiry->timeline == NULL ||
                           is_irreplaceable(rows, inquiry->timeline))) {
        raise_alarm(core, request, inquiry->ts, request->floor.seen);
    } else {
        request->line->floor.seen = INT64_MIN;
        accept_answer(core, request, inquiry->ts);
    }
}
