/* Runs ahead of answers, so that a pipeline costs one round trip and not one for each statement.
 *
 * The connection goes on as if each plain statement will succeed, and keeps what it writes behind
 * that statement's stage. The leader runs them one after another, and skips those behind a failure
 * up to the next Sync. So a failure need only drop those stages, and undo the one thing that
 * running ahead may change: the unnamed statement and portal. Anything else is held up until the
 * answers have come. */
#include "rpc/pg/state.h"

enum { STAGES_MAX = 512, OUTPUT_MAX = 64 * 1024 };

/* A statement that has been sent, or a ReadyForQuery that waits for those before it. The first is
 * always a statement. */
struct tl_pg_stage {
    TAILQ_ENTRY(tl_pg_stage) next;
    bool is_sync;
    bool reads;
    struct tl_pg_portal portal;     /* a Sync has only the `request_id` of the stage before it */
    struct tl_pg_prepared *unnamed; /* the statement as it was; or NULL */
    struct tl_buf behind;           /* output, up to the next stage */
};

static struct tl_pg_stage *first_stage(const struct tl_pg *pg) {
    return TAILQ_FIRST(&pg->pipeline.stages);
}

static struct tl_pg_stage *last_stage(const struct tl_pg *pg) {
    return TAILQ_LAST(&pg->pipeline.stages, tl_pg_stages);
}

struct tl_pg_portal *tl_pg_current(const struct tl_pg *pg) {
    return pg->pipeline.count > 0 ? &first_stage(pg)->portal : pg->active;
}

struct tl_buf *tl_pg_pipeline_out(struct tl_pg *pg) {
    return pg->pipeline.count > 0 ? &last_stage(pg)->behind : pg->setup.out;
}

bool tl_pg_hold_up(struct tl_pg *pg) {
    bool is_ahead = pg->out != pg->setup.out;
    pg->pipeline.held_up |= is_ahead;
    return is_ahead;
}

bool tl_pg_pipeline_is_full(const struct tl_pg *pg) {
    const struct tl_pg_pipeline *pipeline = &pg->pipeline;
    return pipeline->count >= STAGES_MAX ||
           (pipeline->count > 0 && pipeline->bytes + last_stage(pg)->behind.size >= OUTPUT_MAX);
}

bool tl_pg_pipeline_is_open(const struct tl_pg *pg) {
    return pg->pipeline.count > 0 && !last_stage(pg)->is_sync;
}

static struct tl_pg_stage *add_stage(struct tl_pg *pg) {
    struct tl_pg_pipeline *pipeline = &pg->pipeline;
    struct tl_pg_stage *stage = TL_NEW(struct tl_pg_stage);
    pipeline->bytes += pipeline->count > 0 ? last_stage(pg)->behind.size : 0;
    pipeline->count++;
    TAILQ_INSERT_TAIL(&pipeline->stages, stage, next);
    return stage;
}

static void drop_stage(struct tl_pg *pg, struct tl_pg_stage *stage) {
    struct tl_pg_pipeline *pipeline = &pg->pipeline;
    TAILQ_REMOVE(&pipeline->stages, stage, next);
    pipeline->count--;
    pipeline->bytes -= pipeline->count > 0 ? stage->behind.size : 0;
    pipeline->reads -= stage->reads;
    pipeline->held_up &= pipeline->count > 0;
    if (stage->unnamed != NULL) {
        tl_pg_let_go(pg, stage->unnamed);
    }
    tl_buf_free(&stage->behind);
    free(stage->portal.failure);
    free(stage);
}

/* Drops the stages before `end`, which may be NULL. */
static void drop_until(struct tl_pg *pg, const struct tl_pg_stage *end) {
    for (struct tl_pg_stage *stage = first_stage(pg), *next; stage != end; stage = next) {
        next = TAILQ_NEXT(stage, next);
        drop_stage(pg, stage);
    }
}

void tl_pg_pipeline_clear(struct tl_pg *pg) {
    drop_until(pg, NULL);
}

/* The unnamed portal, unless it has been bound anew since this stage; or NULL. */
static struct tl_pg_portal *portal_of(struct tl_pg *pg, const struct tl_pg_stage *stage) {
    struct tl_pg_portal *portal = tl_pg_find_portal(pg, TL_STR(""));
    return portal != NULL && portal->request_id == stage->portal.request_id ? portal : NULL;
}

/* `failed` is the first stage. */
static void skip_to_sync(struct tl_pg *pg, const struct tl_pg_stage *failed) {
    struct tl_pg_stage *sync = TAILQ_NEXT(failed, next);
    while (sync != NULL && !sync->is_sync) {
        sync = TAILQ_NEXT(sync, next);
    }
    pg->skipping = sync == NULL;
    if (sync == NULL) {
        tl_pg_restore_unnamed(pg, failed->unnamed);
    }
    tl_pg_drop_portal(pg, sync != NULL ? portal_of(pg, sync) : tl_pg_find_portal(pg, TL_STR("")));
    drop_until(pg, sync);
}

static void pass(struct tl_pg *pg, struct tl_pg_stage *stage) {
    tl_buf_append(pg->out, stage->behind.data, stage->behind.size);
    drop_stage(pg, stage);
}

static void pass_sync(struct tl_pg *pg, struct tl_pg_stage *stage) {
    enum tl_pg_status status = tl_pg_transaction(pg);
    if (status == TL_PG_OUTSIDE_TRANSACTION) {
        tl_pg_drop_portal(pg, portal_of(pg, stage));
    }
    tl_pg_put_status(pg, status);
    pass(pg, stage);
}

