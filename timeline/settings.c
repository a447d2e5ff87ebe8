#include "timeline/settings.h"

#include "oracle/duration.h"
#include "timeline/handlers.h"
#include "timeline/names.h"
#include "timeline/transaction.h"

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

static void reset(struct tl_settings *settings, enum tl_setting setting) {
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

void tl_settings_reset(struct tl_settings *settings) {
    reset(settings, TL_SETTING_ALL);
}

int64_t tl_settings_idle_ns(const struct tl_engine *engine, const struct tl_settings *settings) {
    return settings->local_idle_ns != TL_UNSET ? settings->local_idle_ns
           : settings->idle_ns != TL_UNSET     ? settings->idle_ns
                                               : engine->limits.idle_transaction_ns;
}

static void set_idle_timeout(struct tl_call *call) {
    struct tl_settings *settings = &call->session->settings;
    if (!call->request->temporary) {
        settings->idle_ns = call->request->number;
        settings->local_idle_ns = TL_UNSET;
    } else if (call->session->transaction.phase != TL_NO_TRANSACTION) {
        settings->local_idle_ns = call->request->number;
    } else {
        call->engine->reply.notice = "SET LOCAL has no effect outside a transaction";
    }
}

static bool bears_on_reads(enum tl_setting setting) {
    return setting != TL_SETTING_STATEMENT_TIMEOUT && setting != TL_SETTING_APPLICATION_NAME &&
           setting != TL_SETTING_IDLE_TIMEOUT;
}

static bool check_changeable(struct tl_call *call) {
    if (!bears_on_reads(call->request->setting)) {
        return true;
    }
    return tl_transaction_check_alive(call) &&
           (call->session->transaction.phase != TL_TRANSACTION_FIXED ||
            TL_REFUSE(call, INVALID_ARGUMENT,
                      "this transaction already has its timestamp, so its timeline and isolation "
                      "level are fixed; COMMIT first"));
}

static bool changed(struct tl_call *call) {
    tl_session_changed(call->session, TL_KEY_SETTINGS);
    if (bears_on_reads(call->request->setting)) {
        tl_transaction_follow_settings(call);
    }
    tl_transaction_set_timer(call->engine, call->session);
    return true;
}

static bool set_timelines(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    const struct tl_request *request = call->request;
    struct tl_settings *settings = &call->session->settings;
    struct tl_timelines set;
    if (!tl_timelines_choose(call, request->names, &set)) {
        return false;
    }
    tl_need_domain(engine, set.domain);
    if (request->setting == TL_SETTING_SESSION_TIMELINE) {
        tl_settings_set_timelines(settings, request->names);
    } else if (set.count > 0) {
        tl_settings_set_timelines(settings, request->names);
        settings->isolation = TL_STRONG_SESSION;
    } else {
        settings->domain_id = set.domain->label.id;
        settings->isolation = TL_STRICT_SERIALIZABLE;
    }
    return true;
}

bool tl_run_set(struct tl_call *call) {
    const struct tl_request *request = call->request;
    struct tl_settings *settings = &call->session->settings;
    if (!check_changeable(call)) {
        return false;
    }
    if (request->setting == TL_SETTING_STATEMENT_TIMEOUT) {
        settings->timeout_ns = request->number;
    } else if (request->setting == TL_SETTING_IDLE_TIMEOUT) {
        set_idle_timeout(call);
    } else if (request->setting == TL_SETTING_APPLICATION_NAME) {
        if (request->name.size > 0 && !tl_name_check(call, "an application", request->name)) {
            return false;
        }
        tl_settings_set_application(settings, request->name);
    } else if (request->setting == TL_SETTING_TRANSACTION_ISOLATION && request->names.count == 0) {
        settings->isolation = request->isolation;
    } else if (!set_timelines(call)) {
        return false;
    }
    return changed(call);
}

bool tl_run_reset(struct tl_call *call) {
    if (!check_changeable(call)) {
        return false;
    }
    reset(&call->session->settings, call->request->setting);
    return changed(call);
}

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

bool tl_run_show_setting(struct tl_call *call) {
    struct tl_engine *engine = call->engine;
    enum tl_setting setting = call->request->setting;
    struct tl_table *table = tl_reply_table(call);
    if (setting != TL_SETTING_ALL) {
        tl_table_text(table, tl_setting_text(engine, call->session, setting));
        return true;
    }
    for (setting = TL_SETTING_ALL + 1; setting < TL_SETTINGS; setting++) {
        tl_table_text(table, tl_setting_name(setting));
        tl_table_text(table, tl_setting_text(engine, call->session, setting));
    }
    tl_table_sort(table);
    return true;
}
