#include "raft/adapter/snapshot_transfer.h"

#include "base/log.h"
#include "base/number.h"
#include "raft/adapter/io_private.h"

enum {
    UNANSWERED_MAX = 10,
    PATIENCE_TIMEOUTS_MAX = 16,
};

static void send_to(struct tl_io *io, struct tl_message message, const struct tl_buf *pieces) {
    const char *address = tl_io_address(io, message.to);
    if (address != NULL) {
        struct tl_buf *out = tl_self_compose(io->self, message);
        if (pieces != NULL) {
            tl_put_bytes(out, tl_buf_str(pieces));
        }
        tl_self_send(io->self, address, TL_LANE_LOG);
    }
}

static void drop_offer(struct tl_ferry *ferry) {
    ferry->offer = (struct tl_message){0};
    tl_buf_free(&ferry->offered);
    tl_buf_free(&ferry->fetched);
}

static void fetch(struct tl_ferry *ferry) {
    const struct tl_message *offer = &ferry->offer;
    int64_t left = (int64_t)(offer->pieces.count - offer->pieces.first);
    send_to(ferry->io,
            (struct tl_message){.kind = TL_MESSAGE_FETCH,
                                .to = offer->from,
                                .term = offer->term,
                                .pieces = {offer->pieces.index, offer->pieces.first,
                                           (uint64_t)tl_min(left, TL_FETCH_PIECES_MAX)}},
            NULL);
    ferry->fetched_at_ns = tl_self_now_ns(ferry->io->self);
    ferry->unanswered++;
}

/* Each repeat is answered too, so on a slow link impatience would leave no room for new pieces. */
static void set_patience(struct tl_ferry *ferry, int64_t patience_ns) {
    int64_t timeout_ns = ferry->io->self->election_timeout_ns;
    ferry->patience_ns =
        tl_min(tl_max(patience_ns, timeout_ns), PATIENCE_TIMEOUTS_MAX * timeout_ns);
}

/* Each node cuts a snapshot into pieces in its own way, but only ever in one. */
static bool is_of(const struct tl_message *offer, const struct tl_message *message) {
    return message->from == offer->from && message->term == offer->term &&
           message->pieces.index == offer->pieces.index;
}

static void take_offer(struct tl_ferry *ferry, const struct tl_message *offer) {
    if (is_of(&ferry->offer, offer) || is_of(&ferry->refused, offer) ||
        offer->term < ferry->offer.term || offer->term < ferry->io->raft.current_term) {
        return;
    }
    drop_offer(ferry);
    ferry->offer = *offer;
    ferry->offer.pieces.first = 0;
    ferry->unanswered = 0;
    set_patience(ferry, 0);
    tl_buf_append(&ferry->offered, offer->payload.data, offer->payload.size);
    fetch(ferry);
}

static void deliver(struct tl_ferry *ferry) {
    struct tl_snapshot_view snapshot;
    struct tl_buf whole = {0};
    tl_get_snapshot(&(struct tl_reader){.rest = tl_buf_str(&ferry->offered)}, &snapshot);
    tl_buf_append(&ferry->fetched, snapshot.data.data, snapshot.data.size);
    snapshot.data = tl_buf_str(&ferry->fetched);
    tl_put_snapshot(&whole, &snapshot);
    struct tl_message message = {.kind = TL_MESSAGE_SNAPSHOT,
                                 .from = ferry->offer.from,
                                 .term = ferry->offer.term,
                                 .payload = tl_buf_str(&whole)};
    drop_offer(ferry);
    tl_inbox_put(&ferry->io->inbox, &message);
    tl_buf_free(&whole);
}

static void refuse_offer(struct tl_ferry *ferry) {
    tl_log(TL_LOG_ERROR,
           "refused the leader's snapshot, which has over %zu bytes: raise this node's "
           "--max-catalog-megabytes",
           ferry->bytes_max);
    ferry->refused = ferry->offer;
    ferry->refused.payload = TL_STR("");
    drop_offer(ferry);
}

static void take_pieces(struct tl_ferry *ferry, const struct tl_message *message) {
    struct tl_message *offer = &ferry->offer;
    if (!is_of(offer, message) || message->pieces.first != offer->pieces.first ||
        message->pieces.count > offer->pieces.count - offer->pieces.first) {
        return;
    }
    struct tl_str bytes = tl_get_bytes(&(struct tl_reader){.rest = message->payload});
    if (ferry->bytes_max != 0 &&
        ferry->offered.size + ferry->fetched.size + bytes.size > ferry->bytes_max) {
        refuse_offer(ferry);
        return;
    }
    tl_buf_append(&ferry->fetched, bytes.data, bytes.size);
    offer->pieces.first += message->pieces.count;
    if (ferry->unanswered == 1) { /* otherwise it is unknown which fetch this answers */
        set_patience(ferry, 2 * (tl_self_now_ns(ferry->io->self) - ferry->fetched_at_ns));
    }
    ferry->unanswered = 0;
    (offer->pieces.first < offer->pieces.count ? fetch : deliver)(ferry);
}

void tl_ferry_receive(struct tl_ferry *ferry, const struct tl_message *message) {
    if (message->kind == TL_MESSAGE_OFFER) {
        take_offer(ferry, message);
    } else if (message->kind == TL_MESSAGE_PIECES) {
        take_pieces(ferry, message);
    } else if (ferry->fetch_count < TL_COUNT(ferry->fetches)) {
        ferry->fetches[ferry->fetch_count] = *message;
        ferry->fetches[ferry->fetch_count++].payload = TL_STR("");
    }
}

static void answer(struct tl_ferry *ferry, struct tl_message fetch, int64_t now_ns) {
    struct tl_io *io = ferry->io;
    struct tl_buf bytes = {0};
    if (fetch.pieces.index != io->store->snapshot_index) {
        /* It has been replaced. The library stops waiting for its install, and offers the new. */
        raft_set_install_snapshot_timeout(&io->raft, io->raft.election_timeout);
    } else if (tl_store_read_pieces(io->store, fetch.pieces.first, fetch.pieces.count, &bytes)) {
        fetch.kind = TL_MESSAGE_PIECES;
        fetch.to = fetch.from;
        send_to(io, fetch, &bytes);
        ferry->busy_until_ns = now_ns + PATIENCE_TIMEOUTS_MAX * io->self->election_timeout_ns;
    }
    tl_buf_free(&bytes);
}

bool tl_ferry_run(struct tl_ferry *ferry, int64_t now_ns) {
    while (ferry->fetch_count > 0 && tl_io_disk_is_idle(ferry->io)) {
        answer(ferry, ferry->fetches[--ferry->fetch_count], now_ns);
    }
    if (ferry->offer.from != 0 && now_ns >= ferry->fetched_at_ns + ferry->patience_ns) {
        set_patience(ferry, 2 * ferry->patience_ns);
        (ferry->unanswered < UNANSWERED_MAX ? fetch : drop_offer)(ferry);
    }
    return ferry->fetch_count > 0 || now_ns < ferry->busy_until_ns;
}

void tl_ferry_close(struct tl_ferry *ferry) {
    drop_offer(ferry);
}
