#include "rpc/link/request.h"

#include "base/number.h"

/* A source's first byte. No MessagePack array begins with any of them. */
enum form { STATEMENT = 1, HELLO, PING, BYE, DISCARD, CANCEL, TERMINATE, FORMS };

static const enum tl_request_kind kinds[FORMS] = {
    [HELLO] = TL_REQUEST_HELLO,   [PING] = TL_REQUEST_PING,
    [BYE] = TL_REQUEST_BYE,       [DISCARD] = TL_REQUEST_DISCARD,
    [CANCEL] = TL_REQUEST_CANCEL, [TERMINATE] = TL_REQUEST_DROP_SESSION};

#define KEY_MAX ((uint64_t)INT64_MAX - UINT32_MAX)
#define WAITED_MS_MAX UINT32_MAX

void tl_source_of_statement(struct tl_buf *out, const struct tl_request *request,
                            const struct tl_statement *statement) {
    size_t count = statement->parameters != NULL ? statement->parameters->count : 0;
    tl_put_uint(out, STATEMENT);
    tl_put_uint(out, request->ticket.id);
    tl_put_uint(out, request->implied);
    tl_put_bytes(out, statement->text);
    tl_put_uint(out, count);
    for (size_t i = 0; i < count; i++) {
        tl_put_bytes(out, statement->parameters->values[i]);
    }
}

static bool get_statement(struct tl_rpc_decoder *decoder, struct tl_reader *in) {
    struct tl_request *request = &decoder->request;
    uint64_t id = request->ticket.id;
    bool implied = tl_get_bool(in);
    struct tl_str text = tl_get_bytes(in);
    size_t count = tl_get_bounded(in, UINT16_MAX);
    struct tl_str *values = tl_arena_alloc(&decoder->arena, count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        values[i] = tl_get_bytes(in);
        in->failed |= !tl_utf8_valid(values[i]) ||
                      (values[i].size > 0 && memchr(values[i].data, 0, values[i].size) != NULL);
    }
    struct tl_statement statement;
    if (in->failed) {
        return true;
    }
    if (!tl_sql_parse_statement(text, decoder->list_max,
                                &(struct tl_parameters){.count = count, .values = values},
                                &decoder->arena, &statement, &decoder->fault)) {
        return false;
    }
    in->failed |= statement.aside.kind != TL_ASIDE_NONE;
    *request = statement.request;
    request->ticket.id = id;
    request->ticket.statement = request->ticket.streamed = request->ticket.suspendable = true;
    request->progress = true;
    request->implied = implied;
    return true;
}

static void put_hello(struct tl_buf *out, const struct tl_hello *hello) {
    tl_put_bytes(out, hello->login.role);
    tl_put_bytes(out, hello->login.verifier);
    tl_put_bytes(out, hello->application);
    tl_put_uint(out, (uint64_t)hello->lease_ms);
    tl_put_uint(out, hello->cluster);
    tl_put_uint(out, hello->has_seen);
    tl_put_uint(out, hello->seen.index);
    tl_put_uint(out, hello->seen.epoch);
    tl_put_uint(out, hello->session);
    tl_put_uint(out, hello->attempt);
    tl_put_uint(out, hello->abandon_holds);
    tl_put_uint(out, hello->process);
    tl_put_uint(out, hello->carry);
    tl_put_uint(out, hello->next_key);
    tl_put_uint(out, hello->ends_again);
    tl_put_uint(out, hello->resume_item_count);
    for (size_t i = 0; i < hello->resume_item_count; i++) {
        tl_put_uint(out, hello->resume_items[i].key);
        tl_put_bytes(out, hello->resume_items[i].bytes);
    }
}

static const struct tl_hello *get_hello(struct tl_rpc_decoder *decoder, struct tl_reader *in) {
    struct tl_hello *hello = tl_arena_alloc(&decoder->arena, 1, sizeof *hello);
    hello->login.role = tl_get_bytes(in);
    hello->login.verifier = tl_get_bytes(in);
    hello->application = tl_get_bytes(in);
    hello->lease_ms = (int64_t)tl_get_bounded(in, INT64_MAX);
    hello->cluster = tl_get_uint(in);
    hello->has_seen = tl_get_bool(in);
    hello->seen.index = tl_get_uint(in);
    hello->seen.epoch = tl_get_uint(in);
    hello->session = tl_get_bounded(in, INT64_MAX);
    hello->attempt = tl_get_uint(in);
    hello->abandon_holds = tl_get_bool(in);
    hello->process = (uint32_t)tl_get_bounded(in, UINT32_MAX);
    hello->carry = tl_get_uint(in);
    hello->next_key = tl_get_bounded(in, KEY_MAX);
    hello->ends_again = tl_get_bool(in);
    size_t count = tl_get_bounded(in, decoder->limits.values_max);
    in->failed |= count > in->rest.size;
    hello->resume_item_count = in->failed ? 0 : count;
    struct tl_resume_item *items =
        tl_arena_alloc(&decoder->arena, hello->resume_item_count, sizeof *items);
    for (size_t i = 0; i < hello->resume_item_count; i++) {
        items[i].key = tl_get_uint(in);
        items[i].bytes = tl_get_bytes(in);
    }
    hello->resume_items = items;
    return hello;
}

