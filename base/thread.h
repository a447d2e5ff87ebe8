/* Helper threads. */
#ifndef TL_BASE_THREAD_H
#define TL_BASE_THREAD_H

#include <pthread.h>

/* Starts a thread that blocks every signal, so handlers run only on the threads that expect them.
 * Returns 0 or an errno. */
int tl_thread_start(pthread_t *thread, void *(*run)(void *), void *argument);

#endif
