#include "rpc/client/effect.h"

#include "sql/parse.h"

enum tl_effect tl_core_examine(const char *statement, bool *leaves_trace) {
    struct tl_arena arena = {0};
    struct tl_request request = {0};
    struct tl_fault fault;
    bool parsed = tl_sql_parse(tl_str_of(statement), SIZE_MAX, &arena, &request, &fault);
    enum tl_request_kind kind = request.ticket.kind;
    bool may_open_write = kind == TL_REQUEST_NEXT && !parsed;
    enum tl_effect effect = may_open_write || (kind == TL_REQUEST_PING && !request.temporary)
                                ? TL_EFFECT_UNREPEATABLE
                                : tl_request_effect(&request);
    *leaves_trace = tl_request_leaves_trace(&request);
    tl_arena_free(&arena);
    return effect;
}
