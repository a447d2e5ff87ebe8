/* The core's life, its links, and the way from bytes to messages. */
#include <inttypes.h>
#include <stdio.h>

#include "rpc/client/state.h"
#include "rpc/pack.h"

enum {
    DEFAULT_TIMEOUT_MS = 30000,
    DEFAULT_LEASE_MS = 10000,
    LEASE_MIN_MS = 100,
    LEASE_MAX_MS = 60000,
    DEFAULT_CALLS_MAX = 1 << 20,
    ZONE_SIZE = 8192,
};

static const struct tl_frame_limits reply_limits = {.size_max = 1 << 30, .values_max = 1 << 25};

bool tl_core_widen_options(void *whole, size_t whole_size, const void *given) {
    memset(whole, 0, whole_size);
    if (given == NULL) {
        return true;
    }
    size_t size;
    memcpy(&size, given, sizeof size);
    if (size < sizeof size) {
        (void)TL_REFUSE(INVALID_ARGUMENT, "the options have no size: make them with "
                                          "TL_CALL_OPTIONS() or TL_CLIENT_OPTIONS()");
        return false;
    }
    for (size_t i = whole_size; i < size; i++) {
        if (((const char *)given)[i] != 0) {
            (void)TL_REFUSE(INVALID_ARGUMENT,
                            "an option is newer than libtideline " TL_VERSION ": upgrade it");
            return false;
        }
    }
    memcpy(whole, given, size < whole_size ? size : whole_size);
    return true;
}

static char *copy_or_default(const char *given, const char *variable) {
    const char *text = given != NULL ? given : getenv(variable);
    return text != NULL && text[0] != '\0' ? tl_copy(tl_str_of(text)) : NULL;
}

static enum tl_code configure(struct tl_core *core, const struct tl_client_options *given) {
    struct tl_client_options options;
    if (!tl_core_widen_options(&options, sizeof options, given)) {
        return TL_ERR_INVALID_ARGUMENT;
    }
    int64_t lease_ms = options.lease_ms != 0 ? options.lease_ms : DEFAULT_LEASE_MS;
    if (lease_ms != TL_NO_LEASE && (lease_ms < LEASE_MIN_MS || lease_ms > LEASE_MAX_MS)) {
        return TL_REFUSE(INVALID_ARGUMENT,
                         "lease_ms is %" PRId64 ": give %d to %d, or TL_NO_LEASE for none",
                         lease_ms, LEASE_MIN_MS, LEASE_MAX_MS);
    }
    if (options.timeout_ms < 0) {
        return TL_REFUSE(INVALID_ARGUMENT, "a client's timeout_ms cannot be negative");
    }
    int64_t timeout_ms = options.timeout_ms > 0 ? options.timeout_ms : DEFAULT_TIMEOUT_MS;
    core->timeout_ns = tl_mul_clamped(timeout_ms, TL_MILLISECOND_NS);
    core->lease_ns = lease_ms == TL_NO_LEASE ? 0 : lease_ms * TL_MILLISECOND_NS;
    core->merging = !options.no_merging;
    core->calls_max = options.calls_max > 0 ? options.calls_max : DEFAULT_CALLS_MAX;
    if (core->calls_max > INT32_MAX) {
        core->calls_max = INT32_MAX;
    }
    core->user = copy_or_default(options.user, "TIDELINE_USER");
    core->password = copy_or_default(options.password, "TIDELINE_PASSWORD");
    if (options.application != NULL) {
        core->application = tl_copy(tl_str_of(options.application));
    }
    const char *cluster = options.cluster != NULL ? options.cluster : getenv("TIDELINE_CLUSTER");
    return cluster != NULL ? tl_core_name_cluster(core, cluster) : TL_OK;
}

