#include "raft/core/message.h"

/* One walk over a message's fields both writes and reads them. */
struct walk {
    struct tl_buf *out;  /* NULL when reading */
    struct tl_reader in; /* unused when writing */
};

static void number(struct walk *walk, uint64_t *field, uint64_t max) {
    if (walk->out != NULL) {
        tl_put_uint(walk->out, *field);
    } else {
        *field = tl_get_bounded(&walk->in, max);
    }
}

static void flag(struct walk *walk, bool *field) {
    uint64_t value = *field;
    number(walk, &value, 1);
    *field = value == 1;
}

/* What follows the version, and is the same in all versions from 2 on. */
static void walk_head(struct walk *walk, struct tl_message *message) {
    number(walk, &message->sender.oldest, message->version);
    number(walk, &message->sender.newest, UINT64_MAX);
    number(walk, &message->sender.major, UINT16_MAX);
    number(walk, &message->sender.minor, UINT16_MAX);
    number(walk, &message->sender.patch, UINT16_MAX);
    uint64_t kind = message->kind;
    number(walk, &kind, UINT64_MAX);
    message->kind = kind <= TL_MESSAGE_LAST ? (enum tl_message_kind)kind : TL_MESSAGE_UNKNOWN;
    number(walk, &message->cluster_id, UINT64_MAX);
    number(walk, &message->from, UINT64_MAX);
    number(walk, &message->to, UINT64_MAX);
    number(walk, &message->term, TL_INDEX_MAX);
}

static void walk_fields(struct walk *walk, struct tl_message *message) {
    switch (message->kind) {
    case TL_MESSAGE_APPEND:
        number(walk, &message->append.previous_index, TL_INDEX_MAX);
        number(walk, &message->append.previous_term, message->term);
        number(walk, &message->append.commit_index, TL_INDEX_MAX);
        number(walk, &message->append.count, TL_APPEND_ENTRIES_MAX);
        break;
    case TL_MESSAGE_APPEND_RESULT:
        number(walk, &message->result.rejected, TL_INDEX_MAX);
        number(walk, &message->result.last_index, TL_INDEX_MAX);
        break;
    case TL_MESSAGE_VOTE:
    case TL_MESSAGE_TIMEOUT_NOW:
        number(walk, &message->campaign.last_index, TL_INDEX_MAX);
        number(walk, &message->campaign.last_term, message->term);
        flag(walk, &message->campaign.pre_vote);
        flag(walk, &message->campaign.disrupt_leader);
        break;
    case TL_MESSAGE_VOTE_RESULT:
        flag(walk, &message->ballot.granted);
        flag(walk, &message->ballot.pre_vote);
        break;
    case TL_MESSAGE_PROBE:
    case TL_MESSAGE_ACK:
        number(walk, &message->probe.incarnation, UINT64_MAX);
        number(walk, &message->probe.round, UINT64_MAX);
        number(walk, &message->probe.match_index, TL_INDEX_MAX);
        if (walk->out != NULL) {
            tl_put_int(walk->out, message->probe.wall_ns);
        } else {
            message->probe.wall_ns = tl_get_int(&walk->in);
        }
        flag(walk, &message->probe.stalled);
        flag(walk, &message->probe.accept_clock);
        number(walk, &message->probe.read_ticket, UINT64_MAX);
        number(walk, &message->probe.read_index, TL_INDEX_MAX);
        number(walk, &message->probe.pass, UINT64_MAX);
        flag(walk, &message->probe.asks_promise);
        number(walk, &message->probe.promise_ns, TL_PROMISE_MAX_NS);
        break;
    case TL_MESSAGE_WELCOME:
    case TL_MESSAGE_REMOVED:
        number(walk, &message->membership.index, TL_INDEX_MAX);
        number(walk, &message->membership.leader, UINT64_MAX);
        break;
    case TL_MESSAGE_JOIN:
        flag(walk, &message->replaces);
        number(walk, &message->challenge, UINT64_MAX);
        break;
    case TL_MESSAGE_REFUSAL: {
        uint64_t refusal = message->refusal;
        number(walk, &refusal, TL_REFUSAL_CHALLENGE);
        message->refusal = (enum tl_refusal)refusal;
        number(walk, &message->challenge, UINT64_MAX);
        break;
    }
    case TL_MESSAGE_OFFER:
    case TL_MESSAGE_FETCH:
    case TL_MESSAGE_CHUNKS:
        number(walk, &message->chunks.index, TL_INDEX_MAX);
        number(walk, &message->chunks.first, UINT32_MAX);
        number(walk, &message->chunks.count, UINT32_MAX - message->chunks.first);
        walk->in.failed |=
            message->chunks.count == 0 ||
            (message->kind != TL_MESSAGE_OFFER && message->chunks.count > TL_FETCH_CHUNKS_MAX);
        break;
    default:
        break;
    }
}

