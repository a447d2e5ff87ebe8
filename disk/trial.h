/* Tries an LMDB file before it is used. A child process does it, because a sector that cannot be
 * read kills whoever has it mapped. */
#ifndef TL_DISK_TRIAL_H
#define TL_DISK_TRIAL_H

#include "base/error.h"

/* A file that merely cannot be opened passes, and the caller then learns why. It fails with
 * `unavailable` for damage, and with `limit_exceeded` if no process can be started. */
bool tl_trial_pass(const char *path, const char *remedy, struct tl_fault *fault);

#endif
