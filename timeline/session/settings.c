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
        settings->idle_ns = settings->local_idle_ns = TL_UNSET;
    }
    if (all || setting == TL_SETTING_APPLICATION_NAME) {
        tl_settings_set_application(settings, TL_STR(""));
    }
}

int64_t tl_settings_idle_ns(const struct tl_engine *engine, const struct tl_settings *settings) {
    return settings->local_idle_ns != TL_UNSET ? settings->local_idle_ns
           : settings->idle_ns != TL_UNSET     ? settings->idle_ns
                                               : engine->limits.idle_transaction_ns;
}
