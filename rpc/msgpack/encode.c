#include "rpc/msgpack/encode.h"

#include <inttypes.h>

#include "base/number.h"
#include "rpc/frame.h"
#include "rpc/pack.h"
#include "sql/rows.h"

static void pack_texts(msgpack_packer *packer, const char *const *texts, size_t count) {
    msgpack_pack_array(packer, count);
    for (size_t i = 0; i < count; i++) {
        tl_pack_text(packer, texts[i]);
    }
}

static void pack_frontier(msgpack_packer *packer, const char *key, uint32_t domain_id,
                          int64_t ticks) {
    tl_pack_text(packer, key);
    if (domain_id != 0) {
        tl_pack_timestamp(packer, domain_id, ticks);
    } else {
        msgpack_pack_nil(packer);
    }
}

static void pack_fault(msgpack_packer *packer, const struct tl_fault *fault) {
    bool has_earliest = fault->earliest.collection != NULL;
    msgpack_pack_map(packer, 3);
    tl_pack_text_field(packer, "code", tl_fault_name(fault->code));
    tl_pack_text_field(packer, "message", fault->message);
    tl_pack_text(packer, "details");
    msgpack_pack_map(packer, (size_t)(fault->leader != NULL) + (fault->position > 0) +
                                 (fault->cluster != 0) + 2 * (size_t)has_earliest);
    if (fault->leader != NULL) {
        tl_pack_text_field(packer, "leader", fault->leader);
    }
    if (fault->cluster != 0) {
        tl_pack_text_field(packer, "cluster", tl_cluster_name_of(fault->cluster).text);
    }
    if (fault->position > 0) {
        tl_pack_uint_field(packer, "position", fault->position);
    }
    if (has_earliest) {
        tl_pack_text_field(packer, "collection", fault->earliest.collection);
        pack_frontier(packer, fault->code == TL_FAULT_UPPER_MISMATCH ? "upper" : "earliest",
                      fault->earliest.domain_id, fault->earliest.ticks);
    }
}

/* A client that does not stream gets a long list in one message. Its earlier parts are kept behind
 * a gap, which takes what must be sent before them, so that they need never be copied. */
enum { GAP_BYTES = 1024 * 1024 };

static bool is_gathered(const struct tl_reply *reply) {
    return !reply->ticket.streamed && (reply->partial || reply->rows_before > 0);
}

/* Begins a list of which `count` items follow. */
static void begin_list(msgpack_packer *packer, const struct tl_reply *reply, size_t count) {
    if (!is_gathered(reply)) {
        msgpack_pack_array(packer, count);
        return;
    }
    msgpack_pack_array(packer, reply->rows_before + count);
    struct tl_buf *kept = reply->kept_parts;
    tl_buf_reserve(kept, GAP_BYTES); /* for what follows them */
    tl_buf_consume(kept, GAP_BYTES);
    tl_buf_join(packer->data, kept);
}

static void pack_each_frontier(msgpack_packer *packer, const struct tl_reply *reply) {
    for (size_t i = 0; i < reply->frontier_count; i++) {
        const struct tl_frontier_state *state = &reply->frontiers[i];
        msgpack_pack_map(packer, 3U + state->dropped);
        tl_pack_text_field(packer, "name", state->name);
        pack_frontier(packer, "since", state->domain->id, state->since);
        pack_frontier(packer, "upper", state->closed ? 0 : state->domain->id, state->upper);
        if (state->dropped) {
            tl_pack_text(packer, "dropped");
            msgpack_pack_true(packer);
        }
    }
}

static void pack_frontiers(msgpack_packer *packer, const struct tl_reply *reply) {
    begin_list(packer, reply, reply->frontier_count);
    pack_each_frontier(packer, reply);
}

static void pack_selection(msgpack_packer *packer, const struct tl_reply *reply) {
    bool acquired = reply->ticket.kind == TL_REQUEST_ACQUIRE;
    msgpack_pack_map(packer, 2U + acquired);
    tl_pack_text(packer, "ts");
    tl_pack_timestamp(packer, reply->domain->id, reply->ticks);
    tl_pack_text(packer, "ready");
    tl_pack_bool(packer, reply->ready);
    if (acquired) {
        tl_pack_uint_field(packer, "hold", reply->number);
    }
}

