/* Finds whole MessagePack messages in a stream and unpacks them.
 *
 * msgpack-c allocates a container from its declared length, so five bytes can ask it for
 * 128 GiB. Each message is therefore scanned for size, depth and number of values first. The
 * scan resumes where it stopped, so a message that trickles in costs time linear in its size. */
#ifndef TL_RPC_FRAME_H
#define TL_RPC_FRAME_H

#include <msgpack.h>

#include "base/error.h"

enum {
    TL_PROTOCOL_VERSION = 1,
    TL_FRAME_DEPTH_MAX = 16,
    TL_ARRAY_OF_FOUR = 0x94, /* the first byte of a request or a reply */
};

enum tl_message_type { TL_MESSAGE_REQUEST, TL_MESSAGE_REPLY, TL_MESSAGE_NOTIFICATION };

struct tl_frame_limits {
    size_t size_max;
    size_t values_max; /* an unpacked value takes 24 bytes, however small it is on the wire */
};

/* How far a scan has come. Zeroed is the start of a message. */
struct tl_frame_scan {
    size_t offset;
    size_t values;
    unsigned depth;
    uint32_t left[TL_FRAME_DEPTH_MAX]; /* values still to come in each open container */
};

enum tl_frame_status { TL_FRAME_WHOLE, TL_FRAME_PARTIAL, TL_FRAME_REFUSED };

/* Scans the message that `input` starts with.
 *   WHOLE    its size is in `*size`, and `scan` is ready for the next message.
 *   PARTIAL  call again with the same start and more bytes.
 *   REFUSED  `fault` says why. The stream cannot be read any further. */
enum tl_frame_status tl_frame_scan(struct tl_frame_scan *scan, struct tl_str input,
                                   const struct tl_frame_limits *limits, size_t *size,
                                   struct tl_fault *fault);

/* Unpacks a message that was scanned whole. The result points into `message` and `zone`, which
 * is cleared first and so allocates nothing for a small message. */
msgpack_object tl_frame_unpack(struct tl_str message, msgpack_zone *zone);

#endif
