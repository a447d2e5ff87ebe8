/* A line that speaks PostgreSQL's simple query protocol. */
#include <arpa/inet.h>
#include <stdio.h>

#include "line.h"

enum { VERSION_3 = 3 << 16, CANCEL_REQUEST = 80877102, HEAD_SIZE = 5 };

static void put_int32(struct tl_buf *out, size_t value) {
    tl_buf_append(out, &(uint32_t){htonl((uint32_t)value)}, 4);
}

static uint32_t int32_at(const char *bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return ntohl(value);
}

void line_open_pg(struct line *line, struct tl_sim_host *client, struct server *server) {
    static const char parameters[] = "user\0someone\0";
    line_open(line, client, server);
    line->pipe->speaks_pg = true;
    put_int32(&line->out, 8 + sizeof parameters);
    put_int32(&line->out, VERSION_3);
    tl_buf_append(&line->out, parameters, sizeof parameters);
    line_send(line);
}

void line_cancel_pg(const struct line *line, struct server *server) {
    struct line aside;
    line_open(&aside, line->pipe->up.from, server);
    aside.pipe->speaks_pg = true;
    put_int32(&aside.out, 8 + sizeof line->key);
    put_int32(&aside.out, CANCEL_REQUEST);
    tl_buf_append(&aside.out, line->key, sizeof line->key);
    line_send(&aside);
    line_close(&aside);
}

void line_add_query(struct line *line, const char *statement) {
    size_t size = strlen(statement) + 1;
    tl_buf_append(&line->out, "Q", 1);
    put_int32(&line->out, 4 + size);
    tl_buf_append(&line->out, statement, size);
}

/* Any other SQLSTATE stands for itself. */
static const char *code_of(const char *sqlstate) {
    static const char *const codes[][2] = {{"25006", "not_leader"},     {"08007", "unavailable"},
                                           {"55P03", "timeout"},        {"57014", "cancelled"},
                                           {"42704", "unknown_object"}, {"40001", "hold_lost"}};
    for (size_t i = 0; i < TL_COUNT(codes); i++) {
        if (strcmp(sqlstate, codes[i][0]) == 0) {
            return codes[i][1];
        }
    }
    return sqlstate;
}

static void read_error(struct line_reply *reply, const char *fields) {
    for (; *fields != '\0'; fields += strlen(fields) + 1) {
        if (*fields == 'C') {
            snprintf(reply->code, sizeof reply->code, "%s", code_of(fields + 1));
        } else if (*fields == 'M') {
            snprintf(reply->message, sizeof reply->message, "%s", fields + 1);
        }
    }
}

static void read_row(struct tl_buf *rows, struct tl_str body) {
    for (body = tl_str_after(body, 2); body.size > 0;) {
        size_t size = int32_at(body.data) != UINT32_MAX ? int32_at(body.data) : 0;
        tl_buf_append(rows, body.data + 4, size);
        tl_buf_append(rows, "\t", 1);
        body = tl_str_after(body, 4 + size);
    }
    tl_buf_append(rows, "\n", 1);
}

bool line_take_pg(struct line *line, struct line_reply *reply) {
    bool answered = false;
    while (!answered && line->in.size >= HEAD_SIZE && line->in.size > int32_at(line->in.data + 1)) {
        struct tl_str body = {line->in.data + HEAD_SIZE, int32_at(line->in.data + 1) - 4};
        switch (line->in.data[0]) {
        case 'K':
            memcpy(line->key, body.data, sizeof line->key);
            break;
        case 'D':
            read_row(&line->rows, body);
            break;
        case 'E':
            read_error(&line->coming, body.data);
            break;
        case 'Z':
            answered = line->started;
            line->started = true;
            break;
        default:
            break;
        }
        tl_buf_consume(&line->in, HEAD_SIZE + body.size);
    }
    if (answered) {
        *reply = line->coming;
        line->coming = (struct line_reply){.id = reply->id + 1};
    } else {
        *reply = (struct line_reply){.id = line->coming.id, .partial = true};
    }
    return answered || line->rows.size > 0;
}
