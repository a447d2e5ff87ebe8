#include "timeline/api/columns.h"

#include "timeline/api/history_query.h"

static const struct tl_column domains[] = {
    TL_TEXT_COLUMN("name"),         TL_INT_COLUMN("id"),         TL_TEXT_COLUMN("type"),
    TL_TEXT_COLUMN("timeline"),     TL_TEXT_COLUMN("max_drift"), TL_INT_COLUMN("max_jump"),
    TL_TEXT_COLUMN("restarted_at"), TL_INT_COLUMN("branch")};

static const struct tl_column timelines[] = {
    TL_TEXT_COLUMN("name"),        TL_TEXT_COLUMN("domain"),
    TL_TEXT_COLUMN("policy"),      TL_INT_COLUMN("ts"),
    TL_TEXT_COLUMN("time"),        TL_BOOL_COLUMN("temporary"),
    TL_TEXT_COLUMN("collections"), TL_TEXT_COLUMN("max_staleness"),
    TL_BOOL_COLUMN("read_holds"),  TL_TEXT_COLUMN("max_hold_lag"),
    TL_TEXT_COLUMN("ttl")};

static const struct tl_column collections[] = {
    TL_FRONTIER_COLUMNS,          TL_TEXT_COLUMN("retain_history"), TL_TEXT_COLUMN("inputs"),
    TL_BOOL_COLUMN("upper_auto"), TL_TEXT_COLUMN("write_timeout"),  TL_INT_COLUMN("epoch"),
    TL_INT_COLUMN("owner"),       TL_BOOL_COLUMN("needs_rebuild")};

static const struct tl_column holds[] = {
    TL_TEXT_COLUMN("name"),       TL_INT_COLUMN("ts"),           TL_TEXT_COLUMN("domain"),
    TL_TEXT_COLUMN("time"),       TL_TEXT_COLUMN("kind"),        TL_TEXT_COLUMN("holder"),
    TL_TEXT_COLUMN("expires_at"), TL_TEXT_COLUMN("collections"), TL_INT_COLUMN("epoch"),
    TL_INT_COLUMN("owner"),       TL_TEXT_COLUMN("max_hold_lag")};

static const struct tl_column lost_holds[] = {TL_TEXT_COLUMN("name"),   TL_INT_COLUMN("ts"),
                                              TL_TEXT_COLUMN("domain"), TL_TEXT_COLUMN("time"),
                                              TL_TEXT_COLUMN("kind"),   TL_TEXT_COLUMN("holder"),
                                              TL_TEXT_COLUMN("outcome")};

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
    TL_TEXT_COLUMN("holder"), TL_TEXT_COLUMN("opened_at"),   TL_TEXT_COLUMN("expires_at"),
    TL_TEXT_COLUMN("token")};

static const struct tl_column named_write[] = {TL_TIMESTAMP_COLUMNS,
                                               TL_REQUIRED_COLUMN(TEXT, "state")};

static const struct tl_column heartbeats[] = {TL_FRONTIER_COLUMNS, TL_BOOL_COLUMN("dropped"),
                                              TL_BOOL_COLUMN("heartbeat")};

static const struct tl_column members[] = {TL_TEXT_COLUMN("address"), TL_TEXT_COLUMN("role"),
                                           TL_BOOL_COLUMN("voter"),   TL_BOOL_COLUMN("reachable"),
                                           TL_INT_COLUMN("lag"),      TL_TEXT_COLUMN("version"),
                                           TL_INT_COLUMN("priority"), TL_TEXT_COLUMN("id")};

static const struct tl_column roles[] = {TL_TEXT_COLUMN("name"), TL_TEXT_COLUMN("scope"),
                                         TL_TEXT_COLUMN("object"), TL_TEXT_COLUMN("privileges")};

static const struct tl_column token[] = {TL_TEXT_COLUMN("token"),
                                         TL_REQUIRED_COLUMN(TEXT, "state")};

static const struct tl_column settings[] = {
    [TL_SETTING_TIMELINE] = TL_TEXT_COLUMN("timeline"),
    [TL_SETTING_SESSION_TIMELINE] = TL_TEXT_COLUMN("session_timeline"),
    [TL_SETTING_TRANSACTION_ISOLATION] = TL_TEXT_COLUMN("transaction_isolation"),
    [TL_SETTING_STATEMENT_TIMEOUT] = TL_TEXT_COLUMN("statement_timeout"),
    [TL_SETTING_APPLICATION_NAME] = TL_TEXT_COLUMN("application_name"),
    [TL_SETTING_IDLE_TIMEOUT] = TL_TEXT_COLUMN("idle_in_transaction_session_timeout"),
};

static const struct tl_columns of_listing[] = {
    [TL_LIST_DOMAINS] = TL_COLUMNS(domains),         [TL_LIST_TIMELINES] = TL_COLUMNS(timelines),
    [TL_LIST_COLLECTIONS] = TL_COLUMNS(collections), [TL_LIST_HOLDS] = TL_COLUMNS(holds),
    [TL_LIST_WRITES] = TL_COLUMNS(writes),           [TL_LIST_SESSIONS] = TL_COLUMNS(sessions),
    [TL_LIST_MEMBERS] = TL_COLUMNS(members),         [TL_LIST_ROLES] = TL_COLUMNS(roles),
    [TL_LIST_LOST_HOLDS] = TL_COLUMNS(lost_holds),
};

struct tl_columns tl_request_columns(const struct tl_request *request) {
    enum tl_request_kind kind = request->ticket.kind;
    if (request->ticket.as_token) {
        return (struct tl_columns){token, 1U + request->ticket.extended};
    }
    if (request->ticket.extended) {
        return kind == TL_REQUEST_WATCH ? (struct tl_columns)TL_COLUMNS(heartbeats)
                                        : (struct tl_columns)TL_COLUMNS(named_write);
    }
    if (kind == TL_REQUEST_HISTORY) {
        return tl_history_query_columns(request->query);
    }
    if (kind == TL_REQUEST_SHOW_SETTING && request->setting != TL_SETTING_ALL) {
        return (struct tl_columns){&settings[request->setting], 1};
    }
    struct tl_columns columns =
        kind == TL_REQUEST_SHOW ? of_listing[request->listing] : tl_request_rules[kind].columns;
    return columns.items[0].name != NULL ? columns : (struct tl_columns){0};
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
