#include "rpc/client/tideline.h"

const char *tl_library_version(void) {
    return TL_VERSION;
}
