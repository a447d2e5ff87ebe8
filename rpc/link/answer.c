#include "rpc/link/answer.h"

#include "timeline/api/history_query.h"

/* These bits are on the wire. */
enum {
    IN_TURN = 1 << 0,
    HAS_REPLY = 1 << 1,
    READY = 1 << 2,
    STATEMENT = 1 << 3,
    INTERIM = 1 << 4,
    PARTIAL = 1 << 5,
    LEASED = 1 << 6,
    HOLDING = 1 << 7,
    WATCHING = 1 << 8,
    IN_TRANSACTION = 1 << 9,
    TRANSACTION_FAILED = 1 << 10,
    EXTENDED = 1 << 11,
};

static unsigned bit_if(bool condition, unsigned bit) {
    return condition ? bit : 0;
}

void tl_put_text(struct tl_buf *out, const char *text) {
    size_t size = text != NULL ? strlen(text) : 0;
    tl_put_uint(out, text != NULL ? size + 1 : 0);
    tl_buf_append(out, text, size);
}

/* With NULL data if it was absent. */
static struct tl_str get_optional(struct tl_arena *arena, struct tl_reader *in) {
    size_t size = tl_get_uint(in);
    in->failed |= size > in->rest.size + 1;
    if (size-- == 0 || in->failed) {
        return (struct tl_str){0};
    }
    struct tl_str copy = tl_arena_copy(arena, (struct tl_str){in->rest.data, size});
    in->rest = tl_str_after(in->rest, size);
    return copy;
}

char *tl_get_text(struct tl_arena *arena, struct tl_reader *in) {
    return (char *)get_optional(arena, in).data;
}

static char *get_required(struct tl_arena *arena, struct tl_reader *in) {
    char *text = tl_get_text(arena, in);
    in->failed |= text == NULL;
    return text;
}

void tl_put_texts(struct tl_buf *out, const char *const *texts, size_t count) {
    tl_put_uint(out, count);
    for (size_t i = 0; i < count; i++) {
        tl_put_text(out, texts[i]);
    }
}

const char *const *tl_get_texts(struct tl_arena *arena, struct tl_reader *in, size_t *count) {
    *count = tl_get_count(in);
    const char **texts = tl_arena_alloc(arena, *count, sizeof *texts);
    for (size_t i = 0; i < *count; i++) {
        texts[i] = tl_get_text(arena, in);
    }
    return texts;
}

void tl_fault_put(struct tl_buf *out, const struct tl_fault *fault) {
    tl_put_uint(out, fault->code);
    tl_put_bytes(out, tl_str_of(fault->message));
    tl_put_uint(out, fault->position);
    tl_put_text(out, fault->leader);
    tl_put_uint(out, fault->cluster);
    tl_put_text(out, fault->earliest.collection);
    tl_put_uint(out, fault->earliest.domain_id);
    tl_put_int(out, fault->earliest.ticks);
}

/* A later release's code leaves the outcome open, as far as this one can tell. */
const struct tl_fault *tl_fault_get(struct tl_arena *arena, struct tl_reader *in) {
    struct tl_fault *fault = tl_arena_alloc(arena, 1, sizeof *fault);
    uint64_t code = tl_get_uint(in);
    const char *message = tl_arena_copy(arena, tl_get_bytes(in)).data;
    tl_fault_set(fault, code < TL_FAULT_CODES ? (enum tl_fault_code)code : TL_FAULT_UNAVAILABLE,
                 "%s", message);
    fault->position = tl_get_uint(in);
    fault->leader = tl_get_text(arena, in);
    fault->cluster = tl_get_uint(in);
    fault->earliest.collection = tl_get_text(arena, in);
    fault->earliest.domain_id = (uint32_t)tl_get_bounded(in, UINT32_MAX);
    fault->earliest.ticks = tl_get_int(in);
    return fault;
}

static void put_type(struct tl_buf *out, const struct tl_time_type *type) {
    tl_put_uint(out, type->kind);
    tl_put_uint(out, type->style);
    tl_put_uint(out, type->precision);
    tl_put_text(out, type->zone != NULL ? type->zone->name : NULL);
}

