/* The commit marker: a count of the commits that the database has made durable, kept in a small
 * file beside it. It shows a lost commit, where the copy marker shows a copied directory.
 *
 * LMDB opens at an earlier commit, without a word, if its newest meta page is lost or misread. That
 * is right after a crash in mid-commit, and wrong for a commit that was acknowledged. So the
 * database counts its commits in a record, and copies the count here once each is durable. The copy
 * is never synced: it may lag after a power cut, but it cannot be ahead of a sound database. */
#ifndef TL_RAFT_STORAGE_COMMIT_MARKER_H
#define TL_RAFT_STORAGE_COMMIT_MARKER_H

#include <stdint.h>

#include "base/str.h"

/* The stored form of a count, in little-endian numbers. */
struct tl_commit_marker {
    uint64_t checksum;
    uint64_t version;
    uint64_t commits;
};

struct tl_commit_marker tl_commit_marker_of(uint64_t commits);

/* Returns false for bytes that are not a whole and sound commit marker. */
bool tl_commit_marker_decode(struct tl_str bytes, uint64_t *commits);

/* 0 if the file is empty or torn, as a crash may leave it. */
uint64_t tl_commit_marker_read(int descriptor);

/* Returns 0 or an errno. */
int tl_commit_marker_write(int descriptor, uint64_t commits);

#endif
