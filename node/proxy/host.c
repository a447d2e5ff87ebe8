/* The proxy as the host of its connections: its clock, and the one role that it lets in. */
#include "node/proxy/state.h"

/* A connection's channel for its login. */
struct tl_proxy_login {
    struct tl_proxy *proxy;
    struct tl_channel_setup setup;
    bool mismatched;
    LIST_ENTRY(tl_proxy_login) in_mismatches;
};

static struct tl_proxy_login *login_of(struct tl_channel *channel) {
    return (struct tl_proxy_login *)channel;
}

static struct tl_channel *open_channel(void *proxy, struct tl_channel_setup setup) {
    struct tl_proxy_login *login = TL_NEW(struct tl_proxy_login);
    *login = (struct tl_proxy_login){.proxy = proxy, .setup = setup};
    return (struct tl_channel *)login;
}

static void end_session(struct tl_channel *channel, bool may_resume) {
    struct tl_proxy_login *login = login_of(channel);
    (void)may_resume;
    if (login->mismatched) {
        login->mismatched = false;
        LIST_REMOVE(login, in_mismatches);
    }
}

static void close_channel(struct tl_channel *channel) {
    free(login_of(channel));
}

static int64_t now_ns(void *proxy) {
    return tl_proxy_time_ns(proxy);
}

static const struct tl_cluster_state *cluster(void *proxy) {
    return tl_proxy_cluster(proxy);
}

static bool needs_login(void *proxy) {
    return tl_logins_are_required(((struct tl_proxy *)proxy)->logins);
}

/* Its password is its own setting, so there is nothing to catch up with. */
static bool may_log_in(struct tl_channel *channel) {
    (void)channel;
    return true;
}

static bool authenticate(struct tl_channel *channel, struct tl_hello *hello) {
    struct tl_proxy *proxy = login_of(channel)->proxy;
    struct tl_fault fault;
    return tl_logins_check(proxy->logins, hello->user, hello->password, &hello->login,
                           &proxy->verifier, &fault);
}

static bool find_verifier(struct tl_channel *channel, struct tl_str user,
                          struct tl_verifier *verifier) {
    return tl_logins_find(login_of(channel)->proxy->logins, user, verifier);
}

static void note_mismatch(struct tl_channel *channel) {
    struct tl_proxy_login *login = login_of(channel);
    struct tl_proxy *proxy = login->proxy;
    tl_logins_note_refusal(proxy->logins, login->setup.address, tl_proxy_time_ns(proxy));
    login->mismatched = true;
    LIST_INSERT_HEAD(&proxy->mismatches, login, in_mismatches);
}

void tl_proxy_refuse_mismatches(struct tl_proxy *proxy) {
    struct tl_proxy_login *login;
    while ((login = LIST_FIRST(&proxy->mismatches)) != NULL) {
        end_session((struct tl_channel *)login, false);
        login->setup.caller->refuse_login(login->setup.owner, NULL);
    }
}

bool tl_proxy_admits(struct tl_proxy *proxy, const char *address, struct tl_str user,
                     struct tl_str password) {
    struct tl_login login;
    struct tl_verifier_text room;
    struct tl_fault fault;
    bool admitted = tl_logins_check(proxy->logins, user, password, &login, &room, &fault);
    if (!admitted) {
        tl_logins_note_refusal(proxy->logins, address, tl_proxy_time_ns(proxy));
    }
    return admitted;
}

static const struct tl_backend backend = {
    .open = open_channel, .end_session = end_session, .close = close_channel};

const struct tl_host tl_proxy_as_host = {.backend = &backend,
                                         .refresh = now_ns,
                                         .now_ns = now_ns,
                                         .cluster = cluster,
                                         .needs_login = needs_login,
                                         .may_log_in = may_log_in,
                                         .authenticate = authenticate,
                                         .find_verifier = find_verifier,
                                         .note_mismatch = note_mismatch};
