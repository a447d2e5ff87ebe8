#include "raft/membership/discovery.h"

#include "base/log.h"
#include "base/number.h"
#include "base/sabotage.h"

enum { INTRODUCTIONS_PER_TIMEOUT = 3 };

#define RETIRED_INTERVAL_NS TL_SECOND_NS

/* These keep a member's address claimed within TL_CLAIM_WAIT_MS. A leader probes every 100 ms. */
#define INTERVAL_MAX_NS (100 * TL_MILLISECOND_NS)
#define SILENCE_MAX_NS (200 * TL_MILLISECOND_NS)

const char tl_standing_removed[] =
    "this node has been removed from its cluster, and only tells clients where the leader is. "
    "Stop it. To make it a member again, start it with an empty directory and --join";

const char tl_standing_admitted[] = "this node has been admitted, and waits for a leader to send "
                                    "it the log. If it has been removed "
                                    "since, start it with an empty directory and --join";

/* Naming the receiver `claims` its address for that member. */
static void introduce_to_all(struct tl_self *self, const struct tl_roster *nodes, bool claims) {
    for (size_t i = 0; i < nodes->count; i++) {
        const struct tl_member *node = &nodes->members[i];
        if (node->id != self->id && node->role != TL_MEMBER_INVITED &&
            strcmp(node->address, self->address) != 0) {
            tl_self_present(
                self, node->address,
                (struct tl_message){.kind = TL_MESSAGE_INTRODUCTION, .to = claims ? node->id : 0});
        }
    }
}

static void introduce(struct tl_standing *standing, int64_t now_ns) {
    struct tl_self *self = standing->self;
    struct tl_io_state raft = tl_io_state(standing->io);
    struct tl_roster members;
    tl_io_roster(standing->io, &members);
    if (raft.role == TL_ROLE_LEADER && tl_roster_digest(&members) == self->cluster_id &&
        self->joined_index == 0) {
        return; /* every node knows the founders */
    }
    int64_t silence_ns = now_ns - raft.timer_start_ns;
    if (raft.role == TL_ROLE_LEADER) {
        size_t silent = 0;
        for (size_t i = 0; i < members.count; i++) {
            if (!tl_rounds_heard(standing->rounds, members.members[i].id,
                                 self->election_timeout_ns / 2)) {
                members.members[silent++] = members.members[i];
            }
        }
        members.count = silent;
        introduce_to_all(self, &members, true);
    } else if (raft.leader == 0 ||
               silence_ns >= tl_min(self->election_timeout_ns, SILENCE_MAX_NS)) {
        introduce_to_all(self, &members, true);
        introduce_to_all(self, standing->seeds, false);
        /* A node that has replaced a founder has no seeds, and at first no configuration. */
        if (members.count == 0 && self->founders->count > 1) {
            introduce_to_all(self, self->founders, false);
        }
    }
}

int64_t tl_standing_run(struct tl_standing *standing, int64_t now_ns) {
    struct tl_self *self = standing->self;
    /* A request to join that was long on its way has had it admitted once more. */
    if (self->retired && tl_io_state(standing->io).applied_index > standing->removed_index &&
        tl_io_find(standing->io, self->id).id != 0) {
        self->retired = false;
    }
    if (now_ns < standing->next_introduction_ns) {
        return standing->next_introduction_ns;
    }
    standing->next_introduction_ns =
        now_ns + (self->retired ? RETIRED_INTERVAL_NS
                                : tl_min(self->election_timeout_ns / INTRODUCTIONS_PER_TIMEOUT,
                                         INTERVAL_MAX_NS));
    if (self->retired) {
        introduce_to_all(self, &standing->members, false);
    } else if (!TL_SABOTAGED("introduction")) {
        introduce(standing, now_ns);
    }
    return standing->next_introduction_ns;
}

void tl_standing_dismiss(struct tl_standing *standing, uint64_t id) {
    struct tl_self *self = standing->self;
    struct tl_io_state raft = tl_io_state(standing->io);
    const char *address = tl_io_address(standing->io, id);
    if (address == NULL || tl_io_find(standing->io, id).id != 0 ||
        tl_io_find(standing->io, self->id).id == 0 || raft.changing || self->retired) {
        return;
    }
    struct tl_roster members;
    tl_io_roster(standing->io, &members);
    struct tl_message notice = {
        .kind = TL_MESSAGE_REMOVED, .to = id, .standing = {raft.applied_index, raft.leader}};
    tl_self_tell(self, address, notice, &members);
}

static void retire(struct tl_standing *standing, const struct tl_message *notice) {
    struct tl_self *self = standing->self;
    struct tl_io_state raft = tl_io_state(standing->io);
    uint64_t index = notice->standing.index;
    /* Otherwise the sender is behind, and has yet to hear of this node. */
    if (index < self->joined_index || index < standing->removed_index ||
        index < raft.applied_index) {
        return;
    }
    if (!self->retired) {
        tl_log(TL_LOG_WARNING, "%s: %s", self->address, tl_standing_removed);
    }
    self->retired = true;
    standing->removed_index = index;
    tl_message_roster(notice, &standing->members);
    size_t place = tl_roster_find_id(&standing->members, notice->standing.leader);
    standing->leader =
        place < standing->members.count ? standing->members.members[place].address : NULL;
}

void tl_standing_receive(struct tl_standing *standing, const struct tl_message *message) {
    if (message->kind == TL_MESSAGE_REMOVED) {
        retire(standing, message);
        return;
    }
    struct tl_roster sender;
    tl_message_roster(message, &sender);
    tl_self_note_address(standing->self, &sender.members[0]);
    tl_standing_dismiss(standing, message->from);
}
