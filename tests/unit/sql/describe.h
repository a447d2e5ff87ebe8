/* A request as one line that names its nonzero fields, so that tests can be tables of text. */
#ifndef TL_TESTS_SQL_DESCRIBE_H
#define TL_TESTS_SQL_DESCRIBE_H

#include <inttypes.h>

#include "base/buf.h"
#include "oracle/time/duration.h"
#include "timeline/api/request.h"

static void describe_flag(struct tl_buf *out, const char *label, bool set) {
    if (set) {
        tl_buf_printf(out, " %s", label);
    }
}

static void describe_number(struct tl_buf *out, const char *label, int64_t number) {
    if (number != 0) {
        tl_buf_printf(out, " %s=%" PRId64, label, number);
    }
}

static void describe_text(struct tl_buf *out, const char *label, struct tl_str text) {
    if (text.data != NULL) {
        tl_buf_printf(out, " %s=%.*s", label, TL_SHOWN(text));
    }
}

static void describe_names(struct tl_buf *out, struct tl_names names) {
    for (size_t i = 0; i < names.count; i++) {
        tl_buf_printf(out, " [%.*s]", TL_SHOWN(names.items[i]));
    }
}

static void describe_amount(struct tl_buf *out, const char *label, struct tl_amount amount) {
    if (amount.form == TL_AMOUNT_TICKS) {
        tl_buf_printf(out, " %s=%" PRId64, label, amount.value);
    } else if (amount.form == TL_AMOUNT_DURATION) {
        tl_buf_printf(out, " %s=%s%s", label, amount.value < 0 ? "-" : "",
                      tl_duration_print(imaxabs(amount.value)).text);
    } else if (amount.form == TL_AMOUNT_FOREVER) {
        tl_buf_printf(out, " %s=forever", label);
    }
}

static void describe_time(struct tl_buf *out, const char *label, const struct tl_time_expr *time) {
    if (time == NULL || time->form == TL_TIME_ABSENT) {
        return;
    }
    if (time->form == TL_TIME_INTEGER) {
        tl_buf_printf(out, " %s=%" PRId64, label, time->ticks);
    } else if (time->form == TL_TIME_TEXT) {
        tl_buf_printf(out, " %s='%.*s'", label, TL_SHOWN(time->text));
    } else {
        tl_buf_printf(out, " %s=%s(%.*s)", label, time->form == TL_TIME_TS ? "ts" : "now",
                      TL_SHOWN(time->text));
    }
    describe_text(out, "cast", time->cast);
    describe_amount(out, "offset", time->offset);
}

static void describe_options(struct tl_buf *out, const struct tl_options *options) {
    describe_amount(out, "drift", options->max_drift);
    describe_amount(out, "jump", options->max_jump);
    describe_text(out, "domain", options->domain);
    describe_flag(out, "fresh", options->policy == TL_POLICY_FRESH);
    describe_flag(out, "fast", options->policy == TL_POLICY_FAST);
    describe_amount(out, "staleness", options->max_staleness);
    describe_flag(out, "collections", options->has_collections);
    describe_names(out, options->collections);
    describe_flag(out, "holds", options->read_holds == TL_SWITCH_ON);
    describe_flag(out, "no_holds", options->read_holds == TL_SWITCH_OFF);
    describe_amount(out, "lag", options->max_hold_lag);
    describe_time(out, "since", &options->since);
    describe_time(out, "upper", &options->upper);
    describe_flag(out, "auto", options->upper_auto);
    describe_amount(out, "write_timeout", options->write_timeout);
    describe_amount(out, "retain", options->retain_history);
    describe_flag(out, "inputs", options->has_inputs);
    describe_names(out, options->inputs);
    describe_amount(out, "ttl", options->ttl);
}

static void describe(struct tl_buf *out, const struct tl_request *request) {
    static const char *const as_of[] = {"", " exactly", " at_least", " of_hold", " earliest"};
    static const char *const settings[] = {"",           " timeline", " session_timeline",
                                           " isolation", " timeout",  " application"};
    static const char *const levels[] = {"", " serializable", " strong"};
    static const char *const listings[] = {"",         " timelines", " collections",
                                           " holds",   " writes",    " sessions",
                                           " members", " roles",     " lost_holds"};
    tl_buf_printf(out, "%s%s%s%s", as_of[request->as_of], settings[request->setting],
                  levels[request->isolation], listings[request->listing]);
    describe_text(out, "name", request->name);
    describe_number(out, "number", request->integer);
    describe_names(out, request->names);
    describe_time(out, "time", request->time);
    describe_time(out, "other", request->other);
    describe_flag(out, "no_wait", request->no_wait);
    describe_flag(out, "tracked", request->tracked);
    describe_flag(out, "lenient", request->lenient);
    describe_flag(out, "cascade", request->cascade);
    describe_flag(out, "temporary", request->temporary);
    describe_flag(out, "constant", request->constant);
    for (size_t i = 0; i < request->report_count; i++) {
        const struct tl_report *report = &request->reports[i];
        describe_text(out, "report", report->collection);
        describe_time(out, report->through ? "through" : "to", &report->upper);
    }
    if (request->ticket.kind == TL_REQUEST_CREATE_DOMAIN) {
        tl_buf_printf(out, " %s", tl_type_name(request->options->type).text);
    }
    if (request->options != NULL) {
        describe_options(out, request->options);
    }
}

#endif
