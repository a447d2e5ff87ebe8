#include "rpc/client/effect.h"

#include "sql/parse.h"

#define EFFECT(kind, handler, tag, label, needs, lifetime, node, effect, ...) TL_EFFECT_##effect,
static const enum tl_core_effect effects[] = {TL_REQUEST_KIND_LIST(EFFECT)};

enum tl_core_effect tl_core_effect_of(const char *statement) {
    struct tl_arena arena = {0};
    struct tl_request request = {0};
    struct tl_fault fault;
    bool parsed = tl_sql_parse(tl_str_of(statement), SIZE_MAX, &arena, &request, &fault);
    tl_arena_free(&arena);
    enum tl_request_kind kind = request.ticket.kind;
    if (request.temporary && kind != TL_REQUEST_SET) {
        return TL_EFFECT_CREATES_TEMPORARY;
    }
    /* A next_ts() FOR has no token, so a repeat would open a second write. */
    bool may_open_write = kind == TL_REQUEST_NEXT && (request.tracked || !parsed);
    return may_open_write || kind == TL_REQUEST_PING ? TL_EFFECT_UNREPEATABLE : effects[kind];
}
