#include "cli/rowbinary.h"

#include <endian.h>
#include <jansson.h>
#include <stdio.h>

#include "base/codec.h"
#include "oracle/time/type.h"

#define NULLABLE "Nullable("

/* Counts and the sizes of strings are LEB128 there too. */
void tl_rowbinary_header(const struct tl_rowset *rows, struct tl_buf *out) {
    tl_put_uint(out, rows->column_count);
    for (size_t i = 0; i < rows->column_count; i++) {
        tl_put_bytes(out, tl_str_of(rows->columns[i]));
    }
    for (size_t i = 0; i < rows->column_count; i++) {
        tl_put_bytes(out, tl_str_of(rows->types[i]));
    }
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static void put_int64(struct tl_buf *out, int64_t value) {
    uint64_t little = htole64((uint64_t)value);
    tl_buf_append(out, &little, sizeof little);
}

static void put_flag(struct tl_buf *out, bool flag) {
    tl_buf_append(out, &(char){(char)flag}, 1);
}

/* A time comes as its text, which says exactly one tick. */
static bool put_time(const char *type, const char *text, struct tl_buf *out,
                     struct tl_fault *fault) {
    struct tl_text name;
    struct tl_timestamp ts;
    snprintf(name.text, sizeof name.text, "%.*s)", (int)strcspn(type, ")"), type);
    if (tl_timestamp_parse((struct tl_time_domain){.id = 1, .type = name.text}, text, &ts) !=
        TL_OK) {
        return TL_FAIL(fault, INVALID_ARGUMENT, "cannot export %s as %s: %s", text, name.text,
                       tl_last_error()->message);
    }
    put_int64(out, ts.ticks);
    return true;
}

/* An Array(String), or a Tuple of Nullable(String). */
static void put_json(const struct tl_datum *value, struct tl_buf *out) {
    json_t *json = json_loadb(value->text, value->text_size, 0, NULL);
    TL_ASSERT(json != NULL); /* the library wrote it */
    json_t *item;
    if (json_is_array(json)) {
        tl_put_uint(out, json_array_size(json));
    }
    size_t index;
    json_array_foreach(json, index, item) {
        tl_put_bytes(out, (struct tl_str){json_string_value(item), json_string_length(item)});
    }
    const char *key;
    json_object_foreach(json, key, item) {
        put_flag(out, json_is_null(item));
        if (!json_is_null(item)) {
            tl_put_bytes(out, (struct tl_str){json_string_value(item), json_string_length(item)});
        }
    }
    json_decref(json);
}

bool tl_rowbinary_value(const char *type, const struct tl_datum *value, struct tl_buf *out,
                        struct tl_fault *fault) {
    if (starts_with(type, NULLABLE)) {
        put_flag(out, value->type == TL_DATUM_NIL);
        type += strlen(NULLABLE);
    } else if (value->type == TL_DATUM_NIL) {
        return TL_FAIL(fault, INVALID_ARGUMENT, "cannot export a null as %s", type);
    }
    if (value->type == TL_DATUM_TEXT && starts_with(type, "DateTime64(")) {
        return put_time(type, value->text, out, fault);
    }
    if (value->type == TL_DATUM_TEXT) {
        tl_put_bytes(out, (struct tl_str){value->text, value->text_size});
    } else if (value->type == TL_DATUM_JSON) {
        put_json(value, out);
    } else if (value->type == TL_DATUM_INT) {
        put_int64(out, value->integer);
    } else if (value->type == TL_DATUM_BOOL) {
        put_flag(out, value->integer != 0);
    }
    return true;
}