static void answer_first(struct tl_pg *pg, const struct tl_reply *reply) {
    struct tl_pg_stage *stage = first_stage(pg);
    tl_pg_take_reply(pg, &stage->portal, reply);
    pg->active = NULL;
    if (reply->shape == TL_SHAPE_FAULT) {
        skip_to_sync(pg, stage);
    } else if (!reply->interim) {
        struct tl_pg_portal *portal = portal_of(pg, stage);
        if (portal != NULL) {
            portal->finished = stage->portal.finished;
            memcpy(portal->tag, stage->portal.tag, sizeof portal->tag);
        }
        pass(pg, stage);
    }
}

/* Only an error of the gateway's own comes out of turn, and no stage is a watch. */
static bool is_expected(const struct tl_pg *pg, const struct tl_pg_stage *stage,
                        const struct tl_reply *reply) {
    return stage == first_stage(pg)
               ? !tl_reply_is_notification(reply)
               : reply->shape == TL_SHAPE_FAULT && stage->portal.failure == NULL;
}

bool tl_pg_pipeline_reply(struct tl_pg *pg, const struct tl_reply *reply) {
    struct tl_pg_stage *stage = first_stage(pg);
    while (stage != NULL && stage->portal.request_id < reply->ticket.id) {
        stage = TAILQ_NEXT(stage, next);
    }
    if (stage == NULL || stage->portal.request_id != reply->ticket.id || stage->is_sync) {
        return false;
    }
    if (!is_expected(pg, stage, reply)) {
        struct tl_fault fault;
        tl_fault_set(&fault, TL_FAULT_UNAVAILABLE,
                     "the leader answered out of turn, so the statements under way may or may not "
                     "have taken effect");
        tl_pg_end(pg, &fault);
        return true;
    }
    if (stage == first_stage(pg)) {
        answer_first(pg, reply);
    } else {
        stage->portal.failure = TL_NEW(struct tl_fault);
        tl_fault_set(stage->portal.failure, reply->fault->code, "%s", reply->fault->message);
    }
    while ((stage = first_stage(pg)) != NULL && (stage->is_sync || stage->portal.failure != NULL)) {
        if (stage->is_sync) {
            pass_sync(pg, stage);
        } else {
            answer_first(
                pg, &(struct tl_reply){.shape = TL_SHAPE_FAULT, .fault = stage->portal.failure});
        }
    }
    return true;
}

/* Whether the leader answers it, and its answer is only written out. */
static bool is_plain(const struct tl_pg_portal *portal, const struct tl_statement *statement) {
    const struct tl_request *request = &statement->request;
    enum tl_request_kind kind = request->ticket.kind;
    return statement->aside.kind == TL_ASIDE_NONE && kind != TL_REQUEST_WATCH &&
           kind != TL_REQUEST_HISTORY && kind != TL_REQUEST_RESET &&
           (kind != TL_REQUEST_SET || request->setting != TL_SETTING_APPLICATION_NAME) &&
           (portal->name == NULL || portal->name[0] == '\0') &&
           (portal->room == UINT64_MAX || tl_request_columns(request).count == 0);
}

/* The next leader may have to repeat it, and it must not then see what a later one has done. */
static bool reads(const struct tl_request *request) {
    return !tl_request_leaves_trace(request) &&
           (tl_request_columns(request).count > 0 ||
            (request->ticket.kind == TL_REQUEST_BEGIN && request->names.count > 0));
}

bool tl_pg_pipeline_run(struct tl_pg *pg, struct tl_pg_portal *portal,
                        const struct tl_statement *statement) {
    struct tl_request request = statement->request;
    if (!pg->in_session || !is_plain(portal, statement) ||
        (pg->pipeline.reads > 0 && tl_request_leaves_trace(&request))) {
        return tl_pg_hold_up(pg);
    }
    request.pipelined = true;
    request.after = tl_pg_pipeline_is_open(pg) ? last_stage(pg)->portal.request_id : 0;
    const struct tl_reply *reply = tl_pg_execute(pg, request, statement);
    portal->started = true;
    portal->request_id = pg->request_id;

    struct tl_pg_stage *stage = add_stage(pg);
    stage->portal = (struct tl_pg_portal){.introduces = portal->introduces,
                                          .binary = portal->binary,
                                          .request_id = pg->request_id,
                                          .room = UINT64_MAX};
    stage->reads = reads(&request);
    pg->pipeline.reads += stage->reads;
    stage->unnamed = tl_pg_find_statement(pg, TL_STR(""));
    if (stage->unnamed != NULL) {
        stage->unnamed->users++;
    }
    pg->out = pg->setup.out;
    if (reply != NULL) {
        tl_pg_pipeline_reply(pg, reply);
    }
    return true;
}

/* Whether what follows the Sync would find the same statements and portals after any failure. */
static bool is_settled(struct tl_pg *pg) {
    const struct tl_pg_prepared *unnamed = tl_pg_find_statement(pg, TL_STR(""));
    struct tl_pg_stage *stage = last_stage(pg);
    bool settled = HASH_COUNT(pg->portals) == (portal_of(pg, stage) != NULL);
    for (; settled && stage != NULL && !stage->is_sync;
         stage = TAILQ_PREV(stage, tl_pg_stages, next)) {
        settled = stage->unnamed == unnamed;
    }
    return settled;
}

bool tl_pg_pipeline_sync(struct tl_pg *pg) {
    if (pg->pipeline.count == 0 || !is_settled(pg)) {
        return tl_pg_hold_up(pg);
    }
    uint64_t id = last_stage(pg)->portal.request_id;
    struct tl_pg_stage *stage = add_stage(pg);
    stage->is_sync = true;
    stage->portal.request_id = id;
    return true;
}
