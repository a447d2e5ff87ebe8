#include "raft/adapter/guards.h"

#include "base/sabotage.h"

/* The last configuration in memory up to `index`, or 0. */
static raft_index find_change(const struct raft *raft, raft_index index) {
    const struct raft_entry *entry;
    while ((entry = tl_library_entry(raft, index)) != NULL && entry->type != RAFT_CHANGE) {
        index--;
    }
    return entry != NULL ? index : 0;
}

static void note_index(struct raft *raft, raft_index index) {
    bool applied = index <= raft->last_applied;
    raft->configuration_uncommitted_index = applied ? 0 : index;
    if (applied) {
        raft->configuration_index = index;
    }
}

/* 1. Restart. The library takes the last configuration that it loads for a committed one. */

void tl_configuration_guards_started(struct raft *raft) {
    raft_index index = find_change(raft, raft_last_index(raft));
    if (index != 0 && !TL_SABOTAGED("roster_restart")) {
        note_index(raft, index);
    }
}

/* 2. Install. The library goes on waiting for a configuration that a snapshot has replaced. */

void tl_configuration_guards_installed(struct raft *raft) {
    if (!TL_SABOTAGED("roster_install")) {
        raft->configuration_uncommitted_index = 0;
    }
}

/* 3. Rollback. The library goes back to the last configuration that it applied. That may have been
 * compacted, on which it crashes, and a later one may remain in the log. */

static raft_term term_at(const struct raft *raft, raft_index index) {
    if (index == raft->log.snapshot.last_index) {
        return raft->log.snapshot.last_term;
    }
    const struct raft_entry *entry = tl_library_entry(raft, index);
    return entry != NULL ? entry->term : 0;
}

/* The index from which this message will make the library truncate its log, or 0. */
static raft_index first_conflict(const struct raft *raft, const struct tl_message *append) {
    raft_index index = append->append.previous_index;
    if (append->term < raft->current_term || term_at(raft, index) != append->append.previous_term) {
        return 0;
    }
    struct tl_reader in = {.rest = append->payload};
    for (uint64_t i = 0; i < append->append.count; i++) {
        raft_term own = term_at(raft, ++index);
        if (own != tl_get_entry(&in).term) {
            return own != 0 && index > raft->commit_index ? index : 0;
        }
    }
    return 0;
}

void tl_configuration_guards_roll_back(struct raft *raft, struct tl_storage *store,
                                       const struct tl_message *append) {
    if (raft->configuration_uncommitted_index == 0 || TL_SABOTAGED("roster_rollback")) {
        return;
    }
    raft_index conflict = first_conflict(raft, append);
    if (conflict == 0 || conflict > raft->configuration_uncommitted_index) {
        return;
    }
    struct tl_configuration conf;
    raft_index index = find_change(raft, conflict - 1);
    if (index != 0) {
        tl_configuration_from_entry(&conf, tl_library_str(tl_library_entry(raft, index)->buf));
    } else {
        struct tl_stored stored;
        if (!tl_storage_read_snapshot(store, &stored)) {
            return;
        }
        conf = stored.snapshot.conf;
        index = stored.snapshot.conf_index;
        tl_stored_free(&stored);
    }
    raft_configuration_close(&raft->configuration);
    raft->configuration = tl_configuration_to_library(&conf);
    note_index(raft, index);
}

/* 4. Learner's vote. The library refuses to vote until it has heard of its own promotion, which it
 * can hear only from a leader, who may need that vote. A candidate asks only those whom it counts
 * (section 4.1). A learner also never times out, so it refuses for ever for a departed leader. */

void tl_configuration_guards_ticked(struct raft *raft, raft_time now_ms) {
    if (raft->state == RAFT_FOLLOWER && !TL_SABOTAGED("learner_timeout") &&
        now_ms >= raft->election_timer_start + raft->follower_state.randomized_election_timeout) {
        const struct raft_server *own = tl_library_member(raft, raft->id);
        if (own == NULL || own->role != RAFT_VOTER) {
            raft->follower_state.current_leader.id = 0;
        }
    }
}

int *tl_configuration_guards_enfranchise(struct raft *raft) {
    struct raft_server *own = tl_library_member(raft, raft->id);
    if (own == NULL || own->role != RAFT_STANDBY || TL_SABOTAGED("learner_vote")) {
        return NULL;
    }
    own->role = RAFT_VOTER;
    return &own->role;
}

/* 5. Sole voter's term. The library lets a sole voter lead again in the term that it had. If it
 * lost an entry that a learner has, it then writes another with the same index and term. */

void tl_configuration_guards_elected(struct raft *raft, struct tl_storage *store) {
    if (tl_library_voters(raft) == 1 && !TL_SABOTAGED("sole_term")) {
        raft->current_term++;
        raft->voted_for = raft->id;
        tl_storage_write_vote(store, raft->current_term, raft->id);
    }
}

/* 6. Snapshot. The library stores its latest configuration, which may yet be rolled back. */

bool tl_configuration_guards_may_snapshot(const struct raft *raft) {
    return raft->configuration_uncommitted_index == 0 || TL_SABOTAGED("roster_snapshot");
}
