/* The data directory itself: creating it durably, and keeping other nodes out. */
#ifndef TL_RAFT_STORAGE_DIRECTORY_H
#define TL_RAFT_STORAGE_DIRECTORY_H

#include "base/error.h"

/* Creates `path` and its parents if they are missing, and locks it. Returns the descriptor that
 * holds the lock, or -1 with `fault`. */
int tl_directory_lock(const char *path, struct tl_fault *fault);
void tl_directory_unlock(int descriptor);

/* Makes the names in a directory durable. Returns false with errno. */
bool tl_directory_sync(const char *path);

/* Root may work for a service's user, and so gives what it makes to the owner of `directory`.
 * Returns false with errno. */
bool tl_directory_give(int directory, const char *name);

#endif
