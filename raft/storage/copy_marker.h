/* The copy marker, by which a data directory knows that it is a copy.
 *
 * It is an empty file in a folder of its own, named IDENTITY.COMMITS. The identity is a hash of its
 * inode number and birth time, which no copy of the file has, and which renaming, remounting and
 * chown leave alone. The database records that identity, and renames the file after each commit. So
 * an older copy that is laid over the original cannot write into the marker: it adds a file with an
 * old name and another identity.
 *
 * The renaming is never synced. After a power cut the name may lag, but it is not ahead of the
 * database. The functions that return an int return 0 or an errno. */
#ifndef TL_RAFT_STORAGE_COPY_MARKER_H
#define TL_RAFT_STORAGE_COPY_MARKER_H

#include <stdint.h>

#define TL_COPY_MARKER_FOLDER "raft.marker"

struct tl_copy_marker {
    int folder;        /* or -1 */
    uint64_t identity; /* 0 if the database has never had a marker */
    uint64_t commits;  /* in its name */
};

enum tl_provenance {
    TL_PROVENANCE_ORIGINAL,
    TL_PROVENANCE_UNMARKED, /* new, or of a release without markers */
    TL_PROVENANCE_BEHIND,   /* the marker is the original, and has seen later commits */
    TL_PROVENANCE_COPY,
};

/* Judges a database that has made `commits` and records `marker->identity`. Changes nothing. */
int tl_copy_marker_find(struct tl_copy_marker *marker, int directory, uint64_t commits,
                        enum tl_provenance *provenance);
void tl_copy_marker_close(struct tl_copy_marker *marker);

/* Durably makes a new one, beside any others. It counts once the database records it. */
int tl_copy_marker_make(struct tl_copy_marker *marker, int directory, uint64_t commits);

/* Call once the database has made `commits` durable. */
int tl_copy_marker_advance(struct tl_copy_marker *marker, uint64_t commits);

/* Removes every other file from the folder. One that stays does no harm. */
void tl_copy_marker_sweep(const struct tl_copy_marker *marker);

/* Durably removes it, which makes the directory a copy. */
int tl_copy_marker_remove(const struct tl_copy_marker *marker);

/* For a database that is built in one directory and then moved to another. The first durably adds
 * its marker to those of `to`, and the second removes the folder and what is left in it. */
int tl_copy_marker_move(int from, int to);
void tl_copy_marker_discard(int directory);

#endif
