#include "raft/membership/discovery.h"

#include "base/log.h"
#include "base/number.h"
#include "base/sabotage.h"

enum { INTRODUCTIONS_PER_TIMEOUT = 3 };

#define RETIRED_INTERVAL_NS TL_SECOND_NS
#define GOSSIP_INTERVAL_NS TL_SECOND_NS

/* These keep a member's address claimed within TL_CLAIM_WAIT_MS. A leader probes every 100 ms. */
#define INTERVAL_MAX_NS (100 * TL_MILLISECOND_NS)
#define SILENCE_MAX_NS (200 * TL_MILLISECOND_NS)

const char tl_discovery_removed[] =
    "this node has been removed from its cluster, and only tells clients where the leader is. "
    "Stop it. To make it a member again, start it with an empty directory and --join";

const char tl_discovery_admitted[] = "this node has been admitted, and waits for a leader to send "
                                     "it the log. If it has been removed "
                                     "since, start it with an empty directory and --join";

/* Naming the receiver claims its address for that member. */
static void introduce_to(struct tl_discovery *discovery, const char *address, uint64_t id) {
    if (strcmp(address, discovery->self->address) != 0) {
        tl_roster_introduce(discovery->moving->roster, address, (struct tl_message){.to = id});
    }
}

/* Those that are at a member's address are left out. */
static void introduce_to_others(struct tl_discovery *discovery,
                                const struct tl_configuration *nodes) {
    for (size_t i = 0; i < nodes->count; i++) {
        const struct tl_member *node = &nodes->members[i];
        struct tl_io_member there = tl_roster_find(discovery->moving->roster, node->address);
        if (node->role != TL_MEMBER_INVITED &&
            (discovery->self->retired || there.id == 0 || there.role == TL_MEMBER_INVITED)) {
            introduce_to(discovery, node->address, 0);
        }
    }
}

static bool has_gossip(struct tl_discovery *discovery, int64_t now_ns) {
    if (!discovery->moving->has_news && now_ns < discovery->next_gossip_ns) {
        return false;
    }
    discovery->moving->has_news = false;
    discovery->next_gossip_ns = now_ns + GOSSIP_INTERVAL_NS;
    return tl_roster_has_locations(discovery->moving->roster);
}

static void introduce(struct tl_discovery *discovery, int64_t now_ns) {
    struct tl_self *self = discovery->self;
    struct tl_io_state raft = tl_io_state(discovery->io);
    bool leads = raft.role == TL_ROLE_LEADER;
    bool leaderless =
        !leads && (raft.leader == 0 || now_ns - raft.timer_start_ns >=
                                           tl_min(self->election_timeout_ns, SILENCE_MAX_NS));
    bool gossips = has_gossip(discovery, now_ns);
    bool misses_any = leaderless;
    for (size_t i = 0; i < raft.members; i++) {
        struct tl_io_member member = tl_io_member(discovery->io, i);
        if (member.id == self->id || member.role == TL_MEMBER_INVITED) {
            continue;
        }
        bool missed =
            leaderless ||
            (leads && !tl_read_index_heard(discovery->read_index, member.id,
                                           tl_min(self->election_timeout_ns / 2, SILENCE_MAX_NS)));
        misses_any |= missed;
        if (missed || gossips) {
            introduce_to(discovery, tl_io_address(discovery->io, member.id), member.id);
        }
    }
    if (misses_any) {
        introduce_to_others(discovery, &discovery->moving->bootstrap->seeds);
    }
    /* A node that has replaced a first member may have no seeds, and at first no configuration. */
    if (leaderless && raft.members == 0 && self->initial->count > 1) {
        introduce_to_others(discovery, self->initial);
    }
}

int64_t tl_discovery_run(struct tl_discovery *discovery, int64_t now_ns) {
    struct tl_self *self = discovery->self;
    /* A request to join that was long on its way has had it admitted once more. */
    if (self->retired && tl_io_state(discovery->io).applied_index > discovery->removed_index &&
        tl_io_find(discovery->io, self->id).id != 0) {
        self->retired = false;
    }
    if (now_ns < discovery->next_introduction_ns) {
        return discovery->next_introduction_ns;
    }
    discovery->next_introduction_ns =
        now_ns + (self->retired ? RETIRED_INTERVAL_NS
                                : tl_min(self->election_timeout_ns / INTRODUCTIONS_PER_TIMEOUT,
                                         INTERVAL_MAX_NS));
    if (self->retired) {
        introduce_to_others(discovery, &discovery->members);
    } else if (!TL_SABOTAGED("introduction")) {
        introduce(discovery, now_ns);
    }
    return discovery->next_introduction_ns;
}

void tl_discovery_dismiss(struct tl_discovery *discovery, uint64_t id) {
    struct tl_self *self = discovery->self;
    struct tl_io_state raft = tl_io_state(discovery->io);
    const char *address = tl_io_address(discovery->io, id);
    if (address == NULL || tl_io_find(discovery->io, id).id != 0 ||
        tl_io_find(discovery->io, self->id).id == 0 || raft.changing || self->retired) {
        return;
    }
    struct tl_configuration members;
    tl_roster_holders(discovery->moving->roster, &members);
    struct tl_message notice = {
        .kind = TL_MESSAGE_REMOVED, .to = id, .membership = {raft.applied_index, raft.leader}};
    /* It hears the notice only if it knows this node's generation. */
    tl_roster_introduce(discovery->moving->roster, address,
                        (struct tl_message){.introduction.answer = TL_ANY_QUESTION});
    tl_self_tell(self, address, notice, &members);
}

static void retire(struct tl_discovery *discovery, const struct tl_message *notice) {
    struct tl_self *self = discovery->self;
    struct tl_io_state raft = tl_io_state(discovery->io);
    uint64_t index = notice->membership.index;
    /* Otherwise the sender is behind, and has yet to hear of this node. */
    if (index < self->joined_index || index < discovery->removed_index ||
        index < raft.applied_index) {
        return;
    }
    if (!self->retired) {
        tl_log(TL_LOG_WARNING, "%s: %s", self->address, tl_discovery_removed);
    }
    self->retired = true;
    discovery->removed_index = index;
    tl_message_configuration(notice, &discovery->members);
    size_t place = tl_configuration_find_id(&discovery->members, notice->membership.leader);
    discovery->leader =
        place < discovery->members.count ? discovery->members.members[place].address : NULL;
}

void tl_discovery_receive(struct tl_discovery *discovery, const struct tl_message *message) {
    if (message->kind == TL_MESSAGE_REMOVED) {
        retire(discovery, message);
        return;
    }
    struct tl_configuration sender;
    tl_message_configuration(message, &sender);
    tl_self_note_address(discovery->self, &sender.members[0]);
    if (message->introduction.answer == 0) {
        tl_discovery_dismiss(discovery, message->from);
    }
}
