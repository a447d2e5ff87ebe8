/* Drives a benchmark with every call's requests on the wire, at the least cost to the client.
 *
 * A connection that breaks, or gets no leader's answer, is only closed. While any is closed or
 * silent, the given addresses are asked for their status. If one is the leader's, all connections
 * move there. Otherwise the closed ones are spread over those that know of a leader. */
#include <errno.h>
#include <inttypes.h>

#include "base/host.h"
#include "base/mem.h"
#include "base/net/dial.h"
#include "cli/bench/bench.h"
#include "cli/bench/message.h"
#include "cli/bench/reply.h"
#include "cli/connect.h"
#include "cli/login.h"

enum { READ_SIZE = 64 * 1024, CHECK_EVERY_US = 50000, ASK_TIMEOUT_MS = 1000 };

#define SILENCE_NS (500 * TL_MILLISECOND_NS)
#define PARTING_NS TL_SECOND_NS

struct connection {
    struct driver *driver;
    struct tl_dial *dial;    /* or NULL */
    struct tl_stream stream; /* its descriptor is -1 until a dial has succeeded */
    struct event *readable;
    struct event *writable;
    struct tl_buf in;
    struct tl_buf out;
    struct tl_bench_call call;
    int64_t upper; /* of the latest call, if calls advance */
    uint32_t sent; /* calls are numbered from 0, and wrap */
    uint32_t answered;
    struct tl_bench_flight *flights; /* by number, masked */
    int64_t previous;
};

struct member {
    struct driver *driver;
    const char *address;
    bool asked;
    bool forwards; /* it did not lead, and knew who did, when it was last asked */
};

struct driver {
    struct tl_bench *bench;
    uint32_t mask;
    struct connection *connections;
    struct member *members; /* the given addresses */
    size_t member_count;
    bool leader_answered; /* since they were last all asked */
    struct tl_arena arena;
    struct tl_async *asker;
    bool pinging; /* the asker is finding out whether the cluster is still there */
    bool parting; /* the run is over, and replies no longer count */
    struct tl_network network;
    const struct member *leader; /* or NULL */
    int64_t term;
    msgpack_zone *zone;
};

static void hang_up(struct connection *connection) {
    if (connection->dial != NULL) {
        tl_dial_cancel(connection->dial);
        connection->dial = NULL;
    }
    if (connection->stream.descriptor < 0) {
        return;
    }
    event_free(connection->readable);
    event_free(connection->writable);
    tl_stream_close(&connection->stream);
    tl_buf_free(&connection->in);
    tl_buf_free(&connection->out);
    if (!connection->driver->parting) {
        connection->driver->bench->tally.lost += connection->sent - connection->answered;
    }
    connection->answered = connection->sent;
}

static void flush(struct connection *connection) {
    struct tl_buf *out = &connection->out;
    ssize_t size = tl_stream_send(&connection->stream, out->data, out->size);
    if (size < 0 && errno != EAGAIN && errno != EINTR) {
        hang_up(connection);
        return;
    }
    tl_buf_consume(out, size > 0 ? (size_t)size : 0);
    if (out->size > 0 || tl_stream_has_output(&connection->stream)) {
        event_add(connection->writable, NULL);
    }
}

static void fill_pipeline(struct connection *connection, int64_t now_ns) {
    const struct driver *driver = connection->driver;
    const struct tl_bench_call call = connection->call;
    struct tl_bench_flight flight = tl_bench_depart(&driver->bench->tally, now_ns);
    uint32_t count = driver->bench->pipeline - (connection->sent - connection->answered);
    if (count == 0) {
        return;
    }
    char *at = tl_buf_reserve(&connection->out, count * call.bytes.size);
    connection->out.size += count * call.bytes.size;
    for (uint32_t i = 0; i < count; i++, at += call.bytes.size) {
        tl_bench_call_write(&call, at, connection->sent, ++connection->upper);
        connection->flights[connection->sent++ & driver->mask] = flight;
    }
    flush(connection);
}

/* Returns false if it is not the reply that was due. */
static bool count_reply(struct connection *connection, const struct tl_bench_reply *reply,
                        int64_t now_ns) {
    const struct driver *driver = connection->driver;
    struct tl_bench_tally *tally = &driver->bench->tally;
    if (reply->id != connection->answered || connection->answered == connection->sent) {
        tl_bench_fail(tally, "the server answered request %" PRIu64 " out of turn%s", reply->id,
                      driver->bench->op->reads ? ", or a read had to wait" : "");
        return false;
    }
    const struct tl_bench_flight *flight =
        &connection->flights[connection->answered++ & driver->mask];
    tl_bench_count(tally, flight, &connection->previous, reply->ts, now_ns);
    if (reply->hold != 0) {
        tl_bench_pack_release(&connection->out, reply->hold);
    }
    return true;
}

/* Returns false if the connection is of no more use. */
static bool count_replies(struct connection *connection, int64_t now_ns) {
    const struct driver *driver = connection->driver;
    struct tl_str input = tl_buf_str(&connection->in);
    while (input.size > 0) {
        struct tl_bench_reply reply = {0};
        reply.size = tl_bench_read_reply(input, &reply.id, &reply.ts);
        enum tl_bench_reading reading =
            reply.size > 0 ? TL_BENCH_TIMESTAMP
                           : tl_bench_decode(input, driver->zone, driver->bench, &reply);
        if (reading == TL_BENCH_PARTIAL) {
            break;
        }
        if (reading == TL_BENCH_REFUSED ||
            (reading == TL_BENCH_TIMESTAMP && !count_reply(connection, &reply, now_ns))) {
            return false;
        }
        input = (struct tl_str){input.data + reply.size, input.size - reply.size};
    }
    tl_buf_consume(&connection->in, connection->in.size - input.size);
    return true;
}

