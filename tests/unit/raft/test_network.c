/* The real network, on loopback. */
#include <arpa/inet.h>
#include <stdio.h>
#include <unistd.h>

#include "base/mem.h"
#include "raft/transport/receiver.h"
#include "raft/transport/wire.h"
#include "site.h"
#include "unit.h"

struct port {
    int descriptor;
    char address[32];
};

static struct port open_port(void) {
    struct port port = {.descriptor = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    assert_int_equal(bind(port.descriptor, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(port.descriptor, 8), 0);
    assert_int_equal(getsockname(port.descriptor, (struct sockaddr *)&address, &size), 0);
    snprintf(port.address, sizeof port.address, "127.0.0.1:%d", ntohs(address.sin_port));
    return port;
}

static int await_call(struct site *site, const struct port *port) {
    int descriptor;
    AWAIT(site, (descriptor = accept4(port->descriptor, NULL, NULL, SOCK_NONBLOCK)) >= 0);
    return descriptor;
}

/* Reads whatever has come, and says whether that was the end. */
static bool is_closed(int descriptor) {
    char bytes[4096];
    ssize_t size = recv(descriptor, bytes, sizeof bytes, 0);
    return size == 0 || (size < 0 && !tl_wire_would_block());
}

/* The test's end of a connection that the site has adopted. */
static int connect_and_say(struct site *site, struct tl_str bytes) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    tl_system_adopt(site->system, ends[0]);
    assert_int_equal(write(ends[1], bytes.data, bytes.size), bytes.size);
    return ends[1];
}

static void messages_arrive_whole_and_in_order_and_the_backlog_is_bounded(void **state) {
    struct site *site = *state;
    struct port port = open_port();
    assert_true(site_open(site));
    struct tl_str large = {tl_alloc(9, MIB), 9 * MIB};
    site->env->send(site->env, port.address, TL_LANE_LOG, TL_STR("first"));
    site->env->send(site->env, port.address, TL_LANE_LOG, large);
    site->env->send(site->env, port.address, TL_LANE_LOG, TL_STR("dropped"));
    int log_lane = await_call(site, &port);
    site->env->send(site->env, port.address, TL_LANE_URGENT, TL_STR("urgent"));
    tl_system_adopt(site->system, await_call(site, &port));
    AWAIT(site, site->messages == 1);
    tl_system_adopt(site->system, log_lane);
    AWAIT(site, site->messages == 3);
    site->env->send(site->env, port.address, TL_LANE_LOG, TL_STR("last"));
    AWAIT(site, site->messages == 4);
    assert_int_equal(site->received.size, large.size + strlen("urgentfirstlast"));
    assert_memory_equal(site->received.data, "urgentfirst", strlen("urgentfirst"));
    assert_memory_equal(site->received.data + site->received.size - 4, "last", 4);
    free((void *)large.data);
    close(port.descriptor);
}

static bool calls_again(struct site *site, const struct port *port) {
    site->env->send(site->env, port->address, TL_LANE_URGENT, TL_STR("hello"));
    int descriptor = accept(port->descriptor, NULL, NULL);
    return descriptor >= 0 && close(descriptor) == 0;
}

static void a_closed_connection_is_dialled_again(void **state) {
    struct site *site = *state;
    struct port port = open_port();
    assert_true(site_open(site));
    site->env->send(site->env, "no address", TL_LANE_URGENT, TL_STR("dropped"));
    for (int i = 0; i < 3; i++) {
        AWAIT(site, calls_again(site, &port));
    }
    close(port.descriptor);
}

static void silent_connections_are_dropped_and_an_idle_one_is_kept(void **state) {
    struct site *site = *state;
    struct port port = open_port();
    assert_true(site_open(site));
    site->env->send(site->env, port.address, TL_LANE_LOG, TL_STR("idle"));
    tl_system_adopt(site->system, await_call(site, &port));
    site->env->send(site->env, port.address, TL_LANE_URGENT, TL_STR("stuck"));
    int stuck = await_call(site, &port);
    int silent = connect_and_say(site, TL_STR(TL_WIRE_PREFACE "\xFF\xFF\xFF\x7Fpart"));
    AWAIT(site, is_closed(stuck));
    AWAIT(site, is_closed(silent));
    site->env->send(site->env, port.address, TL_LANE_LOG, TL_STR("still"));
    AWAIT(site, site->messages == 2);
    AWAIT(site, calls_again(site, &port));
    close(stuck);
    close(silent);
    close(port.descriptor);
}

static void a_wrong_preface_or_size_ends_the_connection(void **state) {
    struct site *site = *state;
    assert_true(site_open(site));
    int newer = connect_and_say(site, TL_STR("\xC1TL\2\1\0\0\0x"));
    int huge = connect_and_say(site, TL_STR(TL_WIRE_PREFACE "\xFF\xFF\xFF\xFF"));
    int right = connect_and_say(site, TL_STR("\xC1TL\1\1\0\0\0y"));
    AWAIT(site, site->messages > 0);
    assert_true(is_closed(newer));
    assert_true(is_closed(huge));
    assert_false(is_closed(right));
    assert_true(tl_str_is(tl_buf_str(&site->received), "y"));
    close(newer);
    close(huge);
    close(right);
}

static void mute_connections_are_bounded_and_do_not_crowd_out_a_peer(void **state) {
    struct site *site = *state;
    assert_true(site_open(site));
    int peer = connect_and_say(site, TL_STR(TL_WIRE_PREFACE "\1\0\0\0x"));
    AWAIT(site, site->messages == 1);
    int mute[2 * TL_RECEIVER_CONNECTIONS_MAX];
    for (size_t i = 0; i < TL_COUNT(mute); i++) {
        mute[i] = connect_and_say(site, TL_STR("\xC1"));
    }
    size_t open = 0;
    for (size_t i = 0; i < TL_COUNT(mute); i++) {
        open += !is_closed(mute[i]);
        close(mute[i]);
    }
    assert_int_equal(open, TL_RECEIVER_CONNECTIONS_MAX - 1);
    assert_false(is_closed(peer));
    close(peer);
}

/* The socket has room for more, as it always has when the other end reads fast. */
static void a_stream_sends_a_bounded_piece_at_a_time(void **state) {
    (void)state;
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    assert_int_equal(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){MIB}, sizeof(int)), 0);
    struct tl_stream stream = {.descriptor = ends[0]};
    char *bytes = tl_alloc(1, MIB);
    assert_int_equal(tl_stream_send(&stream, bytes, MIB), TL_STREAM_SEND_MAX);
    assert_true(tl_stream_send(&stream, bytes, MIB) > 0);
    free(bytes);
    tl_stream_close(&stream);
    close(ends[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(messages_arrive_whole_and_in_order_and_the_backlog_is_bounded),
        SITE_TEST(a_closed_connection_is_dialled_again),
        SITE_TEST(silent_connections_are_dropped_and_an_idle_one_is_kept),
        SITE_TEST(a_wrong_preface_or_size_ends_the_connection),
        SITE_TEST(mute_connections_are_bounded_and_do_not_crowd_out_a_peer),
        cmocka_unit_test(a_stream_sends_a_bounded_piece_at_a_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
