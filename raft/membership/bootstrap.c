#include "raft/membership/bootstrap.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/number.h"
#include "base/sabotage.h"
#include "raft/membership/claim.h"

enum { GREETING_INTERVAL_MS = 100, QUESTION_INTERVAL_MS = 250 };

#define LIFT_REMEDY \
    "stop every node of that one for good, stop this node, and run `tideline adopt --data DIR`"

static int by_address(const void *a, const void *b) {
    return strcmp(((const struct tl_member *)a)->address, ((const struct tl_member *)b)->address);
}

static bool list_peers(const struct tl_replica_config *config, struct tl_configuration *peers,
                       struct tl_fault *fault) {
    const char *const *addresses = config->peer_count > 0 ? config->peers : &config->address;
    size_t count = config->peer_count > 0 ? config->peer_count : 1;
    if (count > TL_MEMBERS_MAX) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "--peers lists %zu members, and a cluster has at most %d", count,
                       TL_MEMBERS_MAX);
    }
    for (size_t i = 0; i < count; i++) {
        struct tl_str address = tl_str_of(addresses[i]);
        if (tl_configuration_find_address(peers, address) < peers->count) {
            return TL_FAIL(fault, INVALID_ARGUMENT, "--peers lists %s twice: name each member once",
                           addresses[i]);
        }
        if (!tl_configuration_add(peers, 0, TL_MEMBER_VOTER, address)) {
            return TL_FAIL(fault, INVALID_ARGUMENT,
                           "\"%.*s\" is not a member's address: write HOST:PORT, without spaces",
                           TL_SHOWN(address));
        }
    }
    if (tl_configuration_find_address(peers, tl_str_of(config->address)) == peers->count) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "--peers does not list this node's own address, %s: name every member "
                       "where it is now, and spell this one as in --advertise, or else --listen",
                       config->address);
    }
    qsort(peers->members, peers->count, sizeof peers->members[0], by_address);
    return true;
}

bool tl_bootstrap_check_peers(struct tl_bootstrap *bootstrap, bool alone) {
    struct tl_self *self = bootstrap->self;
    bool founded_alone = bootstrap->initial.count == 1 && self->joined_index == 0;
    if (alone && founded_alone && bootstrap->has_peers) {
        tl_self_stop(
            self,
            "%s belongs to a cluster that was bootstrapped by one node, or restored: start "
            "it without --peers, and any other node with an empty directory and --join",
            self->env->store_name);
        self->failure.code = TL_FAULT_INVALID_ARGUMENT;
    } else if (!alone && !founded_alone && bootstrap->seeds.count == 0) {
        tl_log(TL_LOG_WARNING,
               "%s: %s belongs to a cluster of several members, so start it with --peers or "
               "--join. If the directory is ever lost while the others are down, this command "
               "bootstraps a second cluster",
               self->address, self->env->store_name);
    }
    return !self->stopped;
}

static void finish(struct tl_bootstrap *bootstrap) {
    struct tl_identity identity = {.id = bootstrap->self->id, .initial = bootstrap->initial};
    if (tl_storage_write_identity(bootstrap->store, &identity)) {
        struct tl_configuration_text members;
        bootstrap->self->cluster_id = tl_configuration_digest(&bootstrap->initial);
        bootstrap->claim.cluster_id = 0;
        bootstrap->objector[0] = '\0';
        tl_log(TL_LOG_INFO, "%s: bootstrapped a cluster of %s", bootstrap->self->address,
               tl_configuration_show(&bootstrap->initial, &members));
    }
}

/* Members that have not been met come first: the others only wait for them too. */
static struct tl_configuration list_missing(const struct tl_bootstrap *bootstrap) {
    bool complete = tl_configuration_complete(&bootstrap->initial);
    uint64_t digest = tl_configuration_digest(&bootstrap->initial);
    struct tl_configuration missing = {0};
    for (size_t i = 0; i < bootstrap->initial.count; i++) {
        const struct tl_member *member = &bootstrap->initial.members[i];
        bool agrees = member->id == bootstrap->self->id || bootstrap->views[i] == digest;
        if (complete ? !agrees : member->id == 0) {
            missing.members[missing.count++] = *member;
        }
    }
    return missing;
}

