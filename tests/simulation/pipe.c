
#include "base/mem.h"
#include "rpc/frontend/connection.h"
#include "world.h"

/* What a server can send that its client has not read, as with a socket's buffers. */
enum { UNREAD_MAX = 128 * 1024 };

struct chunk {
    int64_t due_ns;
    size_t size;
};

static struct chunk *chunks_of(const struct stream *stream, size_t *count) {
    *count = stream->chunks.size / sizeof(struct chunk);
    return (struct chunk *)(void *)stream->chunks.data;
}

/* Not before what was sent earlier. */
static int64_t arrival_ns(struct stream *stream) {
    struct tl_sim *sim = stream->from->sim;
    size_t count;
    const struct chunk *chunks = chunks_of(stream, &count);
    int64_t due_ns = sim->now_ns + tl_sim_between(sim, sim->network.delay);
    if (tl_sim_chance(sim, sim->network.loss_percent)) {
        due_ns += tl_sim_between(sim, (struct tl_sim_range){0, 200 * MS});
    }
    due_ns = count > 0 ? tl_max(due_ns, chunks[count - 1].due_ns) : due_ns;
    tl_sim_wake_at(stream->to, due_ns);
    return due_ns;
}

static void write_chunk(struct stream *stream, struct tl_str bytes) {
    struct chunk chunk = {arrival_ns(stream), bytes.size};
    tl_buf_append(&stream->chunks, &chunk, sizeof chunk);
    tl_buf_append(&stream->bytes, bytes.data, bytes.size);
}

/* Now and then in two parts, so that messages are cut anywhere. */
static void stream_write(struct stream *stream, struct tl_str bytes) {
    struct tl_sim *sim = stream->from->sim;
    if (bytes.size == 0 || stream->ends_ns != TL_NEVER) {
        return;
    }
    size_t first = tl_sim_chance(sim, 5) ? tl_sim_random(sim, bytes.size) : 0;
    if (first > 0) {
        write_chunk(stream, (struct tl_str){bytes.data, first});
    }
    write_chunk(stream, (struct tl_str){bytes.data + first, bytes.size - first});
}

static void stream_end(struct stream *stream) {
    if (stream->ends_ns == TL_NEVER) {
        stream->ends_ns = arrival_ns(stream);
    }
}

static void stream_clear(struct stream *stream) {
    tl_buf_free(&stream->bytes);
    tl_buf_free(&stream->chunks);
}

/* In true time. */
static int64_t stream_due_ns(const struct stream *stream) {
    size_t count;
    const struct chunk *chunks = chunks_of(stream, &count);
    int64_t due_ns = count > 0 ? chunks[0].due_ns : stream->ends_ns;
    if (due_ns == TL_NEVER || stream->stalled ||
        stream->from->sim->network.cut[stream->from->number][stream->to->number]) {
        return TL_NEVER;
    }
    return due_ns;
}

/* Returns false at the end of the stream. */
static bool stream_read(struct stream *stream, struct tl_buf *in) {
    while (stream_due_ns(stream) <= stream->to->sim->now_ns) {
        size_t count;
        const struct chunk *chunks = chunks_of(stream, &count);
        if (count == 0) {
            return false;
        }
        tl_buf_append(in, stream->bytes.data, chunks[0].size);
        tl_buf_consume(&stream->bytes, chunks[0].size);
        tl_buf_consume(&stream->chunks, sizeof chunks[0]);
    }
    return true;
}

static int64_t local_due_ns(const struct stream *stream) {
    int64_t due_ns = stream_due_ns(stream);
    return due_ns == TL_NEVER ? TL_NEVER
                              : host_time_ns(stream->to) + due_ns - stream->to->sim->now_ns;
}

struct pipe *pipe_dial(struct world *world, struct tl_sim_host *client, const char *address) {
    size_t number = 0;
    while (strcmp(world_gateway(world, number)->host->address, address) != 0) {
        number++;
        TL_ASSERT(number < world_gateway_count(world));
    }
    struct server *server = world_gateway(world, number);
    struct pipe *pipe = TL_NEW(struct pipe);
    pipe->up = (struct stream){.from = client, .to = server->host, .ends_ns = TL_NEVER};
    pipe->down = (struct stream){.from = server->host, .to = client, .ends_ns = TL_NEVER};
    TAILQ_INSERT_TAIL(&server->pipes, pipe, entry);
    if (server_frontend(server) == NULL) {
        pipe->server_gone = true;
        stream_end(&pipe->down);
    }
    return pipe;
}

void pipe_send(struct pipe *pipe, struct tl_str bytes) {
    if (!pipe->server_gone) {
        stream_write(&pipe->up, bytes);
    }
}

