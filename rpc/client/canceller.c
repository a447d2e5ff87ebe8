#include "rpc/client/canceller.h"

#include <errno.h>

#include "base/mem.h"
#include "rpc/client/tideline.h"

struct tl_canceller *tl_canceller_new(void) {
    struct tl_canceller *canceller = TL_NEW(struct tl_canceller);
    sem_init(&canceller->wake, 0, 0);
    atomic_init(&canceller->cancelled, false);
    return canceller;
}

void tl_canceller_free(struct tl_canceller *canceller) {
    if (canceller != NULL) {
        sem_destroy(&canceller->wake);
        free(canceller);
    }
}

void tl_cancel(struct tl_canceller *canceller) {
    int interrupted_errno = errno;
    atomic_store(&canceller->cancelled, true);
    sem_post(&canceller->wake);
    errno = interrupted_errno;
}

void tl_canceller_reset(struct tl_canceller *canceller) {
    atomic_store(&canceller->cancelled, false);
}