static void explain_wait(struct tl_bootstrap *bootstrap) {
    struct tl_configuration missing = list_missing(bootstrap);
    bool objected = bootstrap->objector[0] != '\0';
    struct tl_buf text = {0};
    struct tl_configuration_text names;
    const struct tl_self *self = bootstrap->self;
    bool claimed = tl_bootstrap_is_claimed(bootstrap);
    if (claimed && self->cluster_id != 0) {
        tl_buf_printf(
            &text,
            "this node takes no part: it had bootstrapped a second cluster, for another one has "
            "a member at %s, with another data directory than that of %s. If that is "
            "the right cluster, this node has lost its data: restart it with the "
            "directory that it had; or run `tideline member remove %s` there, and restart "
            "it with --join and an empty directory. If this is the right cluster, " LIFT_REMEDY,
            self->address, self->env->store_name, self->address);
    } else if (claimed && !bootstrap->replaced) {
        tl_buf_printf(&text,
                      "this node has lost its data: a cluster has a member at %s, with another "
                      "data directory than that of %s. " TL_REJOIN_REMEDY
                      ". To bootstrap a new cluster here, " LIFT_REMEDY "%s",
                      self->address, self->env->store_name, self->address, objected ? ". " : "");
    } else if (missing.count == 0 && !objected) {
        tl_buf_printf(&text,
                      "listening for a cluster that claims %s, before bootstrapping a new one",
                      self->address);
    } else if (!bootstrap->replaced) {
        tl_buf_printf(&text, "waiting for %s: a new cluster starts once all of --peers have met%s",
                      tl_configuration_show(&missing, &names), objected ? ". " : "");
    }
    if (objected) {
        tl_buf_printf(&text, "%s", bootstrap->objection.message);
    }
    if (!tl_str_equal(tl_buf_str(&text), tl_buf_str(&bootstrap->waiting))) {
        tl_log(objected || claimed ? TL_LOG_ERROR : TL_LOG_INFO, "%s: %s", self->address,
               text.data);
    }
    tl_buf_free(&bootstrap->waiting);
    bootstrap->waiting = text;
}

static bool may_agree(const struct tl_bootstrap *bootstrap) {
    return bootstrap->greetings_to_wait == 0 && !tl_bootstrap_is_claimed(bootstrap);
}

static void bootstrap_if_agreed(struct tl_bootstrap *bootstrap) {
    if (list_missing(bootstrap).count == 0 && may_agree(bootstrap)) {
        finish(bootstrap);
    } else {
        explain_wait(bootstrap);
    }
}

static bool is_copy(const struct tl_self *self) {
    return self->env->is_copy(self->env) && !TL_SABOTAGED("copy_check");
}

/* An operator made a restored cluster, or had a node join, knowing of the cluster that was there
 * before. A copy takes no part anyway, and must write nothing. */
static bool yields_to_claims(const struct tl_bootstrap *bootstrap) {
    return !bootstrap->copied && bootstrap->self->joined_index == 0 &&
           strcmp(bootstrap->initial.members[0].address, TL_RESTORED_ADDRESS) != 0;
}

static bool start_bootstrap(struct tl_bootstrap *bootstrap, struct tl_identity *identity,
                            bool joins) {
    struct tl_self *self = bootstrap->self;
    /* The original of a copy may have become a member since. */
    if (identity->id == 0 || is_copy(self)) {
        identity->id = tl_self_draw_id(self);
        if (!tl_storage_write_identity(bootstrap->store, identity)) {
            return false;
        }
    }
    self->id = identity->id;
    if (joins) {
        bootstrap->initial.count = 0;
        return true;
    }
    size_t place = tl_configuration_find_address(&bootstrap->initial, tl_str_of(self->address));
    bootstrap->initial.members[place].id = self->id;
    if (tl_storage_read_claim(bootstrap->store, &bootstrap->claim)) {
        bootstrap_if_agreed(bootstrap);
    }
    return !self->stopped;
}

bool tl_bootstrap_open(struct tl_bootstrap *bootstrap, struct tl_self *self,
                       struct tl_storage *store, const struct tl_replica_config *config,
                       struct tl_fault *fault) {
    *bootstrap = (struct tl_bootstrap){.self = self, .store = store, .seeds = bootstrap->seeds};
    bootstrap->greetings_to_wait = bootstrap->claim_greetings =
        config->claim_wait_ms > 0 ? config->claim_wait_ms / GREETING_INTERVAL_MS + 1 : 0;
    if (!list_peers(config, &bootstrap->initial, fault)) {
        return false;
    }
    snprintf(self->address, sizeof self->address, "%s", config->address);
    for (size_t i = 0; i < config->peer_count; i++) {
        if (strcmp(config->peers[i], self->address) != 0) {
            bootstrap->has_peers = tl_configuration_add(&bootstrap->seeds, 0, TL_MEMBER_VOTER,
                                                        tl_str_of(config->peers[i]));
        }
    }
    struct tl_identity identity;
    bool joins = config->join != NULL;
    if (!tl_storage_read_identity(store, &identity) ||
        (identity.initial.count == 0 && !start_bootstrap(bootstrap, &identity, joins))) {
        *fault = self->failure;
        return false;
    }
    if (identity.initial.count > 0) {
        self->id = identity.id;
        bootstrap->initial_id = identity.initial_id;
        bootstrap->copied = is_copy(self);
        bootstrap->initial = identity.initial;
        self->cluster_id = tl_configuration_digest(&identity.initial);
        if (yields_to_claims(bootstrap) && !tl_storage_read_claim(store, &bootstrap->claim)) {
            *fault = self->failure;
            return false;
        }
        if (tl_bootstrap_is_claimed(bootstrap)) {
            explain_wait(bootstrap);
        }
    }
    return true;
}

