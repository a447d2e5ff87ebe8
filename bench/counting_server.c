/* A server that only counts, and so shows the limit of the socket path.
 *
 *     counting-server HOST:PORT
 *
 * A ready connection gets one read and one write. It speaks as much of the protocol as
 * `tideline bench --op next` needs: it calls itself the leader, and runs no statement. */
#include <endian.h>
#include <err.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/host.h"
#include "base/mem.h"
#include "rpc/frame.h"
#include "rpc/pack.h"

enum { READ_SIZE = 64 * 1024, EVENTS_MAX = 256, DOMAIN_ID = 2, ID_OFFSET = 3, ID_END = 7 };

/* How `tideline bench` starts a call: [0, and an id of four bytes. */
#define CALL_START "\x94\x00\xCE"

struct connection {
    int descriptor;
    struct tl_buf in;
};

struct server {
    const char *address;
    uint64_t count;
    struct tl_buf out;
    struct tl_buf next; /* the latest call of `next`, after its id */
    msgpack_zone *zone;
};

/* Answers a request that differs from the latest `next` only in its id. Returns its size, or 0. */
static size_t answer_repeat(struct server *server, struct tl_str input) {
    size_t size = ID_END + server->next.size;
    if (server->next.size == 0 || input.size < size ||
        memcmp(input.data, CALL_START, ID_OFFSET) != 0 ||
        memcmp(input.data + ID_END, server->next.data, server->next.size) != 0) {
        return 0;
    }
    static const unsigned char start[] = {0x94, TL_MESSAGE_REPLY, 0xCE};
    static const unsigned char middle[] = {0xC0, 0x92, DOMAIN_ID, 0xCF};
    uint64_t ticks = htobe64(++server->count);
    tl_buf_append(&server->out, start, sizeof start);
    tl_buf_append(&server->out, input.data + ID_OFFSET, ID_END - ID_OFFSET);
    tl_buf_append(&server->out, middle, sizeof middle);
    tl_buf_append(&server->out, &ticks, sizeof ticks);
    return size;
}

/* One map that passes for the result of `hello`, of `status` and of `sql`. */
static void pack_introduction(msgpack_packer *packer, const char *address) {
    const char *texts[][2] = {
        {"address", address}, {"leader", address}, {"role", "leader"}, {"tag", "OK"}};
    static const char *const ones[] = {"session", "term"};
    static const char *const empties[] = {"columns", "types", "rows", "notices"};
    msgpack_pack_map(packer, TL_COUNT(texts) + TL_COUNT(ones) + TL_COUNT(empties) + 2);
    tl_pack_text(packer, "serves");
    msgpack_pack_true(packer);
    for (size_t i = 0; i < TL_COUNT(texts); i++) {
        tl_pack_text(packer, texts[i][0]);
        tl_pack_text(packer, texts[i][1]);
    }
    for (size_t i = 0; i < TL_COUNT(ones); i++) {
        tl_pack_text(packer, ones[i]);
        msgpack_pack_int(packer, 1);
    }
    for (size_t i = 0; i < TL_COUNT(empties); i++) {
        tl_pack_text(packer, empties[i]);
        msgpack_pack_array(packer, 0);
    }
    tl_pack_text(packer, "members");
    msgpack_pack_array(packer, 1);
    tl_pack_text(packer, address);
}