static void get_type(struct tl_answer_reader *reader, struct tl_reader *in,
                     struct tl_time_type *type) {
    type->kind = (enum tl_time_kind)tl_get_bounded(in, TL_KIND_COUNTER);
    type->style = (enum tl_clock_style)tl_get_bounded(in, TL_STYLE_HYBRID);
    type->precision = (unsigned)tl_get_bounded(in, TL_PRECISION_MAX);
    struct tl_str zone = get_optional(&reader->arena, in);
    in->failed |= zone.data != NULL && !tl_zone_name_is_valid(zone);
    type->zone = zone.data != NULL && !in->failed ? tl_zones_keep(&reader->zones, zone) : NULL;
}

static void put_domain(struct tl_buf *out, const struct tl_domain_label *domain) {
    tl_put_uint(out, domain->id);
    put_type(out, &domain->type);
    tl_put_text(out, domain->name != NULL ? domain->name : "");
}

static const struct tl_domain_label *get_domain(struct tl_answer_reader *reader,
                                                struct tl_reader *in) {
    struct tl_domain_label *domain = tl_arena_alloc(&reader->arena, 1, sizeof *domain);
    domain->id = (uint32_t)tl_get_bounded(in, UINT32_MAX);
    get_type(reader, in, &domain->type);
    domain->name = get_required(&reader->arena, in);
    return domain;
}

static void put_frontiers(struct tl_buf *out, const struct tl_reply *reply) {
    tl_put_uint(out, reply->frontier_count);
    for (size_t i = 0; i < reply->frontier_count; i++) {
        const struct tl_frontier_state *state = &reply->frontiers[i];
        bool same_domain = i > 0 && state->domain == state[-1].domain;
        tl_put_text(out, state->name);
        tl_put_uint(out, same_domain);
        if (!same_domain) {
            put_domain(out, state->domain);
        }
        tl_put_int(out, state->since);
        tl_put_int(out, state->upper);
        tl_put_uint(out, state->closed);
        tl_put_uint(out, state->dropped);
    }
}

static void get_frontiers(struct tl_answer_reader *reader, struct tl_reader *in,
                          struct tl_reply *reply) {
    reply->frontier_count = tl_get_count(in);
    struct tl_frontier_state *states =
        tl_arena_alloc(&reader->arena, reply->frontier_count, sizeof *states);
    for (size_t i = 0; i < reply->frontier_count; i++) {
        states[i].name = get_required(&reader->arena, in);
        states[i].domain = tl_get_bool(in) && i > 0 ? states[i - 1].domain : get_domain(reader, in);
        states[i].since = tl_get_int(in);
        states[i].upper = tl_get_int(in);
        states[i].closed = tl_get_bool(in);
        states[i].dropped = tl_get_bool(in);
    }
    reply->frontiers = states;
}

static void put_table(struct tl_buf *out, const struct tl_table *table) {
    tl_put_uint(out, table->columns == tl_scan_report_columns.items);
    tl_put_uint(out, table->column_count);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct tl_column *column = &table->columns[i];
        const struct tl_time_type *time = table->time_types != NULL ? table->time_types[i] : NULL;
        tl_put_text(out, column->name);
        tl_put_uint(out, column->type);
        tl_put_uint(out, column->required);
        tl_put_texts(out, column->fields, column->field_count);
        tl_put_uint(out, time != NULL);
        if (time != NULL) {
            put_type(out, time);
        }
    }
    tl_put_uint(out, table->cell_count);
    for (const struct tl_cell *cell = table->cells;
         table->cell_count > 0 && cell < table->cells + table->cell_count; cell++) {
        tl_put_uint(out, cell->type);
        if (cell->type == TL_CELL_TEXT) {
            tl_put_text(out, cell->text);
        } else if (cell->type == TL_CELL_LIST || cell->type == TL_CELL_RECORD) {
            tl_put_texts(out, cell->items, cell->item_count);
        } else if (cell->type != TL_CELL_NULL) {
            tl_put_int(out, cell->number);
        }
    }
}

