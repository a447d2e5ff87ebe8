#include "timeline/columns.h"

#include "timeline/history_query.h"

#define FRONTIER_COLUMNS                                                                \
    TL_TEXT_COLUMN("name"), TL_TEXT_COLUMN("domain"), TL_INT_COLUMN("since"),           \
        TL_INT_COLUMN("upper"), TL_BOOL_COLUMN("closed"), TL_TEXT_COLUMN("since_time"), \
        TL_TEXT_COLUMN("upper_time")

static const struct tl_column domains[] = {TL_TEXT_COLUMN("name"),      TL_INT_COLUMN("id"),
                                           TL_TEXT_COLUMN("type"),      TL_TEXT_COLUMN("timeline"),
                                           TL_TEXT_COLUMN("max_drift"), TL_INT_COLUMN("max_jump")};

static const struct tl_column timelines[] = {
    TL_TEXT_COLUMN("name"),        TL_TEXT_COLUMN("domain"),        TL_TEXT_COLUMN("policy"),
    TL_INT_COLUMN("ts"),           TL_TEXT_COLUMN("time"),          TL_BOOL_COLUMN("temporary"),
    TL_TEXT_COLUMN("collections"), TL_TEXT_COLUMN("max_staleness"), TL_BOOL_COLUMN("read_holds"),
    TL_TEXT_COLUMN("max_hold_lag")};

static const struct tl_column collections[] = {
    FRONTIER_COLUMNS, TL_TEXT_COLUMN("retain_history"), TL_TEXT_COLUMN("inputs"),
    TL_BOOL_COLUMN("upper_auto"), TL_TEXT_COLUMN("write_timeout")};

static const struct tl_column holds[] = {
    TL_TEXT_COLUMN("name"),       TL_INT_COLUMN("ts"),          TL_TEXT_COLUMN("domain"),
    TL_TEXT_COLUMN("time"),       TL_TEXT_COLUMN("kind"),       TL_TEXT_COLUMN("holder"),
    TL_TEXT_COLUMN("expires_at"), TL_TEXT_COLUMN("collections")};

static const struct tl_column sessions[] = {
    TL_INT_COLUMN("id"),        TL_TEXT_COLUMN("state"),
    TL_INT_COLUMN("lease_ms"),  TL_TEXT_COLUMN("application"),
    TL_TEXT_COLUMN("address"),  TL_TEXT_COLUMN("isolation"),
    TL_TEXT_COLUMN("timeline"), TL_BOOL_COLUMN("in_transaction"),
    TL_INT_COLUMN("holds"),     TL_INT_COLUMN("waiting"),
    TL_TEXT_COLUMN("role")};

static const struct tl_column writes[] = {
    TL_INT_COLUMN("ts"),      TL_TEXT_COLUMN("domain"),      TL_TEXT_COLUMN("time"),
    TL_INT_COLUMN("count"),   TL_TEXT_COLUMN("collections"), TL_TEXT_COLUMN("state"),
    TL_TEXT_COLUMN("holder"), TL_TEXT_COLUMN("opened_at"),   TL_TEXT_COLUMN("expires_at")};

static const struct tl_column compaction[] = {
    TL_TEXT_COLUMN("collection"), TL_TEXT_COLUMN("kind"),    TL_TEXT_COLUMN("name"),
    TL_TEXT_COLUMN("holder"),     TL_INT_COLUMN("ts"),       TL_TEXT_COLUMN("time"),
    TL_TEXT_COLUMN("held_since"), TL_BOOL_COLUMN("blocking")};

static const struct tl_column terms[] = {TL_TEXT_COLUMN("term"), TL_TEXT_COLUMN("of"),
                                         TL_INT_COLUMN("ts"), TL_TEXT_COLUMN("time"),
                                         TL_TEXT_COLUMN("note")};

static const struct tl_column truth[] = {TL_BOOL_COLUMN("?column?")};

static const struct tl_column integer[] = {TL_INT_COLUMN("?column?")};

static const struct tl_column all_settings[] = {TL_TEXT_COLUMN("name"), TL_TEXT_COLUMN("setting")};

static const struct tl_column selection[] = {
    TL_REQUIRED_COLUMN(INT, "ts"), TL_REQUIRED_COLUMN(TEXT, "domain"),
    TL_REQUIRED_COLUMN(TEXT, "time"), TL_REQUIRED_COLUMN(BOOL, "ready")};

static const struct tl_column frontiers[] = {FRONTIER_COLUMNS, TL_BOOL_COLUMN("dropped")};

static const struct tl_column members[] = {TL_TEXT_COLUMN("address"), TL_TEXT_COLUMN("role"),
                                           TL_BOOL_COLUMN("voter"), TL_BOOL_COLUMN("reachable"),
                                           TL_INT_COLUMN("lag")};

