/* Answering a read: at once, or when its timestamp is ready. */
#ifndef TL_TIMELINE_HANDLERS_READ_H
#define TL_TIMELINE_HANDLERS_READ_H

#include "timeline/session/select.h"

/* Has the call wait for a selection that is not ready, and holds its collections meanwhile. The
 * caller has checked tl_session_check_room(). */
void tl_read_await(struct tl_call *call, const struct tl_selection *selection);

/* Answers the call now. `ready` is what tl_selection_is_ready() said. */
void tl_read_answer(struct tl_call *call, const struct tl_selection *selection, bool ready);

#endif
