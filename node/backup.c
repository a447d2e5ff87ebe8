/* Hands out a copy of the committed image, a piece at a time. */
#include "node/host.h"

bool tl_backup_run(struct tl_link *link, struct tl_errand *errand) {
    (void)link;
    return TL_FAIL(errand->fault, INVALID_ARGUMENT, "this version has no backup");
}

void tl_backup_forget(struct tl_link *link) {
    link->backup = NULL;
}
