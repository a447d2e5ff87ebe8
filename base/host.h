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
int64_t tl_boot_ns(void); /* the same, but it goes on while the machine is suspended */
int64_t tl_wall_ns(void);

/* What an address stands for, in the system's order of preference. */
enum { TL_ENDPOINTS_MAX = 8 };
struct tl_endpoints {
    size_t count;
    struct tl_endpoint items[TL_ENDPOINTS_MAX];
};

struct tl_address_parts {
    char host[TL_ADDRESS_SIZE]; /* without brackets */
    char port[8];
};

/* Takes HOST:PORT or [IPV6]:PORT apart, with no look-up. Fails with `invalid_argument`. */
bool tl_address_parse(const char *address, struct tl_address_parts *parts, struct tl_fault *fault);

/* With `numeric` it takes no name, and never blocks. Returns getaddrinfo()'s status. */
int tl_endpoints_find(const struct tl_address_parts *parts, bool numeric,
                      struct tl_endpoints *endpoints);

/* This blocks while a name is looked up, so a running loop uses base/net/resolver.h. A malformed
 * address is `invalid_argument`, and an unknown host `unavailable`. */
bool tl_endpoints_resolve(const char *address, struct tl_endpoints *endpoints,
                          struct tl_fault *fault);

bool tl_endpoint_is_loopback(const struct tl_endpoint *endpoint);

/* Starts a non-blocking connection with TCP_NODELAY and keepalive. Returns its descriptor, or -1
 * and errno. */
int tl_endpoint_dial(const struct tl_endpoint *endpoint);

/* Sends small writes at once. */
void tl_socket_no_delay(int descriptor);

/* Has an idle connection fail once the other host has been silent for 30 s. The sockets that a
 * listening one accepts inherit this. */
void tl_socket_keep_alive(int descriptor);

enum tl_delivery { TL_DELIVERY_DONE, TL_DELIVERY_UNDER_WAY, TL_DELIVERY_FAILED };

/* The same judgement of a connection that has been sent something. TCP_USER_TIMEOUT cannot make it,
 * since that also ends a connection whose other end answers every probe and merely does not read.
 * One that was reset or has timed out has failed too.
 */
enum tl_delivery tl_socket_delivery(int descriptor);

#endif