void tl_source_of_request(struct tl_buf *out, const struct tl_request *request) {
    enum form form = HELLO;
    while (kinds[form] != request->ticket.kind) {
        form++;
        TL_ASSERT(form < FORMS);
    }
    tl_put_uint(out, form);
    tl_put_uint(out, request->ticket.id);
    if (form == HELLO) {
        put_hello(out, request->hello);
    } else {
        tl_put_uint(out, form == TERMINATE ? request->process : request->cancelled_id);
    }
}

/* Returns false with the decoder's fault for a statement that cannot be parsed. */
static bool get_request(struct tl_rpc_decoder *decoder, enum form form, struct tl_reader *in) {
    struct tl_request *request = &decoder->request;
    tl_arena_reset(&decoder->arena);
    *request = (struct tl_request){.ticket = {.id = tl_get_uint(in), .kind = kinds[form]}};
    if (form == STATEMENT) {
        return get_statement(decoder, in);
    }
    if (form == HELLO) {
        request->hello = get_hello(decoder, in);
    } else if (form == TERMINATE) {
        request->process = (uint32_t)tl_get_bounded(in, UINT32_MAX);
        request->lenient = true;
    } else {
        request->cancelled_id = tl_get_uint(in);
    }
    return true;
}

struct tl_decoded tl_source_decode(struct tl_rpc_decoder *decoder, struct tl_str source) {
    unsigned first = source.size > 0 ? (unsigned char)source.data[0] : 0;
    struct tl_decoded decoded = {TL_DECODE_PARTIAL, source.size, .request = &decoder->request};
    if (first >= STATEMENT && first < FORMS) {
        struct tl_reader in = {.rest = tl_str_after(source, 1)};
        bool parsed = get_request(decoder, first, &in);
        decoded.status = in.failed ? TL_DECODE_PARTIAL : parsed ? TL_DECODED : TL_DECODE_REFUSED;
        decoded.id = decoder->request.ticket.id;
    } else {
        decoded = tl_rpc_decode(decoder, &(struct tl_frame_scan){0}, source);
    }
    if (decoded.status == TL_DECODE_PARTIAL) {
        tl_fault_set(&decoder->fault, TL_FAULT_INVALID_ARGUMENT,
                     "the leader cannot read this request as its gateway forwarded it");
    }
    decoded.status = decoded.status == TL_DECODED ? TL_DECODED : TL_DECODE_REFUSED;
    decoded.fault = &decoder->fault;
    return decoded;
}

void tl_envelope_put(struct tl_buf *out, struct tl_envelope envelope) {
    tl_put_uint(out, (uint64_t)tl_min(envelope.waited_ns / TL_MILLISECOND_NS, WAITED_MS_MAX));
    tl_put_uint(out, envelope.token);
    tl_put_uint(out, envelope.pipelined ? envelope.after + 1 : 0);
    tl_put_uint(out, envelope.serial);
}

struct tl_envelope tl_envelope_get(struct tl_reader *in) {
    struct tl_envelope envelope;
    envelope.waited_ns = (int64_t)tl_get_bounded(in, WAITED_MS_MAX) * TL_MILLISECOND_NS;
    envelope.token = tl_get_uint(in);
    uint64_t place = tl_get_uint(in);
    envelope.pipelined = place != 0;
    envelope.after = envelope.pipelined ? place - 1 : 0;
    envelope.serial = (uint32_t)tl_get_bounded(in, UINT32_MAX);
    return envelope;
}

const struct tl_request *tl_envelope_apply(struct tl_envelope envelope,
                                           const struct tl_request *request,
                                           struct tl_request *room) {
    if (envelope.waited_ns == 0 && envelope.token == 0 && !envelope.pipelined &&
        envelope.serial == 0) {
        return request;
    }
    *room = *request;
    room->waited_ns = envelope.waited_ns;
    room->pipelined = envelope.pipelined;
    room->after = envelope.after;
    room->ticket.serial = envelope.serial;
    if (envelope.token != 0 && request->tracked) {
        room->token = (struct tl_write_token){.number = envelope.token};
    }
    return room;
}