void tl_bootstrap_close(struct tl_bootstrap *bootstrap) {
    tl_buf_free(&bootstrap->waiting);
}

static void send_initial(struct tl_bootstrap *bootstrap, const char *address, uint64_t to) {
    bool bootstrapped = bootstrap->self->cluster_id != 0;
    struct tl_message message = {.kind = bootstrapped ? TL_MESSAGE_BOOTSTRAPPED : TL_MESSAGE_HELLO,
                                 .to = to};
    struct tl_configuration list = bootstrap->initial;
    /* A complete list would let the others bootstrap the cluster. */
    for (size_t i = 0; !bootstrapped && !may_agree(bootstrap) && i < list.count; i++) {
        list.members[i].id = list.members[i].id == bootstrap->self->id ? bootstrap->self->id : 0;
    }
    tl_self_tell(bootstrap->self, address, message, &list);
}

static void greet_all(struct tl_bootstrap *bootstrap) {
    for (size_t i = 0; i < bootstrap->initial.count; i++) {
        if (bootstrap->initial.members[i].id != bootstrap->self->id) {
            send_initial(bootstrap, bootstrap->initial.members[i].address, 0);
        }
    }
}

int64_t tl_bootstrap_run(struct tl_bootstrap *bootstrap, int64_t now_ns) {
    if (tl_bootstrap_is_claimed(bootstrap) && now_ns >= bootstrap->next_question_ns) {
        bootstrap->next_question_ns = now_ns + QUESTION_INTERVAL_MS * TL_MILLISECOND_NS;
        tl_claim_question(&bootstrap->claim, bootstrap->self);
    }
    if (bootstrap->self->cluster_id != 0) {
        return bootstrap->next_question_ns;
    }
    if (now_ns >= bootstrap->next_greeting_ns) {
        bootstrap->next_greeting_ns = now_ns + GREETING_INTERVAL_MS * TL_MILLISECOND_NS;
        bool listened = bootstrap->greetings_to_wait > 0 && --bootstrap->greetings_to_wait == 0;
        greet_all(bootstrap);
        if (listened) {
            bootstrap_if_agreed(bootstrap);
        }
    }
    return bootstrap->self->cluster_id != 0 ? now_ns : bootstrap->next_greeting_ns;
}

static void object_to_list(struct tl_bootstrap *bootstrap, const char *sender,
                           const struct tl_configuration *theirs, bool bootstrapped) {
    if (bootstrap->objector[0] != '\0' && strcmp(bootstrap->objector, sender) != 0) {
        return;
    }
    struct tl_configuration_text their_text;
    struct tl_configuration_text our_text;
    snprintf(bootstrap->objector, sizeof bootstrap->objector, "%s", sender);
    bootstrap->replaced = false;
    if (bootstrapped) {
        tl_fault_set(&bootstrap->objection, TL_FAULT_INVALID_ARGUMENT,
                     "One of them is in a cluster already. If this node is a member of it, check "
                     "--data: this directory is new. To enter it as a new member, restart with "
                     "--join in place of --peers. Its first members were %s",
                     tl_configuration_show(theirs, &their_text));
        return;
    }
    tl_fault_set(&bootstrap->objection, TL_FAULT_INVALID_ARGUMENT,
                 "%s was started with --peers %s, and this node with --peers %s: restart the one "
                 "that is wrong, so that all have the same list",
                 sender, tl_configuration_show(theirs, &their_text),
                 tl_configuration_show(&bootstrap->initial, &our_text));
}

static void object_to_directory(struct tl_bootstrap *bootstrap, const char *sender) {
    snprintf(bootstrap->objector, sizeof bootstrap->objector, "%s", sender);
    bootstrap->replaced = true;
    tl_fault_set(
        &bootstrap->objection, TL_FAULT_UNAVAILABLE,
        "this node has lost its data: the cluster was bootstrapped with another data directory "
        "at %s than that of %s. " TL_REJOIN_REMEDY " in place of --peers",
        bootstrap->self->address, bootstrap->self->env->store_name, bootstrap->self->address);
}

