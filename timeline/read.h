/* Answering a read: at once, or when its timestamp is ready. */
#ifndef TL_TIMELINE_READ_H
#define TL_TIMELINE_READ_H

#include "timeline/select.h"

/* Answers the call with `selection`. Unless `no_wait`, one that is not ready waits and holds its
 * collections meanwhile; the caller has checked tl_session_check_room(). */
void tl_read_answer(struct tl_call *call, const struct tl_selection *selection, bool no_wait);

#endif
