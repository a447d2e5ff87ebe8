/* The real environment of a replica: LMDB in a data directory, and TCP on a libevent loop. */
#ifndef TL_RAFT_SYSTEM_H
#define TL_RAFT_SYSTEM_H

#include "base/error.h"
#include "raft/transport/receiver.h"

/* Peers and clients share a port. A peer starts with the one byte that MessagePack never uses. */
enum { TL_PEER_FIRST_BYTE = 0xC1 };

struct tl_system;

/* Creates `directory` if it is missing, and locks it. Returns NULL with `fault` if it cannot. */
struct tl_system *tl_system_open(struct event_base *loop, const char *directory,
                                 struct tl_fault *fault);

struct tl_env *tl_system_env(struct tl_system *system);

/* Lowers the bound on a peer's message, which is also that on all unfinished ones together. */
void tl_system_limit(struct tl_system *system, size_t message_bytes_max);

/* Puts its peers under TLS. Call it before anything is sent. */
void tl_system_secure(struct tl_system *system, struct tl_peer_trust trust);

/* Takes over a stream whose handshake has shown a peer. */
void tl_system_adopt_secure(struct tl_system *system, struct tl_stream stream);

/* Takes over an accepted, non-blocking socket whose first byte, still unread, is a peer's. */
void tl_system_adopt(struct tl_system *system, int descriptor);

/* Waits for a write in progress, and unlocks the directory. */
void tl_system_close(struct tl_system *system);

#endif
