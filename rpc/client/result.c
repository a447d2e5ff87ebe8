#include "rpc/client/result.h"

#include "base/characters.h"
#include "rpc/pack.h"

/* Reads fields, and remembers whether any was wrong, so that a decoder checks once. */
struct decoder {
    struct tl_arena *arena;
    bool failed;
};

static const msgpack_object nil = {.type = MSGPACK_OBJECT_NIL};

/* A field that is missing reads as nil. */
static const msgpack_object *field(const msgpack_object *map, const char *key) {
    const msgpack_object *found = tl_unpack_field(map, key);
    return found != NULL ? found : &nil;
}

static bool is_nil(const msgpack_object *object) {
    return object->type == MSGPACK_OBJECT_NIL;
}

static bool is_true(const msgpack_object *object) {
    return object->type == MSGPACK_OBJECT_BOOLEAN && object->via.boolean;
}

static struct tl_str get_str(struct decoder *in, const msgpack_object *object) {
    struct tl_str text = TL_STR("");
    in->failed |= !tl_unpack_str(object, &text);
    return tl_arena_copy(in->arena, text);
}

static const char *get_text_or_null(struct decoder *in, const msgpack_object *object) {
    return is_nil(object) ? NULL : get_str(in, object).data;
}

static int64_t get_int_or_zero(struct decoder *in, const msgpack_object *object) {
    int64_t value = 0;
    in->failed |= !is_nil(object) && !tl_unpack_int(object, &value);
    return value;
}

static struct tl_timestamp get_ts_or_absent(struct decoder *in, const msgpack_object *object) {
    struct tl_timestamp ts = {0};
    in->failed |= !is_nil(object) && !tl_unpack_timestamp(object, &ts.domain_id, &ts.ticks);
    return ts;
}

static msgpack_object_array get_array(struct decoder *in, const msgpack_object *object) {
    if (object->type != MSGPACK_OBJECT_ARRAY) {
        in->failed = true;
        return (msgpack_object_array){0};
    }
    return object->via.array;
}

static const char *const *get_texts(struct decoder *in, const msgpack_object *object,
                                    size_t *count) {
    msgpack_object_array array = get_array(in, object);
    const char **texts = tl_arena_alloc(in->arena, array.size, sizeof *texts);
    for (size_t i = 0; i < array.size; i++) {
        texts[i] = get_str(in, &array.ptr[i]).data;
    }
    *count = array.size;
    return texts;
}

bool tl_result_unpack_ts(struct tl_owned_result *owned, const msgpack_object *object) {
    struct tl_timestamp *ts = &owned->result.ts;
    return tl_unpack_timestamp(object, &ts->domain_id, &ts->ticks) && ts->domain_id != 0;
}

bool tl_result_unpack_read(struct tl_owned_result *owned, const msgpack_object *object) {
    const msgpack_object *ready = field(object, "ready");
    owned->result.ready = is_true(ready);
    return ready->type == MSGPACK_OBJECT_BOOLEAN && tl_result_unpack_ts(owned, field(object, "ts"));
}

bool tl_result_unpack_hold(struct tl_owned_result *owned, const msgpack_object *object) {
    const msgpack_object *hold = field(object, "hold");
    if (hold->type != MSGPACK_OBJECT_POSITIVE_INTEGER) {
        return false;
    }
    owned->result.hold = hold->via.u64;
    return tl_result_unpack_read(owned, object);
}

bool tl_result_unpack_write(struct tl_owned_result *owned, const msgpack_object *object) {
    static const char *const names[] = {
        [TL_WRITE_OPEN] = "open", [TL_WRITE_FINISHED] = "finished", [TL_WRITE_LOST] = "lost"};
    struct tl_str name = TL_STR("");
    tl_unpack_str(field(object, "state"), &name);
    for (enum tl_write_state state = TL_WRITE_OPEN; state <= TL_WRITE_LOST; state++) {
        if (tl_str_is(name, names[state])) {
            owned->result.write_state = state;
            return tl_result_unpack_ts(owned, field(object, "ts"));
        }
    }
    return false;
}

