/* The inside of a canceller, which the call that has it sleeps on. */
#ifndef TL_RPC_CLIENT_CANCELLER_H
#define TL_RPC_CLIENT_CANCELLER_H

#include <semaphore.h>
#include <stdatomic.h>

/* sem_post() is safe in a signal handler, and condition variables are not. */
struct tl_canceller {
    sem_t wake;
    atomic_bool cancelled;
};

#endif
