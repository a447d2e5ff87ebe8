/* The machine's clocks and TCP addresses, for the layers that own sockets. */
#ifndef TL_BASE_HOST_H
#define TL_BASE_HOST_H

#include <sys/socket.h>

#include "base/error.h"

#define TL_DEFAULT_ADDRESS "127.0.0.1:6880"

/* Room for any address as text, with its NUL. */
enum { TL_ADDRESS_SIZE = 272 };

struct tl_endpoint {
    struct sockaddr_storage address;
    socklen_t size;
};

int64_t tl_monotonic_ns(void);
int64_t tl_wall_ns(void);

/* Resolves HOST:PORT or [IPV6]:PORT. A host that is a name may block for the look-up. A
 * malformed address is `invalid_argument`, and an unknown host `unavailable`. */
bool tl_endpoint_resolve(const char *address, struct tl_endpoint *endpoint, struct tl_fault *fault);

/* Starts a non-blocking connection with TCP_NODELAY. Returns its descriptor, or -1 and errno. */
int tl_endpoint_dial(const struct tl_endpoint *endpoint);

/* Sends small writes at once. */
void tl_socket_no_delay(int descriptor);

#endif
