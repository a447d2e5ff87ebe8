#include "raft/message.h"

static void put_fields(struct tl_buf *out, const struct tl_message *message) {
    switch (message->kind) {
    case TL_MESSAGE_APPEND:
        tl_put_uint(out, message->append.previous_index);
        tl_put_uint(out, message->append.previous_term);
        tl_put_uint(out, message->append.commit_index);
        tl_put_uint(out, message->append.count);
        break;
    case TL_MESSAGE_APPEND_RESULT:
        tl_put_uint(out, message->result.rejected);
        tl_put_uint(out, message->result.last_index);
        break;
    case TL_MESSAGE_VOTE:
    case TL_MESSAGE_TIMEOUT_NOW:
        tl_put_uint(out, message->campaign.last_index);
        tl_put_uint(out, message->campaign.last_term);
        tl_put_uint(out, message->campaign.pre_vote);
        tl_put_uint(out, message->campaign.disrupt_leader);
        break;
    case TL_MESSAGE_VOTE_RESULT:
        tl_put_uint(out, message->ballot.granted);
        tl_put_uint(out, message->ballot.pre_vote);
        break;
    case TL_MESSAGE_PROBE:
    case TL_MESSAGE_ANSWER:
        tl_put_uint(out, message->probe.incarnation);
        tl_put_uint(out, message->probe.round);
        tl_put_uint(out, message->probe.match_index);
        tl_put_int(out, message->probe.wall_ns);
        tl_put_uint(out, message->probe.stalled);
        tl_put_uint(out, message->probe.accept_clock);
        tl_put_uint(out, message->probe.read_ticket);
        tl_put_uint(out, message->probe.read_index);
        break;
    case TL_MESSAGE_WELCOME:
    case TL_MESSAGE_REMOVED:
        tl_put_uint(out, message->standing.index);
        tl_put_uint(out, message->standing.leader);
        break;
    case TL_MESSAGE_JOIN:
        tl_put_uint(out, message->replaces);
        break;
    case TL_MESSAGE_REFUSAL:
        tl_put_uint(out, message->refusal);
        break;
    case TL_MESSAGE_OFFER:
    case TL_MESSAGE_FETCH:
    case TL_MESSAGE_PIECES:
        tl_put_uint(out, message->pieces.index);
        tl_put_uint(out, message->pieces.first);
        tl_put_uint(out, message->pieces.count);
        break;
    default:
        break;
    }
}

void tl_message_encode(struct tl_buf *out, const struct tl_message *message) {
    tl_put_uint(out, TL_PEER_PROTOCOL_VERSION);
    tl_put_uint(out, message->kind);
    tl_put_uint(out, message->cluster_id);
    tl_put_uint(out, message->from);
    tl_put_uint(out, message->to);
    tl_put_uint(out, message->term);
    put_fields(out, message);
    tl_buf_append(out, message->payload.data, message->payload.size);
}

static void get_fields(struct tl_reader *in, struct tl_message *message) {
    switch (message->kind) {
    case TL_MESSAGE_APPEND:
        message->append.previous_index = tl_get_bounded(in, TL_INDEX_MAX);
        message->append.previous_term = tl_get_bounded(in, message->term);
        message->append.commit_index = tl_get_bounded(in, TL_INDEX_MAX);
        message->append.count = tl_get_count(in);
        in->failed |= message->append.count > TL_APPEND_ENTRIES_MAX;
        break;
    case TL_MESSAGE_APPEND_RESULT:
        message->result.rejected = tl_get_bounded(in, TL_INDEX_MAX);
        message->result.last_index = tl_get_bounded(in, TL_INDEX_MAX);
        break;
    case TL_MESSAGE_VOTE:
    case TL_MESSAGE_TIMEOUT_NOW:
        message->campaign.last_index = tl_get_bounded(in, TL_INDEX_MAX);
        message->campaign.last_term = tl_get_bounded(in, message->term);
        message->campaign.pre_vote = tl_get_bool(in);
        message->campaign.disrupt_leader = tl_get_bool(in);
        break;
    case TL_MESSAGE_VOTE_RESULT:
        message->ballot.granted = tl_get_bool(in);
        message->ballot.pre_vote = tl_get_bool(in);
        break;
    case TL_MESSAGE_PROBE:
    case TL_MESSAGE_ANSWER:
        message->probe.incarnation = tl_get_uint(in);
        message->probe.round = tl_get_uint(in);
        message->probe.match_index = tl_get_bounded(in, TL_INDEX_MAX);
        message->probe.wall_ns = tl_get_int(in);
        message->probe.stalled = tl_get_bool(in);
        message->probe.accept_clock = tl_get_bool(in);
        message->probe.read_ticket = tl_get_uint(in);
        message->probe.read_index = tl_get_bounded(in, TL_INDEX_MAX);
        break;
    case TL_MESSAGE_WELCOME:
    case TL_MESSAGE_REMOVED:
        message->standing.index = tl_get_bounded(in, TL_INDEX_MAX);
        message->standing.leader = tl_get_uint(in);
        break;
    case TL_MESSAGE_JOIN:
        message->replaces = tl_get_bool(in);
        break;
    case TL_MESSAGE_REFUSAL:
        message->refusal = (enum tl_refusal)tl_get_bounded(in, TL_REFUSAL_NO_MEMBER);
        break;
    case TL_MESSAGE_OFFER:
    case TL_MESSAGE_FETCH:
    case TL_MESSAGE_PIECES:
        message->pieces.index = tl_get_bounded(in, TL_INDEX_MAX);
        message->pieces.first = tl_get_bounded(in, UINT32_MAX);
        message->pieces.count = tl_get_bounded(in, UINT32_MAX - message->pieces.first);
        in->failed |= message->pieces.count == 0 || (message->kind != TL_MESSAGE_OFFER &&
                                                     message->pieces.count > TL_FETCH_PIECES_MAX);
        break;
    default:
        break;
    }
}

