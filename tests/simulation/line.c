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
    *line = (struct line){0};
}

void line_pack(struct tl_buf *out, uint64_t id, const char *method, const char *text) {
    msgpack_packer packer = tl_packer(out);
    msgpack_pack_array(&packer, 4);
    msgpack_pack_uint8(&packer, TL_MESSAGE_REQUEST);
    msgpack_pack_uint64(&packer, id);
    tl_pack_text(&packer, method);
    msgpack_pack_array(&packer, 1);
    tl_pack_text(&packer, text);
}

void line_ask_often(struct line *line, const char *method, const char *text, size_t times) {
    struct tl_buf requests = {0};
    for (size_t i = 0; i < times; i++) {
        line_pack(&requests, line->asked++, method, text);
    }
    pipe_send(line->pipe, tl_buf_str(&requests));
    tl_buf_free(&requests);
}

bool line_take(struct line *line, struct line_reply *reply) {
    static const struct tl_frame_limits limits = {1 << 20, 1 << 10};
    struct tl_fault fault;
    size_t size;
    line->ended = !pipe_receive(line->pipe, &line->in);
    enum tl_frame_status status =
        tl_frame_scan(&line->scan, tl_buf_str(&line->in), &limits, &size, &fault);
    TL_ASSERT(status != TL_FRAME_REFUSED);
    if (status == TL_FRAME_PARTIAL) {
        return false;
    }
    const msgpack_object *parts =
        tl_frame_unpack((struct tl_str){line->in.data, size}, line->zone).via.array.ptr;
    const msgpack_object *code = tl_unpack_field(&parts[2], "code");
    uint32_t domain_id;
    *reply = (struct line_reply){.id = parts[1].via.u64};
    if (code != NULL) {
        snprintf(reply->code, sizeof reply->code, "%.*s", (int)code->via.str.size,
                 code->via.str.ptr);
    }
    tl_unpack_timestamp(&parts[3], &domain_id, &reply->ticks);
    tl_buf_consume(&line->in, size);
    return true;
}
