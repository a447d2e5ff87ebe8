#include "base/disk/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/disk/pages.h"
#include "base/thread.h"

enum { TRIAL_SECONDS_MAX = 300 };

enum verdict { NO_VERDICT, SOUND, DAMAGED };

/* The memory that the child shares with its parent. An exit status could not carry the verdict: a
 * sanitizer has statuses of its own, and a program that inherits an ignored SIGCHLD gets none. */
struct findings {
    volatile enum verdict verdict;
    bool claimed[];
};

static struct findings *findings_of_child; /* set in the child alone */

static _Noreturn void conclude(enum verdict verdict) {
    findings_of_child->verdict = verdict;
    _exit(EXIT_SUCCESS);
}

static void on_bus_error(int number, siginfo_t *details, void *context) {
    (void)number;
    (void)context;
    bool is_fault = details->si_code > 0; /* and not sent by a process */
    if (is_fault) {
        conclude(DAMAGED);
    }
}

/* A lock that another thread held at the fork is never released here, be it the allocator's or a
 * preloaded library's. So the parent opens, maps and allocates all that this needs. */
static _Noreturn void run_trial(struct tl_str file, struct findings *findings, pid_t parent) {
    findings_of_child = findings;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) {
        conclude(NO_VERDICT);
    }
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
              NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t heeded;
    sigemptyset(&heeded);
    sigaddset(&heeded, SIGBUS);
    sigaddset(&heeded, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &heeded, NULL);
    alarm(TRIAL_SECONDS_MAX);
    closefrom(STDERR_FILENO + 1); /* or a running node's sockets and locks would outlive it here */
    conclude(tl_pages_are_sound(file, findings->claimed) ? SOUND : DAMAGED);
}

/* Returns why there is no verdict, in case there is none. */
static const char *try_in_child(struct tl_str file, struct findings *findings) {
    /* Ctrl-C and systemd signal every process of the group. The child is born deaf to that, so it
     * neither dies of it nor runs the parent's handlers. */
    sigset_t before = tl_block_signals();
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        run_trial(file, findings, parent);
    }
    int cause = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (child < 0) {
        return strerror(cause);
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    if (!WIFSIGNALED(status)) {
        return "it ended early";
    }
    return WTERMSIG(status) == SIGALRM ? "it took too long" : strsignal(WTERMSIG(status));
}

/* Without a verdict, it sets `hindrance`. */
static enum verdict try_file(int descriptor, size_t size, const char **hindrance) {
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    if (bytes == MAP_FAILED) {
        *hindrance = strerror(errno);
        return NO_VERDICT;
    }
    enum verdict verdict = NO_VERDICT;
    size_t shared_size = sizeof(struct findings) + tl_pages_count_max(size) * sizeof(bool);
    struct findings *findings =
        mmap(NULL, shared_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (findings == MAP_FAILED) {
        *hindrance = strerror(errno);
    } else {
        *hindrance = try_in_child((struct tl_str){bytes, size}, findings);
        verdict = findings->verdict;
        munmap(findings, shared_size);
    }
    munmap(bytes, size);
    return verdict;
}

bool tl_trial_pass(const char *path, const char *remedy, struct tl_fault *fault) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return true;
    }
    enum verdict verdict = SOUND;
    const char *hindrance = "";
    struct stat file;
    if (fstat(descriptor, &file) == 0 && S_ISREG(file.st_mode) && file.st_size > 0) {
        verdict = try_file(descriptor, (size_t)file.st_size, &hindrance);
    }
    close(descriptor);
    if (verdict == NO_VERDICT) {
        return TL_FAIL(fault, LIMIT_EXCEEDED,
                       "the process that checks %s gave no verdict: %s. The file may well be "
                       "sound: see whether this machine lacks memory or processes, and try again",
                       path, hindrance);
    }
    return verdict == SOUND ||
           TL_FAIL(fault, UNAVAILABLE, "%s is damaged: its pages cannot be read. %s", path, remedy);
}
