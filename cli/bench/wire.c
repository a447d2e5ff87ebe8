/* Drives a benchmark with every call's requests on the wire, and keeps it on the leader.
 *
 * A connection that breaks, or gets no leader's answer, is only closed. While any is closed or
 * silent, the given addresses are asked for their status. If one is the leader's, all connections
 * move there. Otherwise the closed ones are spread over those that know of a leader. */
#include "base/host.h"
#include "base/mem.h"
#include "cli/bench/message.h"
#include "cli/connect.h"
#include "cli/login.h"

enum { CHECK_EVERY_US = 50000, ASK_TIMEOUT_MS = 1000 };

#define SILENCE_NS (500 * TL_MILLISECOND_NS)
#define FINISHING_NS (10 * TL_SECOND_NS)
#define PARTING_NS TL_SECOND_NS

struct member {
    struct driver *driver;
    const char *address;
    bool asked;
    bool forwards; /* it did not lead, and knew who did, when it was last asked */
};

struct driver {
    struct tl_bench *bench;
    struct tl_bench_pipeline *pipelines;
    struct member *members; /* the given addresses */
    size_t member_count;
    bool leader_answered; /* since they were last all asked */
    struct tl_arena arena;
    struct tl_async *asker;
    bool pinging; /* the asker is finding out whether the cluster is still there */
    bool parting; /* the run is over */
    struct tl_network network;
    const struct member *leader; /* or NULL */
    int64_t term;
};

static void spread(struct driver *driver) {
    size_t next = 0;
    for (size_t i = 0; i < driver->bench->connections; i++) {
        for (size_t tried = 0; tried < driver->member_count; tried++) {
            const struct member *member = &driver->members[next++ % driver->member_count];
            if (member->forwards) {
                tl_bench_pipeline_dial(&driver->pipelines[i], &driver->network, member->address);
                break;
            }
        }
    }
}

static bool is_asking(const struct driver *driver) {
    bool asking = false;
    for (size_t i = 0; i < driver->member_count; i++) {
        asking |= driver->members[i].asked;
    }
    return asking;
}

static void follow(struct driver *driver, const struct member *leader, int64_t term) {
    if (term < driver->term) {
        return;
    }
    for (size_t i = 0; i < driver->bench->connections; i++) {
        struct tl_bench_pipeline *pipeline = &driver->pipelines[i];
        if (leader != driver->leader) {
            tl_bench_pipeline_hang_up(pipeline);
        }
        tl_bench_pipeline_dial(pipeline, &driver->network, leader->address);
    }
    driver->leader = leader;
    driver->term = term;
}

static void on_status(void *context, const struct tl_error *error, const struct tl_result *result) {
    struct member *member = context;
    struct driver *driver = member->driver;
    bool is_ours = error == NULL && !tl_bench_is_stranger(driver->bench, result->status);
    bool leads = is_ours && strcmp(result->status->role, "leader") == 0;
    member->asked = false;
    member->forwards = is_ours && !leads && result->status->leader != NULL;
    if (leads) {
        driver->leader_answered = true;
        follow(driver, member, result->status->term);
    }
    if (!is_asking(driver)) {
        if (!driver->leader_answered && !driver->parting) {
            spread(driver);
        }
        driver->leader_answered = false;
    }
}

static void on_pinged(void *context, const struct tl_error *error, const struct tl_result *result) {
    (void)result;
    struct driver *driver = context;
    driver->pinging = false;
    if (error != NULL && (error->code == TL_ERR_WRONG_CLUSTER || error->code == TL_ERR_WENT_BACK)) {
        tl_bench_fail(&driver->bench->tally, "%s", error->message);
    }
}

static void check(evutil_socket_t descriptor, short events, void *argument) {
    (void)descriptor;
    (void)events;
    struct driver *driver = argument;
    const struct tl_bench *bench = driver->bench;
    bool healthy = tl_monotonic_ns() - bench->tally.replied_ns < SILENCE_NS;
    for (size_t i = 0; i < bench->connections; i++) {
        healthy &= tl_bench_pipeline_is_open(&driver->pipelines[i]);
    }
    if (!healthy && !driver->pinging) {
        driver->pinging = tl_async_ping(driver->asker, NULL, on_pinged, driver) != 0;
    }
    for (size_t i = 0; !healthy && i < driver->member_count; i++) {
        struct member *member = &driver->members[i];
        if (!member->asked) {
            member->asked = tl_async_status(driver->asker, member->address,
                                            TL_CALL_OPTIONS(.timeout_ms = ASK_TIMEOUT_MS),
                                            on_status, member) != 0;
        }
    }
}