static void on_readable(evutil_socket_t descriptor, short events, void *argument) {
    (void)descriptor;
    (void)events;
    struct connection *connection = argument;
    char *room = tl_buf_reserve(&connection->in, READ_SIZE + TL_BENCH_REPLY_SIZE_MAX);
    ssize_t size = tl_stream_receive(&connection->stream, room, READ_SIZE);
    if (size <= 0) {
        if (size == 0 || (errno != EAGAIN && errno != EINTR)) {
            hang_up(connection);
        }
        return;
    }
    if (connection->driver->parting) {
        return;
    }
    memset(room + size, 0, TL_BENCH_REPLY_SIZE_MAX);
    connection->in.size += (size_t)size;
    int64_t now_ns = tl_monotonic_ns();
    if (count_replies(connection, now_ns)) {
        fill_pipeline(connection, now_ns);
    } else {
        hang_up(connection);
    }
}

static void on_writable(evutil_socket_t descriptor, short events, void *connection) {
    (void)descriptor;
    (void)events;
    flush(connection);
}

static void on_dialled(void *context, struct tl_dial_outcome outcome) {
    struct connection *connection = context;
    struct tl_bench *bench = connection->driver->bench;
    connection->dial = NULL;
    if (outcome.failure != NULL) {
        if (outcome.error == EMFILE || outcome.error == ENFILE) {
            tl_bench_fail(&bench->tally,
                          "too many open files: lower --connections, or raise ulimit -n");
        }
        return;
    }
    connection->stream = outcome.stream;
    int descriptor = outcome.stream.descriptor;
    connection->readable =
        event_new(bench->base, descriptor, EV_READ | EV_PERSIST, on_readable, connection);
    connection->writable = event_new(bench->base, descriptor, EV_WRITE, on_writable, connection);
    TL_ASSERT(connection->readable != NULL && connection->writable != NULL);
    event_add(connection->readable, NULL);
    tl_bench_pack_greeting(&connection->out, bench);
    fill_pipeline(connection, tl_monotonic_ns());
}

static void dial_if_closed(struct connection *connection, const struct member *member) {
    if (connection->stream.descriptor < 0 && connection->dial == NULL) {
        connection->dial =
            tl_dial_start(&connection->driver->network, member->address, on_dialled, connection);
    }
}

static void spread(struct driver *driver) {
    size_t next = 0;
    for (size_t i = 0; i < driver->bench->connections; i++) {
        for (size_t tried = 0; tried < driver->member_count; tried++) {
            const struct member *member = &driver->members[next++ % driver->member_count];
            if (member->forwards) {
                dial_if_closed(&driver->connections[i], member);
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
        struct connection *connection = &driver->connections[i];
        if (leader != driver->leader) {
            hang_up(connection);
        }
        dial_if_closed(connection, leader);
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
        healthy &= driver->connections[i].stream.descriptor >= 0;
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
    while (driver->mask < bench->pipeline - 1) {
        driver->mask = 2 * driver->mask + 1;
    }
    driver->connections = tl_alloc(bench->connections, sizeof *driver->connections);
    for (size_t i = 0; i < bench->connections; i++) {
        driver->connections[i] = (struct connection){
            .driver = driver,
            .stream.descriptor = -1,
            .call = tl_bench_call_new(bench, i),
            .upper = bench->start.ticks,
            .flights = tl_alloc(driver->mask + 1, sizeof(struct tl_bench_flight)),
            .previous = INT64_MIN,
        };
    }
    struct tl_addresses given = tl_addresses_split(bench->addresses, &driver->arena);
    driver->member_count = given.count;
    driver->members = tl_arena_alloc(&driver->arena, given.count, sizeof *driver->members);
    for (size_t i = 0; i < given.count; i++) {
        driver->members[i] = (struct member){driver, .address = given.items[i]};
    }
    driver->network.resolver = tl_resolver_open(bench->base);
    driver->zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
    TL_ASSERT(driver->zone != NULL);
}

/* Without `bye`, the holds of the calls that the end cut off would outlast the benchmark. The node
 * closes each connection once it has heard it. */
static void part(struct driver *driver) {
    const struct tl_bench *bench = driver->bench;
    for (size_t i = 0; i < bench->connections; i++) {
        struct connection *connection = &driver->connections[i];
        if (bench->op->reads && connection->stream.descriptor >= 0) {
            tl_bench_pack_bye(&connection->out);
            flush(connection);
        } else {
            hang_up(connection);
        }
    }
    int64_t until_ns = tl_monotonic_ns() + PARTING_NS;
    for (size_t i = 0; i < bench->connections; i++) {
        while (driver->connections[i].stream.descriptor >= 0 && tl_monotonic_ns() < until_ns) {
            TL_ASSERT(event_base_loop(bench->base, EVLOOP_ONCE) == 0);
        }
        hang_up(&driver->connections[i]);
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
    part(&driver);
    for (size_t i = 0; i < bench->connections; i++) {
        struct connection *connection = &driver.connections[i];
        tl_bench_call_free(&connection->call);
        free(connection->flights);
    }
    tl_resolver_close(driver.network.resolver);
    tl_tls_close(driver.network.tls);
    msgpack_zone_free(driver.zone);
    free(driver.connections);
    tl_arena_free(&driver.arena);
}
