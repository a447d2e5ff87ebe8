/* Whether the leader takes a gateway's link: a member's by its pass, and a proxy's by its login. */
#include "rpc/frontend/link.h"

static void post_refusal(struct tl_link *link, struct tl_response response,
                         const struct tl_fault *fault) {
    struct tl_buf payload = {0};
    tl_fault_put(&payload, fault);
    link->phase = TL_LINK_REFUSING;
    struct tl_held_frame *held = tl_link_hold(
        link, response, (struct tl_link_frame){TL_LINK_REFUSAL, 0, tl_buf_str(&payload)});
    tl_buf_free(&payload);
    if (held != NULL) {
        held->last = true;
        held->lost_log = fault->code == TL_FAULT_WENT_BACK;
    } else {
        tl_connection_begin_closing(link->conn);
    }
}

void tl_link_refuse(struct tl_link *link, const struct tl_fault *fault) {
    post_refusal(link, (struct tl_response){0}, fault);
}

static void welcome(struct tl_link *link, const struct tl_link_hello *hello,
                    struct tl_response response) {
    const struct tl_cluster_state *cluster = tl_connection_cluster(link->conn);
    const struct tl_reply *reply = response.reply;
    struct tl_link_welcome welcome = {
        .version =
            hello->version_max < TL_LINK_VERSION_MAX ? hello->version_max : TL_LINK_VERSION_MAX,
        .term = cluster->term,
        .address = cluster->address,
        .times = link->conn->frontend->limits.times,
        .seen = reply != NULL ? reply->seen : (struct tl_log_position){0},
        .identity = reply != NULL ? *reply->identity : cluster->identity,
        .members = cluster->members,
        .member_count = cluster->member_count};
    struct tl_buf payload = {0};
    tl_link_welcome_put(&payload, &welcome);
    link->phase = TL_LINK_OPENED;
    tl_link_hold(link, response, (struct tl_link_frame){TL_LINK_WELCOME, 0, tl_buf_str(&payload)});
    tl_buf_free(&payload);
}

/* The engine judges the login, the cluster and the place in the log, as for any client. Its answer
 * is confirmed, so a proxy never settles on a leader that has been replaced. */
static void greet_proxy(struct tl_link *link, const struct tl_link_hello *greeting) {
    struct tl_connection *conn = link->conn;
    const struct tl_host *host = conn->frontend->host;
    struct tl_hello hello = {.user = greeting->user,
                             .password = greeting->password,
                             .cluster = greeting->cluster,
                             .has_seen = true,
                             .seen = greeting->seen};
    struct tl_fault fault;
    if (hello.user.size > 0 && !host->authenticate(conn->local, &hello)) {
        link->phase = TL_LINK_REFUSING;
        host->note_mismatch(conn->local);
        return;
    }
    bool counts = hello.login.role.size > 0 || !tl_frontend_needs_login(conn->frontend);
    if (counts && !tl_connection_take_slot(conn, hello.login.role, &fault)) {
        tl_link_refuse(link, &fault);
        return;
    }
    link->role = tl_copy(hello.login.role);
    link->verifier = tl_copy(hello.login.verifier);
    struct tl_channel *channel =
        host->backend->open(conn->frontend->context,
                            (struct tl_channel_setup){&tl_connection_caller, conn, conn->address,
                                                      .use = TL_CHANNEL_FOR_LINK});
    struct tl_response response = host->backend->submit(
        channel, &(struct tl_request){.ticket.kind = TL_REQUEST_HELLO, .hello = &hello},
        TL_STR(""));
    if (response.reply->shape == TL_SHAPE_FAULT) {
        post_refusal(link, response, response.reply->fault);
    } else {
        welcome(link, greeting, response);
    }
    host->backend->end_session(channel, false);
    host->backend->close(channel);
}

static bool check(struct tl_link *link, const struct tl_link_hello *hello, struct tl_fault *fault) {
    struct tl_frontend *frontend = link->conn->frontend;
    if (hello->version_min > TL_LINK_VERSION_MAX || hello->version_max < TL_LINK_VERSION_MIN) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "this node speaks versions %d to %d of the gateways' protocol, and the "
                       "gateway %llu to %llu; upgrade the older one",
                       TL_LINK_VERSION_MIN, TL_LINK_VERSION_MAX,
                       (unsigned long long)hello->version_min,
                       (unsigned long long)hello->version_max);
    }
    if (!tl_identity_check(&tl_connection_cluster(link->conn)->identity, hello->cluster, fault)) {
        return false;
    }
    if (!tl_frontend_is_serving(frontend)) {
        tl_frontend_explain_no_leader(frontend, fault);
        return false;
    }
    return hello->member.id == 0 ||
           frontend->host->knows_member(frontend->context, &hello->member) ||
           TL_FAIL(fault, NOT_LEADER, "this leader has given that member no such pass");
}

bool tl_link_greet(struct tl_link *link, struct tl_str payload) {
    struct tl_connection *conn = link->conn;
    if (conn->frontend->backend_state == TL_BACKEND_ACTIVATING) {
        tl_connection_enlist(conn, TL_CONNECTIONS_PARKED);
        return false;
    }
    struct tl_reader in = {.rest = payload};
    struct tl_link_hello hello;
    struct tl_fault fault;
    tl_link_hello_get(&in, &hello);
    if (!check(link, &hello, &fault)) {
        tl_link_refuse(link, &fault);
    } else if (hello.member.id == 0) {
        greet_proxy(link, &hello);
    } else {
        link->member = hello.member;
        conn->frontend->host->greet_member(conn->frontend->context, &link->member);
        tl_connection_waive_slot(conn);
        welcome(link, &hello, (struct tl_response){0});
    }
    return true;
}
