#include "timeline/api/request_kinds.h"

#define COLUMNS(...) ((const struct tl_column[]){__VA_ARGS__})
#define RULE(kind, handler, tag, label, needs, lifetime, node, effect, ...) \
    {tag,                                                                   \
     label,                                                                 \
     TL_NEEDS_##needs,                                                      \
     TL_LIFETIME_##lifetime,                                                \
     TL_RUNS_ON_##node,                                                     \
     TL_COLUMNS(COLUMNS(__VA_ARGS__))},
const struct tl_request_rule tl_request_rules[] = {TL_REQUEST_KIND_LIST(RULE)};
