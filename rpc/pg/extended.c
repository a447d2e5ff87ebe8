/* The extended protocol: Parse, Bind, Describe, Execute and Close.
 *
 * A prepared statement is kept as text, and parsed again with the values of each Execute. So a
 * parameter is never spliced into a statement, and obeys the rules of a literal in its place. */
#include "rpc/pg/state.h"

enum {
    FORMAT_BINARY = 1,
    COLUMNS_MAX = 64, /* the bits of a portal's `binary` */
};

#define NULL_LENGTH UINT32_MAX

/* A list of 16-bit or 32-bit numbers after their count, still encoded. */
struct list {
    struct tl_str bytes;
    size_t count, width;
};

static struct list get_list(struct tl_reader *in, size_t width) {
    size_t count = tl_pg_get_16(in);
    struct tl_str bytes = tl_pg_get_bytes(in, count * width);
    return (struct list){bytes, in->failed ? 0 : count, width};
}

static uint32_t item_of(struct list list, size_t index) {
    struct tl_reader in = {.rest = {list.bytes.data + index * list.width, list.width}};
    return (uint32_t)tl_pg_get_uint(&in, list.width);
}

/* No format means text for all, and one is for all. */
static bool is_binary(struct list formats, size_t index) {
    return formats.count > 0 && item_of(formats, formats.count == 1 ? 0 : index) == FORMAT_BINARY;
}

static bool check_formats(struct tl_pg *pg, struct list formats, size_t count, const char *what) {
    for (size_t i = 0; i < formats.count; i++) {
        if (item_of(formats, i) > FORMAT_BINARY) {
            return tl_pg_refuse(pg, TL_PG_PROTOCOL_VIOLATION,
                                "a format is 0 (text) or 1 (binary), not %u", item_of(formats, i));
        }
    }
    return formats.count <= 1 || formats.count == count ||
           tl_pg_refuse(pg, TL_PG_PROTOCOL_VIOLATION, "Bind has %zu formats for %zu %s",
                        formats.count, count, what);
}

void tl_pg_on_parse(struct tl_pg *pg, struct tl_reader *in) {
    struct tl_str name = tl_pg_get_text(in);
    struct tl_str text = tl_pg_get_text(in);
    struct list declared = get_list(in, 4);
    if (!tl_pg_check_read(pg, in, "Parse") || (name.size > 0 && tl_pg_hold_up(pg))) {
        return;
    }
    if (name.size == 0) {
        tl_pg_drop_statement(pg, tl_pg_find_statement(pg, name));
    }
    size_t used = tl_sql_count_parameters(text);
    struct tl_parameters parameters = {.count = used > declared.count ? used : declared.count};
    parameters.types =
        tl_arena_alloc(pg->setup.scratch, parameters.count, sizeof *parameters.types);
    struct tl_statement statement;
    struct tl_pg_prepared *prepared = tl_pg_parse(pg, text, 0, &parameters, &statement)
                                          ? tl_pg_add_statement(pg, name, text, parameters.count)
                                          : NULL;
    if (prepared == NULL) {
        return;
    }
    for (size_t i = 0; i < parameters.count; i++) {
        uint32_t type = i < declared.count ? item_of(declared, i) : TL_PG_UNSPECIFIED;
        bool open = type == TL_PG_UNSPECIFIED || type == TL_PG_UNKNOWN;
        type = open ? parameters.types[i] : type;
        prepared->types[i] = type != TL_PG_UNSPECIFIED ? type : TL_PG_TEXT;
    }
    /* Those of a query of the history are in the scratch arena. */
    struct tl_columns columns = tl_pg_columns(&statement);
    struct tl_column *kept = tl_alloc(columns.count, sizeof *kept);
    for (size_t i = 0; i < columns.count; i++) {
        kept[i] = columns.items[i];
    }
    prepared->columns = (struct tl_columns){kept, columns.count};
    TL_ASSERT(prepared->columns.count <= COLUMNS_MAX);
    tl_pg_put_empty(pg->out, TL_PG_PARSE_COMPLETE);
}

/* A Bind's values. The data of a null one is NULL. */
static struct tl_names get_values(struct tl_pg *pg, struct tl_reader *in) {
    size_t count = tl_pg_get_16(in);
    in->failed |= count > in->rest.size / 4;
    count = in->failed ? 0 : count;
    struct tl_str *values = tl_arena_alloc(pg->setup.scratch, count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        uint32_t length = tl_pg_get_32(in);
        if (length != NULL_LENGTH) {
            values[i] = tl_pg_get_bytes(in, length);
        }
    }
    return (struct tl_names){values, count};
}

static bool bind_values(struct tl_pg *pg, struct tl_pg_portal *portal, struct tl_names values,
                        struct list formats) {
    for (size_t i = 0; i < values.count; i++) {
        struct tl_fault fault;
        if (!tl_pg_read_parameter(values.items[i], portal->prepared->types[i],
                                  is_binary(formats, i), &portal->values, &fault)) {
            return tl_pg_refuse(pg, tl_pg_sqlstate(fault.code), "parameter $%zu %s", i + 1,
                                fault.message);
        }
        tl_pg_put_text(&portal->values, "");
    }
    return tl_pg_charge_portal(pg, portal);
}

static bool check_value_count(struct tl_pg *pg, const struct tl_pg_prepared *prepared,
                              size_t count) {
    return count == prepared->parameter_count ||
           tl_pg_refuse(pg, TL_PG_PROTOCOL_VIOLATION,
                        "the statement has %zu parameters, and Bind has %zu",
                        prepared->parameter_count, count);
}

