/* A bare connection to one node: no retry, no search for the leader. */
#ifndef TL_TESTS_LINE_H
#define TL_TESTS_LINE_H

#include "rpc/frame.h"
#include "world.h"

/* Zeroed is closed. */
struct line {
    struct pipe *pipe;
    msgpack_zone *zone;
    struct tl_buf in;
    struct tl_frame_scan scan;
    uint64_t asked;
    bool ended; /* the server has closed it */
};

struct line_reply {
    uint64_t id;   /* from 0 */
    char code[32]; /* empty on success */
    int64_t ticks; /* of a result that is a timestamp */
};

void line_open(struct line *line, struct tl_sim_host *client, struct server *server);
void line_close(struct line *line);

/* Appends a request whose only parameter is `text`. */
void line_pack(struct tl_buf *out, uint64_t id, const char *method, const char *text);

/* The requests go in one write. */
void line_ask_often(struct line *line, const char *method, const char *text, size_t times);

static inline void line_ask(struct line *line, const char *method, const char *text) {
    line_ask_often(line, method, text, 1);
}

/* Returns false if no further reply has arrived. */
bool line_take(struct line *line, struct line_reply *reply);

#endif
