/* The node as the host of its connections: its clock, its logins and its place in the cluster. */
#include "node/backend.h"
#include "node/mismatch.h"

static int64_t refresh(void *node) {
    return tl_node_refresh(node);
}

static int64_t now_ns(void *node) {
    return tl_node_time_ns(node);
}

static const struct tl_cluster_state *cluster(void *node) {
    return tl_node_cluster(node);
}

static bool needs_login(void *node) {
    return tl_logins_are_required(((struct tl_node *)node)->logins);
}

static bool authenticate(struct tl_channel *channel, struct tl_hello *hello) {
    struct tl_node *node = channel->node;
    struct tl_fault fault;
    tl_logins_claim(node->logins, hello->user, &channel->claim);
    channel->logged_in = tl_logins_check(node->logins, hello->user, hello->password, &hello->login,
                                         &node->verifier, &fault);
    return channel->logged_in;
}

static bool find_verifier(struct tl_channel *channel, struct tl_str user,
                          struct tl_verifier *verifier) {
    tl_logins_claim(channel->node->logins, user, &channel->claim);
    return tl_logins_find(channel->node->logins, user, verifier);
}

static void note_mismatch(struct tl_channel *channel) {
    const struct tl_channel_setup *setup = &channel->setup;
    tl_mismatch_add(channel->node, setup->address, &channel->claim, setup->caller->refuse_login,
                    setup->owner);
}

static struct tl_credentials credentials_of(const struct tl_member_proof *member) {
    return (struct tl_credentials){member->id, member->pass, member->term};
}

static bool knows_member(void *node, const struct tl_member_proof *member) {
    struct tl_credentials credentials = credentials_of(member);
    return tl_replica_knows(((struct tl_node *)node)->replica, &credentials);
}

static void greet_member(void *node, const struct tl_member_proof *member) {
    tl_priority_greet(node, member);
}

static const char *follow(void *node, struct tl_member_proof *own) {
    struct tl_credentials credentials;
    const char *leader = tl_replica_credentials(((struct tl_node *)node)->replica, &credentials);
    *own = (struct tl_member_proof){credentials.id, credentials.pass, credentials.term,
                                    tl_priority_candidacy(node, credentials.term)};
    return leader;
}

static uint64_t request_read_index(void *node, const struct tl_member_proof *member) {
    struct tl_replica *replica = ((struct tl_node *)node)->replica;
    struct tl_credentials credentials =
        member != NULL ? credentials_of(member) : (struct tl_credentials){0};
    return credentials.id != 0 && tl_replica_is_confirmed_by(replica, &credentials)
               ? 0
               : tl_replica_request_confirmation(replica);
}

const struct tl_host tl_node_as_host = {.backend = &tl_local_backend,
                                        .keeps_history = true,
                                        .refresh = refresh,
                                        .now_ns = now_ns,
                                        .cluster = cluster,
                                        .needs_login = needs_login,
                                        .may_log_in = tl_channel_has_caught_up,
                                        .authenticate = authenticate,
                                        .find_verifier = find_verifier,
                                        .note_mismatch = note_mismatch,
                                        .knows_member = knows_member,
                                        .greet_member = greet_member,
                                        .follow = follow,
                                        .request_read_index = request_read_index};