static void get_columns(struct tl_answer_reader *reader, struct tl_reader *in,
                        struct tl_table *table) {
    struct tl_arena *arena = &reader->arena;
    bool explains_scan = tl_get_bool(in);
    size_t count = tl_get_count(in);
    struct tl_column *columns = tl_arena_alloc(arena, count, sizeof *columns);
    *table = tl_table_of(arena, (struct tl_columns){columns, count});
    table->time_types = tl_arena_alloc(arena, count, sizeof(struct tl_time_type *));
    for (size_t i = 0; i < count; i++) {
        columns[i].name = get_required(arena, in);
        columns[i].type = (enum tl_cell_type)tl_get_bounded(in, TL_CELL_RECORD);
        in->failed |= columns[i].type == TL_CELL_NULL;
        columns[i].required = tl_get_bool(in);
        columns[i].fields = tl_get_texts(arena, in, &columns[i].field_count);
        if (tl_get_bool(in)) {
            struct tl_time_type *type = tl_arena_alloc(arena, 1, sizeof *type);
            get_type(reader, in, type);
            table->time_types[i] = type;
        }
    }
    if (explains_scan && count == tl_scan_report_columns.count) {
        table->columns = tl_scan_report_columns.items;
    }
}

static const struct tl_table *get_table(struct tl_answer_reader *reader, struct tl_reader *in) {
    struct tl_arena *arena = &reader->arena;
    struct tl_table *table = tl_arena_alloc(arena, 1, sizeof *table);
    get_columns(reader, in, table);
    table->cell_count = tl_get_count(in);
    table->cells = tl_arena_alloc(arena, table->cell_count, sizeof *table->cells);
    in->failed |= tl_table_rows(table) * table->column_count != table->cell_count;
    for (size_t i = 0; i < table->cell_count && !in->failed; i++) {
        const struct tl_column *column = &table->columns[i % table->column_count];
        struct tl_cell *cell = &table->cells[i];
        cell->type = (enum tl_cell_type)tl_get_bounded(in, TL_CELL_RECORD);
        in->failed |= cell->type != TL_CELL_NULL && cell->type != column->type;
        if (cell->type == TL_CELL_TEXT) {
            cell->text = get_required(arena, in);
        } else if (cell->type == TL_CELL_LIST || cell->type == TL_CELL_RECORD) {
            size_t count;
            cell->items = tl_get_texts(arena, in, &count);
            cell->item_count = (uint32_t)count;
            in->failed |= cell->type == TL_CELL_RECORD && count != column->field_count;
        } else if (cell->type != TL_CELL_NULL) {
            cell->number = tl_get_int(in);
        }
    }
    return table;
}

static void put_items(struct tl_buf *out, const struct tl_reply *reply) {
    tl_put_uint(out, reply->resume_item_count);
    tl_put_uint(out, reply->next_key);
    for (size_t i = 0; i < reply->resume_item_count; i++) {
        const struct tl_resume_item *item = &reply->resume_items[i];
        tl_put_uint(out, item->key);
        tl_put_uint(out, item->bytes.data != NULL ? item->bytes.size + 1 : 0);
        if (item->bytes.data != NULL) {
            tl_buf_append(out, item->bytes.data, item->bytes.size);
        }
    }
}

static void get_items(struct tl_arena *arena, struct tl_reader *in, struct tl_reply *reply) {
    reply->resume_item_count = tl_get_count(in);
    reply->next_key = tl_get_uint(in);
    struct tl_resume_item *items = tl_arena_alloc(arena, reply->resume_item_count, sizeof *items);
    for (size_t i = 0; i < reply->resume_item_count; i++) {
        items[i].key = tl_get_uint(in);
        items[i].bytes = get_optional(arena, in);
    }
    reply->resume_items = items;
}

static void put_reply(struct tl_buf *out, const struct tl_reply *reply) {
    tl_put_uint(out, reply->ticket.id);
    tl_put_uint(out, reply->ticket.serial);
    tl_put_uint(out, reply->shape);
    /* A member that has yet to apply the log does not know its cluster. */
    if (reply->shape == TL_SHAPE_WELCOME) {
        tl_identity_write(reply->identity, out);
    }
    tl_put_uint(out, reply->number);
    tl_put_uint(out, reply->rows_before);
    tl_put_uint(out, reply->shared_timeline);
    tl_put_uint(out, reply->seen.index);
    tl_put_uint(out, reply->seen.epoch);
    tl_put_text(out, reply->notice);
    put_items(out, reply);
    if (reply->shape == TL_SHAPE_TIMESTAMP || reply->shape == TL_SHAPE_SELECTION) {
        put_domain(out, reply->domain);
        tl_put_int(out, reply->ticks);
    } else if (reply->shape == TL_SHAPE_FAULT) {
        tl_fault_put(out, reply->fault);
    } else if (reply->shape == TL_SHAPE_FRONTIERS) {
        put_frontiers(out, reply);
    } else if (reply->shape == TL_SHAPE_TABLE) {
        put_table(out, reply->table);
    }
}

