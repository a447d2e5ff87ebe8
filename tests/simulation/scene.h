/* A cluster with a proxy, for tests that script what happens to lines. It must be used in a cmocka
 * test. Time is simulated, so a bound on it is exact. */
#ifndef TL_TESTS_SCENE_H
#define TL_TESTS_SCENE_H

#include "line.h"

enum { SCENE_LINES_MAX = 12 };

/* Every message takes this long, between any two hosts. */
#define HOP_NS MS

struct scene {
    struct world *world;
    struct tl_sim *sim;
    struct tl_sim_host *client, *spare;
    struct server *leader, *follower, *proxy; /* the first two as they were at the start */
    struct line lines[SCENE_LINES_MAX];
    size_t line_count;
};

/* Its catalog has the counter `n`, and the collection `a` in that. */
void scene_open(struct scene *scene, size_t size, struct tl_config config);
void scene_close(struct scene *scene);

/* The scene closes these. They log in as admin, if that has a password. */
struct line *scene_dial(struct scene *scene, struct server *server);
struct line *scene_dial_pg(struct scene *scene, struct server *server);

void line_log_in(struct line *line, const char *user, const char *password);

/* These run the world until a reply has come. The first returns false if the line ends instead. */
bool line_await_any(struct line *line, struct line_reply *reply);
struct line_reply line_await(struct line *line);
int64_t line_await_ticks(struct line *line); /* it must be a success */

/* The same for a request that they make. */
int64_t line_call(struct line *line, const char *method, const char *text);
int64_t line_sql(struct line *line, const char *format, ...) TL_PRINTF(2, 3);

void line_ask_sql(struct line *line, const char *statement);
void line_ask_next(struct line *line, const char *timeline, int64_t count);

/* Runs the world until a node other than this one serves. */
struct server *scene_await_successor(struct scene *scene, const struct server *old);

/* From every other node and proxy. Its clients still reach it. */
void scene_cut_off(struct scene *scene, const struct server *server);

/* The gateway's link to `leader`, which must have exactly one. */
struct pipe *scene_link(const struct server *gateway, const struct server *leader);

static inline const struct tl_gateway_tally *tally_of(const struct server *server) {
    return &tl_gateway_view(server_gateway(server))->tally;
}

#endif
