/* Turns queued calls into requests, merging where it may. */
#include "rpc/client/state.h"
#include "rpc/pack.h"

enum {
    /* Calls stay in the queue, where they can still merge, while this much is unsent. */
    OUT_SIZE_MAX = 1 << 20,
    SPARE_REQUESTS = 4096,
    /* A merged `next` stalls what is behind it for a round trip, which must buy something. */
    STALLING_RUN_MIN = 64,
    /* A merged `next` may wait for this part of its time. Its calls then go alone, since the first
     * of them needs far less of the clock than all together. */
    MERGED_WAIT_DIVISOR = 8,
    MARGIN_DIVISOR = 5,
};

/* The server gives up this much before the deadline, so that its explanation arrives in time. */
#define MARGIN_MAX_NS (200 * TL_MILLISECOND_NS)

void tl_core_pack_head(msgpack_packer *packer, uint64_t id, enum tl_core_method method,
                       size_t param_count) {
    static const char *const names[] = {
        [TL_CORE_PING] = "ping",       [TL_CORE_TS] = "ts",
        [TL_CORE_NEXT] = "next",       [TL_CORE_FINALIZE] = "finalize",
        [TL_CORE_FINISH] = "finish",   [TL_CORE_BIND] = "bind",
        [TL_CORE_RECLOCK] = "reclock", [TL_CORE_READ] = "read",
        [TL_CORE_ACQUIRE] = "acquire", [TL_CORE_RELEASE] = "release",
        [TL_CORE_ADVANCE] = "advance", [TL_CORE_FRONTIERS] = "frontiers",
        [TL_CORE_WATCH] = "watch",     [TL_CORE_SQL] = "sql",
        [TL_CORE_STATUS] = "status",   [TL_CORE_HELLO] = "hello",
        [TL_CORE_CANCEL] = "cancel",   [TL_CORE_BYE] = "bye",
        [TL_CORE_CLAIM] = "claim",     [TL_CORE_HOLD] = "hold",
        [TL_CORE_NEXT_ONCE] = "next",
    };
    msgpack_pack_array(packer, 4);
    msgpack_pack_int(packer, TL_MESSAGE_REQUEST);
    msgpack_pack_uint64(packer, id);
    tl_pack_text(packer, names[method]);
    msgpack_pack_array(packer, param_count);
}

struct tl_core_request *tl_core_request_new(struct tl_core *core, enum tl_core_method method,
                                            size_t param_count, msgpack_packer *packer) {
    if (core->requests == NULL) {
        core->pulse.quiet_ns = core->now_ns;
    }
    core->pulse.sent_ns = core->now_ns;

    struct tl_core_request *request = TL_NEW(struct tl_core_request);
    request->id = ++core->request_id;
    request->method = method;
    request->sent_ns = core->now_ns;
    TAILQ_INIT(&request->calls);
    HASH_ADD(hh, core->requests, id, sizeof request->id, request);

    *packer = tl_packer(&core->link->out);
    tl_core_pack_head(packer, request->id, method, param_count);
    return request;
}

struct tl_core_request *tl_core_request_find(struct tl_core *core, uint64_t id) {
    struct tl_core_request *request = core->requests;
    if (request == NULL || request->id != id) {
        HASH_FIND(hh, core->requests, &id, sizeof id, request);
    }
    return request;
}

void tl_core_request_free(struct tl_core *core, struct tl_core_request *request) {
    TL_ASSERT(TAILQ_EMPTY(&request->calls));
    if (core->barrier == request) {
        core->barrier = NULL;
    }
    if (request->line != NULL) {
        request->line->users--;
    }
    if (request->streamed != NULL) {
        tl_result_free(&request->streamed->result);
    }
    HASH_DEL(core->requests, request);
    free(request);
}

void tl_core_send_aside(struct tl_core *core, enum tl_core_method method, uint64_t number) {
    msgpack_packer packer;
    tl_core_request_new(core, method, 1, &packer)->number = number;
    msgpack_pack_uint64(&packer, number);
}

