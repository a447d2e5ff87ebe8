/* A client that asks every node for a timestamp all the time, whoever leads.
 *
 * libtideline's clients keep to one leader and move together. This one is what puts a question to
 * a replaced leader after its successor has answered another. */
#include "rpc/pack.h"
#include "run.h"

static const struct tl_frame_limits limits = {1 << 20, 1 << 10};

static void hang_up(struct line *line) {
    if (line->pipe != NULL) {
        pipe_hang_up(line->pipe);
    }
    tl_buf_free(&line->in);
    *line = (struct line){0};
}

/* Returns false if the line's session has ended. */
static bool check_reply(struct run *run, struct line *line, msgpack_object reply) {
    const msgpack_object *parts = reply.via.array.ptr;
    struct domain *domain = &run->domains[0];
    int64_t floor = line->floors[line->answered++ % PROBES_MAX];
    uint32_t domain_id;
    int64_t ticks;
    if (!tl_unpack_timestamp(&parts[3], &domain_id, &ticks)) {
        return !line->served;
    }
    line->served = true;
    EXPECT(run->world, ticks >= floor, "ts on %s went back from %lld to %lld",
           domain->timelines[GLOBAL], (long long)floor, (long long)ticks);
    know_oracle(run->world, domain, ticks);
    return true;
}

static void receive(struct run *run, struct line *line) {
    bool open = pipe_receive(line->pipe, &line->in);
    bool in_session = true;
    struct tl_fault fault;
    size_t size;
    while (tl_frame_scan(&line->scan, tl_buf_str(&line->in), &limits, &size, &fault) ==
           TL_FRAME_WHOLE) {
        in_session &= check_reply(
            run, line, tl_frame_unpack((struct tl_str){line->in.data, size}, run->prober.zone));
        tl_buf_consume(&line->in, size);
    }
    if (!open || !in_session) {
        hang_up(line);
    }
}

static void ask(struct run *run, struct line *line, const char *address) {
    if (line->asked - line->answered == PROBES_MAX) {
        hang_up(line);
    }
    if (line->pipe == NULL) {
        line->pipe = pipe_dial(run->world, run->prober.host, address);
    }
    struct tl_buf request = {0};
    msgpack_packer packer = tl_packer(&request);
    msgpack_pack_array(&packer, 4);
    msgpack_pack_uint8(&packer, TL_MESSAGE_REQUEST);
    msgpack_pack_uint64(&packer, line->asked);
    tl_pack_text(&packer, "ts");
    msgpack_pack_array(&packer, 1);
    tl_pack_text(&packer, run->domains[0].timelines[GLOBAL]);
    line->floors[line->asked++ % PROBES_MAX] = run->domains[0].floors.timelines[GLOBAL];
    pipe_send(line->pipe, tl_buf_str(&request));
    tl_buf_free(&request);
}

static int64_t turn(void *context) {
    struct run *run = context;
    struct prober *prober = &run->prober;
    int64_t now_ns = host_time_ns(prober->host);
    bool asking = now_ns >= prober->next_ns;
    if (asking) {
        prober->next_ns = now_ns + up_to(run, 120 * MS);
    }
    int64_t due_ns = prober->next_ns;
    for (size_t i = 0; i < run->world->size; i++) {
        struct line *line = &prober->lines[i];
        if (line->pipe != NULL) {
            receive(run, line);
        }
        if (asking) {
            ask(run, line, run->world->servers[i].host->address);
        }
        due_ns = line->pipe != NULL ? tl_min(due_ns, pipe_due_ns(line->pipe)) : due_ns;
    }
    return due_ns;
}

void prober_start(struct run *run, struct tl_sim_host *host) {
    run->prober = (struct prober){.host = host, .zone = msgpack_zone_new(1024)};
    tl_sim_boot(host, (struct tl_sim_process){run, turn});
}

void prober_stop(struct run *run) {
    for (size_t i = 0; i < run->world->size; i++) {
        hang_up(&run->prober.lines[i]);
    }
    msgpack_zone_free(run->prober.zone);
    tl_sim_crash(run->prober.host);
}
