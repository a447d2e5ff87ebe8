#include "raft/membership/bootstrap.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/number.h"
#include "base/sabotage.h"

enum { GREETING_INTERVAL_MS = 100 };

#define LIFT_REMEDY \
    "stop every node of that one for good, stop this node, and run `tideline adopt --data DIR`"

static int by_address(const void *a, const void *b) {
    return strcmp(((const struct tl_member *)a)->address, ((const struct tl_member *)b)->address);
}

static bool list_peers(const struct tl_replica_config *config, struct tl_roster *peers,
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
        if (tl_roster_find_address(peers, address) < peers->count) {
            return TL_FAIL(fault, INVALID_ARGUMENT, "--peers lists %s twice: name each member once",
                           addresses[i]);
        }
        if (!tl_roster_add(peers, 0, TL_MEMBER_VOTER, address)) {
            return TL_FAIL(fault, INVALID_ARGUMENT,
                           "\"%.*s\" is not a member's address: write HOST:PORT, without spaces",
                           TL_SHOWN(address));
        }
    }
    if (tl_roster_find_address(peers, tl_str_of(config->address)) == peers->count) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "--peers does not list this node's own address, %s: name all first members, "
                       "and spell this one as in --listen",
                       config->address);
    }
    qsort(peers->members, peers->count, sizeof peers->members[0], by_address);
    return true;
}

static bool matches_founding(const struct tl_founding *founding, const struct tl_roster *founders,
                             bool peers_given, struct tl_fault *fault) {
    const struct tl_self *self = founding->self;
    if (founders->count == 1 && founding->founders.count == 1) {
        return true; /* nobody else needs to find it */
    }
    /* The same command would found a second cluster here if the directory were ever lost. */
    if (!peers_given) {
        struct tl_roster_text members;
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "%s belongs to a cluster of several members: start it with --peers %s",
                       self->env->store_name, tl_roster_show(founders, &members));
    }
    if (founders->count == 1) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "%s belongs to a cluster that was founded by one node, or restored: start "
                       "it without --peers, and any other node with an empty directory and --join",
                       self->env->store_name);
    }
    if (!tl_roster_same_addresses(founders, &founding->founders)) {
        struct tl_roster_text then;
        struct tl_roster_text now;
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "%s belongs to a cluster founded by %s, but --peers is %s: give the first "
                       "list, or use an empty directory for a new cluster",
                       self->env->store_name, tl_roster_show(founders, &then),
                       tl_roster_show(&founding->founders, &now));
    }
    const char *address =
        founders->members[tl_roster_find_id(founders, founding->founder_id)].address;
    if (strcmp(address, self->address) != 0) {
        return TL_FAIL(fault, INVALID_ARGUMENT, TL_MOVED_FORMAT, self->env->store_name, address,
                       self->address);
    }
    return true;
}

static void found(struct tl_founding *founding) {
    struct tl_identity identity = {.id = founding->self->id, .founders = founding->founders};
    if (tl_store_write_identity(founding->store, &identity)) {
        struct tl_roster_text members;
        founding->self->cluster_id = tl_roster_digest(&founding->founders);
        founding->claimant = 0;
        founding->objector[0] = '\0';
        tl_log(TL_LOG_INFO, "%s: founded a cluster of %s", founding->self->address,
               tl_roster_show(&founding->founders, &members));
    }
}

/* Members that have not been met come first: the others only wait for them too. */
static void list_missing(const struct tl_founding *founding, struct tl_roster *missing) {
    bool complete = tl_roster_complete(&founding->founders);
    uint64_t digest = tl_roster_digest(&founding->founders);
    missing->count = 0;
    for (size_t i = 0; i < founding->founders.count; i++) {
        const struct tl_member *member = &founding->founders.members[i];
        bool agrees = member->id == founding->self->id || founding->views[i] == digest;
        if (complete ? !agrees : member->id == 0) {
            missing->members[missing->count++] = *member;
        }
    }
}

