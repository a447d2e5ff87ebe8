/* A bare connection to one node or proxy: no lease, no retry, no search for another. */
#ifndef TL_TESTS_LINE_H
#define TL_TESTS_LINE_H

#include "rpc/frame.h"
#include "rpc/pack.h"
#include "world.h"

struct line_reply {
    uint64_t id;   /* from 0 */
    bool partial;  /* it has only rows: ahead of the reply, or of a subscription */
    char code[32]; /* empty on success */
    char message[200];
    /* Of a result that is or has a timestamp. A statement's ticks are its first value. */
    uint32_t domain_id;
    int64_t ticks;
    uint64_t hold;
    /* With a tab after each value, and a newline after each row. Valid until the next is taken. */
    struct tl_str rows;
};

/* Zeroed is closed. */
struct line {
    struct pipe *pipe;
    struct tl_buf in, out, rows;
    uint64_t asked;
    bool ended; /* the server has closed it */

    /* For PostgreSQL's protocol. */
    bool started;
    char key[8];
    struct line_reply coming;

    /* For MessagePack-RPC. */
    msgpack_zone *zone;
    struct tl_frame_scan scan;
};

void line_open(struct line *line, struct tl_sim_host *client, struct server *server);
void line_close(struct line *line);

/* These add a request, and return its id. What was added goes in one write, with line_send(). */
uint64_t line_add_sql(struct line *line, const char *statement); /* in either protocol */
/* The caller packs `count` parameters with `*packer`. */
uint64_t line_add(struct line *line, const char *method, size_t count, msgpack_packer *packer);
void line_send(struct line *line);

/* Appends a request whose only parameter is `text`. */
void line_pack(struct tl_buf *out, uint64_t id, const char *method, const char *text);

/* The requests go in one write. */
void line_ask_often(struct line *line, const char *method, const char *text, size_t times);

static inline void line_ask(struct line *line, const char *method, const char *text) {
    line_ask_often(line, method, text, 1);
}

/* Returns false if no further reply has arrived. */
bool line_take(struct line *line, struct line_reply *reply);

/* Takes the first row off `rows`, or returns false if there is none. */
bool line_next_row(struct tl_str *rows, struct tl_str *row);
struct tl_str line_value(struct tl_str row, size_t column);
int64_t line_number(struct tl_str row, size_t column);

/* line_pg.c */

/* Its errors get the codes of MessagePack-RPC, and a FATAL one only ends the line. */
void line_open_pg(struct line *line, struct tl_sim_host *client, struct server *server);

/* Sends a CancelRequest to `server`, which may be another than the line's. */
void line_cancel_pg(const struct line *line, struct server *server);

/* For line.c. */
void line_add_query(struct line *line, const char *statement);
bool line_take_pg(struct line *line, struct line_reply *reply);

#endif
