#include "timeline/observe/setting_text.h"

#include "oracle/time/duration.h"
#include "timeline/session/settings.h"
#include "timeline/session/timeline.h"

static const char *joined(struct tl_engine *engine, struct tl_names names) {
    const char *text = TL_PRIVATE_TIMELINE;
    for (size_t i = 0; i < names.count; i++) {
        text = tl_arena_format(&engine->arena, "%s%s%.*s", i > 0 ? text : "", i > 0 ? ", " : "",
                               TL_SHOWN(names.items[i]));
    }
    return text;
}

/* A global timeline in session_timeline makes a strong session a strict one. */
static enum tl_isolation isolation_in_effect(struct tl_engine *engine, struct tl_session *session) {
    const struct tl_settings *settings = &session->settings;
    bool on_global = settings->isolation == TL_STRONG_SESSION && settings->timelines.count == 1 &&
                     tl_timeline_find(engine, session, settings->timelines.items[0]) == NULL &&
                     tl_domain_of_global_timeline(engine, settings->timelines.items[0]) != NULL;
    return on_global ? TL_STRICT_SERIALIZABLE : settings->isolation;
}

const char *tl_setting_text(struct tl_engine *engine, struct tl_session *session,
                            enum tl_setting setting) {
    static const char *const levels[] = {[TL_STRICT_SERIALIZABLE] = "strict serializable",
                                         [TL_SERIALIZABLE] = "serializable",
                                         [TL_STRONG_SESSION] = "strong session serializable"};
    const struct tl_settings *settings = &session->settings;
    if (setting == TL_SETTING_TRANSACTION_ISOLATION) {
        return levels[isolation_in_effect(engine, session)];
    }
    if (setting == TL_SETTING_STATEMENT_TIMEOUT || setting == TL_SETTING_IDLE_TIMEOUT) {
        int64_t timeout_ns = setting == TL_SETTING_IDLE_TIMEOUT
                                 ? tl_settings_idle_ns(engine, settings)
                                 : settings->timeout_ns;
        return tl_arena_format(&engine->arena, "%s", tl_duration_print(timeout_ns).text);
    }
    if (setting == TL_SETTING_APPLICATION_NAME) {
        return settings->application != NULL ? settings->application : "";
    }
    if (setting == TL_SETTING_SESSION_TIMELINE || settings->isolation == TL_STRONG_SESSION) {
        return joined(engine, settings->timelines);
    }
    const struct tl_domain *domain = tl_domain_find_id(engine, settings->domain_id);
    return domain != NULL ? tl_domain_global_timeline(domain) : NULL;
}
