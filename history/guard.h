/* Survives a read of a mapped page that was cut from its file, or that the disk cannot read. */
#ifndef TL_HISTORY_GUARD_H
#define TL_HISTORY_GUARD_H

#include <stdbool.h>

/* Call it on the thread that will use tl_guarded(). Outside that, SIGBUS still ends the process. */
void tl_guard_prepare(void);

/* Returns false if SIGBUS ended `run` midway. So that must hold no lock while it reads the map. */
bool tl_guarded(void (*run)(void *), void *argument);

#endif
