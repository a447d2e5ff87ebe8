/* SET, RESET, and SHOW of a setting. */
#include "timeline/handlers/begin.h"
#include "timeline/handlers/handlers.h"
#include "timeline/observe/setting_text.h"
#include "timeline/session/settings.h"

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

/* `set` is what the request's timelines mean, if it names any. */
static void apply(const struct tl_request *request, const struct tl_timelines *set,
                  struct tl_settings *settings) {
    if (request->ticket.kind == TL_REQUEST_RESET) {
        tl_settings_reset(settings, request->setting);
    } else if (request->setting == TL_SETTING_STATEMENT_TIMEOUT) {
        settings->timeout_ns = request->duration_ns;
    } else if (request->setting == TL_SETTING_IDLE_TIMEOUT) {
        settings->idle_ns = request->duration_ns;
    } else if (request->setting == TL_SETTING_APPLICATION_NAME) {
        tl_settings_set_application(settings, request->name);
    } else if (set->domain == NULL) {
        settings->isolation = request->isolation;
    } else if (request->setting == TL_SETTING_SESSION_TIMELINE) {
        tl_settings_set_timelines(settings, request->names);
    } else {
        tl_settings_put_on(settings, request->names, set);
    }
}

static bool change(struct tl_call *call, const struct tl_timelines *set) {
    const struct tl_request *request = call->request;
    struct tl_session *session = call->session;
    if (request->local) {
        tl_settings_make_local(session);
    } else if (session->outer_settings != NULL) {
        apply(request, set, session->outer_settings);
    }
    apply(request, set, &session->settings);
    tl_session_changed(session, TL_KEY_SETTINGS);
    if (bears_on_reads(request->setting)) {
        tl_transaction_follow_settings(call);
    }
    tl_transaction_set_timer(call->engine, session);
    return true;
}

bool tl_run_set(struct tl_call *call) {
    const struct tl_request *request = call->request;
    struct tl_timelines set = {0};
    if (!check_changeable(call) ||
        (request->name.size > 0 && !tl_name_check(call, "an application", request->name))) {
        return false;
    }
    if (request->local && call->session->transaction.phase == TL_NO_TRANSACTION) {
        call->engine->reply.notice = "SET LOCAL has no effect outside a transaction";
        return true;
    }
    bool level_alone =
        request->setting == TL_SETTING_TRANSACTION_ISOLATION && request->names.count == 0;
    if (bears_on_reads(request->setting) && !level_alone) {
        if (!tl_timelines_choose(call, request->names, &set)) {
            return false;
        }
        tl_need_domain(call->engine, set.domain);
    }
    return change(call, &set);
}

bool tl_run_reset(struct tl_call *call) {
    return check_changeable(call) && change(call, &(struct tl_timelines){0});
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
