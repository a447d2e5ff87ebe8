/* A replica's durable state as records: its identity, its vote, the log and the snapshot
 * (dissertation, section 3.8).
 *
 * A call that returns false has stopped the replica with the reason. */
#ifndef TL_RAFT_STORAGE_STORAGE_H
#define TL_RAFT_STORAGE_STORAGE_H

#include "raft/storage/record.h"

struct tl_identity {
    uint64_t id; /* 0 in a new directory */
    struct tl_configuration
        initial;           /* empty until the cluster is bootstrapped, or has admitted this node */
    uint64_t joined_index; /* as in `struct tl_self` */
    uint64_t initial_id;   /* the first member that this node is, or has replaced; or 0 */
};

/* Another cluster's claim on this node's address: raft/membership/claim.h. Zeroed is none. */
struct tl_claim {
    uint64_t cluster_id;
    uint64_t member, generation;       /* whom that cluster has here */
    struct tl_configuration witnesses; /* those that said so, without their ids */
};

/* The address of the first member of a cluster that was restored or recovered. It cannot be
 * dialled: a cluster of one takes whatever address it is started at. */
#define TL_RESTORED_ADDRESS "(restored)"

/* The second field of the identity record. */
enum tl_identity_kind {
    TL_IDENTITY_NONE,
    TL_IDENTITY_BOOTSTRAPPED,
    TL_IDENTITY_JOINED,
    TL_IDENTITY_REPLACED
};

/* With its envelope a chunk fills 16 of LMDB's pages, so one takes the room that another left. */
enum { TL_CHUNK_BYTES_MAX = 64 * 1024 - 64 };

/* The chunks that come before the bytes in a snapshot's own record. */
struct tl_chunks {
    unsigned bank;
    uint32_t count;
};

/* The indexes are as they will be once every staged and pending batch is written. */
struct tl_storage {
    struct tl_self *self;
    uint64_t term;
    uint64_t first_index;
    uint64_t last_index; /* first_index - 1 when the log is empty */
    uint64_t snapshot_index;
    uint64_t commit_index;   /* the highest known, also before a restart; saved with each batch */
    struct tl_chunks chunks; /* of that snapshot */
    struct tl_chunks draft;  /* of the next */
    struct tl_batch staged;

    /* Erasing an entry makes its pages resident, so a heavy log goes a step with each batch. */
    uint64_t kept_index; /* the entries before it are to go */
    uint64_t erasing_step;
    size_t appended, appended_bytes; /* since the latest snapshot */
};

/* What has been read. Release it with tl_stored_free(), unless reading failed. */
struct tl_stored {
    struct tl_storage *store; /* from which */
    uint64_t vote;
    struct tl_snapshot_view snapshot; /* its index is 0 if there is none */
    struct tl_buf snapshot_data;      /* what that points to */
    struct tl_buf entries;            /* for tl_get_entry() */
    size_t entry_count;
};

bool tl_storage_read_identity(struct tl_storage *store, struct tl_identity *identity);
bool tl_storage_load(struct tl_storage *store, struct tl_stored *stored);

/* Writing these blocks. A claim of NULL is none. */
bool tl_storage_read_claim(struct tl_storage *store, struct tl_claim *claim);
bool tl_storage_write_claim(struct tl_storage *store, const struct tl_claim *claim);
bool tl_storage_read_locations(struct tl_storage *store, struct tl_locations *locations);
bool tl_storage_write_locations(struct tl_storage *store, const struct tl_locations *locations);

/* For a directory that is found to lack what its member has done. It becomes a copy that cannot be
 * adopted. Returns NULL, or why it has not become a copy. The caller must stop the replica. */
const char *tl_storage_disown(struct tl_storage *store);
bool tl_storage_read_outdated(struct tl_storage *store, bool *outdated);

/* Makes the copy of a member's records the original, in a generation above its original's. */
bool tl_storage_adopt(struct tl_storage *store, uint64_t id, uint16_t random);

/* No snapshot may be pending for these two. The first gives the snapshot without its chunks. The
 * second appends some of those, and also returns false if it has not so many. */
bool tl_storage_read_snapshot(struct tl_storage *store, struct tl_stored *stored);
bool tl_storage_read_chunks(struct tl_storage *store, uint64_t first, uint64_t count,
                            struct tl_buf *out);

void tl_stored_free(struct tl_stored *stored);

/* These block until the write is durable. An identity takes the place of all that was stored. One
 * with first members comes with the first term and, unless the node has joined, the first entry. */
bool tl_storage_write_identity(struct tl_storage *store, const struct tl_identity *identity);
bool tl_storage_write_vote(struct tl_storage *store, uint64_t term, uint64_t vote);

/* These stage changes, which tl_storage_take() hands over as one batch. */
void tl_storage_append(struct tl_storage *store, struct tl_entry_view entry);
void tl_storage_truncate(struct tl_storage *store, uint64_t index); /* from `index` on */

/* Adds to the bytes that the next snapshot of this node's own begins with; or forgets them. */
void tl_storage_put_part(struct tl_storage *store, struct tl_str part);
void tl_storage_abandon_parts(struct tl_storage *store);

/* Keeps at least `trailing` entries up to the snapshot's index, and all after it. With 0 it keeps
 * none, and the snapshot is a whole one from elsewhere. */
void tl_storage_put_snapshot(struct tl_storage *store, struct tl_snapshot_view snapshot,
                             unsigned trailing);

struct tl_batch tl_storage_take(struct tl_storage *store);

/* Takes the outcome of a write, and stops the replica if it failed. */
bool tl_storage_check_write(struct tl_storage *store, const char *error);

#endif