void tl_pg_on_bind(struct tl_pg *pg, struct tl_reader *in) {
    struct tl_str name = tl_pg_get_text(in);
    struct tl_str statement = tl_pg_get_text(in);
    struct list formats = get_list(in, 2);
    struct tl_names values = get_values(pg, in);
    struct list result_formats = get_list(in, 2);
    struct tl_pg_prepared *prepared =
        tl_pg_check_read(pg, in, "Bind") ? tl_pg_get_statement(pg, statement) : NULL;
    if (prepared == NULL || (name.size > 0 && tl_pg_hold_up(pg)) ||
        !check_value_count(pg, prepared, values.count) ||
        !check_formats(pg, formats, values.count, "parameters") ||
        (prepared->columns.count > 0 &&
         !check_formats(pg, result_formats, prepared->columns.count, "columns"))) {
        return;
    }
    if (name.size == 0) {
        tl_pg_drop_portal(pg, tl_pg_find_portal(pg, name));
    }
    struct tl_pg_portal *portal = tl_pg_add_portal(pg, name, prepared);
    if (portal == NULL || !bind_values(pg, portal, values, formats)) {
        tl_pg_drop_portal(pg, portal);
        return;
    }
    for (size_t i = 0; i < prepared->columns.count; i++) {
        portal->binary |= (uint64_t)is_binary(result_formats, i) << i;
    }
    tl_pg_put_empty(pg->out, TL_PG_BIND_COMPLETE);
}

/* What Describe and Close name. Returns 'S', 'P', or NUL after an error. */
static char get_target(struct tl_pg *pg, struct tl_reader *in, const char *message,
                       struct tl_str *name) {
    char kind = (char)tl_pg_get_uint(in, 1);
    *name = tl_pg_get_text(in);
    bool valid = tl_pg_check_read(pg, in, message) &&
                 (kind == 'S' || kind == 'P' ||
                  tl_pg_refuse(pg, TL_PG_PROTOCOL_VIOLATION, "%s takes S or P, not 0x%02X", message,
                               (unsigned char)kind));
    return (char)(valid ? kind : '\0');
}

void tl_pg_on_describe(struct tl_pg *pg, struct tl_reader *in) {
    struct tl_buf *out = pg->out;
    struct tl_str name;
    char kind = get_target(pg, in, "Describe", &name);
    const struct tl_pg_portal *portal = kind == 'P' ? tl_pg_get_portal(pg, name) : NULL;
    const struct tl_pg_prepared *prepared = kind == 'S' ? tl_pg_get_statement(pg, name) : NULL;
    if (portal != NULL && portal->started && tl_pg_hold_up(pg)) {
        return;
    }
    if (portal != NULL) {
        tl_pg_put_description(out, portal->prepared->columns, portal->binary);
    } else if (prepared != NULL) {
        size_t start = tl_pg_begin(out, TL_PG_PARAMETER_DESCRIPTION);
        tl_pg_put_uint(out, prepared->parameter_count, 2);
        for (size_t i = 0; i < prepared->parameter_count; i++) {
            tl_pg_put_uint(out, prepared->types[i], 4);
        }
        tl_pg_finish(out, start);
        tl_pg_put_description(out, prepared->columns, 0);
    }
}

static void start_portal(struct tl_pg *pg, struct tl_pg_portal *portal) {
    const struct tl_pg_prepared *prepared = portal->prepared;
    struct tl_str *values =
        tl_arena_alloc(pg->setup.scratch, prepared->parameter_count, sizeof *values);
    struct tl_reader in = {.rest = tl_buf_str(&portal->values)};
    for (size_t i = 0; i < prepared->parameter_count; i++) {
        values[i] = tl_pg_get_text(&in);
    }
    struct tl_parameters parameters = {.values = values, .count = prepared->parameter_count};
    struct tl_statement statement;
    if (tl_pg_parse(pg, (struct tl_str){prepared->text, prepared->text_size}, 0, &parameters,
                    &statement)) {
        tl_pg_run(pg, portal, &statement);
    }
}

void tl_pg_on_execute(struct tl_pg *pg, struct tl_reader *in) {
    struct tl_str name = tl_pg_get_text(in);
    int32_t limit = (int32_t)tl_pg_get_32(in);
    struct tl_pg_portal *portal =
        tl_pg_check_read(pg, in, "Execute") ? tl_pg_get_portal(pg, name) : NULL;
    if (portal == NULL || (portal->started && tl_pg_hold_up(pg))) {
        return;
    }
    portal->room = limit > 0 ? (uint64_t)limit : UINT64_MAX;
    if (portal->finished && portal->prepared->columns.count == 0) {
        /* Its tag would claim that it took effect once more. */
        tl_pg_refuse(pg, TL_PG_PORTAL_FINISHED, "portal \"%.*s\" has already run; bind it again",
                     TL_SHOWN(name));
    } else if (portal->started) {
        tl_pg_flow(pg, portal);
    } else {
        start_portal(pg, portal);
    }
}

void tl_pg_on_close(struct tl_pg *pg, struct tl_reader *in) {
    if (tl_pg_hold_up(pg)) {
        return;
    }
    struct tl_str name;
    char kind = get_target(pg, in, "Close", &name);
    if (kind == 'P') {
        tl_pg_drop_portal(pg, tl_pg_find_portal(pg, name));
    } else if (kind == 'S') {
        tl_pg_drop_statement(pg, tl_pg_find_statement(pg, name));
    } else {
        return;
    }
    tl_pg_put_empty(pg->out, TL_PG_CLOSE_COMPLETE);
}
