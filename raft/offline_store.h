/* The records of a locked directory, read and written with no loop and no replica. */
#ifndef TL_RAFT_OFFLINE_STORE_H
#define TL_RAFT_OFFLINE_STORE_H

#include "raft/offline.h"

/* Fills an empty directory with a cluster of one whose first entry is `state`. */
bool tl_offline_store_create(const char *directory, struct tl_str state, struct tl_fault *fault);

bool tl_offline_store_adopt(const char *directory, struct tl_adoption *adoption,
                            struct tl_fault *fault);

#endif