/* The options of one request. Each is sent only if it differs from the server's default. */
struct extras {
    int64_t timeout_ms;
    bool progress;
    bool stream;
    bool no_wait;
    bool through;
    bool merged;
    struct tl_timestamp as_of;
    struct tl_timestamp at_least;
    struct tl_timestamp after;
    const char *timeline;
    struct tl_str writing; /* packed */
    struct tl_str fields;  /* packed */
    size_t field_count;
    struct tl_core_token token;
    uint64_t epoch;
};

static size_t count_extras(const struct extras *extras) {
    return (size_t)(extras->timeout_ms > 0) + extras->progress + extras->stream + extras->no_wait +
           extras->through + extras->merged + (extras->as_of.domain_id != 0) +
           (extras->at_least.domain_id != 0) + extras->field_count +
           (extras->after.domain_id != 0) + (extras->timeline != NULL) + (extras->epoch != 0) +
           (extras->writing.size > 0) + (extras->token.number != 0);
}

static void pack_flag(msgpack_packer *packer, bool wanted, const char *key, bool value) {
    if (wanted) {
        tl_pack_text(packer, key);
        tl_pack_bool(packer, value);
    }
}

static void pack_time(msgpack_packer *packer, const char *key, struct tl_timestamp ts) {
    if (ts.domain_id != 0) {
        tl_pack_text(packer, key);
        tl_pack_timestamp(packer, ts.domain_id, ts.ticks);
    }
}

static void pack_extras(msgpack_packer *packer, const struct extras *extras) {
    msgpack_pack_map(packer, count_extras(extras));
    if (extras->timeout_ms > 0) {
        tl_pack_text(packer, "timeout_ms");
        msgpack_pack_int64(packer, extras->timeout_ms);
    }
    pack_flag(packer, extras->progress, "progress", true);
    pack_flag(packer, extras->stream, "stream", true);
    pack_flag(packer, extras->no_wait, "wait", false);
    pack_flag(packer, extras->through, "through", true);
    pack_flag(packer, extras->merged, "merged", true);
    pack_time(packer, "as_of", extras->as_of);
    pack_time(packer, "at_least", extras->at_least);
    pack_time(packer, "after", extras->after);
    if (extras->timeline != NULL) {
        tl_pack_text(packer, "timeline");
        tl_pack_text(packer, extras->timeline);
    }
    if (extras->epoch != 0) {
        tl_pack_uint_field(packer, "epoch", extras->epoch);
    }
    if (extras->field_count > 0) {
        msgpack_pack_bin_body(packer, extras->fields.data, extras->fields.size);
    }
    if (extras->writing.size > 0) {
        tl_pack_text(packer, "writing");
        /* A body without its header is the bytes as they are. */
        msgpack_pack_bin_body(packer, extras->writing.data, extras->writing.size);
    }
    if (extras->token.number != 0) {
        tl_pack_text(packer, "token");
        msgpack_pack_array(packer, 2);
        msgpack_pack_uint64(packer, extras->token.session);
        msgpack_pack_uint64(packer, extras->token.number);
    }
}

static bool may_wait(enum tl_core_method method) {
    return method == TL_CORE_NEXT || method == TL_CORE_READ || method == TL_CORE_ACQUIRE ||
           method == TL_CORE_NEXT_ONCE || method == TL_CORE_RECLOCK || method == TL_CORE_SQL;
}

/* Neighbours at the front of the queue that go out as one request. */
struct run {
    size_t length;
    int64_t count;
    int64_t deadline_ns; /* the earliest */
    bool ends_queue;
};

static int64_t server_timeout_ms(const struct tl_core *core, const struct run *run) {
    int64_t left_ns = tl_sub_clamped(run->deadline_ns, core->now_ns);
    int64_t wait_ns = run->length > 1 ? left_ns / MERGED_WAIT_DIVISOR
                                      : left_ns - tl_min(left_ns / MARGIN_DIVISOR, MARGIN_MAX_NS);
    return tl_max(1, tl_min(wait_ns / TL_MILLISECOND_NS, INT32_MAX));
}