/* Returns the request's size, or 0 if it has not all arrived. Anything else ends the program. */
static size_t answer(struct server *server, struct tl_str input) {
    static const struct tl_frame_limits limits = {.size_max = READ_SIZE, .values_max = 1024};
    struct tl_fault fault;
    size_t size;
    enum tl_frame_status status =
        tl_frame_scan(&(struct tl_frame_scan){0}, input, &limits, &size, &fault);
    if (status == TL_FRAME_PARTIAL) {
        return 0;
    }
    msgpack_object request = {.type = MSGPACK_OBJECT_NIL};
    if (status == TL_FRAME_WHOLE) {
        request = tl_frame_unpack((struct tl_str){input.data, size}, server->zone);
    }
    struct tl_str method;
    if (request.type != MSGPACK_OBJECT_ARRAY || request.via.array.size != 4 ||
        !tl_unpack_str(&request.via.array.ptr[2], &method)) {
        errx(1, "a client sent something that is not a request");
    }
    msgpack_packer packer = tl_packer(&server->out);
    msgpack_pack_array(&packer, 4);
    msgpack_pack_int(&packer, TL_MESSAGE_REPLY);
    msgpack_pack_object(&packer, request.via.array.ptr[1]);
    msgpack_pack_nil(&packer);
    bool next = tl_str_is(method, "next");
    if (next || tl_str_is(method, "ts")) {
        tl_pack_timestamp(&packer, DOMAIN_ID, (int64_t)++server->count);
    } else {
        pack_introduction(&packer, server->address);
    }
    if (next && memcmp(input.data, CALL_START, ID_OFFSET) == 0) {
        server->next.size = 0;
        tl_buf_append(&server->next, input.data + ID_END, size - ID_END);
    }
    return size;
}

/* Returns false once the connection has ended. The write blocks, as the benchmark always reads. */
static bool serve(struct server *server, struct connection *connection) {
    struct tl_buf *in = &connection->in;
    ssize_t received = recv(connection->descriptor, tl_buf_reserve(in, READ_SIZE), READ_SIZE, 0);
    if (received <= 0) {
        return false;
    }
    in->size += (size_t)received;
    struct tl_str input = tl_buf_str(in);
    struct tl_buf *out = &server->out;
    out->size = 0;
    while (input.size > 0) {
        size_t size = answer_repeat(server, input);
        if (size == 0 && (size = answer(server, input)) == 0) {
            break;
        }
        input = (struct tl_str){input.data + size, input.size - size};
    }
    tl_buf_consume(in, in->size - input.size);
    return send(connection->descriptor, out->data, out->size, MSG_NOSIGNAL) == (ssize_t)out->size;
}

static int listen_on(const char *address) {
    struct tl_endpoints found;
    struct tl_fault fault;
    if (!tl_endpoints_resolve(address, &found, &fault) ||
        !tl_endpoint_is_loopback(&found.items[0])) {
        errx(2, "%s is not HOST:PORT on loopback", address);
    }
    struct tl_endpoint endpoint = found.items[0];
    int listener = socket(endpoint.address.ss_family, SOCK_STREAM, 0);
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, (struct sockaddr *)&endpoint.address, endpoint.size) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        err(1, "cannot listen on %s", address);
    }
    return listener;
}

/* `connection` is NULL for the listener. */
static void watch(int poller, int descriptor, struct connection *connection) {
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = connection};
    if (epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &event) != 0) {
        err(1, "cannot watch a socket");
    }
}

static void admit(int poller, int listener) {
    struct connection *connection = TL_NEW(struct connection);
    connection->descriptor = accept(listener, NULL, NULL);
    if (connection->descriptor < 0) {
        err(1, "cannot accept a connection");
    }
    tl_socket_no_delay(connection->descriptor);
    watch(poller, connection->descriptor, connection);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        errx(2, "usage: counting-server HOST:PORT");
    }
    struct server server = {.address = argv[1], .zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE)};
    TL_ASSERT(server.zone != NULL);
    int listener = listen_on(server.address);
    int poller = epoll_create1(0);
    watch(poller, listener, NULL);
    for (;;) {
        struct epoll_event events[EVENTS_MAX];
        int count = epoll_wait(poller, events, EVENTS_MAX, -1);
        for (int i = 0; i < count; i++) {
            struct connection *connection = events[i].data.ptr;
            if (connection == NULL) {
                admit(poller, listener);
            } else if (!serve(&server, connection)) {
                close(connection->descriptor);
                tl_buf_free(&connection->in);
                free(connection);
            }
        }
    }
}
