/* Tries an LMDB file before it is used. A child process does it, because a sector that cannot be
 * read kills whoever has it mapped. */
#ifndef TL_BASE_DISK_TRIAL_H
#define TL_BASE_DISK_TRIAL_H

#include "base/error.h"

/* A file that is empty or merely cannot be opened passes, and the caller then learns why.
 *
 * It fails with `unavailable` and the remedy only if the check itself has found damage. If the
 * check could not start or did not finish, nothing is known of the file: that is `limit_exceeded`.
 * A signal that asks the program to stop does not end the check, but the program's end does. */
bool tl_trial_pass(const char *path, const char *remedy, struct tl_fault *fault);

#endif