static void pack_membership(msgpack_packer *packer, const struct tl_cluster_state *cluster) {
    tl_pack_text_field(packer, "leader", cluster->leader);
    tl_pack_text(packer, "members");
    pack_texts(packer, cluster->members, cluster->member_count);
}

static void pack_identity(msgpack_packer *packer, const struct tl_identity *identity) {
    struct tl_cluster_name name = tl_cluster_name_of(identity->id);
    tl_pack_text_field(packer, "cluster", identity->id != 0 ? name.text : NULL);
    tl_pack_text(packer, "ancestors");
    msgpack_pack_array(packer, identity->ancestor_count);
    for (size_t i = 0; i < identity->ancestor_count; i++) {
        tl_pack_text(packer, tl_cluster_name_of(identity->ancestors[i]).text);
    }
}

static void pack_position(msgpack_packer *packer, struct tl_log_position position) {
    msgpack_pack_array(packer, 2);
    msgpack_pack_uint64(packer, position.index);
    msgpack_pack_uint64(packer, position.epoch);
}

static void pack_welcome(msgpack_packer *packer, const struct tl_reply *reply) {
    msgpack_pack_map(packer, 6U + (reply->seen.index != 0));
    tl_pack_uint_field(packer, "version", TL_PROTOCOL_VERSION);
    tl_pack_uint_field(packer, "session", reply->number);
    pack_membership(packer, reply->cluster);
    pack_identity(packer, reply->identity);
    if (reply->seen.index != 0) {
        tl_pack_text(packer, "seen");
        pack_position(packer, reply->seen);
    }
}

static void pack_displaced(msgpack_packer *packer, const struct tl_cluster_state *cluster) {
    tl_pack_text(packer, "displaced");
    msgpack_pack_array(packer, cluster->displaced_count);
    for (size_t i = 0; i < cluster->displaced_count; i++) {
        struct tl_buf name = {0};
        tl_buf_printf(&name, "%s/%016" PRIx64, cluster->displaced[i], cluster->displaced_ids[i]);
        tl_pack_text(packer, name.data);
        tl_buf_free(&name);
    }
}

static void pack_status(msgpack_packer *packer, const struct tl_cluster_state *cluster) {
    msgpack_pack_map(packer, 14U + (cluster->displaced_count > 0));
    if (cluster->displaced_count > 0) {
        pack_displaced(packer, cluster);
    }
    tl_pack_text(packer, "serves");
    tl_pack_bool(packer, cluster->serves);
    tl_pack_text_field(packer, "address", cluster->address);
    tl_pack_text_field(packer, "version", TL_VERSION);
    tl_pack_text_field(packer, "role", cluster->role);
    pack_membership(packer, cluster);
    pack_identity(packer, &cluster->identity);
    tl_pack_uint_field(packer, "term", cluster->term);
    tl_pack_text_field(packer, "waiting", cluster->waiting);
    tl_pack_uint_field(packer, "applied_index", cluster->applied_index);
    tl_pack_uint_field(packer, "snapshot_index", cluster->snapshot_index);
    tl_pack_uint_field(packer, "clock_step_ms",
                       (uint64_t)(cluster->clock_step_ns / TL_MILLISECOND_NS));
    tl_pack_text(packer, "clock_lead_ms");
    if (cluster->leading) {
        msgpack_pack_int64(packer, cluster->clock_lead_ns / TL_MILLISECOND_NS);
    } else {
        msgpack_pack_nil(packer);
    }
}