static void get_reply(struct tl_answer_reader *reader, struct tl_reader *in,
                      struct tl_reply *reply) {
    struct tl_arena *arena = &reader->arena;
    reply->ticket.id = tl_get_uint(in);
    reply->ticket.serial = (uint32_t)tl_get_bounded(in, UINT32_MAX);
    reply->shape = (enum tl_shape)tl_get_bounded(in, TL_SHAPE_NUMBER);
    if (reply->shape == TL_SHAPE_WELCOME) {
        struct tl_identity *identity = tl_arena_alloc(arena, 1, sizeof *identity);
        tl_identity_read(identity, 0, in);
        reply->identity = identity;
    }
    reply->number = tl_get_uint(in);
    reply->rows_before = tl_get_uint(in);
    reply->shared_timeline = tl_get_uint(in);
    reply->seen.index = tl_get_uint(in);
    reply->seen.epoch = tl_get_uint(in);
    reply->notice =
        reply->shape == TL_SHAPE_PROGRESS ? get_required(arena, in) : tl_get_text(arena, in);
    get_items(arena, in, reply);
    if (reply->shape == TL_SHAPE_TIMESTAMP || reply->shape == TL_SHAPE_SELECTION) {
        reply->domain = get_domain(reader, in);
        reply->ticks = tl_get_int(in);
    } else if (reply->shape == TL_SHAPE_FAULT) {
        reply->fault = tl_fault_get(arena, in);
    } else if (reply->shape == TL_SHAPE_FRONTIERS) {
        get_frontiers(reader, in, reply);
    } else if (reply->shape == TL_SHAPE_TABLE) {
        reply->table = get_table(reader, in);
    }
}

void tl_answer_put(struct tl_buf *out, const struct tl_answer *answer) {
    const struct tl_reply *reply = answer->reply;
    const struct tl_session_status *status = &answer->status;
    unsigned flags = bit_if(answer->in_turn, IN_TURN) | bit_if(status->leased, LEASED) |
                     bit_if(status->holding, HOLDING) | bit_if(status->watching, WATCHING) |
                     bit_if(status->in_transaction, IN_TRANSACTION) |
                     bit_if(status->transaction_failed, TRANSACTION_FAILED);
    if (reply != NULL) {
        flags |= HAS_REPLY | bit_if(reply->ready, READY) |
                 bit_if(reply->ticket.statement, STATEMENT) | bit_if(reply->interim, INTERIM) |
                 bit_if(reply->partial, PARTIAL) | bit_if(reply->ticket.extended, EXTENDED);
    }
    tl_put_uint(out, flags);
    tl_put_uint(out, status->id);
    tl_put_uint(out, (uint64_t)status->timeout_ns);
    if (reply != NULL) {
        put_reply(out, reply);
    }
}

struct tl_reply *tl_answer_get(struct tl_answer_reader *reader, struct tl_reader *in,
                               struct tl_answer *answer) {
    tl_arena_reset(&reader->arena);
    uint64_t flags = tl_get_uint(in);
    *answer = (struct tl_answer){.in_turn = flags & IN_TURN,
                                 .status = {.leased = flags & LEASED,
                                            .holding = flags & HOLDING,
                                            .watching = flags & WATCHING,
                                            .in_transaction = flags & IN_TRANSACTION,
                                            .transaction_failed = flags & TRANSACTION_FAILED}};
    answer->status.id = tl_get_uint(in);
    answer->status.timeout_ns = (int64_t)tl_get_bounded(in, INT64_MAX);
    if (!(flags & HAS_REPLY)) {
        return NULL;
    }
    struct tl_reply *reply = tl_arena_alloc(&reader->arena, 1, sizeof *reply);
    reply->ready = flags & READY;
    reply->ticket.statement = flags & STATEMENT;
    reply->ticket.extended = flags & EXTENDED;
    reply->interim = flags & INTERIM;
    reply->partial = flags & PARTIAL;
    get_reply(reader, in, reply);
    answer->reply = reply;
    return reply;
}
