#include "disk/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mem.h"
#include "disk/pages.h"

enum { TRIAL_SECONDS_MAX = 300 };

static void end_trial(int signal_number) {
    (void)signal_number;
    _exit(EXIT_FAILURE);
}

/* A lock that another thread held at the fork is never released here, be it the allocator's or a
 * preloaded library's. So the parent opens, maps and allocates all that this needs. */
static _Noreturn void run_trial(struct tl_str file, bool *claimed) {
    static const int fatal[] = {SIGBUS, SIGALRM};
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    for (size_t i = 0; i < TL_COUNT(fatal); i++) {
        sigaction(fatal[i], &(struct sigaction){.sa_handler = end_trial}, NULL);
    }
    alarm(TRIAL_SECONDS_MAX);
    closefrom(STDERR_FILENO + 1); /* or a running node's sockets and locks would outlive it here */
    _exit(tl_pages_are_sound(file, claimed) ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* Touches no page. Returns MAP_FAILED for a file that is empty or cannot be opened. */
static void *map_file(const char *path, size_t *size) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return MAP_FAILED;
    }
    struct stat file;
    *size = fstat(descriptor, &file) == 0 ? (size_t)file.st_size : 0;
    void *bytes = mmap(NULL, *size, PROT_READ, MAP_SHARED, descriptor, 0);
    close(descriptor);
    return bytes;
}

bool tl_trial_pass(const char *path, const char *remedy, struct tl_fault *fault) {
    size_t size = 0;
    void *bytes = map_file(path, &size);
    if (bytes == MAP_FAILED) {
        return true;
    }
    bool *claimed = tl_alloc(tl_pages_count_max(size), sizeof *claimed);
    pid_t child = fork();
    if (child == 0) {
        run_trial((struct tl_str){bytes, size}, claimed);
    }
    int cause = errno;
    free(claimed);
    munmap(bytes, size);
    if (child < 0) {
        return TL_FAIL(fault, LIMIT_EXCEEDED, "cannot start a process to check %s: %s", path,
                       strerror(cause));
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status == 0 ||
           TL_FAIL(fault, UNAVAILABLE, "%s is damaged: its pages cannot be read. %s", path, remedy);
}