static void explain_wait(struct tl_founding *founding, const struct tl_roster *missing) {
    bool objected = founding->objector[0] != '\0';
    struct tl_buf text = {0};
    struct tl_roster_text names;
    const struct tl_self *self = founding->self;
    bool claimed = founding->claimant != 0;
    if (claimed && self->cluster_id != 0) {
        tl_buf_printf(
            &text,
            "this node takes no part: it had founded a second cluster, for another one has "
            "a member at %s, with another data directory than that of %s. If that is "
            "the right cluster, this node has lost its data: restart it with the "
            "directory that it had; or run `tideline member remove %s` there, and restart "
            "it with --join and an empty directory. If this is the right cluster, " LIFT_REMEDY,
            self->address, self->env->store_name, self->address);
    } else if (claimed && !objected) {
        tl_buf_printf(&text,
                      "this node has lost its data: a cluster has a member at %s, with another "
                      "data directory than that of %s. " TL_REJOIN_REMEDY
                      ". To found a new cluster here, " LIFT_REMEDY,
                      self->address, self->env->store_name, self->address);
    } else if (missing->count == 0 && !objected) {
        tl_buf_printf(&text, "listening for a cluster that claims %s, before founding a new one",
                      self->address);
    } else if (!founding->replaced) {
        tl_buf_printf(&text, "waiting for %s: a new cluster starts once all of --peers have met%s",
                      tl_roster_show(missing, &names), objected ? ". " : "");
    }
    if (objected) {
        tl_buf_printf(&text, "%s", founding->objection.message);
    }
    if (!tl_str_equal(tl_buf_str(&text), tl_buf_str(&founding->waiting))) {
        tl_log(objected || claimed ? TL_LOG_ERROR : TL_LOG_INFO, "%s: %s", self->address,
               text.data);
    }
    tl_buf_free(&founding->waiting);
    founding->waiting = text;
}

static bool may_agree(const struct tl_founding *founding) {
    return founding->greetings_to_wait == 0 && founding->claimant == 0;
}

static void found_if_agreed(struct tl_founding *founding) {
    struct tl_roster missing;
    list_missing(founding, &missing);
    if (missing.count == 0 && may_agree(founding)) {
        found(founding);
    } else {
        explain_wait(founding, &missing);
    }
}

static bool is_copy(const struct tl_self *self) {
    return self->env->is_copy(self->env) && !TL_SABOTAGED("copy_check");
}

static void explain_claim(struct tl_founding *founding) {
    struct tl_roster missing;
    list_missing(founding, &missing);
    explain_wait(founding, &missing);
}

/* An operator made a restored cluster, or had a node join, knowing of the cluster that was there
 * before. A copy takes no part anyway, and must write nothing. */
static bool yields_to_claims(const struct tl_founding *founding) {
    return !founding->copied && founding->self->joined_index == 0 &&
           strcmp(founding->founders.members[0].address, TL_RESTORED_ADDRESS) != 0;
}

static bool start_founding(struct tl_founding *founding, struct tl_identity *identity, bool joins) {
    struct tl_self *self = founding->self;
    /* The original of a copy may have become a member since. */
    if (identity->id == 0 || is_copy(self)) {
        identity->id = tl_self_draw_id(self);
        if (!tl_store_write_identity(founding->store, identity)) {
            return false;
        }
    }
    self->id = identity->id;
    if (joins) {
        founding->founders.count = 0;
        return true;
    }
    size_t place = tl_roster_find_address(&founding->founders, tl_str_of(self->address));
    founding->founders.members[place].id = self->id;
    if (tl_store_read_claim(founding->store, &founding->claimant)) {
        found_if_agreed(founding);
    }
    return !self->stopped;
}