static const struct tl_column roles[] = {TL_TEXT_COLUMN("name"), TL_TEXT_COLUMN("scope"),
                                         TL_TEXT_COLUMN("object"), TL_TEXT_COLUMN("privileges")};

static const struct tl_column backup[] = {TL_INT_COLUMN("size"), TL_INT_COLUMN("offset"),
                                          TL_TEXT_COLUMN("data")};

static const struct tl_column settings[] = {
    [TL_SETTING_TIMELINE] = TL_TEXT_COLUMN("timeline"),
    [TL_SETTING_SESSION_TIMELINE] = TL_TEXT_COLUMN("session_timeline"),
    [TL_SETTING_TRANSACTION_ISOLATION] = TL_TEXT_COLUMN("transaction_isolation"),
    [TL_SETTING_STATEMENT_TIMEOUT] = TL_TEXT_COLUMN("statement_timeout"),
    [TL_SETTING_APPLICATION_NAME] = TL_TEXT_COLUMN("application_name"),
    [TL_SETTING_IDLE_TIMEOUT] = TL_TEXT_COLUMN("idle_in_transaction_session_timeout"),
};

#define TIMESTAMP \
    { selection, TL_COUNT(selection) - 1 }

static const struct tl_columns of_listing[] = {
    [TL_LIST_DOMAINS] = TL_COLUMNS(domains),         [TL_LIST_TIMELINES] = TL_COLUMNS(timelines),
    [TL_LIST_COLLECTIONS] = TL_COLUMNS(collections), [TL_LIST_HOLDS] = TL_COLUMNS(holds),
    [TL_LIST_WRITES] = TL_COLUMNS(writes),           [TL_LIST_SESSIONS] = TL_COLUMNS(sessions),
    [TL_LIST_MEMBERS] = TL_COLUMNS(members),         [TL_LIST_ROLES] = TL_COLUMNS(roles),
};

static const struct tl_columns of_kind[TL_REQUEST_KINDS] = {
    [TL_REQUEST_TS] = TIMESTAMP,
    [TL_REQUEST_NEXT] = TIMESTAMP,
    [TL_REQUEST_FINALIZE] = TIMESTAMP,
    [TL_REQUEST_RECLOCK] = TIMESTAMP,
    [TL_REQUEST_EVALUATE] = TIMESTAMP,
    [TL_REQUEST_READ] = TL_COLUMNS(selection),
    [TL_REQUEST_ACQUIRE] = TL_COLUMNS(selection),
    [TL_REQUEST_CREATE_HOLD] = TL_COLUMNS(selection),
    [TL_REQUEST_EXPLAIN_TIMESTAMP] = TL_COLUMNS(terms),
    [TL_REQUEST_EXPLAIN_COMPACTION] = TL_COLUMNS(compaction),
    [TL_REQUEST_WATCH] = TL_COLUMNS(frontiers),
    [TL_REQUEST_SHOW_SETTING] = TL_COLUMNS(all_settings),
    [TL_REQUEST_BACKUP] = TL_COLUMNS(backup),
    [TL_REQUEST_ECHO] = TL_COLUMNS(integer),
    [TL_REQUEST_COMPARE] = TL_COLUMNS(truth),
};

struct tl_columns tl_request_columns(const struct tl_request *request) {
    enum tl_request_kind kind = request->ticket.kind;
    if (kind == TL_REQUEST_HISTORY) {
        return tl_history_query_columns(request->query);
    }
    if (kind == TL_REQUEST_SHOW_SETTING && request->setting != TL_SETTING_ALL) {
        return (struct tl_columns){&settings[request->setting], 1};
    }
    return kind == TL_REQUEST_SHOW ? of_listing[request->listing] : of_kind[kind];
}

const char *tl_setting_name(enum tl_setting setting) {
    return settings[setting].name;
}

const char *const tl_privilege_names[] = {"WRITE", "ADVANCE", "USAGE", "HOLD", "MANAGE", "ADMIN"};

const char *const tl_grant_scope_names[] = {[TL_ON_CLUSTER] = "CLUSTER",
                                            [TL_ON_DOMAIN] = "TIME DOMAIN",
                                            [TL_ON_COLLECTION] = "COLLECTION",
                                            [TL_ON_TIMELINE] = "TIMELINE"};

static const struct tl_column scan_report[] = {TL_TEXT_COLUMN("item"), TL_INT_COLUMN("count"),
                                               TL_TEXT_COLUMN("detail")};

const struct tl_columns tl_scan_report_columns = TL_COLUMNS(scan_report);
