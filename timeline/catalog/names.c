#include "timeline/catalog/names.h"

bool tl_name_is_valid(struct tl_str name) {
    return name.size > 0 && name.size <= TL_NAME_SIZE_MAX &&
           memchr(name.data, '\0', name.size) == NULL && tl_utf8_valid(name);
}

bool tl_name_check(struct tl_call *call, const char *kind, struct tl_str name) {
    if (name.size > TL_NAME_SIZE_MAX) {
        return TL_REFUSE(call, LIMIT_EXCEEDED, "%s name may have at most %d bytes, not %zu", kind,
                         TL_NAME_SIZE_MAX, name.size);
    }
    return tl_name_is_valid(name) ||
           TL_REFUSE(call, INVALID_ARGUMENT, "%s name must be UTF-8, not empty, and without NUL",
                     kind);
}

static bool is_plain(struct tl_str name) {
    for (size_t i = 0; i < name.size; i++) {
        char c = name.data[i];
        bool inner = i > 0 && ((c >= '0' && c <= '9') || c == '.');
        if (!inner && c != '_' && (c < 'a' || c > 'z')) {
            return false;
        }
    }
    return true;
}

const char *tl_name_quoted(struct tl_engine *engine, struct tl_str name) {
    if (is_plain(name)) {
        return tl_arena_copy(&engine->arena, name).data;
    }
    char *quoted = tl_arena_alloc(&engine->arena, 2 * name.size + 3, 1);
    char *end = quoted;
    *end++ = '"';
    for (size_t i = 0; i < name.size; i++) {
        *end++ = name.data[i];
        if (name.data[i] == '"') {
            *end++ = '"';
        }
    }
    *end = '"';
    return quoted;
}

void tl_name_unknown(struct tl_call *call, const char *kind, const char *keyword,
                     struct tl_str name) {
    struct tl_engine *engine = call->engine;
    if (tl_name_check(call, tl_arena_format(&engine->arena, "a %s", kind), name)) {
        const char *rest = strcmp(keyword, "TIME DOMAIN") == 0 ? " (TYPE ...)"
                           : strcmp(keyword, "HOLD") == 0      ? " ON (...)"
                                                               : "";
        tl_fault_set(&engine->fault, TL_FAULT_UNKNOWN_OBJECT,
                     "%s \"%.*s\" does not exist; to make it, run CREATE %s %s%s", kind,
                     TL_SHOWN(name), keyword, tl_name_quoted(engine, name), rest);
    }
}

void tl_name_going(struct tl_call *call, const char *kind, struct tl_str name) {
    tl_fault_set(&call->engine->fault, TL_FAULT_UNKNOWN_OBJECT, "%s \"%.*s\" is being dropped",
                 kind, TL_SHOWN(name));
}

bool tl_name_not_free(struct tl_call *call, const char *kind) {
    return TL_REFUSE(call, DUPLICATE_OBJECT, "%s \"%.*s\" is being dropped; try again in a moment",
                     kind, TL_SHOWN(call->request->name));
}

static bool skip(struct tl_call *call, const char *kind, const char *reason) {
    struct tl_engine *engine = call->engine;
    engine->reply.notice = tl_arena_format(&engine->arena, "%s \"%.*s\" %s, skipping", kind,
                                           TL_SHOWN(call->request->name), reason);
    tl_need_everything(engine);
    return true;
}

bool tl_name_differs(struct tl_call *call, const char *kind, const char *option,
                     const char *value) {
    return TL_REFUSE(
        call, DUPLICATE_OBJECT,
        "%s \"%.*s\" already exists, but differs from this statement: it %s%s %s; change or "
        "drop it, or choose another name",
        kind, TL_SHOWN(call->request->name), option != NULL ? "has " : "is",
        option != NULL ? option : "", value != NULL ? value : "NONE");
}

bool tl_name_taken(struct tl_call *call, const char *kind) {
    if (call->request->lenient) {
        return skip(call, kind, "already exists");
    }
    return TL_REFUSE(call, DUPLICATE_OBJECT,
                     "%s \"%.*s\" already exists; choose another name, or add IF NOT EXISTS", kind,
                     TL_SHOWN(call->request->name));
}

bool tl_name_missing(struct tl_call *call, const char *kind) {
    if (call->request->lenient) {
        return skip(call, kind, "does not exist");
    }
    return TL_REFUSE(call, UNKNOWN_OBJECT,
                     "%s \"%.*s\" does not exist; check the name, or add IF EXISTS", kind,
                     TL_SHOWN(call->request->name));
}

void *tl_names_copy(struct tl_names names, size_t head_size) {
    size_t size = head_size + names.count * sizeof *names.items;
    for (size_t i = 0; i < names.count; i++) {
        size += names.items[i].size;
    }
    char *copy = tl_alloc(size, 1);
    struct tl_str *items = (void *)(copy + head_size);
    char *text = (char *)(items + names.count);
    for (size_t i = 0; i < names.count; i++) {
        items[i].size = names.items[i].size;
        items[i].data = memcpy(text, names.items[i].data, items[i].size);
        text += items[i].size;
    }
    return copy;
}

static struct tl_str put_text(char **end, struct tl_str text) {
    if (text.size > 0) {
        text.data = memcpy(*end, text.data, text.size);
        *end += text.size;
    }
    return text;
}

struct tl_request *tl_request_copy(const struct tl_request *request) {
    TL_ASSERT(request->time == NULL || request->time->form == TL_TIME_PAIR);
    size_t fixed = sizeof *request + (request->time != NULL ? sizeof *request->time : 0);
    size_t head = fixed + request->name.size + request->token_text.size + request->guard.name.size;
    head += -head % _Alignof(struct tl_str);
    char *bytes = tl_names_copy(request->names, head);
    struct tl_request *copy = memcpy(bytes, request, sizeof *request);
    char *end = bytes + fixed;
    if (request->time != NULL) {
        copy->time = memcpy(copy + 1, request->time, sizeof *request->time);
    }
    copy->name = put_text(&end, request->name);
    copy->token_text = put_text(&end, request->token_text);
    copy->guard.name = put_text(&end, request->guard.name);
    copy->names.items = (void *)(bytes + head);
    return copy;
}
