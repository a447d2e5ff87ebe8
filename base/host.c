#include "base/host.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/number.h"

static int64_t read_clock(clockid_t id) {
    struct timespec now;
    TL_ASSERT(clock_gettime(id, &now) == 0);
    return tl_add_clamped(tl_mul_clamped(now.tv_sec, TL_SECOND_NS), now.tv_nsec);
}

int64_t tl_monotonic_ns(void) {
    return read_clock(CLOCK_MONOTONIC);
}

int64_t tl_wall_ns(void) {
    return read_clock(CLOCK_REALTIME);
}

static bool is_port(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits <= 5 && text[digits] == '\0' && strtol(text, NULL, 10) <= 65535;
}

bool tl_endpoint_resolve(const char *address, struct tl_endpoint *endpoint,
                         struct tl_fault *fault) {
    const char *colon = strrchr(address, ':');
    if (colon == NULL || colon == address || !is_port(colon + 1) ||
        strlen(address) >= TL_ADDRESS_SIZE) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "\"%.*s\" is not an address: write HOST:PORT, such as " TL_DEFAULT_ADDRESS,
                       TL_SHOWN(tl_str_of(address)));
    }
    int brackets = address[0] == '[' && colon[-1] == ']';
    char host[TL_ADDRESS_SIZE];
    snprintf(host, sizeof host, "%.*s", (int)(colon - address) - 2 * brackets, address + brackets);

    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    int status = getaddrinfo(host, colon + 1, &hints, &found);
    if (status != 0) {
        return TL_FAIL(fault, UNAVAILABLE, "cannot resolve %s: %s", address, gai_strerror(status));
    }
    memcpy(&endpoint->address, found->ai_addr, found->ai_addrlen);
    endpoint->size = found->ai_addrlen;
    freeaddrinfo(found);
    return true;
}

void tl_socket_no_delay(int descriptor) {
    int on = 1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

int tl_endpoint_dial(const struct tl_endpoint *endpoint) {
    int descriptor =
        socket(endpoint->address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0) {
        return -1;
    }
    tl_socket_no_delay(descriptor);
    if (connect(descriptor, (const struct sockaddr *)&endpoint->address, endpoint->size) != 0 &&
        errno != EINPROGRESS) {
        int cause = errno;
        close(descriptor);
        errno = cause;
        return -1;
    }
    return descriptor;
}