static struct extras extras_of(const struct tl_core *core, const struct tl_core_call *call,
                               const struct run *run) {
    struct extras extras = {.merged = call->method == TL_CORE_NEXT && run->length > 1};
    if (may_wait(call->method) && !call->open_ended) {
        extras.timeout_ms = server_timeout_ms(core, run);
    }
    if (call->detail == NULL) {
        return extras;
    }
    const struct tl_call_options *options = &call->detail->options;
    /* A claim never waits, and its parameters end with its options. */
    extras.progress = options->on_waiting != NULL && call->method != TL_CORE_CLAIM;
    /* Otherwise the leader gathers a long answer, and counts it towards the role's budget. */
    extras.stream =
        call->method == TL_CORE_SQL && (call->detail->effect == TL_EFFECT_READS_OR_RISES ||
                                        call->detail->effect == TL_EFFECT_SUBSCRIBES);
    extras.token = call->detail->token;
    extras.fields = tl_buf_str(&call->detail->fields);
    extras.field_count = call->detail->field_count;
    if (call->detail->tracked) {
        extras.writing = tl_buf_str(&call->detail->params);
    }
    if (call->detail->tracked || call->method == TL_CORE_ADVANCE ||
        call->method == TL_CORE_FINISH || call->method == TL_CORE_BIND ||
        call->method == TL_CORE_HOLD || call->method == TL_CORE_NEXT_ONCE) {
        extras.epoch = options->epoch;
    }
    extras.through = call->method == TL_CORE_ADVANCE && options->through;
    if (call->method == TL_CORE_READ || call->method == TL_CORE_ACQUIRE) {
        extras.no_wait = options->no_wait;
        extras.as_of = options->as_of;
        extras.at_least = options->at_least;
        extras.timeline = options->timeline;
    }
    if (call->method == TL_CORE_TS || call->method == TL_CORE_READ ||
        call->method == TL_CORE_ACQUIRE) {
        extras.after = options->after;
    }
    return extras;
}

static struct tl_core_request *pack_request(struct tl_core *core, const struct tl_core_call *call,
                                            const struct run *run) {
    struct extras extras = extras_of(core, call, run);
    bool has_extras = count_extras(&extras) > 0;
    msgpack_packer packer;
    struct tl_core_request *request;
    if (call->method == TL_CORE_TS || call->method == TL_CORE_NEXT) {
        bool counted = call->method == TL_CORE_NEXT;
        request = tl_core_request_new(core, call->method, 1U + counted + has_extras, &packer);
        tl_pack_text(&packer, call->line->name);
        if (counted) {
            msgpack_pack_int64(&packer, run->count);
        }
    } else {
        const struct tl_core_detail *detail = call->detail;
        request =
            tl_core_request_new(core, call->method, detail->param_count + has_extras, &packer);
        tl_buf_append(&core->link->out, detail->params.data, detail->params.size);
        request->effect = detail->effect;
    }
    if (has_extras) {
        pack_extras(&packer, &extras);
    }
    if (may_wait(call->method)) {
        request->waits_until_ns = call->open_ended ? TL_NEVER : run->deadline_ns;
    }
    return request;
}

/* Requests take effect in the order sent, so what a call changes counts from here. */
static void note_effects(struct tl_core *core, struct tl_core_call *call) {
    struct tl_core_detail *detail = call->detail;
    if (call->method == TL_CORE_RELEASE) {
        /* If the reply is lost, the hold is resumed, so that the next leader can say whether it
         * stood. The lease alone cannot: a collection may have been dropped meanwhile. */
        struct tl_resume_state *resume_state = &core->session.resume_state;
        detail->was_hold |=
            tl_resume_state_find_hold(resume_state, detail->number) != TL_RESUME_STATE_NO_HOLD;
        detail->was_trusted |= tl_core_trusted_until_ns(core, detail->number) > core->now_ns;
        tl_resume_state_begin_release(resume_state, detail->number);
    } else if (call->method == TL_CORE_SQL) {
        core->names_epoch += detail->effect == TL_EFFECT_SETS ||
                             detail->effect == TL_EFFECT_CREATES_TEMPORARY ||
                             detail->effect == TL_EFFECT_UNREPEATABLE;
        if (detail->effect == TL_EFFECT_BEGINS || detail->effect == TL_EFFECT_ENDS) {
            core->names_epoch += core->began;
            core->began = detail->effect == TL_EFFECT_BEGINS;
        }
    } else if (call->line != NULL && call->line->name == NULL) {
        /* A transaction's first read may put the session on another timeline. */
        core->names_epoch += core->began;
    }
}

