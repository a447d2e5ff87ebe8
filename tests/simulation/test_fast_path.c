/* ts and next on a clock's global timeline allocate nothing and write nothing. */
#include "base/log.h"
#include "line.h"
#include "unit.h"

/* The linker sends here the two calls that base/mem.c makes. */
static size_t allocations;

void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__real_reallocarray(void *block, size_t count, size_t size);
void *__wrap_reallocarray(void *block, size_t count, size_t size);

void *__wrap_calloc(size_t count, size_t size) {
    allocations++;
    return __real_calloc(count, size);
}

void *__wrap_reallocarray(void *block, size_t count, size_t size) {
    allocations++;
    return __real_reallocarray(block, count, size);
}

/* Returns how many allocations it took. The simulated time stands still meanwhile. */
static size_t serve(struct tl_node *node, struct tl_connection *conn,
                    const struct tl_buf *requests) {
    size_t before = allocations;
    tl_connection_receive(conn, tl_buf_str(requests));
    tl_node_run(node);
    struct tl_str output = tl_connection_output(conn);
    assert_true(output.size > requests->size / 2);
    assert_null(memmem(output.data, output.size, "code", 4));
    tl_connection_sent(conn, output.size);
    return allocations - before;
}

TEST(ts_and_next_allocate_and_write_nothing) {
    struct world *world = world_open(1, 1, 1);
    struct server *server = &world->servers[0];
    struct line line;
    server_start(server);
    line_open(&line, &world->sim->hosts[1], server);
    line_ask(&line, "sql", "CREATE TIME DOMAIN ns (TYPE TIMESTAMP(9))");
    tl_sim_run(world->sim, 100 * MS);
    line_close(&line);
    tl_sim_run(world->sim, MS);

    struct tl_buf requests = {0};
    for (uint64_t id = 0; id < 64; id++) {
        line_pack(&requests, id, id % 2 == 0 ? "next" : "ts", "ns");
    }
    /* The first session of a leader epoch reserves its id in the log, and the line was that one. */
    struct tl_connection *conn = tl_connection_open(tl_node_frontend(server->node), NULL, "test");
    uint64_t writes = server->host->disk.writes;
    assert_true(serve(server->node, conn, &requests) > 0); /* its session and its buffers */
    for (int i = 0; i < 100; i++) {
        assert_int_equal(serve(server->node, conn, &requests), 0);
    }
    assert_int_equal(server->host->disk.writes, writes);
    tl_connection_close(conn);
    tl_buf_free(&requests);
    world_close(world);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(ts_and_next_allocate_and_write_nothing)};
    tl_log_set_level(TL_LOG_NOTHING);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
