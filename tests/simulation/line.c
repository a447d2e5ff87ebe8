#include "line.h"

#include <stdio.h>

#include "rpc/pack.h"

void line_open(struct line *line, struct tl_sim_host *client, struct server *server) {
    *line = (struct line){.pipe = pipe_dial(server->world, client, server->host->address),
                          .zone = msgpack_zone_new(1024)};
}

void line_close(struct line *line) {
    if (line->pipe != NULL) {
        pipe_hang_up(line->pipe);
        msgpack_zone_free(line->zone);
    }
    tl_buf_free(&line->in);
    tl_buf_free(&line->out);
    tl_buf_free(&line->rows);
    *line = (struct line){0};
}

static msgpack_packer pack_head(struct tl_buf *out, uint64_t id, const char *method, size_t count) {
    msgpack_packer packer = tl_packer(out);
    msgpack_pack_array(&packer, 4);
    msgpack_pack_uint8(&packer, TL_MESSAGE_REQUEST);
    msgpack_pack_uint64(&packer, id);
    tl_pack_text(&packer, method);
    msgpack_pack_array(&packer, count);
    return packer;
}

void line_pack(struct tl_buf *out, uint64_t id, const char *method, const char *text) {
    msgpack_packer packer = pack_head(out, id, method, 1);
    tl_pack_text(&packer, text);
}

uint64_t line_add(struct line *line, const char *method, size_t count, msgpack_packer *packer) {
    TL_ASSERT(!line->pipe->speaks_pg);
    *packer = pack_head(&line->out, line->asked, method, count);
    return line->asked++;
}

uint64_t line_add_sql(struct line *line, const char *statement) {
    if (line->pipe->speaks_pg) {
        line_add_query(line, statement);
    } else {
        line_pack(&line->out, line->asked, "sql", statement);
    }
    return line->asked++;
}

void line_send(struct line *line) {
    pipe_send(line->pipe, tl_buf_str(&line->out));
    tl_buf_consume(&line->out, line->out.size);
}

void line_ask_often(struct line *line, const char *method, const char *text, size_t times) {
    for (size_t i = 0; i < times; i++) {
        line_pack(&line->out, line->asked++, method, text);
    }
    line_send(line);
}

static void copy_field(char *to, size_t size, const msgpack_object *map, const char *key) {
    struct tl_str text = TL_STR("");
    tl_unpack_str_field(map, key, &text);
    snprintf(to, size, "%.*s", (int)text.size, text.data);
}

static void print_row(struct tl_buf *out, const msgpack_object_array *row) {
    for (const msgpack_object *value = row->ptr; value < row->ptr + row->size; value++) {
        struct tl_str text;
        int64_t number;
        if (tl_unpack_str(value, &text)) {
            tl_buf_append(out, text.data, text.size);
        } else if (tl_unpack_int(value, &number)) {
            tl_buf_printf(out, "%lld", (long long)number);
        } else if (value->type == MSGPACK_OBJECT_BOOLEAN) {
            tl_buf_append(out, value->via.boolean ? "t" : "f", 1);
        }
        tl_buf_append(out, "\t", 1);
    }
    tl_buf_append(out, "\n", 1);
}

static void read_result(struct line *line, const msgpack_object *result, struct line_reply *reply) {
    const msgpack_object *rows = tl_unpack_field(result, "rows");
    const msgpack_object *ts = tl_unpack_field(result, "ts");
    const msgpack_object *hold = tl_unpack_field(result, "hold");
    for (uint32_t i = 0; rows != NULL && i < rows->via.array.size; i++) {
        print_row(&line->rows, &rows->via.array.ptr[i].via.array);
    }
    tl_unpack_timestamp(ts != NULL ? ts : result, &reply->domain_id, &reply->ticks);
    reply->hold = hold != NULL ? hold->via.u64 : 0;
}

static bool take_rpc(struct line *line, struct line_reply *reply) {
    static const struct tl_frame_limits limits = {1 << 24, 1 << 20};
    struct tl_fault fault;
    size_t size;
    enum tl_frame_status status =
        tl_frame_scan(&line->scan, tl_buf_str(&line->in), &limits, &size, &fault);
    TL_ASSERT(status != TL_FRAME_REFUSED);
    if (status == TL_FRAME_PARTIAL) {
        return false;
    }
    const msgpack_object *parts =
        tl_frame_unpack((struct tl_str){line->in.data, size}, line->zone).via.array.ptr;
    struct tl_str method = {0};
    if (parts[0].via.u64 == TL_MESSAGE_REPLY) {
        *reply = (struct line_reply){.id = parts[1].via.u64};
        copy_field(reply->code, sizeof reply->code, &parts[2], "code");
        copy_field(reply->message, sizeof reply->message, &parts[2], "message");
        read_result(line, &parts[3], reply);
    } else if (tl_unpack_str(&parts[1], &method) && tl_str_is(method, "session")) {
        *reply = (struct line_reply){.id = UINT64_MAX, .partial = true};
    } else {
        TL_ASSERT(tl_str_is(method, "rows"));
        *reply = (struct line_reply){.id = parts[2].via.array.ptr[0].via.u64, .partial = true};
        read_result(line, &parts[2].via.array.ptr[1], reply);
    }
    tl_buf_consume(&line->in, size);
    return true;
}

bool line_take(struct line *line, struct line_reply *reply) {
    line->ended = !pipe_receive(line->pipe, &line->in);
    tl_buf_consume(&line->rows, line->rows.size);
    if (!(line->pipe->speaks_pg ? line_take_pg : take_rpc)(line, reply)) {
        return false;
    }
    reply->rows = tl_buf_str(&line->rows);
    if (reply->rows.size > 0) {
        reply->ticks = line_number(reply->rows, 0);
    }
    return true;
}

static struct tl_str take_until(struct tl_str *text, char mark) {
    const char *end = memchr(text->data, mark, text->size);
    TL_ASSERT(end != NULL);
    struct tl_str taken = {text->data, (size_t)(end - text->data)};
    *text = tl_str_after(*text, taken.size + 1);
    return taken;
}

bool line_next_row(struct tl_str *rows, struct tl_str *row) {
    if (rows->size == 0) {
        return false;
    }
    *row = take_until(rows, '\n');
    return true;
}

struct tl_str line_value(struct tl_str row, size_t column) {
    for (; column > 0; column--) {
        take_until(&row, '\t');
    }
    return take_until(&row, '\t');
}

int64_t line_number(struct tl_str row, size_t column) {
    struct tl_str value = line_value(row, column);
    return value.size > 0 ? strtoll(value.data, NULL, 10) : 0;
}
