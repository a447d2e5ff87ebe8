#include "raft/membership/joining.h"

#include "base/log.h"
#include "base/number.h"

#define REQUEST_INTERVAL_NS (50 * TL_MILLISECOND_NS)

static bool add_seed(struct tl_configuration *seeds, struct tl_str address, const char *own,
                     struct tl_fault *fault) {
    if (address.size == 0 || tl_str_is(address, own) ||
        tl_configuration_find_address(seeds, address) < seeds->count) {
        return true;
    }
    if (!tl_configuration_check_address(address, fault)) {
        return false;
    }
    return tl_configuration_add(seeds, 0, TL_MEMBER_VOTER, address) ||
           TL_FAIL(fault, INVALID_ARGUMENT, "--join lists more than %d members: a few are enough",
                   TL_MEMBERS_MAX);
}

bool tl_joining_open(struct tl_joining *joining, struct tl_bootstrap *bootstrap,
                     const struct tl_replica_config *config, struct tl_fault *fault) {
    *joining = (struct tl_joining){.bootstrap = bootstrap, .joins = config->join != NULL};
    if (config->join == NULL) {
        return true;
    }
    if (config->peer_count > 0) {
        return TL_FAIL(
            fault, INVALID_ARGUMENT,
            "--peers bootstraps a new cluster, and --join enters a running one: give one");
    }
    for (const char *rest = config->join; *rest != '\0'; rest += strspn(rest, ", ")) {
        struct tl_str address = {rest, strcspn(rest, ", ")};
        if (!add_seed(&joining->bootstrap->seeds, address, config->address, fault)) {
            return false;
        }
        rest += address.size;
    }
    if (joining->bootstrap->seeds.count == 0) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "--join names no other node: give the address of a member of the cluster");
    }
    struct tl_configuration_text seeds;
    tl_fault_set(&joining->waiting, TL_FAULT_UNAVAILABLE,
                 "waiting to be admitted through %s: one of them must be a member of a cluster "
                 "that has a leader, and the leader must be able to reach %s. Its log may say more",
                 tl_configuration_show(&joining->bootstrap->seeds, &seeds), config->address);
    return true;
}

bool tl_joining_is_pending(const struct tl_joining *joining) {
    return joining->joins && joining->bootstrap->self->cluster_id == 0;
}

int64_t tl_joining_run(struct tl_joining *joining, int64_t now_ns) {
    struct tl_self *self = joining->bootstrap->self;
    if (joining->refused) {
        return TL_NEVER;
    }
    if (joining->next_request_ns == 0) {
        tl_log(TL_LOG_INFO, "%s: %s", self->address, joining->waiting.message);
    }
    if (now_ns >= joining->next_request_ns) {
        joining->next_request_ns = now_ns + REQUEST_INTERVAL_NS;
        for (size_t i = 0; i < joining->bootstrap->seeds.count; i++) {
            tl_self_present(self, joining->bootstrap->seeds.members[i].address,
                            (struct tl_message){.kind = TL_MESSAGE_JOIN});
        }
    }
    return joining->next_request_ns;
}

bool tl_joining_enter(struct tl_joining *joining, const struct tl_message *welcome,
                      uint64_t initial_id) {
    struct tl_bootstrap *bootstrap = joining->bootstrap;
    struct tl_self *self = bootstrap->self;
    struct tl_identity identity = {
        .id = self->id, .joined_index = welcome->membership.index, .initial_id = initial_id};
    tl_message_configuration(welcome, &identity.initial);
    /* Two copies of a directory that was waiting to join may both be welcomed. */
    uint64_t generation = tl_generation_adopted(0, (uint16_t)self->env->random(self->env));
    struct tl_locations locations = {1, {tl_location_of(self->id, generation, self->address)}};
    if (tl_storage_write_identity(bootstrap->store, &identity) &&
        tl_storage_write_locations(bootstrap->store, &locations)) {
        bootstrap->initial = identity.initial;
        self->cluster_id = welcome->cluster_id;
        self->joined_index = identity.joined_index;
        tl_log(TL_LOG_INFO, "%s: joined a cluster, and votes once it has caught up", self->address);
    }
    return !self->stopped;
}

/* It does not wait for the obstacle to go. If it took an address the moment that it was free, a
 * repeat of the removal that freed it would remove this node. */
static void give_up(struct tl_joining *joining, enum tl_refusal refusal) {
    const struct tl_self *self = joining->bootstrap->self;
    struct tl_fault *why = &joining->waiting;
    switch (refusal) {
    case TL_REFUSAL_ADDRESS_TAKEN:
        tl_fault_set(why, TL_FAULT_UNAVAILABLE,
                     "this node has lost its data: the member at %s has another data directory "
                     "than that of %s. " TL_REJOIN_REMEDY,
                     self->address, self->env->store_name, self->address);
        break;
    case TL_REFUSAL_ID_TAKEN:
        tl_fault_set(why, TL_FAULT_UNAVAILABLE,
                     "this node cannot join: %s has joined from another address. "
                     "Restart it with an empty directory",
                     self->env->store_name);
        break;
    case TL_REFUSAL_FULL:
        tl_fault_set(why, TL_FAULT_UNAVAILABLE,
                     "this node cannot join: a cluster has at most %d members. Remove one with "
                     "`tideline member remove`, and then restart this node",
                     TL_MEMBERS_MAX);
        break;
    case TL_REFUSAL_NO_MEMBER:
    case TL_REFUSAL_CHALLENGE:
        return; /* it did not ask to replace one */
    }
    joining->refused = true;
    tl_log(TL_LOG_ERROR, "%s: %s", self->address, why->message);
}

void tl_joining_receive(struct tl_joining *joining, const struct tl_message *message) {
    if (message->to != joining->bootstrap->self->id) {
        return;
    }
    if (message->kind == TL_MESSAGE_WELCOME) {
        tl_joining_enter(joining, message, 0);
    } else if (message->kind == TL_MESSAGE_REFUSAL && !joining->refused) {
        give_up(joining, message->refusal);
    }
}
