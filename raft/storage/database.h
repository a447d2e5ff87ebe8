/* The ordered records of raft/core/env.h in one LMDB file. Every call blocks, and the caller lets
 * one thread in at a time. An error is a phrase; NULL is success. The two highest keys are its
 * own. */
#ifndef TL_RAFT_STORAGE_DATABASE_H
#define TL_RAFT_STORAGE_DATABASE_H

#include "base/error.h"
#include "raft/core/env.h"

struct tl_database;

/* A salvaged one is only read, and opens even if it has lost its latest commits. */
enum tl_database_mode { TL_DATABASE_USE, TL_DATABASE_SALVAGE };

/* `directory` exists, and the caller has locked it. Creates the file if there is none. */
struct tl_database *tl_database_open(const char *directory, enum tl_database_mode mode,
                                     struct tl_fault *fault);
void tl_database_close(struct tl_database *database);

const char *tl_database_path(const struct tl_database *database);

/* Whether the file was copied here, or has been put back: raft/storage/copy_marker.h. */
bool tl_database_is_copy(const struct tl_database *database);

/* Gives the file a copy marker unless it has its own. A copy thereby becomes an original. */
bool tl_database_adopt(struct tl_database *database, struct tl_fault *fault);

/* Makes it a copy. */
const char *tl_database_disown(struct tl_database *database);

/* Returns once the batch is durable. It adopts the file, in the same commit. */
const char *tl_database_write(struct tl_database *database, const struct tl_batch *batch);

const char *tl_database_scan(struct tl_database *database, uint64_t key, uint64_t last_key,
                             tl_visitor *visit, void *context);

#endif
