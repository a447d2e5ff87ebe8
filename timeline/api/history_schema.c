#include "timeline/api/history_schema.h"

static const char *const holder_fields[] = {"role", "application", "address"};
static const char *const blocker_fields[] = {"kind", "name"};

#define HOLDER TL_RECORD_COLUMN("holder", holder_fields)
#define HOLDER_LEAVES                                                    \
    TL_TEXT_COLUMN("holder.role"), TL_TEXT_COLUMN("holder.application"), \
        TL_TEXT_COLUMN("holder.address")
#define BLOCKER TL_RECORD_COLUMN("blocker", blocker_fields)
#define BLOCKER_LEAVES TL_REQUIRED_COLUMN(TEXT, "blocker.kind"), TL_TEXT_COLUMN("blocker.name")

#define HOLDS(...)                                                                              \
    TL_REQUIRED_COLUMN(TEXT, "name"), TL_REQUIRED_COLUMN(TEXT, "kind"),                         \
        TL_REQUIRED_COLUMN(TEXT, "domain"), TL_REQUIRED_COLUMN(INT, "ts"),                      \
        TL_LIST_COLUMN("collections"), __VA_ARGS__, TL_REQUIRED_COLUMN(INSTANT, "acquired_at"), \
        TL_REQUIRED_COLUMN(INSTANT, "expires_at"), TL_INSTANT_COLUMN("released_at"),            \
        TL_TEXT_COLUMN("outcome")

#define FRONTIERS(...)                                                                            \
    TL_REQUIRED_COLUMN(TEXT, "collection"), TL_REQUIRED_COLUMN(INSTANT, "at"),                    \
        TL_REQUIRED_COLUMN(INT, "since"), TL_INT_COLUMN("upper"), TL_REQUIRED_COLUMN(INT, "lag"), \
        __VA_ARGS__, TL_REQUIRED_COLUMN(TEXT, "domain")

#define WAITS(...)                                                                 \
    TL_REQUIRED_COLUMN(INSTANT, "at"), TL_REQUIRED_COLUMN(INT, "waited_ms"),       \
        TL_REQUIRED_COLUMN(TEXT, "timeline"), TL_REQUIRED_COLUMN(TEXT, "domain"),  \
        TL_REQUIRED_COLUMN(INT, "ts"), TL_LIST_COLUMN("collections"), __VA_ARGS__, \
        TL_TEXT_COLUMN("outcome")

static const struct tl_column hold_leaves[] = {HOLDS(HOLDER_LEAVES)};
static const struct tl_column hold_columns[] = {HOLDS(HOLDER)};
static const struct tl_column frontier_leaves[] = {FRONTIERS(BLOCKER_LEAVES)};
static const struct tl_column frontier_columns[] = {FRONTIERS(BLOCKER)};
static const struct tl_column wait_leaves[] = {WAITS(HOLDER_LEAVES, BLOCKER_LEAVES)};
static const struct tl_column wait_columns[] = {WAITS(HOLDER, BLOCKER)};

_Static_assert(TL_COUNT(hold_leaves) == TL_HOLDS_OUTCOME + 1, "a constant for each leaf");
_Static_assert(TL_COUNT(frontier_leaves) == TL_FRONTIERS_DOMAIN + 1, "a constant for each leaf");
_Static_assert(TL_COUNT(wait_leaves) == TL_WAITS_OUTCOME + 1, "a constant for each leaf");

const struct tl_history_schema tl_history_schemas[] = {
    [TL_HISTORY_HOLDS] = {"holds", TL_COLUMNS(hold_leaves), TL_COLUMNS(hold_columns),
                          TL_HOLDS_RELEASED_AT},
    [TL_HISTORY_FRONTIERS] = {"frontiers", TL_COLUMNS(frontier_leaves),
                              TL_COLUMNS(frontier_columns), TL_FRONTIERS_AT},
    [TL_HISTORY_WAITS] = {"waits", TL_COLUMNS(wait_leaves), TL_COLUMNS(wait_columns), TL_WAITS_AT},
};