static struct tl_frontier_pair get_frontier(struct decoder *in, const msgpack_object *object) {
    struct tl_frontier_pair pair = {0};
    pair.collection = get_str(in, field(object, "name")).data;
    pair.since = get_ts_or_absent(in, field(object, "since"));
    pair.upper = get_ts_or_absent(in, field(object, "upper"));
    if (is_true(field(object, "dropped"))) {
        pair.flags = TL_FRONTIER_DROPPED;
    } else if (pair.since.domain_id == 0) {
        pair.flags = TL_FRONTIER_CONSTANT;
    } else if (pair.upper.domain_id == 0) {
        pair.flags = TL_FRONTIER_CLOSED;
    }
    return pair;
}

bool tl_result_unpack_frontiers(struct tl_owned_result *owned, const msgpack_object *object) {
    struct decoder in = {.arena = &owned->arena};
    msgpack_object_array array = get_array(&in, object);
    struct tl_frontier_pair *pairs = tl_arena_alloc(in.arena, array.size, sizeof *pairs);
    for (size_t i = 0; i < array.size; i++) {
        pairs[i] = get_frontier(&in, &array.ptr[i]);
    }
    owned->result.frontiers = pairs;
    owned->result.frontier_count = array.size;
    return !in.failed;
}

static void append_json_text(struct decoder *in, const msgpack_object *object,
                             struct tl_buf *json) {
    struct tl_str text;
    if (tl_unpack_str(object, &text)) {
        tl_text_quote_json(json, text);
    } else {
        in->failed |= !is_nil(object);
        tl_buf_printf(json, "null");
    }
}

/* An array of texts, or a map of them. That is too little to make libtideline need jansson. */
static struct tl_datum get_json(struct decoder *in, const msgpack_object *object) {
    bool is_map = object->type == MSGPACK_OBJECT_MAP;
    struct tl_buf json = {0};
    tl_buf_printf(&json, is_map ? "{" : "[");
    for (size_t i = 0; i < (is_map ? object->via.map.size : object->via.array.size); i++) {
        tl_buf_printf(&json, "%s", i > 0 ? "," : "");
        if (is_map) {
            append_json_text(in, &object->via.map.ptr[i].key, &json);
            tl_buf_printf(&json, ":");
        }
        append_json_text(in, is_map ? &object->via.map.ptr[i].val : &object->via.array.ptr[i],
                         &json);
    }
    tl_buf_printf(&json, is_map ? "}" : "]");
    struct tl_str text = tl_arena_copy(in->arena, tl_buf_str(&json));
    tl_buf_free(&json);
    return (struct tl_datum){.type = TL_DATUM_JSON, .text = text.data, .text_size = text.size};
}

static struct tl_datum get_datum(struct decoder *in, const msgpack_object *object) {
    switch (object->type) {
    case MSGPACK_OBJECT_NIL:
        return (struct tl_datum){.type = TL_DATUM_NIL};
    case MSGPACK_OBJECT_BOOLEAN:
        return (struct tl_datum){.type = TL_DATUM_BOOL, .integer = object->via.boolean};
    case MSGPACK_OBJECT_ARRAY:
    case MSGPACK_OBJECT_MAP:
        return get_json(in, object);
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        return (struct tl_datum){.type = TL_DATUM_INT, .integer = get_int_or_zero(in, object)};
    default: {
        struct tl_str text = get_str(in, object);
        return (struct tl_datum){.type = TL_DATUM_TEXT, .text = text.data, .text_size = text.size};
    }
    }
}