enum tl_code tl_core_open(const char *addresses, const struct tl_client_options *options,
                          struct tl_core **opened) {
    struct tl_core *core = TL_NEW(struct tl_core);
    TAILQ_INIT(&core->links);
    TAILQ_INIT(&core->spare);
    TAILQ_INIT(&core->fresh);
    TAILQ_INIT(&core->queue);
    TAILQ_INIT(&core->subscriptions);
    TAILQ_INIT(&core->status_calls);
    core->expiry_ns = TL_NEVER;
    core->search.began_ns = TL_NEVER;
    core->search.reached_ns = INT64_MIN;
    core->lookout.all_due_ns = INT64_MIN;
    core->pulse.health_check_ns = TL_NEVER;
    core->session.trusted_until_ns = INT64_MIN;
    tl_core_line_init(&core->own_line);
    core->zone = msgpack_zone_new(ZONE_SIZE);
    TL_ASSERT(core->zone != NULL);

    enum tl_code code = configure(core, options);
    if (code == TL_OK) {
        code = tl_core_read_addresses(core, addresses);
    }
    if (code != TL_OK) {
        tl_core_free(core);
        core = NULL;
    }
    *opened = core;
    return code;
}

void tl_core_close(struct tl_core *core, int64_t now_ns) {
    core->now_ns = now_ns;
    core->phase = TL_CORE_CLOSED;
    struct tl_failure closed;
    tl_failure_set(&closed, TL_ERR_CLOSED, "the client was closed before the call had finished");
    for (size_t i = 0; i < core->call_count; i++) {
        if (core->calls[i]->list != NULL) {
            tl_core_abandon(core, core->calls[i], &closed.error);
        }
    }
    tl_core_stop_pulse(core);
    struct tl_core_link *link;
    TAILQ_FOREACH (link, &core->links, entry) {
        link->dropped |= link != core->link;
    }
    if (core->link != NULL) {
        msgpack_packer packer;
        tl_core_request_new(core, TL_CORE_BYE, 0, &packer);
    }
}

static void free_link(struct tl_core_link *link) {
    tl_buf_free(&link->in);
    tl_buf_free(&link->out);
    free(link->address);
    free(link);
}

void tl_core_free(struct tl_core *core) {
    while (core->requests != NULL) {
        tl_core_request_free(core, core->requests);
    }
    for (struct tl_core_link *link = TAILQ_FIRST(&core->links), *next; link != NULL; link = next) {
        next = TAILQ_NEXT(link, entry);
        free_link(link);
    }
    for (size_t i = 0; i < core->call_count; i++) {
        TL_ASSERT(core->calls[i]->list == NULL);
        free(core->calls[i]);
    }
    tl_core_addresses_free(core);
    tl_core_lines_free(core);
    tl_resume_state_free(&core->session.resume_state);
    tl_buf_free(&core->session.unreleased);
    tl_result_release(&core->reply);
    msgpack_zone_free(core->zone);
    free(core->calls);
    free(core->application);
    free(core->user);
    free(core->password);
    free(core);
}

struct tl_core_links *tl_core_links(struct tl_core *core) {
    return &core->links;
}

struct tl_core_link *tl_core_dial(struct tl_core *core, const char *address) {
    struct tl_core_link *link = TL_NEW(struct tl_core_link);
    link->address = tl_copy(tl_str_of(address));
    TAILQ_INSERT_TAIL(&core->links, link, entry);
    return link;
}

void tl_core_forget(struct tl_core *core, struct tl_core_link *link) {
    TL_ASSERT(link->dropped);
    TAILQ_REMOVE(&core->links, link, entry);
    free_link(link);
}

int64_t tl_core_trusted_until_ns(const struct tl_core *core, uint64_t hold) {
    bool held =
        tl_resume_state_find_hold(&core->session.resume_state, hold) == TL_RESUME_STATE_HELD;
    return held && core->lease_ns > 0 ? core->session.trusted_until_ns : INT64_MIN;
}

struct tl_owned_result *tl_core_blank_result(struct tl_core *core) {
    tl_arena_reset(&core->reply.arena);
    tl_buf_consume(&core->reply.values, core->reply.values.size);
    core->reply.result = (struct tl_result){0};
    return &core->reply;
}

void tl_core_broken(struct tl_core *core, struct tl_core_link *link, const char *why,
                    int64_t now_ns) {
    core->now_ns = now_ns;
    if (link == core->link) {
        tl_core_disconnect(core, why, UINT64_MAX);
    } else if (!link->dropped) {
        tl_core_on_status(core, link, NULL, why);
    }
}

