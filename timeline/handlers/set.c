/* SET, RESET, and SHOW of a setting. */
#include "timeline/handlers/begin.h"
#include "timeline/handlers/handlers.h"
#include "timeline/observe/setting_text.h"
#include "timeline/session/settings.h"

static void set_idle_timeout(struct tl_call *call) {
    struct tl_settings *settings = &call->session->settings;
    if (!call->request->temporary) {
        settings->idle_ns = call->request->duration_ns;
        settings->local_idle_ns = TL_UNSET;
    } else if (call->session->transaction.phase != TL_NO_TRANSACTION) {
        settings->local_idle_ns = call->request->duration_ns;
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
        settings->timeout_ns = request->duration_ns;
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
    tl_settings_reset(&call->session->settings, call->request->setting);
    return changed(call);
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