static void send_run(struct tl_core *core, const struct run *run) {
    struct tl_core_call *first = TAILQ_FIRST(&core->queue);
    bool tracked = first->detail != NULL && first->detail->tracked;
    bool repeats_write = tracked && first->detail->token.number != 0;
    if (tracked && !repeats_write) {
        core->session.latest_token.number++;
        first->detail->token = core->session.latest_token;
    }
    struct tl_core_request *request = pack_request(core, first, run);
    note_effects(core, first);
    if (first->open_ended) {
        first->deadline_ns = TL_NEVER;
    }
    request->count = run->count;
    request->line = first->line;
    if (request->line != NULL) {
        request->line->users++;
        request->floor = tl_core_floor_now(core, request->line);
    }
    if (repeats_write) {
        request->floor.domain_id = 0; /* its answer may be as old as the first attempt */
    }
    if (run->length > 1 && request->method == TL_CORE_NEXT) {
        core->barrier = request;
    }
    for (size_t i = 0; i < run->length; i++) {
        struct tl_core_call *call = TAILQ_FIRST(&core->queue);
        tl_core_move(call, &request->calls);
        call->request = request;
    }
}

static struct run run_of_one(const struct tl_core_call *call) {
    return (struct run){.length = 1, .count = call->count, .deadline_ns = call->deadline_ns};
}

static struct run longest_run(const struct tl_core_call *first) {
    struct run run = run_of_one(first);
    if (first->alone) {
        return run;
    }
    const struct tl_core_call *call = TAILQ_NEXT(first, entry);
    while (call != NULL && !call->alone && call->method == first->method &&
           call->line == first->line && call->count <= first->line->merge_max - run.count) {
        run.length++;
        run.count += call->count;
        run.deadline_ns = tl_min(run.deadline_ns, call->deadline_ns);
        call = TAILQ_NEXT(call, entry);
    }
    run.ends_queue = call == NULL;
    return run;
}

bool tl_core_has_room(const struct tl_core *core) {
    return core->link->out.size < OUT_SIZE_MAX &&
           HASH_COUNT(core->requests) < core->calls_max + SPARE_REQUESTS;
}

static void send_unreleased(struct tl_core *core) {
    struct tl_buf *unreleased = &core->session.unreleased;
    uint64_t hold;
    while (core->phase == TL_CORE_READY && unreleased->size > 0) {
        tl_buf_take(unreleased, &hold, sizeof hold);
        if (tl_resume_state_find_hold(&core->session.resume_state, hold) !=
            TL_RESUME_STATE_NO_HOLD) {
            tl_resume_state_remove_hold(&core->session.resume_state, hold);
            tl_core_send_aside(core, TL_CORE_RELEASE, hold);
        }
    }
}

void tl_core_send_queue(struct tl_core *core) {
    if (core->pulse.doubted) {
        return;
    }
    send_unreleased(core);
    while (core->phase == TL_CORE_READY && core->barrier == NULL && !TAILQ_EMPTY(&core->queue) &&
           tl_core_has_room(core)) {
        const struct tl_core_call *first = TAILQ_FIRST(&core->queue);
        struct run run = longest_run(first);
        if (first->method != TL_CORE_NEXT || run.ends_queue || run.length >= STALLING_RUN_MIN) {
            send_run(core, &run);
            continue;
        }
        for (size_t i = 0; i < run.length; i++) {
            struct run one = run_of_one(TAILQ_FIRST(&core->queue));
            send_run(core, &one);
        }
    }
}
