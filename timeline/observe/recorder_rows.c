/* A hold, a collection or a wait as a row of the history. */
#include "timeline/catalog/named_hold.h"
#include "timeline/observe/bound.h"
#include "timeline/observe/recorder.h"
#include "timeline/observe/setting_text.h"
#include "timeline/session/holder.h"
#include "timeline/session/wait.h"

enum { COLLECTIONS_LISTED_MAX = 100 };

static struct tl_cell text(const char *value) {
    return (struct tl_cell){.type = value != NULL ? TL_CELL_TEXT : TL_CELL_NULL, .text = value};
}

static struct tl_cell integer(int64_t value) {
    return (struct tl_cell){.type = TL_CELL_INT, .number = value};
}

static struct tl_cell instant(int64_t time_ns) {
    return (struct tl_cell){
        .type = TL_CELL_INSTANT,
        .number = time_ns == TL_NEVER ? TL_NO_EXPIRY_MS : tl_floor_div(time_ns, TL_MILLISECOND_NS)};
}

static struct tl_cell collections_of(struct tl_engine *engine, const struct tl_read_hold *hold) {
    const char **names = tl_arena_alloc(&engine->arena, COLLECTIONS_LISTED_MAX, sizeof *names);
    uint32_t count = 0;
    for (size_t i = 0; i < hold->pin_count && count < COLLECTIONS_LISTED_MAX; i++) {
        struct tl_target *target = hold->pins[i].target;
        if (target != NULL && target->is_group && hold->of_members) {
            const struct tl_group *group = tl_group_of(target);
            for (uint32_t j = 0; j < group->members.count && count < COLLECTIONS_LISTED_MAX; j++) {
                names[count++] = tl_group_member(group, j)->name;
            }
        } else if (target != NULL) {
            names[count++] = target->name;
        }
    }
    return (struct tl_cell){.type = TL_CELL_LIST, .item_count = count, .items = names};
}

/* The three leaves of a `holder`. */
static void put_holder(struct tl_cell *leaves, const char *role, const char *application,
                       const char *address) {
    leaves[0] = text(role);
    leaves[1] = text(application);
    leaves[2] = text(address);
}

static void put_session(struct tl_cell *leaves, const struct tl_session *session) {
    put_holder(leaves, tl_session_role(session), session->settings.application, session->address);
}

/* With no outcome, it is still open. */
struct tl_history_record tl_recorder_hold_row(struct tl_engine *engine,
                                              const struct tl_read_hold *hold,
                                              const char *outcome) {
    struct tl_holder_label label = tl_holder_label(engine, hold);
    struct tl_history_record record = {
        .step = outcome != NULL ? TL_HISTORY_ROW : TL_HISTORY_OPEN,
        .table = TL_HISTORY_HOLDS,
        .leaves = {[TL_HOLDS_NAME] = text(label.name),
                   [TL_HOLDS_KIND] = text(label.kind),
                   [TL_HOLDS_DOMAIN] = text(hold->domain->label.name),
                   [TL_HOLDS_TS] = integer(hold->ts),
                   [TL_HOLDS_COLLECTIONS] = collections_of(engine, hold),
                   [TL_HOLDS_ACQUIRED_AT] = instant(hold->placed_ns),
                   [TL_HOLDS_EXPIRES_AT] = instant(label.expires_ns),
                   [TL_HOLDS_RELEASED_AT] = outcome != NULL ? instant(engine->now_ns) : text(NULL),
                   [TL_HOLDS_OUTCOME] = text(outcome)}};
    if (label.session != NULL) {
        /* A resumed session keeps all three. */
        record.key =
            tl_arena_printf(&engine->arena, "%llu %lld %s", (unsigned long long)label.session->id,
                            (long long)hold->placed_ns, label.name);
        put_session(&record.leaves[TL_HOLDS_ROLE], label.session);
    } else if (hold->holder == TL_HOLDER_INPUTS) {
        record.key = tl_arena_printf(&engine->arena, "input %s", label.name);
        put_holder(&record.leaves[TL_HOLDS_ROLE], NULL, NULL, NULL);
    } else {
        const struct tl_named_hold *named = hold->owner;
        record.key = tl_arena_printf(&engine->arena, "named %s", named->name);
        put_holder(&record.leaves[TL_HOLDS_ROLE], named->role, named->application, named->address);
    }
    return record;
}

struct tl_history_record tl_recorder_frontier_row(struct tl_engine *engine,
                                                  const struct tl_collection *collection) {
    int64_t present = tl_domain_present(engine, collection->domain);
    struct tl_blocker blocker = tl_blocker_of(engine, collection, present);
    return (struct tl_history_record){
        .table = TL_HISTORY_FRONTIERS,
        .leaves = {[TL_FRONTIERS_COLLECTION] = text(collection->target.name),
                   [TL_FRONTIERS_AT] = instant(engine->now_ns),
                   [TL_FRONTIERS_SINCE] = integer(collection->since),
                   [TL_FRONTIERS_UPPER] =
                       tl_collection_is_closed(collection)
                           ? text(NULL)
                           : integer(tl_add_clamped(tl_collection_latest(engine, collection), 1)),
                   [TL_FRONTIERS_LAG] = integer(tl_sub_clamped(present, collection->since)),
                   [TL_FRONTIERS_BLOCKER_KIND] = text(blocker.kind),
                   [TL_FRONTIERS_BLOCKER_NAME] = text(blocker.name),
                   [TL_FRONTIERS_DOMAIN] = text(collection->domain->label.name)}};
}

struct tl_history_record tl_recorder_wait_row(struct tl_engine *engine, const struct tl_wait *wait,
                                              const char *outcome) {
    const struct tl_read_hold *hold = wait->hold;
    const struct tl_collection *collection = wait->blocker;
    struct tl_history_record record = {
        .table = TL_HISTORY_WAITS,
        .leaves = {[TL_WAITS_AT] = instant(engine->now_ns),
                   [TL_WAITS_WAITED_MS] =
                       integer(tl_elapsed_ns(engine, wait->started_ns) / TL_MILLISECOND_NS),
                   [TL_WAITS_TIMELINE] =
                       text(wait->session->settings.isolation == TL_STRONG_SESSION
                                ? tl_setting_text(engine, wait->session, TL_SETTING_TIMELINE)
                                : tl_domain_global_timeline(hold->domain)),
                   [TL_WAITS_DOMAIN] = text(hold->domain->label.name),
                   [TL_WAITS_TS] = integer(hold->ts),
                   [TL_WAITS_COLLECTIONS] = collections_of(engine, hold),
                   [TL_WAITS_BLOCKER_KIND] = text(collection == NULL       ? "oracle"
                                                  : wait->blocked_by_write ? "write"
                                                                           : "upper"),
                   [TL_WAITS_BLOCKER_NAME] =
                       text(collection == NULL ? tl_domain_global_timeline(hold->domain)
                                               : collection->target.name),
                   [TL_WAITS_OUTCOME] = text(outcome)}};
    put_session(&record.leaves[TL_WAITS_ROLE], wait->session);
    return record;
}