bool tl_result_unpack_rows(struct tl_owned_result *owned, const msgpack_object *object) {
    struct decoder in = {.arena = &owned->arena};
    struct tl_rowset *set = tl_arena_alloc(in.arena, 1, sizeof *set);
    set->tag = get_str(&in, field(object, "tag")).data;
    set->columns = get_texts(&in, field(object, "columns"), &set->column_count);
    set->notices = get_texts(&in, field(object, "notices"), &set->notice_count);
    size_t type_count;
    set->types = get_texts(&in, field(object, "types"), &type_count);
    in.failed |= type_count != set->column_count;
    const struct tl_rowset *earlier = owned->result.rows;
    if (earlier != NULL && earlier->column_count != set->column_count) {
        return false;
    }
    msgpack_object_array rows = get_array(&in, field(object, "rows"));
    /* Widths come first, so that the allocation is no larger than the message warrants. */
    for (size_t row = 0; row < rows.size; row++) {
        if (get_array(&in, &rows.ptr[row]).size != set->column_count || in.failed) {
            return false;
        }
    }
    size_t size = rows.size * set->column_count * sizeof *set->values;
    struct tl_datum *value = (void *)tl_buf_reserve(&owned->values, size);
    owned->values.size += size;
    set->values = (void *)owned->values.data;
    set->row_count = (earlier != NULL ? earlier->row_count : 0) + rows.size;
    for (size_t row = 0; row < rows.size; row++) {
        for (size_t column = 0; column < set->column_count; column++) {
            *value++ = get_datum(&in, &rows.ptr[row].via.array.ptr[column]);
        }
    }
    owned->result.rows = set;
    return !in.failed;
}

bool tl_result_unpack_status(struct tl_owned_result *owned, const msgpack_object *object) {
    struct decoder in = {.arena = &owned->arena};
    struct tl_member_status *status = tl_arena_alloc(in.arena, 1, sizeof *status);
    status->address = get_str(&in, field(object, "address")).data;
    status->role = get_str(&in, field(object, "role")).data;
    status->leader = get_text_or_null(&in, field(object, "leader"));
    status->term = get_int_or_zero(&in, field(object, "term"));
    status->members = get_texts(&in, field(object, "members"), &status->member_count);
    status->waiting = get_text_or_null(&in, field(object, "waiting"));
    status->applied_index = get_int_or_zero(&in, field(object, "applied_index"));
    status->snapshot_index = get_int_or_zero(&in, field(object, "snapshot_index"));
    const msgpack_object *lead = field(object, "clock_lead_ms");
    status->has_clock_lead = !is_nil(lead);
    status->clock_lead_ms = get_int_or_zero(&in, lead);
    status->clock_step_ms = get_int_or_zero(&in, field(object, "clock_step_ms"));
    status->version = get_text_or_null(&in, field(object, "version"));
    /* An older server does not say. Its leader is greeted, and so is found to be older. */
    const msgpack_object *serves = field(object, "serves");
    status->serves = is_nil(serves) ? strcmp(status->role, "leader") == 0 : is_true(serves);
    status->cluster = get_text_or_null(&in, field(object, "cluster"));
    if (!is_nil(field(object, "displaced"))) {
        status->displaced = get_texts(&in, field(object, "displaced"), &status->displaced_count);
    }
    if (!is_nil(field(object, "ancestors"))) {
        status->ancestors = get_texts(&in, field(object, "ancestors"), &status->ancestor_count);
    }
    owned->result.status = status;
    return !in.failed;
}

struct tl_result *tl_result_keep(const struct tl_result *result) {
    struct tl_owned_result *lent = TL_OWNER(result, struct tl_owned_result, result);
    struct tl_owned_result *kept = TL_NEW(struct tl_owned_result);
    *kept = *lent;
    lent->arena = (struct tl_arena){0};
    lent->values = (struct tl_buf){0};
    return &kept->result;
}

size_t tl_result_weight(const struct tl_result *result) {
    enum { ARENA_WEIGHT = 4096, ITEM_WEIGHT = 96 };
    size_t values = result->rows != NULL ? result->rows->row_count * result->rows->column_count : 0;
    return ARENA_WEIGHT + (result->frontier_count + values) * ITEM_WEIGHT;
}

void tl_result_release(struct tl_owned_result *owned) {
    tl_arena_free(&owned->arena);
    tl_buf_free(&owned->values);
}

void tl_result_free(struct tl_result *result) {
    if (result != NULL) {
        struct tl_owned_result *owned = TL_OWNER(result, struct tl_owned_result, result);
        tl_result_release(owned);
        free(owned);
    }
}
