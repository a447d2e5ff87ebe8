#include "sliced.h"

#include "sql/parse.h"

const struct tl_engine_limits limits = {.collections_per_call = 1000,
                                        .session_objects = 1000,
                                        .session_hold_ns = 3600 * TL_SECOND_NS,
                                        .sessions_bytes = 1 << 20,
                                        .catalog_bytes = 1 << 20,
                                        .slice_work = 100};

struct tl_image image;
struct tl_engine *engine;
struct tl_moment moment;
struct client admin, reader, other;
struct kept kept;

int receive(struct client *client, const struct tl_reply *reply) {
    client->changes = reply != NULL ? reply->resume_item_count : 0;
    for (size_t i = 0; i < client->changes; i++) {
        struct tl_resume_item item = reply->resume_items[i];
        if (item.key < KEYS && item.bytes.data != NULL) {
            item.bytes = tl_arena_copy(&kept.arena, item.bytes);
            kept.items[item.key] = item;
        }
    }
    return client->outcome = reply == NULL                    ? WAITS
                             : reply->shape == TL_SHAPE_FAULT ? (int)reply->fault->code
                             : reply->partial                 ? PARTIAL
                                                              : SUCCEEDED;
}

void pass(void) {
    struct tl_engine_event event;
    struct tl_buf entry = {0};
    tl_engine_set_time(engine, moment);
    while (tl_engine_poll(engine, &event)) {
        if (event.kind == TL_ENGINE_REPLY) {
            receive(event.owner, event.reply);
        }
    }
    if (tl_engine_has_changes(engine)) {
        tl_engine_seal(engine, &entry);
        assert_true(tl_image_apply(&image, tl_buf_str(&entry)));
    }
    tl_buf_free(&entry);
}

int run(struct client *client, const char *format, ...) {
    struct tl_arena arena = {0};
    struct tl_fault fault;
    struct tl_request request = {.ticket.id = ++client->last_id};
    va_list arguments;
    va_start(arguments, format);
    assert_true(
        tl_sql_parse(tl_arena_vprintf(&arena, format, arguments), 1000, &arena, &request, &fault));
    va_end(arguments);
    receive(client, tl_engine_execute(engine, client->session, &request));
    tl_arena_free(&arena);
    return client->outcome;
}

void widen_to_group(struct tl_str bytes) {
    const char *names[] = {"\1z", "\3s.z"}; /* each behind its length */
    for (size_t i = 0; i < TL_COUNT(names); i++) {
        size_t size = strlen(names[i]);
        for (char *name; (name = memmem(bytes.data, bytes.size, names[i], size)) != NULL;) {
            name[size - 1] = '*';
        }
    }
}

static void start_engine(void) {
    engine = tl_engine_open(&image, limits, moment);
    struct client *clients[] = {&admin, &reader, &other};
    for (size_t i = 0; i < TL_COUNT(clients); i++) {
        *clients[i] = (struct client){.session = tl_engine_join(engine, clients[i], "client")};
    }
}

void open_engine(void) {
    moment = (struct tl_moment){TL_SECOND_NS, 1893456000 * TL_SECOND_NS};
    start_engine();
    DO("CREATE TIME DOMAIN n (TYPE COUNTER)");
}

void close_engine(void) {
    tl_engine_close(engine);
    tl_image_free(&image);
    tl_arena_free(&kept.arena);
    memset(&kept, 0, sizeof kept);
}

void change_leader(void) {
    pass();
    tl_engine_close(engine);
    start_engine();
}