/* Terms never fall along a log, and none is above its leader's. */
static bool entries_valid(struct tl_reader *in, const struct tl_message *message) {
    uint64_t term = message->append.previous_term;
    bool valid = (message->append.previous_index == 0) == (term == 0);
    for (uint64_t i = 0; valid && i < message->append.count; i++) {
        struct tl_entry_view entry = tl_get_entry(in);
        valid = !in->failed && entry.term >= term && entry.term <= message->term;
        term = entry.term;
    }
    return valid;
}

static bool snapshot_valid(struct tl_reader *in, const struct tl_message *message) {
    struct tl_snapshot_view snapshot;
    tl_get_snapshot(in, &snapshot);
    return snapshot.term <= message->term &&
           (message->kind != TL_MESSAGE_OFFER || snapshot.index == message->pieces.index);
}

static bool roster_valid(struct tl_reader *in, const struct tl_message *message) {
    struct tl_roster roster;
    tl_get_roster(in, &roster);
    if (message->kind == TL_MESSAGE_HELLO) {
        return message->cluster_id == 0 && tl_roster_find_id(&roster, message->from) < roster.count;
    }
    if (!tl_roster_complete(&roster)) {
        return false;
    }
    switch (message->kind) {
    case TL_MESSAGE_JOIN:
        return roster.count == 1 && (message->cluster_id != 0 || !message->replaces);
    case TL_MESSAGE_INTRODUCTION:
        return roster.count == 1 && roster.members[0].id == message->from;
    case TL_MESSAGE_REMOVED:
        return tl_roster_find_id(&roster, message->to) == roster.count;
    default:
        return message->cluster_id == tl_roster_digest(&roster) &&
               (message->kind == TL_MESSAGE_FOUNDED || message->standing.index > 0);
    }
}

static bool payload_valid(struct tl_reader *in, const struct tl_message *message) {
    switch (message->kind) {
    case TL_MESSAGE_APPEND:
        return entries_valid(in, message);
    case TL_MESSAGE_SNAPSHOT:
    case TL_MESSAGE_OFFER:
        return snapshot_valid(in, message);
    case TL_MESSAGE_PIECES:
        return tl_get_bytes(in).size > 0;
    case TL_MESSAGE_HELLO:
    case TL_MESSAGE_FOUNDED:
    case TL_MESSAGE_JOIN:
    case TL_MESSAGE_WELCOME:
    case TL_MESSAGE_INTRODUCTION:
    case TL_MESSAGE_REMOVED:
        return roster_valid(in, message);
    default:
        return true;
    }
}

const char *tl_message_decode(struct tl_str bytes, struct tl_message *message) {
    struct tl_reader in = {.rest = bytes};
    *message = (struct tl_message){0};
    if (tl_get_uint(&in) != TL_PEER_PROTOCOL_VERSION) {
        return "is in another version of the peer protocol; run one release on every member";
    }
    message->kind = (enum tl_message_kind)tl_get_bounded(&in, TL_MESSAGE_LAST);
    message->cluster_id = tl_get_uint(&in);
    message->from = tl_get_uint(&in);
    message->to = tl_get_uint(&in);
    message->term = tl_get_bounded(&in, TL_INDEX_MAX);
    get_fields(&in, message);
    message->payload = in.rest;
    bool valid = message->kind >= TL_MESSAGE_APPEND && message->from != 0 &&
                 (message->term > 0 || message->kind >= TL_MESSAGE_HELLO) &&
                 payload_valid(&in, message) && tl_reader_done(&in);
    return valid ? NULL : "is malformed";
}

void tl_message_roster(const struct tl_message *message, struct tl_roster *roster) {
    struct tl_reader in = {.rest = message->payload};
    tl_get_roster(&in, roster);
    TL_ASSERT(!in.failed);
}
