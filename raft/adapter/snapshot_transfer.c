#include "raft/adapter/snapshot_transfer.h"

#include "base/log.h"
#include "base/number.h"
#include "raft/adapter/io_private.h"

enum {
    UNANSWERED_MAX = 10,
    PATIENCE_TIMEOUTS_MAX = 16,
};

static void send_to(struct tl_io *io, struct tl_message message, const struct tl_buf *chunks) {
    const char *address = tl_io_address(io, message.to);
    if (address != NULL) {
        struct tl_buf *out = tl_self_compose(io->self, message);
        if (chunks != NULL) {
            tl_put_bytes(out, tl_buf_str(chunks));
        }
        tl_self_send(io->self, address, TL_LANE_LOG);
    }
}

void tl_snapshot_transfer_drop(struct tl_snapshot_transfer *transfer) {
    transfer->offer = (struct tl_message){0};
    tl_buf_free(&transfer->offered);
    tl_buf_free(&transfer->fetched);
}

static void fetch(struct tl_snapshot_transfer *transfer) {
    const struct tl_message *offer = &transfer->offer;
    int64_t left = (int64_t)(offer->chunks.count - offer->chunks.first);
    send_to(transfer->io,
            (struct tl_message){.kind = TL_MESSAGE_FETCH,
                                .to = offer->from,
                                .term = offer->term,
                                .chunks = {offer->chunks.index, offer->chunks.first,
                                           (uint64_t)tl_min(left, TL_FETCH_CHUNKS_MAX)}},
            NULL);
    transfer->fetched_at_ns = tl_self_now_ns(transfer->io->self);
    transfer->unanswered++;
}

/* Each repeat is answered too, so on a slow link impatience would leave no room for new chunks. */
static void set_patience(struct tl_snapshot_transfer *transfer, int64_t patience_ns) {
    int64_t timeout_ns = transfer->io->self->election_timeout_ns;
    transfer->patience_ns =
        tl_min(tl_max(patience_ns, timeout_ns), PATIENCE_TIMEOUTS_MAX * timeout_ns);
}

/* Each node cuts a snapshot into chunks in its own way, but only ever in one. */
static bool is_of(const struct tl_message *offer, const struct tl_message *message) {
    return message->from == offer->from && message->term == offer->term &&
           message->chunks.index == offer->chunks.index;
}

static void take_offer(struct tl_snapshot_transfer *transfer, const struct tl_message *offer) {
    if (is_of(&transfer->offer, offer) || is_of(&transfer->refused, offer) ||
        offer->term < transfer->offer.term || offer->term < transfer->io->raft.current_term) {
        return;
    }
    tl_snapshot_transfer_drop(transfer);
    transfer->offer = *offer;
    transfer->offer.chunks.first = 0;
    transfer->unanswered = 0;
    set_patience(transfer, 0);
    tl_buf_append(&transfer->offered, offer->payload.data, offer->payload.size);
    fetch(transfer);
}

static void deliver(struct tl_snapshot_transfer *transfer) {
    struct tl_snapshot_view snapshot;
    struct tl_buf whole = {0};
    tl_get_snapshot(&(struct tl_reader){.rest = tl_buf_str(&transfer->offered)}, &snapshot);
    tl_buf_append(&transfer->fetched, snapshot.data.data, snapshot.data.size);
    snapshot.data = tl_buf_str(&transfer->fetched);
    tl_put_snapshot(&whole, &snapshot);
    struct tl_message message = {.kind = TL_MESSAGE_SNAPSHOT,
                                 .from = transfer->offer.from,
                                 .term = transfer->offer.term,
                                 .payload = tl_buf_str(&whole)};
    tl_snapshot_transfer_drop(transfer);
    tl_inbox_put(&transfer->io->inbox, &message);
    tl_buf_free(&whole);
}

static void refuse_offer(struct tl_snapshot_transfer *transfer) {
    tl_log(TL_LOG_ERROR,
           "refused the leader's snapshot, which has over %zu bytes: raise this node's "
           "--max-catalog-megabytes",
           transfer->bytes_max);
    transfer->refused = transfer->offer;
    transfer->refused.payload = TL_STR("");
    tl_snapshot_transfer_drop(transfer);
}

static void take_chunks(struct tl_snapshot_transfer *transfer, const struct tl_message *message) {
    struct tl_message *offer = &transfer->offer;
    if (!is_of(offer, message) || message->chunks.first != offer->chunks.first ||
        message->chunks.count > offer->chunks.count - offer->chunks.first) {
        return;
    }
    struct tl_str bytes = tl_get_bytes(&(struct tl_reader){.rest = message->payload});
    if (transfer->bytes_max != 0 &&
        transfer->offered.size + transfer->fetched.size + bytes.size > transfer->bytes_max) {
        refuse_offer(transfer);
        return;
    }
    tl_buf_append(&transfer->fetched, bytes.data, bytes.size);
    offer->chunks.first += message->chunks.count;
    if (transfer->unanswered == 1) { /* otherwise it is unknown which fetch this answers */
        set_patience(transfer, 2 * (tl_self_now_ns(transfer->io->self) - transfer->fetched_at_ns));
    }
    transfer->unanswered = 0;
    (offer->chunks.first < offer->chunks.count ? fetch : deliver)(transfer);
}

void tl_snapshot_transfer_receive(struct tl_snapshot_transfer *transfer,
                                  const struct tl_message *message) {
    if (message->kind == TL_MESSAGE_OFFER) {
        take_offer(transfer, message);
    } else if (message->kind == TL_MESSAGE_CHUNKS) {
        take_chunks(transfer, message);
    } else if (transfer->fetch_count < TL_COUNT(transfer->fetches)) {
        transfer->fetches[transfer->fetch_count] = *message;
        transfer->fetches[transfer->fetch_count++].payload = TL_STR("");
    }
}

static void answer(struct tl_snapshot_transfer *transfer, struct tl_message fetch, int64_t now_ns) {
    struct tl_io *io = transfer->io;
    struct tl_buf bytes = {0};
    if (fetch.chunks.index != io->store->snapshot_index) {
        /* It has been replaced, so the new one may be offered at once. */
        struct tl_follower *follower = tl_io_follower(io, fetch.from);
        if (follower != NULL && follower->snapshot_index == fetch.chunks.index) {
            follower->next_snapshot_ns = 0;
        }
    } else if (tl_storage_read_chunks(io->store, fetch.chunks.first, fetch.chunks.count, &bytes)) {
        fetch.kind = TL_MESSAGE_CHUNKS;
        fetch.to = fetch.from;
        send_to(io, fetch, &bytes);
        transfer->busy_until_ns = now_ns + PATIENCE_TIMEOUTS_MAX * io->self->election_timeout_ns;
    }
    tl_buf_free(&bytes);
}

bool tl_snapshot_transfer_run(struct tl_snapshot_transfer *transfer, int64_t now_ns) {
    while (transfer->fetch_count > 0 && tl_io_disk_is_idle(transfer->io)) {
        answer(transfer, transfer->fetches[--transfer->fetch_count], now_ns);
    }
    if (transfer->offer.from != 0 && now_ns >= transfer->fetched_at_ns + transfer->patience_ns) {
        set_patience(transfer, 2 * transfer->patience_ns);
        (transfer->unanswered < UNANSWERED_MAX ? fetch : tl_snapshot_transfer_drop)(transfer);
    }
    return transfer->fetch_count > 0 || now_ns < transfer->busy_until_ns;
}
