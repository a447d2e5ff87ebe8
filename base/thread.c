#include "base/thread.h"

sigset_t tl_block_signals(void) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

int tl_thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t before = tl_block_signals();
    int cause = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause;
}
