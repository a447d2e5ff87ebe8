#include "timeline/api/request.h"

#define COLUMNS(...) ((const struct tl_column[]){__VA_ARGS__})
#define RULE(kind, handler, tag, label, needs, lifetime, node, effect, ...) \
    {tag,                                                                   \
     label,                                                                 \
     TL_NEEDS_##needs,                                                      \
     TL_LIFETIME_##lifetime,                                                \
     TL_RUNS_ON_##node,                                                     \
     TL_EFFECT_##effect,                                                    \
     TL_COLUMNS(COLUMNS(__VA_ARGS__))},
const struct tl_request_rule tl_request_rules[] = {TL_REQUEST_KIND_LIST(RULE)};

enum tl_effect tl_request_effect(const struct tl_request *request) {
    enum tl_request_kind kind = request->ticket.kind;
    if (request->temporary) {
        return TL_EFFECT_CREATES_TEMPORARY;
    }
    /* A repeat of a FROM would fail on the upper that it has set itself. */
    for (size_t i = 0; i < request->report_count; i++) {
        if (request->reports[i].from != NULL) {
            return TL_EFFECT_UNREPEATABLE;
        }
    }
    if (request->or_advance || (kind == TL_REQUEST_RESTART_DOMAIN && request->branch != 0)) {
        return TL_EFFECT_READS_OR_RISES;
    }
    /* Without a token a repeat would open a second write, and each `hello` with a lease is an
     * attempt that only its client may number. */
    bool opens_write = tl_request_lacks_token(request);
    bool takes_lease = request->hello != NULL && request->hello->lease_ms != 0;
    return opens_write || takes_lease ? TL_EFFECT_UNREPEATABLE : tl_request_rules[kind].effect;
}

bool tl_request_leaves_trace(const struct tl_request *request) {
    enum tl_effect effect = tl_request_effect(request);
    return effect == TL_EFFECT_UNREPEATABLE ||
           (effect == TL_EFFECT_READS_OR_RISES && !tl_request_is_mergeable(request) &&
            tl_request_rules[request->ticket.kind].lifetime == TL_LIFETIME_LASTING);
}