static void prepare(struct driver *driver) {
    struct tl_bench *bench = driver->bench;
    driver->pipelines = tl_bench_pipelines_new(bench, &tl_bench_rpc);
    struct tl_addresses given = tl_addresses_split(bench->addresses, &driver->arena);
    driver->member_count = given.count;
    driver->members = tl_arena_alloc(&driver->arena, given.count, sizeof *driver->members);
    for (size_t i = 0; i < given.count; i++) {
        driver->members[i] = (struct member){driver, .address = given.items[i]};
    }
    driver->network.resolver = tl_resolver_open(bench->base);
    bench->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    TL_ASSERT(bench->zone != NULL);
}

/* So that the benchmark leaves no write open. */
static void finish_writes(struct driver *driver) {
    struct tl_bench *bench = driver->bench;
    for (size_t i = 0; i < bench->connections; i++) {
        driver->pipelines[i].stage = TL_BENCH_DRAINING;
    }
    int64_t until_ns = tl_monotonic_ns() + FINISHING_NS;
    for (size_t i = 0; i < bench->connections; i++) {
        const struct tl_bench_pipeline *pipeline = &driver->pipelines[i];
        while (pipeline->ended != pipeline->sent && tl_monotonic_ns() < until_ns) {
            TL_ASSERT(event_base_loop(bench->base, EVLOOP_ONCE) == 0);
        }
    }
    bench->tally.ended_ns = tl_monotonic_ns();
}

/* Without `bye`, the holds of the calls that the end cut off would outlast the benchmark. The node
 * closes each connection once it has heard it. */
static void say_bye(struct driver *driver) {
    const struct tl_bench *bench = driver->bench;
    for (size_t i = 0; i < bench->connections; i++) {
        struct tl_bench_pipeline *pipeline = &driver->pipelines[i];
        pipeline->stage = TL_BENCH_PARTING;
        if (tl_bench_pipeline_is_open(pipeline)) {
            tl_bench_pack_bye(&pipeline->out);
            tl_bench_pipeline_flush(pipeline);
        } else {
            tl_bench_pipeline_hang_up(pipeline);
        }
    }
    int64_t until_ns = tl_monotonic_ns() + PARTING_NS;
    for (size_t i = 0; i < bench->connections; i++) {
        while (tl_bench_pipeline_is_open(&driver->pipelines[i]) && tl_monotonic_ns() < until_ns) {
            TL_ASSERT(event_base_loop(bench->base, EVLOOP_ONCE) == 0);
        }
    }
}

void tl_bench_drive_wire(struct tl_bench *bench) {
    struct driver driver = {.bench = bench, .network.loop = bench->base};
    const char *ca = tl_login_credentials().tls_ca;
    struct tl_fault fault;
    if (ca != NULL && (driver.network.tls = tl_tls_open_client(ca, &fault)) == NULL) {
        tl_bench_fail(&bench->tally, "%s", fault.message);
        return;
    }
    if (!tl_bench_open_client(bench, &driver.asker)) {
        tl_tls_close(driver.network.tls);
        return;
    }
    prepare(&driver);
    struct event *checker = event_new(bench->base, -1, EV_PERSIST, check, &driver);
    TL_ASSERT(checker != NULL);
    event_add(checker, &(struct timeval){.tv_usec = CHECK_EVERY_US});
    check(-1, 0, &driver);
    while (tl_bench_turn(bench)) {
    }
    event_free(checker);
    driver.parting = true;
    tl_async_close(driver.asker);
    if (bench->op->writes) {
        finish_writes(&driver);
    } else if (bench->op->reads) {
        say_bye(&driver);
    }
    tl_bench_pipelines_free(bench, driver.pipelines);
    tl_resolver_close(driver.network.resolver);
    tl_tls_close(driver.network.tls);
    msgpack_zone_free(bench->zone);
    tl_arena_free(&driver.arena);
}
