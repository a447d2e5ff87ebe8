#include "cli/notify.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

#include "base/log.h"

enum { PATIENCE_S = 5 };

static int descriptor = -1;
static struct sockaddr_un manager = {.sun_family = AF_UNIX};
static socklen_t manager_size;

void tl_notify_open(void) {
    const char *path = getenv("NOTIFY_SOCKET");
    size_t size = path != NULL ? strlen(path) : 0;
    if (size == 0) {
        return;
    }
    if (strchr("/@", path[0]) == NULL || size > sizeof manager.sun_path) {
        tl_log(TL_LOG_WARNING, "ignoring NOTIFY_SOCKET, which is no Unix socket's address");
        return;
    }
    memcpy(manager.sun_path, path, size);
    manager.sun_path[0] = path[0] == '@' ? '\0' : '/'; /* @ is the abstract namespace */
    manager_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size);
    descriptor = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {.tv_sec = PATIENCE_S};
    if (descriptor < 0 ||
        setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0) {
        tl_log(TL_LOG_WARNING, "cannot make a socket for NOTIFY_SOCKET: %s", strerror(errno));
    }
}

bool tl_notify(const char *state) {
    return descriptor < 0 || sendto(descriptor, state, strlen(state), MSG_NOSIGNAL,
                                    (const struct sockaddr *)&manager, manager_size) >= 0;
}
