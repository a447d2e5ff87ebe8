#include "stage.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/mem.h"
#include "rpc/client/state.h"
#include "rpc/pack.h"

enum { TEXT_SIZE = 2048, RUNS_MAX = 100 };

struct tl_core *core;
int64_t now_ns;
static int64_t due_ns;
static struct tl_arena outcomes;

static struct node nodes['z' - 'a' + 1];

struct node *node(char address) {
    return &nodes[address - 'a'];
}

void elect(char address) {
    for (size_t i = 0; i < TL_COUNT(nodes); i++) {
        nodes[i].role = &nodes[i] == node(address) ? "leader" : "follower";
        nodes[i].term++;
    }
}

static void answer_probe(struct tl_core_link *link, const struct node *at) {
    uint64_t id = expect_on(link, "status []");
    if (at->error != NULL) {
        deliver_on(link, "[1,%" PRIu64 ",%s,null]", id, at->error);
        return;
    }
    deliver_on(link,
               "[1,%" PRIu64 ",null,{'address':'%s','role':'%s','serves':%s,'leader':%s,'term':%d,"
               "'members':%s%s}]",
               id, link->address, at->role, at->serves ? "true" : "false",
               at->serves ? "'x'" : "null", at->term, at->members, at->more);
}

static bool begins_with_probe(const struct tl_core_link *link) {
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    bool found = msgpack_unpack_next(&unpacked, link->out.data, link->out.size, &(size_t){0}) > 0 &&
                 unpacked.data.via.array.ptr[1].via.u64 == link->status_id;
    msgpack_unpacked_destroy(&unpacked);
    return found;
}

static void play_nodes(void) {
    struct tl_core_link *link;
    TAILQ_FOREACH (link, tl_core_links(core), entry) {
        struct node *at = node(link->address[0]);
        at->dials += link->driver == NULL;
        link->driver = at;
        if (link->dropped || at->frozen || !begins_with_probe(link)) {
            continue;
        }
        int64_t answer_ns = link->asked_ns + at->round_trip_us * 1000;
        if (at->down) {
            tl_core_broken(core, link, "connection refused", now_ns);
        } else if (answer_ns <= now_ns || link == core->link) {
            answer_probe(link, at);
        } else {
            due_ns = tl_min(due_ns, answer_ns);
            continue;
        }
        due_ns = now_ns;
    }
}

static void run(void) {
    for (int runs = 0; runs == 0 || due_ns <= now_ns; runs++) {
        assert_true(runs < RUNS_MAX);
        due_ns = tl_core_run(core, now_ns);
        play_nodes();
    }
}

void stage_open_at(const char *addresses, const struct tl_client_options *options) {
    now_ns = 100 * TL_SECOND_NS;
    for (size_t i = 0; i < TL_COUNT(nodes); i++) {
        nodes[i] =
            (struct node){.role = "leader", .serves = true, .members = "['a','b','c']", .more = ""};
    }
    assert_int_equal(tl_core_open(addresses, options, &core), TL_OK);
}

void stage_open(const struct tl_client_options *options) {
    stage_open_at("a, b,c", options);
}

void stage_open_ready(const struct tl_client_options *options) {
    stage_open(options);
    struct outcome *ping = submit((struct tl_core_order){.method = TL_CORE_PING});
    welcome("hello *");
    answer(expect("ping []"), "null");
    assert_ended(ping, TL_OK);
}

int stage_close(void **state) {
    (void)state;
    if (core != NULL) {
        tl_core_close(core, now_ns);
        tl_core_free(core);
        core = NULL;
    }
    tl_arena_free(&outcomes);
    return 0;
}

static void note(struct outcome *outcome, const char *format, ...) TL_PRINTF(2, 3);
static void note(struct outcome *outcome, const char *format, ...) {
    size_t used = strlen(outcome->heard);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(outcome->heard + used, sizeof outcome->heard - used, format, arguments);
    va_end(arguments);
}

