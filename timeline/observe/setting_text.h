/* A session's settings in words. */
#ifndef TL_TIMELINE_OBSERVE_SETTING_TEXT_H
#define TL_TIMELINE_OBSERVE_SETTING_TEXT_H

#include "timeline/session/session.h"

/* As SHOW gives it; in the engine's arena, or borrowed. */
const char *tl_setting_text(struct tl_engine *engine, struct tl_session *session,
                            enum tl_setting setting);

#endif
