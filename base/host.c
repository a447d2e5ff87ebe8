#include "base/host.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/number.h"

/* Since Linux 6.15, and so not in every libc's headers. */
#ifndef TCP_RTO_MAX_MS
#define TCP_RTO_MAX_MS 44
#endif

enum { SILENCE_MAX_S = 30, PROBE_INTERVAL_S = 5, PROBES = 3 };

static int64_t read_clock(clockid_t id) {
    struct timespec now;
    TL_ASSERT(clock_gettime(id, &now) == 0);
    return tl_add_clamped(tl_mul_clamped(now.tv_sec, TL_SECOND_NS), now.tv_nsec);
}

int64_t tl_monotonic_ns(void) {
    return read_clock(CLOCK_MONOTONIC);
}

int64_t tl_boot_ns(void) {
    return read_clock(CLOCK_BOOTTIME);
}

int64_t tl_wall_ns(void) {
    return read_clock(CLOCK_REALTIME);
}

static bool is_port(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits <= 5 && text[digits] == '\0' && strtol(text, NULL, 10) <= 65535;
}

bool tl_address_parse(const char *address, struct tl_address_parts *parts, struct tl_fault *fault) {
    const char *colon = strrchr(address, ':');
    if (colon != NULL && colon != address && is_port(colon + 1) &&
        strlen(address) < TL_ADDRESS_SIZE) {
        int brackets = address[0] == '[' && colon[-1] == ']';
        snprintf(parts->host, sizeof parts->host, "%.*s", (int)(colon - address) - 2 * brackets,
                 address + brackets);
        snprintf(parts->port, sizeof parts->port, "%s", colon + 1);
        size_t size = strcspn(parts->host, "[] ");
        if (size > 0 && parts->host[size] == '\0' && strcmp(parts->host, ":") != 0) {
            return true;
        }
    }
    return TL_FAIL(fault, INVALID_ARGUMENT,
                   "\"%.*s\" is not an address: write HOST:PORT, such as " TL_DEFAULT_ADDRESS
                   " or [::1]:6880",
                   TL_SHOWN(tl_str_of(address)));
}

static void add_once(struct tl_endpoints *endpoints, const struct addrinfo *found) {
    for (size_t i = 0; i < endpoints->count; i++) {
        const struct tl_endpoint *known = &endpoints->items[i];
        if (known->size == found->ai_addrlen &&
            memcmp(&known->address, found->ai_addr, known->size) == 0) {
            return;
        }
    }
    struct tl_endpoint *endpoint = &endpoints->items[endpoints->count++];
    memcpy(&endpoint->address, found->ai_addr, found->ai_addrlen);
    endpoint->size = found->ai_addrlen;
}

int tl_endpoints_find(const struct tl_address_parts *parts, bool numeric,
                      struct tl_endpoints *endpoints) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM,
                             .ai_flags = AI_NUMERICSERV | (numeric ? AI_NUMERICHOST : 0)};
    struct addrinfo *first;
    endpoints->count = 0;
    int status = getaddrinfo(parts->host, parts->port, &hints, &first);
    if (status == 0) {
        for (const struct addrinfo *found = first;
             found != NULL && endpoints->count < TL_ENDPOINTS_MAX; found = found->ai_next) {
            add_once(endpoints, found);
        }
        freeaddrinfo(first);
    }
    return status;
}

bool tl_endpoints_resolve(const char *address, struct tl_endpoints *endpoints,
                          struct tl_fault *fault) {
    struct tl_address_parts parts;
    if (!tl_address_parse(address, &parts, fault)) {
        return false;
    }
    int status = tl_endpoints_find(&parts, false, endpoints);
    return status == 0 ||
           TL_FAIL(fault, UNAVAILABLE, "cannot resolve %s: %s", address, gai_strerror(status));
}

bool tl_endpoint_is_loopback(const struct tl_endpoint *endpoint) {
    if (endpoint->address.ss_family == AF_INET) {
        const struct sockaddr_in *four = (const struct sockaddr_in *)&endpoint->address;
        return ntohl(four->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    }
    const struct in6_addr *six = &((const struct sockaddr_in6 *)&endpoint->address)->sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(six) ||
           (IN6_IS_ADDR_V4MAPPED(six) && six->s6_addr[12] == IN_LOOPBACKNET);
}

void tl_socket_no_delay(int descriptor) {
    int on = 1;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

void tl_socket_keep_alive(int descriptor) {
    static const struct {
        int level, name, value;
    } options[] = {
        {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, SILENCE_MAX_S - PROBES * PROBE_INTERVAL_S},
        {IPPROTO_TCP, TCP_KEEPINTVL, PROBE_INTERVAL_S},
        {IPPROTO_TCP, TCP_KEEPCNT, PROBES},
        /* The probes of a closed window would otherwise come to be two minutes apart. */
        {IPPROTO_TCP, TCP_RTO_MAX_MS, PROBE_INTERVAL_S * 1000},
    };
    for (size_t i = 0; i < TL_COUNT(options); i++) {
        setsockopt(descriptor, options[i].level, options[i].name, &options[i].value, sizeof(int));
    }
}

enum tl_delivery tl_socket_delivery(int descriptor) {
    int queued = 0;
    struct tcp_info info = {0};
    getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    if (info.tcpi_state == TCP_CLOSE) {
        return TL_DELIVERY_FAILED;
    }
    ioctl(descriptor, SIOCOUTQ, &queued);
    if (queued == 0) {
        return TL_DELIVERY_DONE;
    }
    /* The latest retransmission or probe may yet be answered, so one does not count. */
    bool unanswered = info.tcpi_retransmits > 1 || info.tcpi_probes > 1;
    return unanswered && info.tcpi_last_ack_recv >= SILENCE_MAX_S * 1000U ? TL_DELIVERY_FAILED
                                                                          : TL_DELIVERY_UNDER_WAY;
}

int tl_endpoint_dial(const struct tl_endpoint *endpoint) {
    int descriptor =
        socket(endpoint->address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0) {
        return -1;
    }
    tl_socket_no_delay(descriptor);
    tl_socket_keep_alive(descriptor);
    if (connect(descriptor, (const struct sockaddr *)&endpoint->address, endpoint->size) != 0 &&
        errno != EINPROGRESS) {
        int cause = errno;
        close(descriptor);
        errno = cause;
        return -1;
    }
    return descriptor;
}
