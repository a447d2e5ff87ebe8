/* Preloaded, it makes the first few ports that are asked for by number seem to be in use. */
#include <dlfcn.h>
#include <errno.h>
#include <netinet/in.h>

enum { TAKEN = 3 };

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int bind(int socket, __CONST_SOCKADDR_ARG address,
                                                socklen_t size) {
    static int refused;
    const struct sockaddr_in *inet = address.__sockaddr_in__;
    if (inet->sin_family == AF_INET && inet->sin_port != 0 && refused < TAKEN) {
        refused++;
        errno = EADDRINUSE;
        return -1;
    }
    __typeof__(bind) *real = dlsym(RTLD_NEXT, "bind");
    return real(socket, address, size);
}
