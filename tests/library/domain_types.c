/* Compiles as it is. With one of the MIX_ macros it mixes two domains' types, and must not. */
#include <tideline.h>

TL_DOMAIN_TYPE(lsn)
TL_DOMAIN_TYPE(millis)

enum tl_code use_both(struct tl_client *client, struct lsn_domain pg, struct millis_domain clock);

enum tl_code use_both(struct tl_client *client, struct lsn_domain pg, struct millis_domain clock) {
    enum tl_code code;
    int order;
    struct lsn commit = lsn_at(pg, 0x16B374D848);
    struct millis now = millis_ts(client, clock, NULL, NULL, &code);
#if defined(MIX_ARGUMENT)
    return millis_finalize(client, NULL, commit, NULL);
#elif defined(MIX_COMPARISON)
    return lsn_compare(commit, now, &order);
#elif defined(MIX_RESULT)
    now = lsn_ts(client, pg, "pg", NULL, &code);
#elif defined(MIX_DOMAIN)
    now = millis_ts(client, pg, NULL, NULL, &code);
#endif
    lsn_compare(commit, commit, &order);
    return millis_finalize(client, NULL, now, NULL);
}
