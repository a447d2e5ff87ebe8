/* The public functions that need no connection. */
#include <inttypes.h>

#include "rpc/client/failure.h"

const char *tl_library_version(void) {
    return TL_VERSION;
}

enum tl_code tl_check_domain(struct tl_timestamp ts, uint32_t domain_id) {
    if (ts.domain_id == 0 || domain_id == 0) {
        return TL_REFUSE(DOMAIN_MISMATCH, "the timestamp or its domain is absent: check the code "
                                          "of the call that should have given it");
    }
    if (ts.domain_id != domain_id) {
        return TL_REFUSE(DOMAIN_MISMATCH,
                         "a timestamp of time domain %" PRIu32
                         " stands where one of domain %" PRIu32 " belongs: domains never mix",
                         ts.domain_id, domain_id);
    }
    return TL_OK;
}

enum tl_code tl_compare(struct tl_timestamp a, struct tl_timestamp b, int *order) {
    enum tl_code code = tl_check_domain(b, a.domain_id);
    *order = code == TL_OK ? (a.ticks > b.ticks) - (a.ticks < b.ticks) : 0;
    return code;
}
