#include "history/guard.h"

#include <setjmp.h>
#include <signal.h>
#include <stddef.h>

static _Thread_local sigjmp_buf *volatile way_out;

static void on_bus_error(int number, siginfo_t *details, void *context) {
    (void)context;
    bool is_fault = details->si_code > 0; /* and not sent by a process */
    if (way_out != NULL && is_fault) {
        siglongjmp(*way_out, 1);
    }
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    (void)raise(number);
}

void tl_guard_prepare(void) {
    /* With SA_NODEFER a jump has no mask to restore, which saves a system call in every use. */
    sigaction(
        SIGBUS,
        &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_NODEFER},
        NULL);
    sigset_t bus;
    sigemptyset(&bus);
    sigaddset(&bus, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &bus, NULL);
}

bool tl_guarded(void (*run)(void *), void *argument) {
    sigjmp_buf here;
    if (sigsetjmp(here, 0) != 0) {
        way_out = NULL;
        return false;
    }
    way_out = &here;
    run(argument);
    way_out = NULL;
    return true;
}
