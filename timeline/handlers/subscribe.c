/* `watch` and SUBSCRIBE. */
#include "timeline/handlers/handlers.h"
#include "timeline/session/report.h"
#include "timeline/session/watch.h"

static void add_first(struct tl_call *call, struct tl_report_job *job,
                      struct tl_collection *collection) {
    tl_watch_report_first(call->engine, job->watch, collection);
}

bool tl_run_watch(struct tl_call *call) {
    static const struct tl_report_kind kind = {.add = add_first, .of_frontiers = true};
    struct tl_collections collections;
    if (call->request->ticket.extended && call->request->heartbeat_ns < TL_HEARTBEAT_MIN_NS) {
        return TL_REFUSE(call, INVALID_ARGUMENT,
                         "PROGRESS is a duration of at least 10ms, such as '1s'");
    }
    if (!tl_session_check_room(call) ||
        !tl_collections_get(call, call->request->names, &collections)) {
        return false;
    }
    struct tl_report_job *job = tl_report_new(call, &kind, &collections);
    job->watch = tl_watch_new(call->session, call->request->ticket, call->request->heartbeat_ns,
                              collections.count);
    return tl_report_run(call, job);
}