static void lift_claim(struct tl_bootstrap *bootstrap) {
    if (tl_storage_write_claim(bootstrap->store, NULL)) {
        bootstrap->claim.cluster_id = 0;
        bootstrap->greetings_to_wait = bootstrap->claim_greetings;
    }
}

static void meet(struct tl_bootstrap *bootstrap, size_t place,
                 const struct tl_configuration *theirs) {
    struct tl_member *member = &bootstrap->initial.members[place];
    uint64_t id = theirs->members[place].id;
    if (member->id != id) {
        if (member->id == bootstrap->self->id ||
            tl_configuration_find_id(&bootstrap->initial, id) < bootstrap->initial.count) {
            return; /* two nodes claim one address, or share a copied directory */
        }
        member->id = id;
        greet_all(bootstrap);
    }
    bootstrap->views[place] = tl_configuration_digest(theirs);
    if (strcmp(bootstrap->objector, member->address) == 0) {
        bootstrap->objector[0] = '\0';
        bootstrap->replaced = false;
        /* That member has been emptied too. If its cluster has others, they will claim again. */
        if (tl_bootstrap_is_claimed(bootstrap)) {
            lift_claim(bootstrap);
        }
    }
}

void tl_bootstrap_receive(struct tl_bootstrap *bootstrap, const struct tl_message *message) {
    struct tl_self *self = bootstrap->self;
    struct tl_configuration theirs;
    tl_message_configuration(message, &theirs);
    size_t place = tl_configuration_find_id(&theirs, message->from);
    bool asks = message->kind == TL_MESSAGE_HELLO && message->to == 0;
    if (!asks && message->to != self->id) {
        return;
    }
    /* Only a BOOTSTRAPPED can come from a node that is not on its own list. */
    const char *sender = place < theirs.count ? theirs.members[place].address : "a later member";
    bool same_list = tl_configuration_same_addresses(&theirs, &bootstrap->initial);
    if (asks && (self->cluster_id != 0 || !same_list)) {
        send_initial(bootstrap, sender, message->from);
    }
    if (self->cluster_id != 0) {
        return;
    }
    if (message->kind == TL_MESSAGE_BOOTSTRAPPED &&
        tl_configuration_find_id(&theirs, self->id) < theirs.count) {
        bootstrap->initial = theirs;
        finish(bootstrap);
        return;
    }
    if (!same_list) {
        object_to_list(bootstrap, sender, &theirs, message->kind == TL_MESSAGE_BOOTSTRAPPED);
    } else if (message->kind == TL_MESSAGE_HELLO) {
        meet(bootstrap, place, &theirs);
    } else {
        memset(bootstrap->views, 0, sizeof bootstrap->views);
        object_to_directory(bootstrap, sender);
    }
    bootstrap_if_agreed(bootstrap);
}

/* Only an introduction says whom to ask whether the claim still stands, so only that is stored. One
 * follows any other claim within the wait, unless the member has turned up elsewhere. */
bool tl_bootstrap_note_claim(struct tl_bootstrap *bootstrap, const struct tl_message *message) {
    if (!tl_claim_is_made_by(bootstrap->self, message)) {
        return false;
    }
    if (message->kind != TL_MESSAGE_INTRODUCTION) {
        bootstrap->greetings_to_wait = bootstrap->claim_greetings;
    } else if (yields_to_claims(bootstrap) &&
               (!bootstrap->moved || tl_bootstrap_is_claimed(bootstrap)) &&
               tl_claim_note(&bootstrap->claim, message)) {
        tl_storage_write_claim(bootstrap->store, &bootstrap->claim);
        explain_wait(bootstrap);
    }
    return true;
}

bool tl_bootstrap_end_claim(struct tl_bootstrap *bootstrap, const struct tl_message *message) {
    struct tl_self *self = bootstrap->self;
    if (!tl_bootstrap_is_claimed(bootstrap) ||
        !tl_claim_is_ended_by(&bootstrap->claim, self, message)) {
        return false;
    }
    tl_log(TL_LOG_INFO, "%s: the other cluster's member has moved, and its claim has ended",
           self->address);
    lift_claim(bootstrap);
    if (self->cluster_id == 0) {
        bootstrap_if_agreed(bootstrap);
    }
    return true;
}

const char *tl_bootstrap_waiting(const struct tl_bootstrap *bootstrap) {
    return bootstrap->self->cluster_id == 0 || tl_bootstrap_is_claimed(bootstrap)
               ? bootstrap->waiting.data
               : NULL;
}
