/* The thread that writes batches, so that the loop does not wait for a sync. */
#ifndef TL_RAFT_STORAGE_WRITER_H
#define TL_RAFT_STORAGE_WRITER_H

#include "raft/storage/database.h"

struct event_base;
struct tl_writer;

/* Each outcome goes, from the loop, to whoever is in `*listener` then. */
struct tl_writer *tl_writer_open(struct event_base *loop, struct tl_database *database,
                                 const struct tl_env_listener *listener, struct tl_fault *fault);

/* Finishes the batch that it was given. */
void tl_writer_close(struct tl_writer *writer);

/* Takes the batch. The outcome of the one before must have been reported. */
void tl_writer_start(struct tl_writer *writer, struct tl_batch batch);

/* Blocks until the thread is idle. The caller may then use the database, until the next start. */
void tl_writer_wait(struct tl_writer *writer);

#endif
