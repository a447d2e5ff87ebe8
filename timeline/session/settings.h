/* A session's settings. The caller of a setter notes that the resume state has changed. */
#ifndef TL_TIMELINE_SESSION_SETTINGS_H
#define TL_TIMELINE_SESSION_SETTINGS_H

#include "timeline/session/timeline.h"

/* Gives one, or all, its default. They may be zeroed. */
void tl_settings_reset(struct tl_settings *settings, enum tl_setting setting);

/* These copy their text. An empty application is none. */
void tl_settings_set_timelines(struct tl_settings *settings, struct tl_names names);
void tl_settings_set_application(struct tl_settings *settings, struct tl_str application);

/* How long a transaction may be idle; or 0 for any time. */
int64_t tl_settings_idle_ns(const struct tl_engine *engine, const struct tl_settings *settings);

/* As SET timeline. `set` is what the names were found to mean. */
void tl_settings_put_on(struct tl_settings *settings, struct tl_names names,
                        const struct tl_timelines *set);

/* Whether they choose this timeline, and no other, for a read in `domain`. */
bool tl_settings_is_on(const struct tl_settings *settings, struct tl_str timeline,
                       const struct tl_domain *domain);

/* Changes to the session's settings from here on last until tl_settings_end_local(), which returns
 * whether there was anything to go back to. */
void tl_settings_make_local(struct tl_session *session);
bool tl_settings_end_local(struct tl_session *session);

#endif
