/* EXPLAIN TIMESTAMP: a row for every term of a selection, and then its outcome. */
#include "timeline/handlers/handlers.h"
#include "timeline/session/report.h"
#include "timeline/session/select.h"

struct explanation {
    struct tl_table *table;
    const struct tl_selection *selection; /* NULL for the rows of a collection */
    struct tl_time_type type;
    bool decided; /* an earlier row has been marked */
};

static void add_row(struct explanation *explanation, const char *term, const char *of, bool present,
                    int64_t ticks, const char *note) {
    struct tl_table *table = explanation->table;
    tl_table_text(table, term);
    tl_table_text(table, of);
    tl_table_int_if(table, present, ticks);
    tl_table_time_if(table, present, explanation->type, ticks);
    tl_table_text(table, note);
}

/* The first term that `counts` and equals the timestamp is the one that decided. */
static void add_term(struct explanation *explanation, const char *term, const char *of,
                     int64_t ticks, bool counts) {
    bool decides = counts && !explanation->decided && ticks == explanation->selection->ts;
    bool present = decides || (ticks != INT64_MIN && ticks != TL_NO_BOUND);
    explanation->decided |= decides;
    add_row(explanation, term, of, present, ticks, decides ? "decides" : present ? NULL : "none");
}

static void add_collection(struct tl_call *call, struct tl_report_job *report,
                           struct tl_collection *collection) {
    if (collection->dropped || tl_collection_is_constant(collection)) {
        return;
    }
    struct explanation explanation = {.table = &report->table,
                                      .type = collection->domain->label.type};
    bool closed = tl_collection_is_closed(collection);
    int64_t latest = tl_collection_latest(call->engine, collection);
    add_row(&explanation, "since", collection->name, true, collection->since, NULL);
    add_row(&explanation, "upper", collection->name, !closed, tl_add_clamped(latest, 1),
            closed                ? "closed"
            : latest < report->ts ? "must rise"
                                  : NULL);
}

static void add_terms(struct tl_call *call, struct explanation *explanation) {
    struct tl_engine *engine = call->engine;
    const struct tl_selection *selection = explanation->selection;
    const struct tl_timelines *set = &selection->timelines;
    enum tl_rule rule = selection->rule;
    bool serializable = rule == TL_RULE_SERIALIZABLE;
    bool unbounded = selection->latest == TL_NO_BOUND;

    if (rule == TL_RULE_TRANSACTION) {
        add_term(explanation, "transaction", NULL, selection->ts, true);
    }
    if (call->request->as_of != TL_AS_OF_ABSENT) {
        enum tl_as_of as_of = call->request->as_of;
        add_term(explanation,
                 as_of == TL_AS_OF_AT_LEAST ? "as of at least"
                 : as_of == TL_AS_OF_AFTER  ? "after"
                                            : "as of",
                 NULL, selection->asked, true);
    }
    add_term(explanation, "oracle", tl_domain_global_timeline(selection->domain),
             tl_domain_present(engine, selection->domain),
             rule == TL_RULE_STRICT || (serializable && unbounded) ||
                 (rule == TL_RULE_CONSTANTS && set->count == 0));
    add_term(explanation, "lowest upper - 1", NULL, selection->latest, serializable && !unbounded);
    for (size_t i = 0; i < set->count; i++) {
        struct tl_timeline *timeline = set->items[i];
        add_term(explanation, "wish", timeline->name,
                 tl_timeline_wish(engine, timeline, selection->latest), true);
        add_term(explanation, "last", timeline->name, timeline->last, true);
    }
    add_term(explanation, "highest since", NULL, selection->since, true);
}

/* The terms are those of one moment, however long the rows of the collections take. */
static void explain(struct tl_call *call, const struct tl_selection *selection,
                    struct tl_report_job *report) {
    static const char *const rules[] = {[TL_RULE_AS_OF] = "as of",
                                        [TL_RULE_AT_LEAST] = "as of at least",
                                        [TL_RULE_SERIALIZABLE] = "serializable",
                                        [TL_RULE_STRICT] = "strict serializable",
                                        [TL_RULE_STRONG_SESSION] = "strong session serializable",
                                        [TL_RULE_CONSTANTS] = "constants alone",
                                        [TL_RULE_TRANSACTION] = "transaction"};
    struct explanation explanation = {tl_report_table(call->engine, report), selection,
                                      selection->domain->label.type, false};
    report->ts = selection->ts;
    add_terms(call, &explanation);
    add_row(&explanation, "timestamp", rules[selection->rule], true, selection->ts,
            tl_selection_is_ready(call->engine, selection) ? "ready" : "not ready");
    tl_report_keep_rows(call->engine, report);
}

bool tl_run_explain_timestamp(struct tl_call *call) {
    const struct tl_timeline *newest = LIST_FIRST(&call->session->private_timelines);
    static const struct tl_report_kind kind = {.add = add_collection};
    struct tl_selection selection;
    struct tl_collections collections;
    struct tl_report_job *report = NULL;
    if (tl_select(call, true, &selection) &&
        tl_collections_get(call, call->request->names, &collections)) {
        report = tl_report_new(call, &kind, &collections);
        explain(call, &selection, report);
    }
    /* An mz_temp that was made only to be explained would be left holding its domain. */
    struct tl_timeline *made = LIST_FIRST(&call->session->private_timelines);
    if (made != newest && made->last == 0) {
        tl_timeline_free(call->engine, made);
    }
    return report != NULL && tl_report_run(call, report);
}
