/* Requests that the node runs, once the engine has let them through. */
#include "timeline/catalog/job.h"
#include "timeline/handlers/handlers.h"
#include "timeline/session/wait.h"

static bool run_slice(struct tl_call *call, struct tl_wait *wait);

static const char *describe(struct tl_engine *engine, struct tl_wait *wait) {
    (void)engine;
    (void)wait;
    return "the copy of the state to be made";
}

/* Only a request that names nothing takes more than one slice. */
static bool run_slice(struct tl_call *call, struct tl_wait *wait) {
    static const struct tl_wait_kind kind = {run_slice, describe, NULL};
    struct tl_engine *engine = call->engine;
    struct tl_admin_command admin_command = {.request = call->request,
                                             .table = tl_reply_table(call),
                                             .fault = &engine->fault,
                                             .resumed = wait != NULL};
    if (!engine->limits.host->run_admin_command(call->session->owner, &admin_command)) {
        return false;
    }
    if (admin_command.unfinished) {
        tl_spend(engine, engine->limits.slice_work);
        wait = wait != NULL ? wait : tl_wait_begin_job(call, &kind);
        if (wait != NULL) {
            call->waits = true;
            tl_wait_yield(engine, wait);
        }
        return wait != NULL;
    }
    engine->reply.notice = admin_command.notice;
    return true;
}

bool tl_run_admin_command(struct tl_call *call) {
    if (call->engine->limits.host == NULL) {
        return TL_REFUSE(call, INVALID_ARGUMENT, "this engine is part of no cluster");
    }
    return run_slice(call, NULL);
}