static void pack_cell(msgpack_packer *packer, const struct tl_column *column,
                      const struct tl_cell *cell) {
    switch (cell->type) {
    case TL_CELL_INSTANT:
        tl_pack_text(packer, tl_instant_print(cell->number).text);
        break;
    case TL_CELL_LIST:
        pack_texts(packer, cell->items, cell->item_count);
        break;
    case TL_CELL_RECORD:
        msgpack_pack_map(packer, cell->item_count);
        for (size_t i = 0; i < cell->item_count; i++) {
            tl_pack_text_field(packer, column->fields[i], cell->items[i]);
        }
        break;
    case TL_CELL_NULL:
        msgpack_pack_nil(packer);
        break;
    case TL_CELL_BOOL:
        tl_pack_bool(packer, cell->number != 0);
        break;
    case TL_CELL_INT:
        msgpack_pack_int64(packer, cell->number);
        break;
    case TL_CELL_TEXT:
        tl_pack_text(packer, cell->text);
        break;
    }
}

static void pack_each_row(msgpack_packer *packer, const struct tl_table *table) {
    for (size_t row = 0; row < tl_table_rows(table); row++) {
        msgpack_pack_array(packer, table->column_count);
        for (size_t i = 0; i < table->column_count; i++) {
            pack_cell(packer, &table->columns[i], &table->cells[row * table->column_count + i]);
        }
    }
}

static void keep_part(const struct tl_reply *reply, struct tl_arena *arena) {
    struct tl_buf *kept = reply->kept_parts;
    msgpack_packer packer = tl_packer(kept);
    if (reply->rows_before == 0) {
        /* With room for some parts and for what follows them. Growing might copy the gap. */
        tl_buf_reserve(kept, (size_t)3 * GAP_BYTES);
        kept->size = GAP_BYTES;
    }
    if (reply->ticket.statement) {
        struct tl_rows rows;
        tl_sql_rows(reply, arena, &rows);
        pack_each_row(&packer, &rows.table);
        tl_arena_reset(arena);
    } else {
        pack_each_frontier(&packer, reply);
    }
}

static void pack_rows(msgpack_packer *packer, const struct tl_reply *reply,
                      struct tl_arena *arena) {
    struct tl_rows rows;
    const struct tl_table *table = &rows.table;
    tl_sql_rows(reply, arena, &rows);
    msgpack_pack_map(packer, 5);
    tl_pack_text_field(packer, "tag", rows.tag);
    tl_pack_text(packer, "columns");
    msgpack_pack_array(packer, table->column_count);
    for (size_t i = 0; i < table->column_count; i++) {
        tl_pack_text(packer, table->columns[i].name);
    }
    tl_pack_text(packer, "types");
    msgpack_pack_array(packer, table->column_count);
    for (size_t i = 0; i < table->column_count; i++) {
        tl_pack_text(packer, tl_sql_column_type(table, i, arena));
    }
    tl_pack_text(packer, "rows");
    begin_list(packer, reply, tl_table_rows(table));
    pack_each_row(packer, table);
    tl_pack_text(packer, "notices");
    pack_texts(packer, rows.notices, rows.notice_count);
    tl_arena_reset(arena);
}

static void pack_result(msgpack_packer *packer, const struct tl_reply *reply,
                        struct tl_arena *arena) {
    if (reply->ticket.statement) {
        pack_rows(packer, reply, arena);
    } else if (reply->shape == TL_SHAPE_SELECTION) {
        pack_selection(packer, reply);
    } else if (reply->shape == TL_SHAPE_TIMESTAMP && reply->ticket.extended) {
        msgpack_pack_map(packer, 2);
        tl_pack_text(packer, "ts");
        tl_pack_timestamp(packer, reply->domain->id, reply->ticks);
        tl_pack_text_field(packer, "state", tl_write_phase_name(reply->number));
    } else if (reply->shape == TL_SHAPE_FRONTIERS) {
        pack_frontiers(packer, reply);
    } else if (reply->shape == TL_SHAPE_NUMBER) {
        msgpack_pack_uint64(packer, reply->number);
    } else if (reply->shape == TL_SHAPE_WELCOME) {
        pack_welcome(packer, reply);
    } else if (reply->shape == TL_SHAPE_CLUSTER) {
        pack_status(packer, reply->cluster);
    } else {
        msgpack_pack_nil(packer);
    }
}

static void begin_notification(msgpack_packer *packer, const char *method) {
    msgpack_pack_array(packer, 3);
    msgpack_pack_uint8(packer, TL_MESSAGE_NOTIFICATION);
    tl_pack_text(packer, method);
}