void tl_core_refused(struct tl_core *core, struct tl_core_link *link, const char *why,
                     int64_t now_ns) {
    if (link->call == NULL) {
        snprintf(core->search.refusal, sizeof core->search.refusal, "%s: %s", link->address, why);
    }
    tl_core_broken(core, link, why, now_ns);
}

static bool is_message(const msgpack_object *message, enum tl_message_type type, size_t size) {
    int64_t found;
    return message->type == MSGPACK_OBJECT_ARRAY && message->via.array.size == size &&
           tl_unpack_int(&message->via.array.ptr[0], &found) && found == type;
}

/* False if the message is neither a reply nor a notification. */
static bool dispatch(struct tl_core *core, struct tl_core_link *link,
                     const msgpack_object *message) {
    if (is_message(message, TL_MESSAGE_NOTIFICATION, 3)) {
        const msgpack_object *parts = message->via.array.ptr;
        struct tl_str method;
        return link == core->link && tl_unpack_str(&parts[1], &method) &&
               tl_core_on_notification(core, method, &parts[2]);
    }
    if (!is_message(message, TL_MESSAGE_REPLY, 4) ||
        message->via.array.ptr[1].type != MSGPACK_OBJECT_POSITIVE_INTEGER) {
        return false;
    }
    const msgpack_object *parts = message->via.array.ptr;
    struct tl_core_reply reply = {
        .id = parts[1].via.u64,
        .error = parts[2].type != MSGPACK_OBJECT_NIL ? &parts[2] : NULL,
        .result = &parts[3],
    };
    if (link != core->link) {
        tl_core_on_status(core, link, &reply, NULL);
    } else if (reply.id == 0 || reply.id != link->status_id) { /* or else the search asked it */
        tl_core_on_reply(core, &reply);
    }
    return true;
}

/* What the first byte of an answer gives away; or NULL. No message of Tideline's starts so. */
static const char *wrong_port(char first) {
    return first == 'E'   ? "it seems to be a PostgreSQL port: give the node's --listen address"
           : first == 'H' ? "it seems to be an HTTP port: give the node's --listen address"
                          : NULL;
}

void tl_core_received(struct tl_core *core, struct tl_core_link *link, int64_t now_ns) {
    core->now_ns = now_ns;
    /* Nothing but its reply ends the wait for `hello`. */
    if (link == core->link && core->phase == TL_CORE_READY) {
        tl_core_heard(core);
    }
    bool is_first = link != core->link && link->answers == 0 && link->in.size > 0;
    const char *why = is_first ? wrong_port(link->in.data[0]) : NULL;
    if (why != NULL) {
        tl_core_refused(core, link, why, now_ns);
    }
    while (!link->dropped) {
        size_t size;
        struct tl_fault fault;
        enum tl_frame_status status =
            tl_frame_scan(&link->scan, tl_buf_str(&link->in), &reply_limits, &size, &fault);
        if (status == TL_FRAME_PARTIAL) {
            return;
        }
        if (status == TL_FRAME_REFUSED) {
            tl_core_broken(core, link, "its reply is too large, or is not MessagePack", now_ns);
            return;
        }
        msgpack_object message = tl_frame_unpack((struct tl_str){link->in.data, size}, core->zone);
        if (!dispatch(core, link, &message)) {
            tl_core_broken(core, link, "it does not speak Tideline's protocol", now_ns);
        }
        tl_buf_consume(&link->in, size);
    }
}

int64_t tl_core_run(struct tl_core *core, int64_t now_ns) {
    core->now_ns = now_ns;
    if (core->phase == TL_CORE_CLOSED) {
        return TL_NEVER;
    }
    tl_core_admit(core);
    tl_core_expire(core);
    tl_core_send_queue(core);
    int64_t due_ns = tl_core_keep_pulse(core);
    due_ns = tl_min(due_ns, tl_core_keep_lookout(core));
    due_ns = tl_min(due_ns, tl_core_seek(core));
    due_ns = tl_min(due_ns, tl_min(core->pulse.health_check_ns, core->expiry_ns));
    /* Callbacks may have made more calls. */
    return TAILQ_EMPTY(&core->fresh) ? due_ns : now_ns;
}
