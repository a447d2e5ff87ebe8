/* Bytes from two clients, cut anywhere, into a furnished cluster of one. It must answer only in
 * MessagePack-RPC, serve afterwards, and be able to start from what it has stored. */
#include "input.h"
#include "rpc/pack.h"
#include "stand.h"

static struct stand *play(struct tl_str input) {
    struct stand *stand = stand_open_furnished();
    for (struct step step = {0}; next_step(&input, &step);) {
        struct client *client = &stand->clients[step.control % STAND_CLIENTS];
        stand_send(stand, client, step.bytes);
        stand_act(stand, step.control);
    }
    tl_sim_run(stand->sim, MOMENT_NS);
    return stand;
}

void fuzz(struct tl_str input) {
    stand_close_serving(play(input));
}

/* Seeds. */

/* Packs values that are written with spaces between: [N and {N open N elements or pairs. */
static void pack_words(msgpack_packer *packer, const char *words) {
    while (*words != '\0') {
        struct tl_str word = {words, strcspn(words, " ")};
        if (*words == '[') {
            msgpack_pack_array(packer, strtoul(words + 1, NULL, 10));
        } else if (*words == '{') {
            msgpack_pack_map(packer, strtoul(words + 1, NULL, 10));
        } else if (*words >= '0' && *words <= '9') {
            msgpack_pack_uint64(packer, strtoul(words, NULL, 10));
        } else if (tl_str_is(word, "true") || tl_str_is(word, "false")) {
            tl_pack_bool(packer, tl_str_is(word, "true"));
        } else if (tl_str_is(word, "nil")) {
            msgpack_pack_nil(packer);
        } else {
            tl_pack_str(packer, word);
        }
        words += word.size + (words[word.size] == ' ');
    }
}

static void put_call(struct tl_buf *seed, uint8_t control, const char *call) {
    struct tl_buf request = {0};
    msgpack_packer packer = tl_packer(&request);
    pack_words(&packer, "[4 0 7");
    pack_words(&packer, call);
    put_step(seed, control, tl_buf_str(&request));
    tl_buf_free(&request);
}

static void make_call_seeds(void) {
    static const char *const calls[][3] = {
        {"hello [1 {2 version 1 application x", "status [0", "bye [0"},
        {"ts [1 nil", "next [2 n 5", "finalize [2 n [2 2 9"},
        {"next [3 nil 900 {1 timeout_ms 9000", "next [2 nil 900", "cancel [1 7"},
        {"read [2 [1 a {2 as_of [2 2 5 progress true", "ping [0", "advance [1 [1 [2 a [2 2 9"},
        {"acquire [2 [2 a k {2 at_least [2 2 0 wait false", "frontiers [1 [1 s.*", "release [1 2"},
        {"watch [1 [2 a v", "advance [2 [1 [2 a nil {1 through true", "cancel [1 7"},
        {"next [3 nil 2 {2 writing [1 w token 1", "next [3 nil 2 {2 writing [1 w token [2 1 1",
         "finish [2 nil {1 token 1"},
        {"reclock [2 [2 3 20 n", "bind [2 [2 3 32 [2 2 5", "finish [1 [2 2 0"},
    };
    for (size_t i = 0; i < TL_COUNT(calls); i++) {
        struct tl_buf seed = {0};
        put_call(&seed, control_of(i % STAND_CLIENTS, GO_ON), calls[i][0]);
        put_call(&seed, control_of(i % STAND_CLIENTS, WAIT), calls[i][1]);
        put_call(&seed, control_of(i % STAND_CLIENTS, SETTLE), calls[i][2]);
        save_seed(&seed);
    }
}

/* What a client keeps in order to resume. */
struct kept {
    uint64_t session;
    struct item {
        uint64_t key;
        struct tl_buf bytes; /* empty once it is removed */
    } items[16];
    size_t item_count;
};

static struct tl_buf *bytes_under(struct kept *kept, uint64_t key) {
    for (size_t i = 0; i < kept->item_count; i++) {
        if (kept->items[i].key == key) {
            return &kept->items[i].bytes;
        }
    }
    TL_ASSERT(kept->item_count < TL_COUNT(kept->items));
    kept->items[kept->item_count].key = key;
    return &kept->items[kept->item_count++].bytes;
}

