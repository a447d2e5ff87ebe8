#include "sql/rows.h"

/* A kind that is not here is a SELECT. */
static const char *const tags[TL_REQUEST_KINDS] = {
    [TL_REQUEST_PING] = "",
    [TL_REQUEST_FINISH] = "FINISH WRITE",
    [TL_REQUEST_BIND] = "BIND",
    [TL_REQUEST_EXPLAIN_TIMESTAMP] = "EXPLAIN",
    [TL_REQUEST_EXPLAIN_COMPACTION] = "EXPLAIN",
    [TL_REQUEST_ADVANCE] = "ADVANCE COLLECTION",
    [TL_REQUEST_CLOSE] = "CLOSE COLLECTION",
    [TL_REQUEST_WATCH] = "SUBSCRIBE",
    [TL_REQUEST_CREATE_DOMAIN] = "CREATE TIME DOMAIN",
    [TL_REQUEST_CREATE_TIMELINE] = "CREATE TIMELINE",
    [TL_REQUEST_CREATE_COLLECTION] = "CREATE COLLECTION",
    [TL_REQUEST_CREATE_HOLD] = "CREATE HOLD",
    [TL_REQUEST_ALTER_TIMELINE] = "ALTER TIMELINE",
    [TL_REQUEST_ALTER_COLLECTION] = "ALTER COLLECTION",
    [TL_REQUEST_ALTER_HOLD] = "ALTER HOLD",
    [TL_REQUEST_DROP_DOMAIN] = "DROP TIME DOMAIN",
    [TL_REQUEST_DROP_TIMELINE] = "DROP TIMELINE",
    [TL_REQUEST_DROP_COLLECTION] = "DROP COLLECTION",
    [TL_REQUEST_DROP_HOLD] = "DROP HOLD",
    [TL_REQUEST_ADVANCE_HOLD] = "ADVANCE HOLD",
    [TL_REQUEST_SET] = "SET",
    [TL_REQUEST_RESET] = "RESET",
    [TL_REQUEST_SHOW_SETTING] = "SHOW",
    [TL_REQUEST_SHOW] = "SHOW",
    [TL_REQUEST_CREATE_ROLE] = "CREATE ROLE",
    [TL_REQUEST_ALTER_ROLE] = "ALTER ROLE",
    [TL_REQUEST_DROP_ROLE] = "DROP ROLE",
    [TL_REQUEST_GRANT] = "GRANT",
    [TL_REQUEST_REVOKE] = "REVOKE",
    [TL_REQUEST_ADD_MEMBER] = "ALTER CLUSTER",
    [TL_REQUEST_DROP_MEMBER] = "ALTER CLUSTER",
    [TL_REQUEST_TRANSFER_LEADER] = "ALTER CLUSTER",
    [TL_REQUEST_BACKUP] = "BACKUP",
    [TL_REQUEST_BEGIN] = "BEGIN",
    [TL_REQUEST_COMMIT] = "COMMIT",
    [TL_REQUEST_ROLLBACK] = "ROLLBACK",
};

static struct tl_table empty_table(const struct tl_reply *reply, struct tl_arena *arena) {
    return tl_table_of(arena, tl_request_columns(&(struct tl_request){.ticket = reply->ticket}));
}

static struct tl_table timestamp_table(const struct tl_reply *reply, struct tl_arena *arena) {
    struct tl_table table = empty_table(reply, arena);
    tl_table_int(&table, reply->ticks);
    tl_table_text(&table, reply->domain->name);
    tl_table_time_if(&table, true, reply->domain->type, reply->ticks);
    if (reply->shape == TL_SHAPE_SELECTION) {
        tl_table_bool(&table, reply->ready);
    }
    return table;
}

static struct tl_table frontier_table(const struct tl_reply *reply, struct tl_arena *arena) {
    struct tl_table table = empty_table(reply, arena);
    for (size_t i = 0; i < reply->frontier_count; i++) {
        tl_table_frontier(&table, &reply->frontiers[i]);
        tl_table_bool(&table, reply->frontiers[i].dropped);
    }
    return table;
}

static void note_stale_reports(const struct tl_reply *reply, struct tl_arena *arena,
                               struct tl_rows *rows) {
    for (size_t i = 0; i < reply->frontier_count; i++) {
        const struct tl_frontier_state *state = &reply->frontiers[i];
        const char **notice = &rows->notices[rows->notice_count++];
        if (rows->notice_count == TL_NOTICES_MAX) {
            *notice =
                tl_arena_printf(arena, "%zu more reports are stale", reply->frontier_count - i)
                    .data;
            return;
        }
        struct tl_text upper = tl_time_print(state->domain->type, state->upper);
        *notice = tl_arena_printf(
                      arena, "the report for collection \"%s\" is stale and changed nothing: %s%s",
                      state->name, state->closed ? "it is closed" : "its upper is already ",
                      state->closed ? "" : upper.text)
                      .data;
    }
}

void tl_sql_rows(const struct tl_reply *reply, struct tl_arena *arena, struct tl_rows *rows) {
    rows->table = (struct tl_table){0};
    rows->notice_count = 0;
    if (reply->notice != NULL) {
        rows->notices[rows->notice_count++] = reply->notice;
    }
    if (reply->shape == TL_SHAPE_TIMESTAMP || reply->shape == TL_SHAPE_SELECTION) {
        rows->table = timestamp_table(reply, arena);
    } else if (reply->shape == TL_SHAPE_TABLE) {
        rows->table = *reply->table;
    } else if (reply->ticket.kind == TL_REQUEST_WATCH) {
        rows->table = frontier_table(reply, arena);
    } else {
        note_stale_reports(reply, arena, rows);
    }
    rows->tag = tags[reply->ticket.kind];
    if (rows->tag == NULL) {
        rows->tag = tl_arena_printf(arena, "SELECT %zu", tl_table_rows(&rows->table)).data;
    }
}
