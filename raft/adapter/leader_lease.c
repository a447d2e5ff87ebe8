#include "raft/adapter/leader_lease.h"

#include "base/number.h"
#include "base/sabotage.h"
#include "raft/adapter/library.h"

/* Of a promise. That allows for a leader's clock that is 5% slow and a follower's 5% fast. */
enum { TRUSTED_PERCENT = 90 };

static int64_t now_ns(const struct tl_self *self) {
    return self->env->boot_ns(self->env);
}

void tl_promise_inherit(struct tl_promise *promise, const struct tl_self *self) {
    if (!TL_SABOTAGED("inherited_promise")) {
        promise->inherited_until_ns = now_ns(self) + TL_PROMISE_MAX_NS;
    }
}

/* It ends before the election timer does, so it delays no failover. */
static int64_t promise_length_ns(const struct tl_self *self) {
    return tl_min(self->election_timeout_ns * 2 / 3, TL_PROMISE_MAX_NS);
}

void tl_promise_follow(struct tl_promise *promise, const struct tl_self *self,
                       const struct tl_message *probe, bool fresh, bool willing) {
    if (probe->term == promise->term && probe->probe.round < promise->round) {
        return;
    }
    promise->term = probe->term;
    promise->round = probe->probe.round;
    if (fresh) {
        promise->until_ns = tl_max(promise->until_ns, promise->inherited_until_ns);
        promise->inherited_until_ns = 0;
    }
    if (!probe->probe.asks_promise) {
        promise->until_ns = 0;
    } else if (willing) {
        promise->until_ns = tl_max(promise->until_ns, now_ns(self) + promise_length_ns(self));
    }
}

int64_t tl_promise_left_ns(const struct tl_promise *promise, const struct tl_self *self) {
    int64_t until_ns = tl_max(promise->until_ns, promise->inherited_until_ns);
    return until_ns == 0 ? 0 : tl_max(0, until_ns - now_ns(self));
}

bool tl_promise_binds(const struct tl_promise *promise, const struct tl_self *self) {
    return tl_promise_left_ns(promise, self) > 0 && !TL_SABOTAGED("promise");
}

void tl_leader_lease_begin_round(struct tl_leader_lease *lease, const struct tl_self *self,
                                 bool asks) {
    if (asks) {
        lease->asked = true;
        lease->asked_ns = now_ns(self);
    } else if (lease->asked) {
        *lease = (struct tl_leader_lease){0};
    }
}

void tl_leader_lease_count(struct tl_leader_lease *lease, size_t place,
                           const struct tl_message *ack) {
    if (lease->asked) {
        int64_t trusted_ns = (int64_t)ack->probe.promise_ns * TRUSTED_PERCENT / 100;
        lease->promises[place] = (struct tl_promise_given){ack->from, lease->asked_ns + trusted_ns};
    }
}

/* A leader that is removing itself has none: the others may be one voter, which elects itself as it
 * starts. Otherwise it counts itself, since it steps down before it votes. */
bool tl_leader_lease_holds(const struct tl_leader_lease *lease, const struct tl_self *self,
                           const struct raft *raft) {
    if (!lease->asked || raft->state != RAFT_LEADER || !tl_library_is_voter(raft, raft->id)) {
        return false;
    }
    int64_t present_ns = now_ns(self);
    size_t bound = 1;
    for (size_t i = 0; i < TL_MEMBERS_MAX; i++) {
        bound += lease->promises[i].until_ns > present_ns &&
                 tl_library_is_voter(raft, lease->promises[i].id);
    }
    return bound > tl_library_voters(raft) / 2;
}