bool pipe_receive(struct pipe *pipe, struct tl_buf *in) {
    bool open = stream_read(&pipe->down, in);
    if (pipe->clogged && pipe->down.bytes.size < UNREAD_MAX) {
        tl_sim_wake(pipe->down.from);
    }
    return open;
}

int64_t pipe_due_ns(const struct pipe *pipe) {
    return local_due_ns(&pipe->down);
}

void pipe_half_close(struct pipe *pipe) {
    stream_end(&pipe->up);
}

void pipe_hang_up(struct pipe *pipe) {
    pipe->client_gone = true;
    pipe_half_close(pipe);
}

void pipe_reset(struct pipe *pipe) {
    stream_clear(&pipe->up);
    stream_clear(&pipe->down);
    stream_end(&pipe->up);
    stream_end(&pipe->down);
}

static void close_link(struct pipe *pipe) {
    if (pipe->conn != NULL) {
        tl_connection_close(pipe->conn);
    }
    pipe->conn = NULL;
    pipe->clogged = false;
    pipe->server_gone = true;
    stream_clear(&pipe->up);
}

static void free_finished(struct server *server) {
    for (struct pipe *pipe = TAILQ_FIRST(&server->pipes), *next; pipe != NULL; pipe = next) {
        next = TAILQ_NEXT(pipe, entry);
        if (pipe->client_gone && pipe->server_gone) {
            TAILQ_REMOVE(&server->pipes, pipe, entry);
            stream_clear(&pipe->down);
            free(pipe);
        }
    }
}

static bool is_reading(const struct pipe *pipe) {
    return !pipe->server_gone && (pipe->conn == NULL || tl_connection_wants_input(pipe->conn));
}

void pipes_deliver(struct server *server) {
    struct tl_buf in = {0};
    struct pipe *pipe;
    TAILQ_FOREACH (pipe, &server->pipes, entry) {
        if (stream_due_ns(&pipe->up) > server->world->sim->now_ns || !is_reading(pipe)) {
            continue;
        }
        if (pipe->conn == NULL) {
            pipe->conn = (pipe->speaks_pg ? tl_connection_open_pg : tl_connection_open)(
                server_frontend(server), pipe, pipe->up.from->address);
        }
        in.size = 0;
        bool open = stream_read(&pipe->up, &in);
        if (in.size > 0) {
            tl_connection_receive(pipe->conn, tl_buf_str(&in));
        }
        if (!open) {
            tl_connection_end_input(pipe->conn);
        }
    }
    tl_buf_free(&in);
}

static void flush(struct pipe *pipe) {
    struct tl_str output = tl_connection_output(pipe->conn);
    size_t room = pipe->client_gone ? SIZE_MAX : UNREAD_MAX - pipe->down.bytes.size;
    pipe->clogged = output.size > room;
    if (output.size > 0) {
        output.size = pipe->clogged ? room : output.size;
        stream_write(&pipe->down, output);
        tl_connection_sent(pipe->conn, output.size);
    }
    if (tl_connection_is_finished(pipe->conn)) {
        close_link(pipe);
        stream_end(&pipe->down);
    }
}

/* Its client has hung up, and it has no work that would lead to its closing. */
static bool is_forgotten(const struct tl_connection *conn) {
    return conn != NULL && conn->input_ended && conn->state != TL_CONNECTION_CLOSING &&
           tl_connection_needs_input(conn) && !tl_connection_is_queued(conn) &&
           !conn->protocol->is_blocked(conn);
}

int64_t pipes_flush(struct server *server) {
    struct pipe *pipe;
    TAILQ_FOREACH (pipe, &server->pipes, entry) {
        if (pipe->clogged && (pipe->client_gone || pipe->down.bytes.size < UNREAD_MAX)) {
            flush(pipe);
        }
    }
    while ((pipe = tl_frontend_next_ready(server_frontend(server))) != NULL) {
        flush(pipe);
    }
    free_finished(server);
    int64_t due_ns = TL_NEVER;
    TAILQ_FOREACH (pipe, &server->pipes, entry) {
        if (is_forgotten(pipe->conn)) {
            world_violate(server->world, "%s keeps the connection of a client that has hung up",
                          server->host->address);
        }
        pipe->tended_ns = pipe->conn != NULL ? server->world->sim->now_ns : pipe->tended_ns;
        int64_t own_ns = local_due_ns(&pipe->up);
        due_ns = own_ns < due_ns && is_reading(pipe) ? own_ns : due_ns;
    }
    return due_ns;
}

void pipes_drop(struct server *server, bool silently) {
    struct pipe *pipe;
    TAILQ_FOREACH (pipe, &server->pipes, entry) {
        close_link(pipe);
        if (!silently) {
            stream_end(&pipe->down);
        }
    }
    free_finished(server);
}
