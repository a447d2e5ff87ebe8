/* Tells a service manager how the process stands, by the protocol of sd_notify(3). That is one
 * datagram, so it needs no libsystemd. */
#ifndef TL_CLI_NOTIFY_H
#define TL_CLI_NOTIFY_H

#include <stdbool.h>

/* Finds the manager in NOTIFY_SOCKET. Without that variable, nothing is ever sent. */
void tl_notify_open(void);

/* `state` has a line for each assignment, such as "READY=1". Returns false with errno if there is a
 * manager, and it could not be told within a few seconds. Safe in a signal handler. */
bool tl_notify(const char *state);

#endif