static void note_rows(struct outcome *outcome, const struct tl_rowset *rows) {
    note(outcome, "%s:", rows->tag);
    for (size_t i = 0; i < rows->row_count * rows->column_count; i++) {
        const struct tl_datum *value = &rows->values[i];
        note(outcome, " %s=", rows->columns[i % rows->column_count]);
        if (value->type == TL_DATUM_TEXT) {
            note(outcome, "%s", value->text);
        } else if (value->type == TL_DATUM_INT) {
            note(outcome, "%" PRId64, value->integer);
        } else if (value->type == TL_DATUM_BOOL) {
            note(outcome, "%s", value->integer ? "true" : "false");
        }
    }
    for (size_t i = 0; i < rows->notice_count; i++) {
        note(outcome, " (%s)", rows->notices[i]);
    }
    note(outcome, ";");
}

static void note_result(struct outcome *outcome, const struct tl_result *result) {
    for (size_t i = 0; i < result->frontier_count; i++) {
        const struct tl_frontier_pair *pair = &result->frontiers[i];
        note(outcome, "%s %" PRId64 "..%" PRId64 "/%" PRIu32 ";", pair->collection,
             pair->since.ticks, pair->upper.ticks, pair->flags);
    }
    if (result->rows != NULL) {
        note_rows(outcome, result->rows);
    }
    if (result->status != NULL) {
        note(outcome, "%s is %s;", result->status->address, result->status->role);
    }
}

static void on_done(void *context, const struct tl_error *error, const struct tl_result *result) {
    struct outcome *outcome = context;
    outcome->ends++;
    assert_true((error == NULL) != (result == NULL));
    if (error != NULL) {
        outcome->code = error->code;
        outcome->position = error->position;
        outcome->earliest = error->earliest;
        snprintf(outcome->message, sizeof outcome->message, "%s: %s", error->name, error->message);
    } else if (result != NULL) {
        outcome->result = *result;
        note_result(outcome, result);
    }
}

bool hear_update(void *context, const struct tl_result *update) {
    struct outcome *outcome = context;
    note_result(outcome, update);
    return outcome->updates_wanted == 0 || --outcome->updates_wanted > 0;
}

void hear_waiting(void *outcome, const char *message) {
    note(outcome, "%s;", message);
}

struct outcome *submit_with(struct tl_core_order order, struct tl_call_options options) {
    struct outcome *outcome = tl_arena_alloc(&outcomes, 1, sizeof *outcome);
    options.size = sizeof options;
    options.context = outcome;
    order.options = &options;
    outcome->call = tl_core_submit(core, &order, on_done, outcome);
    if (outcome->call == 0) {
        on_done(outcome, tl_last_error(), NULL);
    }
    return outcome;
}

struct outcome *submit(struct tl_core_order order) {
    return submit_with(order, (struct tl_call_options){0});
}

struct outcome *ts_on(const char *timeline) {
    return submit((struct tl_core_order){.method = TL_CORE_TS, .text = timeline});
}

struct outcome *next_on(const char *timeline, int64_t count) {
    return submit((struct tl_core_order){.method = TL_CORE_NEXT, .text = timeline, .count = count});
}

struct outcome *sql(const char *statement) {
    return submit((struct tl_core_order){.method = TL_CORE_SQL, .text = statement});
}

void pass_ms(int64_t span_ms) {
    int64_t until_ns = now_ns + span_ms * TL_MILLISECOND_NS;
    run();
    while (due_ns <= until_ns) {
        now_ns = due_ns;
        run();
    }
    now_ns = until_ns;
}

struct tl_core_link *link_to(const char *address) {
    run();
    struct tl_core_link *found = NULL;
    struct tl_core_link *link;
    TAILQ_FOREACH (link, tl_core_links(core), entry) {
        if (!link->dropped && strcmp(link->address, address) == 0) {
            found = link;
        }
    }
    return found;
}

struct tl_core_link *session_link(void) {
    run();
    return core->link;
}

const char *await_session(void) {
    for (int ms = 0; session_link() == NULL; ms++) {
        assert_true(ms < 5000);
        pass_ms(1);
    }
    return core->link->address;
}