static void keep(void *context, const msgpack_object *parts) {
    struct kept *kept = context;
    struct tl_str text;
    if (parts[0].via.u64 == TL_MESSAGE_REPLY) {
        TL_ASSERT(parts[2].type == MSGPACK_OBJECT_NIL);
        const msgpack_object *session = tl_unpack_field(&parts[3], "session");
        kept->session = session != NULL ? session->via.u64 : kept->session;
    } else if (tl_unpack_str(&parts[1], &text) && tl_str_is(text, "session")) {
        const msgpack_object_map *changes = &parts[2].via.array.ptr[0].via.map;
        for (const msgpack_object_kv *change = changes->ptr; change < changes->ptr + changes->size;
             change++) {
            struct tl_buf *item = bytes_under(kept, change->key.via.u64);
            tl_buf_free(item);
            if (tl_unpack_str(&change->val, &text)) {
                tl_buf_append(item, text.data, text.size);
            }
        }
    }
}

/* Consumes the items. */
static void put_resume(struct tl_buf *out, struct kept *kept) {
    size_t count = 0;
    for (size_t i = 0; i < kept->item_count; i++) {
        count += kept->items[i].bytes.size > 0;
    }
    msgpack_packer packer = begin_request(out, "hello", 1);
    pack_words(&packer, "{2 lease_ms 5000 resume {4 abandon_holds false attempt 1 session");
    msgpack_pack_uint64(&packer, kept->session);
    pack_words(&packer, "state");
    msgpack_pack_map(&packer, count);
    for (size_t i = 0; i < kept->item_count; i++) {
        struct tl_buf *item = &kept->items[i].bytes;
        if (item->size > 0) {
            msgpack_pack_uint64(&packer, kept->items[i].key);
            msgpack_pack_bin_with_body(&packer, item->data, item->size);
        }
        tl_buf_free(item);
    }
}

/* A seed whose resume is refused would leave the restoring of state unfuzzed. */
static void expect_resumed(struct tl_str seed, uint64_t session) {
    struct kept kept = {0};
    struct stand *stand = play(seed);
    client_read(&stand->clients[1], keep, &kept);
    stand_close(stand);
    TL_ASSERT(kept.session == session);
    for (size_t i = 0; i < kept.item_count; i++) {
        tl_buf_free(&kept.items[i].bytes);
    }
}

/* A session with an item of every kind is resumed with the state that the node really gave it. */
static void make_resume_seed(enum action interruption) {
    struct tl_buf seed = {0};
    struct tl_buf requests = {0};
    put_call(&seed, control_of(0, GO_ON), "acquire [2 [1 a {1 wait false");
    put_call(&seed, control_of(0, GO_ON), "watch [1 [1 v");
    put_sql(&requests, TL_STR("CREATE TEMP TIMELINE p (TIME DOMAIN n, COLLECTIONS (a))"));
    put_sql(&requests, TL_STR("SET timeline = p"));
    put_sql(&requests, TL_STR("BEGIN ACQUIRE READ HOLDS (a)"));
    put_step(&seed, control_of(0, SETTLE), tl_buf_str(&requests));

    struct kept kept = {0};
    struct stand *stand = play(tl_buf_str(&seed));
    client_read(&stand->clients[0], keep, &kept);
    stand_close(stand);
    TL_ASSERT(kept.session != 0 && bytes_under(&kept, 0)->size > 0);

    requests.size = 0;
    put_resume(&requests, &kept);
    put_sql(&requests, TL_STR("SELECT ts() FROM a"));
    put_sql(&requests, TL_STR("COMMIT"));
    put_sql(&requests, TL_STR("SHOW HOLDS"));
    put_step(&seed, control_of(0, interruption), TL_STR(""));
    put_step(&seed, control_of(1, WAIT), tl_buf_str(&requests));
    tl_buf_free(&requests);
    if (interruption != WAIT_LONG) { /* which lets the lease lapse */
        expect_resumed(tl_buf_str(&seed), kept.session);
    }
    save_seed(&seed);
}

static void make_crash_loop_seed(void) {
    struct tl_buf seed = {0};
    for (int i = 0; i < 30; i++) {
        put_step(&seed, control_of(0, RESTART), TL_STR(""));
    }
    save_seed(&seed);
}

void make_seeds(void) {
    make_call_seeds();
    make_crash_loop_seed();
    make_resume_seed(HANG_UP);
    make_resume_seed(RESTART);
    make_resume_seed(WAIT_LONG);
}