bool tl_founding_open(struct tl_founding *founding, struct tl_self *self, struct tl_store *store,
                      const struct tl_replica_config *config, struct tl_fault *fault) {
    *founding = (struct tl_founding){.self = self, .store = store};
    founding->greetings_to_wait = founding->claim_greetings =
        config->claim_wait_ms > 0 ? config->claim_wait_ms / GREETING_INTERVAL_MS + 1 : 0;
    if (!list_peers(config, &founding->founders, fault)) {
        return false;
    }
    snprintf(self->address, sizeof self->address, "%s", config->address);
    struct tl_identity identity;
    bool joins = config->join != NULL;
    if (!tl_store_read_identity(store, &identity) ||
        (identity.founders.count == 0 && !start_founding(founding, &identity, joins))) {
        *fault = self->failure;
        return false;
    }
    if (identity.founders.count > 0) {
        self->id = identity.id;
        founding->founder_id = identity.founder_id;
        founding->copied = is_copy(self);
        if (!joins && identity.founder_id == 0) {
            return TL_FAIL(fault, INVALID_ARGUMENT,
                           "%s belongs to a node that joined its cluster: start it with --join "
                           "and the addresses of other members, and without --peers",
                           self->env->store_name);
        }
        if (!joins &&
            !matches_founding(founding, &identity.founders, config->peer_count > 0, fault)) {
            return false;
        }
        founding->founders = identity.founders;
        self->cluster_id = tl_roster_digest(&identity.founders);
        if (yields_to_claims(founding) && !tl_store_read_claim(store, &founding->claimant)) {
            *fault = self->failure;
            return false;
        }
        if (founding->claimant != 0) {
            explain_claim(founding);
        }
    }
    return true;
}

void tl_founding_close(struct tl_founding *founding) {
    tl_buf_free(&founding->waiting);
}

static void send_founders(struct tl_founding *founding, const char *address, uint64_t to) {
    bool founded = founding->self->cluster_id != 0;
    struct tl_message message = {.kind = founded ? TL_MESSAGE_FOUNDED : TL_MESSAGE_HELLO, .to = to};
    struct tl_roster list = founding->founders;
    /* A complete list would let the others found the cluster. */
    for (size_t i = 0; !founded && !may_agree(founding) && i < list.count; i++) {
        list.members[i].id = list.members[i].id == founding->self->id ? founding->self->id : 0;
    }
    tl_self_tell(founding->self, address, message, &list);
}

static void greet_all(struct tl_founding *founding) {
    for (size_t i = 0; i < founding->founders.count; i++) {
        if (founding->founders.members[i].id != founding->self->id) {
            send_founders(founding, founding->founders.members[i].address, 0);
        }
    }
}

int64_t tl_founding_run(struct tl_founding *founding, int64_t now_ns) {
    if (now_ns >= founding->next_greeting_ns) {
        founding->next_greeting_ns = now_ns + GREETING_INTERVAL_MS * TL_MILLISECOND_NS;
        bool listened = founding->greetings_to_wait > 0 && --founding->greetings_to_wait == 0;
        greet_all(founding);
        if (listened) {
            found_if_agreed(founding);
        }
    }
    return founding->self->cluster_id != 0 ? now_ns : founding->next_greeting_ns;
}

static void object_to_list(struct tl_founding *founding, const char *sender,
                           const struct tl_roster *theirs, bool founded) {
    if (founding->objector[0] != '\0' && strcmp(founding->objector, sender) != 0) {
        return;
    }
    struct tl_roster_text their_text;
    struct tl_roster_text our_text;
    snprintf(founding->objector, sizeof founding->objector, "%s", sender);
    founding->replaced = false;
    if (founded) {
        tl_fault_set(&founding->objection, TL_FAULT_INVALID_ARGUMENT,
                     "One of them is in a cluster already. To enter that, restart this node with "
                     "--join in place of --peers. Its first members were %s",
                     tl_roster_show(theirs, &their_text));
        return;
    }
    tl_fault_set(&founding->objection, TL_FAULT_INVALID_ARGUMENT,
                 "%s was started with --peers %s, and this node with --peers %s: restart the one "
                 "that is wrong, so that all have the same list",
                 sender, tl_roster_show(theirs, &their_text),
                 tl_roster_show(&founding->founders, &our_text));
}

