#include "base/sabotage.h"

#include <stdlib.h>
#include <string.h>

#ifdef TL_SABOTAGE

static const char *removed;

__attribute__((constructor)) static void read_environment(void) {
    removed = getenv("TIDELINE_SABOTAGE");
}

void tl_sabotage(const char *mechanism) {
    removed = mechanism;
}

bool tl_sabotaged(const char *mechanism) {
    return removed != NULL && strcmp(removed, mechanism) == 0;
}

#endif
