/* Helper threads. */
#ifndef TL_BASE_THREAD_H
#define TL_BASE_THREAD_H

#include <pthread.h>
#include <signal.h>

/* Blocks every signal in the calling thread, and returns the mask that it had. */
sigset_t tl_block_signals(void);

/* Starts a thread that blocks every signal, so handlers run only on the threads that expect them.
 * Returns 0 or an errno. */
int tl_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