static void object_to_directory(struct tl_founding *founding, const char *sender) {
    snprintf(founding->objector, sizeof founding->objector, "%s", sender);
    founding->replaced = true;
    tl_fault_set(&founding->objection, TL_FAULT_UNAVAILABLE,
                 "this node has lost its data: the cluster was founded with another data directory "
                 "at %s than that of %s. " TL_REJOIN_REMEDY " in place of --peers",
                 founding->self->address, founding->self->env->store_name, founding->self->address);
}

static void meet(struct tl_founding *founding, size_t place, const struct tl_roster *theirs) {
    struct tl_member *member = &founding->founders.members[place];
    uint64_t id = theirs->members[place].id;
    if (member->id != id) {
        if (member->id == founding->self->id ||
            tl_roster_find_id(&founding->founders, id) < founding->founders.count) {
            return; /* two nodes claim one address, or share a copied directory */
        }
        member->id = id;
        greet_all(founding);
    }
    founding->views[place] = tl_roster_digest(theirs);
    if (strcmp(founding->objector, member->address) == 0) {
        founding->objector[0] = '\0';
        founding->replaced = false;
        /* That member has been emptied too. If its cluster has others, they will claim again. */
        if (founding->claimant != 0 && tl_store_write_claim(founding->store, 0)) {
            founding->claimant = 0;
            founding->greetings_to_wait = founding->claim_greetings;
        }
    }
}

void tl_founding_receive(struct tl_founding *founding, const struct tl_message *message) {
    struct tl_self *self = founding->self;
    struct tl_roster theirs;
    tl_message_roster(message, &theirs);
    size_t place = tl_roster_find_id(&theirs, message->from);
    bool asks = message->kind == TL_MESSAGE_HELLO && message->to == 0;
    if (!asks && message->to != self->id) {
        return;
    }
    /* Only a FOUNDED can come from a node that is not on its own list. */
    const char *sender = place < theirs.count ? theirs.members[place].address : "a later member";
    bool same_list = tl_roster_same_addresses(&theirs, &founding->founders);
    if (asks && (self->cluster_id != 0 || !same_list)) {
        send_founders(founding, sender, message->from);
    }
    if (self->cluster_id != 0) {
        return;
    }
    if (!same_list) {
        object_to_list(founding, sender, &theirs, message->kind == TL_MESSAGE_FOUNDED);
    } else if (message->kind == TL_MESSAGE_HELLO) {
        meet(founding, place, &theirs);
    } else if (tl_roster_find_id(&theirs, self->id) ==
               tl_roster_find_address(&theirs, tl_str_of(self->address))) {
        founding->founders = theirs;
        found(founding);
        return;
    } else {
        memset(founding->views, 0, sizeof founding->views);
        object_to_directory(founding, sender);
    }
    found_if_agreed(founding);
}

bool tl_founding_note_claim(struct tl_founding *founding, const struct tl_message *message) {
    struct tl_self *self = founding->self;
    bool for_member =
        message->kind <= TL_MESSAGE_ANSWER || message->kind == TL_MESSAGE_INTRODUCTION;
    if (!for_member || message->to == 0 || message->to == self->id || message->cluster_id == 0 ||
        message->cluster_id == self->cluster_id || TL_SABOTAGED("address_claim")) {
        return false;
    }
    if (founding->claimant == 0 && yields_to_claims(founding)) {
        founding->claimant = message->cluster_id;
        tl_store_write_claim(founding->store, founding->claimant);
        explain_claim(founding);
    }
    return true;
}

const char *tl_founding_waiting(const struct tl_founding *founding) {
    return founding->self->cluster_id == 0 || founding->claimant != 0 ? founding->waiting.data
                                                                      : NULL;
}
