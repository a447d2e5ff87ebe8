/* The options of `hello`, which opens a session or resumes one. */
#include "rpc/frame.h"
#include "rpc/msgpack/param.h"
#include "timeline/api/identity.h"

static bool read_state(struct tl_reading *reading, const msgpack_object *state,
                       struct tl_hello *hello) {
    if (tl_param_is_nil(state) || state->type != MSGPACK_OBJECT_MAP) {
        return tl_param_wrong(reading, "resume.state", "a map");
    }
    struct tl_resume_item *resume_items =
        tl_arena_alloc(reading->arena, state->via.map.size, sizeof *resume_items);
    for (uint32_t i = 0; i < state->via.map.size; i++) {
        const msgpack_object_kv *entry = &state->via.map.ptr[i];
        if (entry->key.type != MSGPACK_OBJECT_POSITIVE_INTEGER ||
            !tl_unpack_str(&entry->val, &resume_items[i].bytes)) {
            return tl_param_wrong(reading, "resume.state", "a map from unsigned integers to bytes");
        }
        resume_items[i].key = entry->key.via.u64;
    }
    hello->resume_items = resume_items;
    hello->resume_item_count = state->via.map.size;
    return true;
}

static bool read_resume(struct tl_reading *reading, const msgpack_object *resume,
                        struct tl_hello *hello) {
    int64_t session = 0;
    int64_t attempt = 0;
    if (!tl_param_natural(reading, tl_unpack_field(resume, "session"), "resume.session",
                          &session) ||
        !tl_param_natural(reading, tl_unpack_field(resume, "attempt"), "resume.attempt",
                          &attempt)) {
        return false;
    }
    hello->session = (uint64_t)session;
    hello->attempt = (uint64_t)attempt;
    return (session > 0 ||
            tl_param_wrong(reading, "resume", "a map with session, attempt and state")) &&
           tl_param_flag(reading, tl_unpack_field(resume, "abandon_holds"), "resume.abandon_holds",
                         &hello->abandon_holds) &&
           read_state(reading, tl_unpack_field(resume, "state"), hello);
}

static bool read_cluster(struct tl_reading *reading, struct tl_hello *hello) {
    const msgpack_object *cluster = tl_param_option(reading, "cluster");
    struct tl_str text;
    return tl_param_is_nil(cluster) ||
           (tl_param_text(reading, cluster, "cluster", &text) &&
            tl_cluster_name_parse(text, &hello->cluster, reading->fault));
}

static bool read_seen(struct tl_reading *reading, struct tl_hello *hello) {
    const msgpack_object *seen = tl_param_option(reading, "seen");
    if (tl_param_is_nil(seen)) {
        return true;
    }
    if (seen->type != MSGPACK_OBJECT_ARRAY || seen->via.array.size != 2) {
        return tl_param_wrong(reading, "seen", "the pair [index, epoch]");
    }
    int64_t index = 0;
    int64_t epoch = 0;
    hello->has_seen = tl_param_natural(reading, &seen->via.array.ptr[0], "seen's index", &index) &&
                      tl_param_natural(reading, &seen->via.array.ptr[1], "seen's epoch", &epoch);
    hello->seen = (struct tl_log_position){(uint64_t)index, (uint64_t)epoch};
    return hello->has_seen;
}

bool tl_param_hello(struct tl_reading *reading) {
    struct tl_hello *hello = tl_arena_alloc(reading->arena, 1, sizeof *hello);
    const msgpack_object *resume = tl_param_option(reading, "resume");
    int64_t version = TL_PROTOCOL_VERSION;
    reading->request->hello = hello;
    if (!tl_param_natural(reading, tl_param_option(reading, "version"), "version", &version)) {
        return false;
    }
    if (version != TL_PROTOCOL_VERSION) {
        return TL_FAIL(reading->fault, INVALID_ARGUMENT,
                       "this server speaks version %d of the protocol, not %lld",
                       TL_PROTOCOL_VERSION, (long long)version);
    }
    return tl_param_text(reading, tl_param_option(reading, "user"), "user", &hello->user) &&
           tl_param_text(reading, tl_param_option(reading, "password"), "password",
                         &hello->password) &&
           tl_param_text(reading, tl_param_option(reading, "application"), "application",
                         &hello->application) &&
           tl_param_natural(reading, tl_param_option(reading, "lease_ms"), "lease_ms",
                            &hello->lease_ms) &&
           read_cluster(reading, hello) && read_seen(reading, hello) &&
           (tl_param_is_nil(resume) || read_resume(reading, resume, hello));
}
