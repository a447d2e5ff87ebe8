/* Preloaded, it holds up the child process in which disk/trial.c checks a file.
 *
 * The child makes a file named by its process id in the folder TIDELINE_HELD_CHECKS, and waits
 * until that is deleted. While the folder has a file `no-fork`, there is no child. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum { POLL_US = 2000 };

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */

EXPORTED pid_t fork(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/no-fork", getenv("TIDELINE_HELD_CHECKS"));
    if (access(path, F_OK) == 0) {
        errno = EAGAIN;
        return -1;
    }
    __typeof__(fork) *next;
    *(void **)&next = dlsym(RTLD_NEXT, "fork");
    return next();
}

/* The child calls this last before it reads the file. */
EXPORTED void closefrom(int lowest) {
    close_range((unsigned)lowest, UINT_MAX, 0);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d", getenv("TIDELINE_HELD_CHECKS"), getpid());
    close(creat(path, 0600));
    while (access(path, F_OK) == 0) {
        usleep(POLL_US);
    }
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
