#include "timeline/session/settings.h"

#include "timeline/catalog/names.h"

#define DEFAULT_TIMEOUT_NS (30 * TL_SECOND_NS)

void tl_settings_set_timelines(struct tl_settings *settings, struct tl_names names) {
    struct tl_str *items = names.count > 0 ? tl_names_copy(names, 0) : NULL;
    free((void *)settings->timelines.items);
    settings->timelines = (struct tl_names){items, names.count};
}

void tl_settings_set_application(struct tl_settings *settings, struct tl_str application) {
    free(settings->application);
    settings->application = application.size > 0 ? tl_copy(application) : NULL;
}

void tl_settings_reset(struct tl_settings *settings, enum tl_setting setting) {
    bool all = setting == TL_SETTING_ALL;
    bool timeline = all || setting == TL_SETTING_TIMELINE;
    if (timeline) {
        settings->domain_id = TL_BUILT_IN_DOMAIN;
    }
    if (timeline || setting == TL_SETTING_SESSION_TIMELINE) {
        tl_settings_set_timelines(settings, (struct tl_names){0});
    }
    if (timeline || setting == TL_SETTING_TRANSACTION_ISOLATION) {
        settings->isolation = TL_STRICT_SERIALIZABLE;
    }
    if (all || setting == TL_SETTING_STATEMENT_TIMEOUT) {
        settings->timeout_ns = DEFAULT_TIMEOUT_NS;
    }
    if (all || setting == TL_SETTING_IDLE_TIMEOUT) {
        settings->idle_ns = TL_UNSET;
    }
    if (all || setting == TL_SETTING_APPLICATION_NAME) {
        tl_settings_set_application(settings, TL_STR(""));
    }
}

int64_t tl_settings_idle_ns(const struct tl_engine *engine, const struct tl_settings *settings) {
    return settings->idle_ns != TL_UNSET ? settings->idle_ns : engine->limits.idle_transaction_ns;
}

void tl_settings_put_on(struct tl_settings *settings, struct tl_names names,
                        const struct tl_timelines *set) {
    if (set->count > 0) {
        tl_settings_set_timelines(settings, names);
        settings->isolation = TL_STRONG_SESSION;
    } else {
        settings->domain_id = set->domain->first_id;
        settings->isolation = TL_STRICT_SERIALIZABLE;
    }
}

bool tl_settings_is_on(const struct tl_settings *settings, struct tl_str timeline,
                       const struct tl_domain *domain) {
    if (settings->isolation != TL_STRONG_SESSION) {
        return settings->isolation == TL_STRICT_SERIALIZABLE &&
               tl_str_is(timeline, tl_domain_global_timeline(domain));
    }
    struct tl_names chosen = settings->timelines;
    return chosen.count == 0 ? tl_str_is(timeline, TL_PRIVATE_TIMELINE)
                             : chosen.count == 1 && tl_str_equal(chosen.items[0], timeline);
}

void tl_settings_make_local(struct tl_session *session) {
    const struct tl_settings *settings = &session->settings;
    if (session->outer_settings != NULL) {
        return;
    }
    struct tl_settings *outer = session->outer_settings = TL_NEW(struct tl_settings);
    *outer = *settings;
    outer->timelines = (struct tl_names){0};
    tl_settings_set_timelines(outer, settings->timelines);
    outer->application =
        settings->application != NULL ? tl_copy(tl_str_of(settings->application)) : NULL;
}

bool tl_settings_end_local(struct tl_session *session) {
    if (session->outer_settings == NULL) {
        return false;
    }
    tl_settings_reset(&session->settings, TL_SETTING_ALL);
    session->settings = *session->outer_settings;
    free(session->outer_settings);
    session->outer_settings = NULL;
    return true;
}