static uint64_t take_request(struct tl_core_link *link, char *text) {
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    size_t size = 0;
    assert_true(msgpack_unpack_next(&unpacked, link->out.data, link->out.size, &size) > 0);
    const msgpack_object *parts = unpacked.data.via.array.ptr;
    uint64_t id = parts[1].via.u64;
    int used = snprintf(text, TEXT_SIZE, "%.*s ", (int)parts[2].via.str.size, parts[2].via.str.ptr);
    msgpack_object_print_buffer(text + used, (size_t)(TEXT_SIZE - used), parts[3]);
    for (char *quote = text; (quote = strchr(quote, '"')) != NULL;) {
        *quote = '\'';
    }
    msgpack_unpacked_destroy(&unpacked);
    tl_buf_consume(&link->out, size);
    return id;
}

uint64_t expect_on(struct tl_core_link *link, const char *wanted) {
    char text[TEXT_SIZE] = "nothing";
    uint64_t id = link != NULL && link->out.size > 0 ? take_request(link, text) : 0;
    size_t size = strlen(wanted);
    if (wanted[size - 1] != '*' || strncmp(text, wanted, size - 1) != 0) {
        assert_string_equal(text, wanted);
    }
    return id;
}

uint64_t expect(const char *wanted) {
    if (strncmp(wanted, "hello", strlen("hello")) == 0) {
        await_session();
    }
    return expect_on(session_link(), wanted);
}

void expect_nothing(void) {
    expect("nothing");
}

/* The values in the array or map that `text` is inside of, keys too. No string holds a bracket, a
 * comma or a colon. */
static size_t count_values(const char *text) {
    size_t count = strchr("]}", *text) == NULL;
    for (int depth = 0; depth >= 0; text++) {
        TL_ASSERT(*text != '\0');
        depth += (strchr("[{", *text) != NULL) - (strchr("]}", *text) != NULL);
        count += depth == 0 && strchr(",:", *text) != NULL;
    }
    return count;
}

static void pack_script(msgpack_packer *packer, const char *text) {
    while (*(text += strspn(text, ",:]}")) != '\0') {
        size_t size = strchr("[{", *text) != NULL ? 1 : strcspn(text, ",:]}");
        struct tl_str token = {text, size};
        if (*text == '[') {
            msgpack_pack_array(packer, count_values(text + 1));
        } else if (*text == '{') {
            msgpack_pack_map(packer, count_values(text + 1) / 2);
        } else if (*text == '\'') {
            tl_pack_str(packer, (struct tl_str){text + 1, size - 2});
        } else if (tl_str_is(token, "null")) {
            msgpack_pack_nil(packer);
        } else if (tl_str_is(token, "true") || tl_str_is(token, "false")) {
            tl_pack_bool(packer, *text == 't');
        } else {
            msgpack_pack_int64(packer, strtoll(text, NULL, 10));
        }
        text += size;
    }
}

/* A byte at a time, since TCP may cut a message anywhere. */
void deliver_on(struct tl_core_link *link, const char *format, ...) {
    char text[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    TL_ASSERT(link != NULL);
    struct tl_buf bytes = {0};
    msgpack_packer packer = tl_packer(&bytes);
    pack_script(&packer, text);
    for (size_t i = 0; i < bytes.size; i++) {
        tl_buf_append(&link->in, &bytes.data[i], 1);
        tl_core_received(core, link, now_ns);
    }
    tl_buf_free(&bytes);
}

void notify(const char *method, const char *params) {
    deliver_on(core->link, "[2,'%s',%s]", method, params);
}

void answer(uint64_t id, const char *result) {
    deliver_on(core->link, "[1,%" PRIu64 ",null,%s]", id, result);
}

void refuse(uint64_t id, const char *error) {
    deliver_on(core->link, "[1,%" PRIu64 ",%s,null]", id, error);
}

void refuse_with(uint64_t id, const char *code) {
    deliver_on(core->link, "[1,%" PRIu64 ",{'code':'%s','message':'no'},null]", id, code);
}

void welcome(const char *wanted_hello) {
    uint64_t id = expect(wanted_hello);
    expect_nothing();
    deliver_on(core->link,
               "[1,%" PRIu64
               ",null,{'version':1,'session':7,'leader':'%s','members':['a','b','c']}]",
               id, core->link->address);
}

void break_session(void) {
    tl_core_broken(core, session_link(), "connection reset", now_ns);
}
