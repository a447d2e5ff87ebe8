/* The gateway's life, and its pass of the loop. */
#include "rpc/gateway/state.h"

/* It runs more often than this, unless it leads or its process was stopped. */
#define AWAKE_STEP_MAX_NS (250 * TL_MILLISECOND_NS)

enum { ATTACHED_PER_PASS = 256 };

static void pass_cancel(void *context, uint32_t process, uint32_t secret) {
    struct tl_gateway *gateway = context;
    if (gateway->is_local) {
        tl_frontend_spread_cancel(gateway->frontend, process, secret);
    } else if (tl_streams_have_room(gateway)) {
        tl_link_put_pair(&gateway->link->uplink.out, TL_LINK_CANCEL_KEY, process, secret);
    }
}

struct tl_gateway *tl_gateway_open(struct tl_gateway_setup setup) {
    struct tl_frontend *frontend = setup.frontend;
    struct tl_gateway *gateway = TL_NEW(struct tl_gateway);
    gateway->setup = setup;
    gateway->frontend = frontend;
    gateway->times = frontend->limits.times;
    gateway->now_ns = frontend->host->now_ns(frontend->context);
    gateway->audit_ns = TL_NEVER;
    gateway->last_token = setup.seed;
    gateway->reader.zones.read = setup.read_zone;
    for (size_t i = 0; i < TL_SESSION_LISTS; i++) {
        TAILQ_INIT(&gateway->lists[i]);
    }
    TAILQ_INIT(&gateway->merges);
    tl_rpc_decoder_init(&gateway->decoder, frontend->decoder.limits, frontend->decoder.list_max);
    frontend->gateway = (struct tl_gateway_port){&tl_gateway_backend, gateway, true, pass_cancel};
    return gateway;
}

void tl_gateway_close(struct tl_gateway *gateway) {
    TL_ASSERT(gateway->sessions == NULL);
    tl_uplinks_drop(gateway);
    while (gateway->uplinks != NULL) {
        tl_uplink_free(gateway->uplinks);
    }
    tl_rpc_decoder_free(&gateway->decoder);
    tl_arena_free(&gateway->reader.arena);
    tl_zones_free(&gateway->reader.zones);
    tl_arena_free(&gateway->members);
    tl_arena_free(&gateway->arena);
    tl_buf_free(&gateway->scratch);
    tl_buf_free(&gateway->trouble);
    free(gateway);
}

void tl_gateway_set_time(struct tl_gateway *gateway, int64_t now_ns) {
    if (now_ns > gateway->now_ns) {
        gateway->awake_ns += tl_min(now_ns - gateway->now_ns, AWAKE_STEP_MAX_NS);
        gateway->now_ns = now_ns;
    }
}

static void run_as_leader(struct tl_gateway *gateway) {
    if (!gateway->is_local) {
        tl_uplinks_drop(gateway);
        gateway->is_local = true;
        gateway->times = gateway->frontend->limits.times;
        tl_gateway_gain_leader(gateway);
    }
    struct tl_gateway_session *session;
    for (size_t i = 0;
         i < ATTACHED_PER_PASS && (session = tl_gateway_pop(gateway, TL_SESSIONS_DUE)) != NULL;
         i++) {
        if (!session->attached) {
            tl_local_attach(session);
        }
    }
}

static bool expects_a_leader(struct tl_gateway *gateway) {
    const struct tl_frontend *frontend = gateway->frontend;
    if (gateway->leaving || gateway->retired) {
        return false;
    }
    if (gateway->link != NULL) {
        return true;
    }
    return gateway->awake_ns - gateway->lost_ns < gateway->times.patience_ns ||
           frontend->backend_state == TL_BACKEND_ACTIVATING;
}

static void run_as_follower(struct tl_gateway *gateway) {
    struct tl_gateway_port *port = &gateway->frontend->gateway;
    tl_uplinks_run(gateway);
    bool served = port->serves;
    port->serves = expects_a_leader(gateway);
    if (port->serves || (!served && !gateway->leaving)) {
        return;
    }
    for (struct tl_gateway_session *session = gateway->sessions; session != NULL;
         session = session->hh.next) {
        if (session->sent == 0 && !session->closed) {
            tl_session_give_up(session);
        }
    }
}

void tl_gateway_run(struct tl_gateway *gateway, int64_t now_ns) {
    tl_gateway_set_time(gateway, now_ns);
    if (gateway->frontend->backend_state == TL_BACKEND_SERVING) {
        run_as_leader(gateway);
    } else {
        run_as_follower(gateway);
    }
    if (gateway->now_ns >= gateway->audit_ns) {
        tl_gateway_audit(gateway);
    }
}

int64_t tl_gateway_deadline_ns(const struct tl_gateway *gateway) {
    bool has_due = !TAILQ_EMPTY(&gateway->lists[TL_SESSIONS_DUE]);
    if (gateway->is_local) {
        return has_due || gateway->urgent || gateway->has_ripe ? 0 : gateway->audit_ns;
    }
    if (has_due && tl_streams_have_room(gateway)) {
        return 0;
    }
    return tl_min(gateway->audit_ns,
                  gateway->now_ns + tl_uplinks_due_ns(gateway) - gateway->awake_ns);
}

void tl_gateway_leave(struct tl_gateway *gateway) {
    gateway->leaving = true;
}

const struct tl_gateway_view *tl_gateway_view(struct tl_gateway *gateway) {
    struct tl_gateway_view *view = &gateway->view;
    view->linked = gateway->is_local || (gateway->link != NULL && !gateway->leaving &&
                                         !tl_link_is_silent(gateway->link));
    view->leader = gateway->link != NULL ? gateway->leader : NULL;
    view->trouble = gateway->trouble.size > 0 ? gateway->trouble.data : NULL;
    return view;
}
