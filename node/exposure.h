/* What a server's addresses and security settings must satisfy before it opens any port. */
#ifndef TL_NODE_EXPOSURE_H
#define TL_NODE_EXPOSURE_H

#include "node/config.h"

/* Looks up the names that it is to listen on, and no others. */
bool tl_exposure_check(const struct tl_config *config, struct tl_fault *fault);

#endif
