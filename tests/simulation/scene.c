#include "scene.h"

#include <stdio.h>

#include "node/internal.h"
#include "unit.h"

#define PATIENCE_NS (20 * SECOND)

void scene_open(struct scene *scene, size_t size, struct tl_config config) {
    struct world *world = world_open(1, size, 3);
    struct tl_sim *sim = world->sim;
    *scene = (struct scene){world, sim, &sim->hosts[size], &sim->hosts[size + 1],
                            .proxy = world_add_proxy(world, &sim->hosts[size + 2])};
    world->config = config;
    sim->network.delay = (struct tl_sim_range){HOP_NS, HOP_NS};
    for (size_t i = 0; i < world_gateway_count(world); i++) {
        server_start(world_gateway(world, i));
    }
    scene->leader = scene_await_successor(scene, NULL);
    scene->follower = &world->servers[scene->leader == world->servers];
    struct line *line = scene_dial(scene, scene->leader);
    line_sql(line, "CREATE TIME DOMAIN n (TYPE COUNTER)");
    line_sql(line, "CREATE COLLECTION a (TIME DOMAIN n, UPPER 1)");
    tl_sim_run(sim, SECOND);
}

void scene_close(struct scene *scene) {
    assert_string_equal(scene->world->violation, "");
    for (size_t i = 0; i < scene->line_count; i++) {
        line_close(&scene->lines[i]);
    }
    world_close(scene->world);
}

static struct line *spare_line(struct scene *scene) {
    assert_true(scene->line_count < SCENE_LINES_MAX);
    return &scene->lines[scene->line_count++];
}

struct line *scene_dial(struct scene *scene, struct server *server) {
    struct line *line = spare_line(scene);
    line_open(line, scene->client, server);
    if (scene->world->config.admin_password != NULL) {
        line_log_in(line, "admin", scene->world->config.admin_password);
    }
    return line;
}

struct line *scene_dial_pg(struct scene *scene, struct server *server) {
    struct line *line = spare_line(scene);
    line_open_pg(line, scene->client, server);
    return line;
}

void line_log_in(struct line *line, const char *user, const char *password) {
    msgpack_packer packer;
    line_add(line, "hello", 1, &packer);
    msgpack_pack_map(&packer, 2);
    tl_pack_text_field(&packer, "user", user);
    tl_pack_text_field(&packer, "password", password);
    line_send(line);
    line_await_ticks(line);
}

bool line_await_any(struct line *line, struct line_reply *reply) {
    struct tl_sim *sim = line->pipe->up.from->sim;
    int64_t until_ns = sim->now_ns + PATIENCE_NS;
    int64_t ticks = 0;
    for (;;) {
        while (line_take(line, reply)) {
            ticks = reply->ticks != 0 ? reply->ticks : ticks;
            if (!reply->partial) {
                reply->ticks = ticks;
                return true;
            }
        }
        if (line->ended) {
            return false;
        }
        assert_true(sim->now_ns < until_ns);
        tl_sim_run(sim, HOP_NS / 10);
    }
}

struct line_reply line_await(struct line *line) {
    struct line_reply reply;
    assert_true(line_await_any(line, &reply));
    return reply;
}

int64_t line_await_ticks(struct line *line) {
    struct line_reply reply = line_await(line);
    assert_string_equal(reply.message, "");
    return reply.ticks;
}

int64_t line_call(struct line *line, const char *method, const char *text) {
    line_ask(line, method, text);
    return line_await_ticks(line);
}

void line_ask_sql(struct line *line, const char *statement) {
    line_add_sql(line, statement);
    line_send(line);
}

int64_t line_sql(struct line *line, const char *format, ...) {
    char statement[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(statement, sizeof statement, format, arguments);
    va_end(arguments);
    line_ask_sql(line, statement);
    return line_await_ticks(line);
}

void line_ask_next(struct line *line, const char *timeline, int64_t count) {
    msgpack_packer packer;
    line_add(line, "next", 2, &packer);
    tl_pack_text(&packer, timeline);
    msgpack_pack_int64(&packer, count);
    line_send(line);
}

struct server *scene_await_successor(struct scene *scene, const struct server *old) {
    struct world *world = scene->world;
    int64_t until_ns = scene->sim->now_ns + PATIENCE_NS;
    for (;;) {
        for (struct server *server = world->servers; server < world->servers + world->size;
             server++) {
            if (server != old && server_leads(server) && server->node->engine != NULL) {
                return server;
            }
        }
        assert_true(scene->sim->now_ns < until_ns);
        tl_sim_run(scene->sim, MS);
    }
}

void scene_cut_off(struct scene *scene, const struct server *server) {
    size_t alone = server->host->number;
    for (size_t i = 0; i < world_gateway_count(scene->world); i++) {
        size_t other = world_gateway(scene->world, i)->host->number;
        scene->sim->network.cut[alone][other] = scene->sim->network.cut[other][alone] = true;
    }
}

struct pipe *scene_link(const struct server *gateway, const struct server *leader) {
    struct pipe *link = NULL;
    struct pipe *pipe;
    TAILQ_FOREACH (pipe, &leader->pipes, entry) {
        if (pipe->up.from == gateway->host && !pipe->client_gone) {
            assert_null(link);
            link = pipe;
        }
    }
    assert_non_null(link);
    return link;
}
