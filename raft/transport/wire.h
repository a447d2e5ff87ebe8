/* What both ends of a peer connection agree on. Messages go one way, from the end that dialled.
 *
 * The dialler sends the preface, then frames: a 32-bit little-endian size and that many bytes. At
 * every sweep it sends an empty frame if it has nothing else to send, and the other end sends one
 * byte back if it has read anything. Either end drops a connection on which it hears nothing.
 *
 * Under TLS, the first frame is the address of the member that dialled. */
#ifndef TL_RAFT_TRANSPORT_WIRE_H
#define TL_RAFT_TRANSPORT_WIRE_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

/* TL_PEER_FIRST_BYTE, two letters, and the version of this framing. */
#define TL_WIRE_PREFACE "\xC1TL\x01"

enum {
    TL_WIRE_PREFACE_SIZE = sizeof TL_WIRE_PREFACE - 1,
    TL_WIRE_HEAD_SIZE = sizeof(uint32_t),
    TL_WIRE_MESSAGE_MAX = INT32_MAX,

    /* Silence is counted in sweeps, so a process that was paused does not blame its peers. */
    TL_WIRE_SWEEP_MS = 500,
    TL_WIRE_SILENT_SWEEPS_MAX = 5,
};

/* After a failed call on a non-blocking socket: whether the connection is still good. */
static inline bool tl_wire_would_block(void) {
    return errno == EAGAIN || errno == EINTR;
}

#endif
