/* Preloaded, it holds up the child process in which base/disk/trial.c checks a file.
 *
 * The child makes a file named by its process id in the folder TIDELINE_HELD_CHECKS, and waits
 * until that is deleted. While the folder has a file `no-fork`, there is no child. While it has
 * `no-second-port`, a node that has two ports stops short of the end of its start. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum { POLL_US = 2000 };

static void name_file(char path[PATH_MAX], const char *name) {
    snprintf(path, PATH_MAX, "%s/%s", getenv("TIDELINE_HELD_CHECKS"), name);
}

static void await_deletion(const char *path) {
    while (access(path, F_OK) == 0) {
        usleep(POLL_US);
    }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */

EXPORTED pid_t fork(void) {
    char path[PATH_MAX];
    name_file(path, "no-fork");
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
    await_deletion(path);
}

EXPORTED int listen(int descriptor, int backlog) {
    static int ports;
    if (++ports == 2) {
        char path[PATH_MAX];
        name_file(path, "no-second-port");
        await_deletion(path);
    }
    __typeof__(listen) *next;
    *(void **)&next = dlsym(RTLD_NEXT, "listen");
    return next(descriptor, backlog);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
