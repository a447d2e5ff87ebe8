#include "disk/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "disk/pages.h"

enum { TRIAL_SECONDS_MAX = 300 };

static void end_trial(int signal_number) {
    (void)signal_number;
    _exit(EXIT_FAILURE);
}

static _Noreturn void run_trial(const char *path) {
    static const int fatal[] = {SIGBUS, SIGALRM};
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    for (size_t i = 0; i < TL_COUNT(fatal); i++) {
        sigaction(fatal[i], &(struct sigaction){.sa_handler = end_trial}, NULL);
    }
    alarm(TRIAL_SECONDS_MAX);
    closefrom(STDERR_FILENO + 1); /* or a running node's sockets and locks would outlive it here */

    struct stat file;
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0 || fstat(descriptor, &file) != 0) {
        _exit(EXIT_SUCCESS);
    }
    size_t size = (size_t)file.st_size;
    const char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    bool passes = bytes == MAP_FAILED || tl_pages_are_sound((struct tl_str){bytes, size});
    _exit(passes ? EXIT_SUCCESS : EXIT_FAILURE);
}

bool tl_trial_pass(const char *path, const char *remedy, struct tl_fault *fault) {
    pid_t child = fork();
    if (child == 0) {
        run_trial(path);
    }
    if (child < 0) {
        return TL_FAIL(fault, LIMIT_EXCEEDED, "cannot start a process to check %s: %s", path,
                       strerror(errno));
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status == 0 ||
           TL_FAIL(fault, UNAVAILABLE, "%s is damaged: its pages cannot be read. %s", path, remedy);
}