void tl_message_encode(struct tl_buf *out, const struct tl_message *message) {
    struct tl_message copy = *message;
    if (copy.version == 0) {
        copy.version = tl_this_release.oldest;
        copy.sender = tl_this_release;
    }
    struct walk walk = {.out = out};
    tl_put_uint(out, copy.version);
    walk_head(&walk, &copy);
    walk_fields(&walk, &copy);
    tl_buf_append(out, message->payload.data, message->payload.size);
}

void tl_message_finish(struct tl_buf *out, const struct tl_message *message) {
    tl_put_uint(out, message->generation);
    if (message->kind == TL_MESSAGE_INTRODUCTION) {
        tl_put_uint(out, message->introduction.question);
        tl_put_uint(out, message->introduction.answer);
        struct tl_str locations = message->introduction.locations;
        if (locations.size > 0) {
            tl_buf_append(out, locations.data, locations.size);
        } else {
            tl_put_uint(out, 0);
        }
    }
}

static bool read_ending(struct tl_reader *in, struct tl_message *message) {
    if (message->kind == TL_MESSAGE_UNKNOWN) {
        return true;
    }
    message->generation = tl_get_later_uint(in, UINT64_MAX);
    struct tl_locations locations;
    locations.count = 0;
    if (message->kind == TL_MESSAGE_INTRODUCTION) {
        message->introduction.question = tl_get_later_uint(in, UINT64_MAX);
        message->introduction.answer = tl_get_later_uint(in, UINT64_MAX);
        message->introduction.locations = in->rest;
        tl_get_locations(in, &locations);
        message->introduction.locations.size -= in->rest.size;
    }
    for (size_t i = 0; i < locations.count; i++) {
        in->failed |= locations.nodes[i].address[0] == '\0';
    }
    return !in->failed;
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
           (message->kind != TL_MESSAGE_OFFER || snapshot.index == message->chunks.index);
}

static bool configuration_valid(struct tl_reader *in, const struct tl_message *message) {
    struct tl_configuration conf;
    tl_get_configuration(in, &conf);
    if (message->kind == TL_MESSAGE_HELLO) {
        return message->cluster_id == 0 &&
               tl_configuration_find_id(&conf, message->from) < conf.count;
    }
    if (!tl_configuration_complete(&conf)) {
        return false;
    }
    switch (message->kind) {
    case TL_MESSAGE_JOIN:
        return conf.count == 1 && (message->cluster_id != 0 || !message->replaces);
    case TL_MESSAGE_INTRODUCTION:
        return conf.count == 1 && conf.members[0].id == message->from;
    case TL_MESSAGE_REMOVED:
        return tl_configuration_find_id(&conf, message->to) == conf.count;
    default:
        return message->cluster_id == tl_configuration_digest(&conf) &&
               (message->kind == TL_MESSAGE_BOOTSTRAPPED || message->membership.index > 0);
    }
}

static bool payload_valid(struct tl_reader *in, const struct tl_message *message) {
    switch (message->kind) {
    case TL_MESSAGE_APPEND:
        return entries_valid(in, message);
    case TL_MESSAGE_SNAPSHOT:
    case TL_MESSAGE_OFFER:
        return snapshot_valid(in, message);
    case TL_MESSAGE_CHUNKS:
        return tl_get_bytes(in).size > 0;
    case TL_MESSAGE_HELLO:
    case TL_MESSAGE_BOOTSTRAPPED:
    case TL_MESSAGE_JOIN:
    case TL_MESSAGE_WELCOME:
    case TL_MESSAGE_INTRODUCTION:
    case TL_MESSAGE_REMOVED:
        return configuration_valid(in, message);
    default:
        return true;
    }
}

const char *tl_message_decode(struct tl_str bytes, struct tl_message *message) {
    struct walk walk = {.in.rest = bytes};
    *message = (struct tl_message){.version = tl_get_uint(&walk.in)};
    if (message->version == 1) {
        return "is from release 0.1.0, which cannot work with this one; stop every node, and then "
               "start them all on this release";
    }
    walk_head(&walk, message);
    if (walk.in.failed || message->sender.oldest < 2 || message->sender.newest < message->version ||
        message->kind < TL_MESSAGE_APPEND || message->from == 0) {
        *message = (struct tl_message){0};
        return "is malformed";
    }
    if (message->version < tl_this_release.oldest || message->version > tl_this_release.newest) {
        return "is in a version of the peer protocol that this node does not speak";
    }
    walk_fields(&walk, message);
    message->payload = walk.in.rest;
    bool valid = (message->term > 0 || message->kind >= TL_MESSAGE_HELLO) &&
                 payload_valid(&walk.in, message) && !walk.in.failed;
    message->payload.size -= walk.in.rest.size;
    return valid && read_ending(&walk.in, message) ? NULL : "is malformed";
}

void tl_message_configuration(const struct tl_message *message, struct tl_configuration *conf) {
    struct tl_reader in = {.rest = message->payload};
    tl_get_configuration(&in, conf);
    TL_ASSERT(!in.failed);
}

void tl_message_locations(const struct tl_message *message, struct tl_locations *locations) {
    struct tl_reader in = {.rest = message->introduction.locations};
    tl_get_locations(&in, locations);
    TL_ASSERT(!in.failed);
}
