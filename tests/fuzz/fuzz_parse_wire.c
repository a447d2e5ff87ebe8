/* Each step's bytes through every decoder of messages, with no node. What decodes survives a round
 * trip, and a request reads alike whole, in pieces, and as a repeat of the one before. */
#include "input.h"
#include "raft/core/message.h"
#include "rpc/link/frame.h"
#include "rpc/link/greeting.h"
#include "rpc/link/request.h"
#include "timeline/api/history_batch.h"
#include "timeline/catalog/image.h"

enum { MESSAGE_BYTES_MAX = 2048, VALUES_MAX = 256, LIST_MAX = 64 };

/* If `bytes` decode, appends them as they are encoded anew. */
typedef bool recoder(struct tl_str bytes, struct tl_buf *out);

static void check_round_trip(recoder *recode, struct tl_str bytes) {
    struct tl_buf once = {0};
    struct tl_buf twice = {0};
    if (recode(bytes, &once)) {
        TL_ASSERT(recode(tl_buf_str(&once), &twice));
        TL_ASSERT(tl_str_equal(tl_buf_str(&once), tl_buf_str(&twice)));
    }
    tl_buf_free(&once);
    tl_buf_free(&twice);
}

static bool recode_peer_message(struct tl_str bytes, struct tl_buf *out) {
    struct tl_message message;
    bool sound = tl_message_decode(bytes, &message) == NULL;
    if (sound) {
        tl_message_encode(out, &message);
        tl_message_finish(out, &message);
    }
    return sound;
}

static bool recode_image(struct tl_str bytes, struct tl_buf *out) {
    struct tl_image image = {0};
    bool sound = tl_image_apply(&image, bytes);
    tl_image_write(&image, out);
    tl_image_free(&image);
    return sound;
}

static bool recode_history_record(struct tl_str bytes, struct tl_buf *out) {
    struct tl_reader in = {.rest = bytes};
    struct tl_arena arena = {0};
    struct tl_history_record record;
    tl_batch_get_record(&in, &arena, &record);
    if (!in.failed) {
        tl_batch_put_record(out, &record);
    }
    tl_arena_free(&arena);
    return !in.failed;
}

static bool recode_hello(struct tl_str bytes, struct tl_buf *out) {
    struct tl_reader in = {.rest = bytes};
    struct tl_link_hello hello = {0};
    tl_link_hello_get(&in, &hello);
    if (!in.failed) {
        tl_link_hello_put(out, &hello);
    }
    return !in.failed;
}

static bool recode_welcome(struct tl_str bytes, struct tl_buf *out) {
    struct tl_reader in = {.rest = bytes};
    struct tl_arena arena = {0};
    struct tl_link_welcome welcome = {0};
    tl_link_welcome_get(&arena, &in, &welcome);
    if (!in.failed) {
        tl_link_welcome_put(out, &welcome);
    }
    tl_arena_free(&arena);
    return !in.failed;
}

static bool recode_answer(struct tl_str bytes, struct tl_buf *out) {
    struct tl_reader in = {.rest = bytes};
    struct tl_answer_reader reader = {0};
    struct tl_answer answer;
    tl_answer_get(&reader, &in, &answer);
    if (!in.failed) {
        tl_answer_put(out, &answer);
    }
    tl_arena_free(&reader.arena);
    tl_zones_free(&reader.zones);
    return !in.failed;
}

static void open_decoder(struct tl_rpc_decoder *decoder) {
    tl_rpc_decoder_init(decoder, (struct tl_frame_limits){MESSAGE_BYTES_MAX, VALUES_MAX}, LIST_MAX);
}

static void check_same_request(const struct tl_request *a, const struct tl_request *b) {
    TL_ASSERT(a->ticket.kind == b->ticket.kind && a->ticket.id == b->ticket.id);
    TL_ASSERT(a->count == b->count && a->tracked == b->tracked && tl_str_equal(a->name, b->name));
    TL_ASSERT(a->names.count == b->names.count);
    for (size_t i = 0; i < a->names.count; i++) {
        TL_ASSERT(tl_str_equal(a->names.items[i], b->names.items[i]));
    }
}

/* `used` remembers the messages before, and `fresh` is made to forget them. Returns the first one's
 * size, or 0 if no other can follow.
 */
static size_t read_request(struct tl_rpc_decoder *used, struct tl_rpc_decoder *fresh,
                           struct tl_str bytes, size_t piece_size) {
    fresh->repeat.before.size = 0;
    struct tl_frame_scan scan = {0};
    struct tl_decoded parts = {.status = TL_DECODE_PARTIAL};
    for (size_t size = 0; parts.status == TL_DECODE_PARTIAL && size < bytes.size;) {
        size = size + piece_size < bytes.size ? size + piece_size : bytes.size;
        parts = tl_rpc_decode(fresh, &scan, (struct tl_str){bytes.data, size});
    }
    struct tl_decoded whole = tl_rpc_decode(used, &(struct tl_frame_scan){0}, bytes);
    bool goes_on = whole.status == TL_DECODED || whole.status == TL_DECODE_REFUSED;
    TL_ASSERT(whole.status == parts.status && (!goes_on || whole.size == parts.size));
    if (whole.status == TL_DECODED) {
        check_same_request(whole.request, parts.request);
    }
    return goes_on ? whole.size : 0;
}

static void read_stream(struct tl_rpc_decoder *decoder, struct tl_str stream) {
    for (size_t size; (size = tl_stream_message_size(stream)) > 0 && size <= stream.size;) {
        struct tl_reader in = tl_stream_message_body(stream);
        check_round_trip(recode_answer, in.rest);
        tl_envelope_get(&in);
        tl_source_decode(decoder, in.rest);
        stream = tl_str_after(stream, size);
    }
}

static void read_link(struct tl_rpc_decoder *decoder, struct tl_str bytes) {
    struct tl_link_frame frame;
    for (size_t size; tl_link_read(bytes, &frame, &size) == TL_LINK_WHOLE;) {
        if (frame.kind == TL_LINK_DATA) {
            read_stream(decoder, frame.payload);
        } else if (frame.kind == TL_LINK_HELLO) {
            check_round_trip(recode_hello, frame.payload);
        } else if (frame.kind == TL_LINK_WELCOME) {
            check_round_trip(recode_welcome, frame.payload);
        }
        bytes = tl_str_after(bytes, size);
    }
}

void fuzz(struct tl_str input) {
    static recoder *const recoders[] = {recode_peer_message, recode_image, recode_history_record,
                                        recode_answer};
    struct tl_rpc_decoder decoder;
    struct tl_rpc_decoder fresh;
    open_decoder(&decoder);
    open_decoder(&fresh);
    for (struct step step = {0}; next_step(&input, &step);) {
        for (size_t i = 0; i < TL_COUNT(recoders); i++) {
            check_round_trip(recoders[i], step.bytes);
        }
        read_link(&decoder, step.bytes);
        struct tl_str rest = step.bytes;
        for (size_t size; rest.size > 0 &&
                          (size = read_request(&decoder, &fresh, rest, 1U + step.control)) > 0;) {
            rest = tl_str_after(rest, size);
        }
    }
    tl_rpc_decoder_free(&decoder);
    tl_rpc_decoder_free(&fresh);
}

/* They are those of the targets rpc, link and peer. */
void make_seeds(void) {
}
