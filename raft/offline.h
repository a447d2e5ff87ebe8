/* A data directory whose node is not running: reading all that it holds, adopting it, and making it
 * the only member of a new cluster. Every call blocks. */
#ifndef TL_RAFT_OFFLINE_H
#define TL_RAFT_OFFLINE_H

#include "raft/replica.h"

struct tl_offline {
    const char *path; /* borrowed */
    int lock;
    bool made;     /* the directory was missing */
    char kept[40]; /* the folder to which tl_offline_bootstrap() moved the old files; or empty */
};

/* These lock the directory: one that is empty or missing, and one that a node has used. */
bool tl_offline_open_empty(struct tl_offline *offline, const char *path, struct tl_fault *fault);
bool tl_offline_open_used(struct tl_offline *offline, const char *path, struct tl_fault *fault);

/* Removes a directory that it made and that is still empty. */
void tl_offline_close(struct tl_offline *offline);

/* Of two members, the one with the later term, or else the higher index, has more of the log. */
struct tl_log_end {
    uint64_t term, index;
};

/* Gives the machine the snapshot and every later entry. A member does not know which of its last
 * entries were committed, and any of them may have been acknowledged. */
bool tl_offline_replay(const struct tl_offline *offline, struct tl_machine machine,
                       struct tl_log_end *end, struct tl_fault *fault);

struct tl_adoption {
    bool was_copy;
    bool was_claimed; /* another cluster had claimed its node's address */
};

/* If the records are sound, makes a copy the original and lifts a claim. */
bool tl_offline_adopt(const struct tl_offline *offline, struct tl_adoption *adoption,
                      struct tl_fault *fault);

/* Bootstraps a cluster of one, with new ids, whose first entry is `state`. It takes the place of
 * what the directory held in one step, so a failure or a crash leaves the old or the new member. */
bool tl_offline_bootstrap(struct tl_offline *offline, struct tl_str state, struct tl_fault *fault);

#endif