static void pack_items(msgpack_packer *packer, const struct tl_reply *reply) {
    begin_notification(packer, "session");
    msgpack_pack_array(packer, 1);
    msgpack_pack_map(packer, reply->resume_item_count);
    for (size_t i = 0; i < reply->resume_item_count; i++) {
        const struct tl_resume_item *item = &reply->resume_items[i];
        msgpack_pack_uint64(packer, item->key);
        if (item->bytes.data != NULL) {
            tl_pack_bin(packer, item->bytes.data, item->bytes.size);
        } else {
            msgpack_pack_nil(packer);
        }
    }
}

static void pack_interim(msgpack_packer *packer, const struct tl_reply *reply,
                         struct tl_arena *arena) {
    bool progress = reply->shape == TL_SHAPE_PROGRESS;
    if (tl_reply_is_heartbeat(reply) && !reply->ticket.statement) {
        begin_notification(packer, "heartbeat");
        msgpack_pack_array(packer, 1);
        msgpack_pack_uint64(packer, reply->ticket.id);
        return;
    }
    if (!progress && !reply->ticket.statement) {
        begin_notification(packer, "frontiers");
        pack_frontiers(packer, reply);
        return;
    }
    begin_notification(packer, progress ? "waiting" : "rows");
    msgpack_pack_array(packer, 2);
    msgpack_pack_uint64(packer, reply->ticket.id);
    if (progress) {
        tl_pack_text(packer, reply->notice);
    } else {
        pack_rows(packer, reply, arena);
    }
}

static void begin_answer(msgpack_packer *packer, uint64_t id) {
    msgpack_pack_array(packer, 4);
    msgpack_pack_uint8(packer, TL_MESSAGE_REPLY);
    msgpack_pack_uint64(packer, id);
}

/* In strict C the compiler knows memcpy(), and would make each mempcpy() a call. */
static int write_in_room(void *end, const char *bytes, size_t size) {
    char **at = end;
    *at = (char *)memcpy(*at, bytes, size) + size;
    return 0;
}

/* With room made once and the packer inlined, it costs a third of what it otherwise would. */
__attribute__((flatten)) void tl_rpc_encode_timestamp(uint64_t id, uint32_t domain_id,
                                                      int64_t ticks, struct tl_buf *out) {
    enum { ANSWER_SIZE_MAX = 4 + 3 * 9 };
    char *end = tl_buf_reserve(out, ANSWER_SIZE_MAX);
    msgpack_packer packer = {&end, write_in_room};
    begin_answer(&packer, id);
    msgpack_pack_nil(&packer);
    tl_pack_timestamp(&packer, domain_id, ticks);
    out->size = (size_t)(end - out->data);
}

void tl_rpc_encode(const struct tl_reply *reply, struct tl_arena *arena, struct tl_buf *out) {
    msgpack_packer packer = tl_packer(out);
    if (reply->seen.index != 0 && reply->shape != TL_SHAPE_WELCOME) {
        begin_notification(&packer, "seen");
        pack_position(&packer, reply->seen);
    }
    if (reply->resume_item_count > 0) {
        pack_items(&packer, reply);
    }
    if (reply->partial && is_gathered(reply)) {
        keep_part(reply, arena);
        return;
    }
    if (reply->interim) {
        if (reply->shape != TL_SHAPE_NOTHING) { /* or else it only brings the items */
            pack_interim(&packer, reply, arena);
        }
        return;
    }
    if (reply->shape == TL_SHAPE_TIMESTAMP && !reply->ticket.statement && !reply->ticket.extended &&
        reply->ticket.kind != TL_REQUEST_FINALIZE) {
        tl_rpc_encode_timestamp(reply->ticket.id, reply->domain->id, reply->ticks, out);
        return;
    }
    begin_answer(&packer, reply->ticket.id);
    if (reply->shape == TL_SHAPE_FAULT) {
        pack_fault(&packer, reply->fault);
        msgpack_pack_nil(&packer);
    } else {
        msgpack_pack_nil(&packer);
        pack_result(&packer, reply, arena);
    }
}
