#include "timeline/session/resume_state.h"

#include "base/sabotage.h"
#include "timeline/catalog/job.h"
#include "timeline/catalog/names.h"
#include "timeline/catalog/scope.h"
#include "timeline/catalog/target.h"
#include "timeline/session/acquired.h"
#include "timeline/session/lease.h"
#include "timeline/session/owner.h"
#include "timeline/session/reads.h"
#include "timeline/session/records.h"
#include "timeline/session/settings.h"
#include "timeline/session/transaction.h"
#include "timeline/session/watch.h"

enum { ITEM_FORMAT = 1 };

/* Writing. */

/* An item lists collections by name, and ends with the highest of their ids. A collection that gets
 * one of those names later has a higher id. */
static void write_newest(const struct tl_read_hold *hold, struct tl_buf *out) {
    uint64_t newest = hold->newest;
    for (size_t i = 0; i < hold->pin_count; i++) {
        struct tl_target *target = hold->pins[i].target;
        if (target != NULL && !target->is_group && tl_collection_of(target)->id > newest) {
            newest = tl_collection_of(target)->id;
        }
    }
    tl_put_uint(out, newest);
}

static void write_hold(const struct tl_read_hold *hold, struct tl_buf *out) {
    tl_hold_write(hold, out);
    write_newest(hold, out);
    tl_put_int(out, hold->served_ns);
    tl_put_uint(out, hold->of_members ? hold->members + 1 : 0);
}

static void put_settings(const struct tl_settings *settings, struct tl_buf *out) {
    tl_put_uint(out, settings->isolation);
    tl_put_uint(out, settings->domain_id);
    tl_put_uint(out, (uint64_t)settings->timeout_ns);
    tl_put_bytes(out, tl_str_of(settings->application != NULL ? settings->application : ""));
    tl_put_uint(out, settings->timelines.count);
    for (size_t i = 0; i < settings->timelines.count; i++) {
        tl_put_bytes(out, settings->timelines.items[i]);
    }
    tl_put_int(out, settings->idle_ns);
}

static void write_settings(const struct tl_engine *engine, const struct tl_session *session,
                           struct tl_buf *out) {
    tl_put_int(out, engine->counters.founded_ns);
    tl_put_uint(out, session->lease != NULL ? session->lease->record.losses : 0);
    put_settings(&session->settings, out);
    if (session->outer_settings != NULL) {
        put_settings(session->outer_settings, out);
    }
}

static void write_transaction(const struct tl_transaction *transaction, struct tl_buf *out) {
    tl_put_uint(out, transaction->phase);
    tl_put_uint(out, transaction->acquired);
    tl_put_uint(out, transaction->awaits_present);
    tl_put_uint(out, transaction->had_effects);
    if (transaction->hold != NULL) {
        write_hold(transaction->hold, out);
        tl_put_uint(out, transaction->broken);
    }
}

static void write_watch(const struct tl_watch *watch, struct tl_buf *out) {
    struct tl_buf names = {0};
    size_t count = 0;
    uint64_t newest = 0;
    for (size_t i = 0; i < watch->count; i++) {
        const struct tl_watched *watched = &watch->items[i];
        if (watched->collection != NULL && watched->collection->id > newest) {
            newest = watched->collection->id;
        }
        if (watched->collection != NULL || watched->ready) {
            tl_put_bytes(&names,
                         tl_str_of(watched->collection != NULL ? watched->collection->target.name
                                                               : watched->dropped_name));
            count++;
        }
    }
    tl_put_uint(out, watch->ticket.id);
    tl_put_uint(out, watch->ticket.statement);
    tl_put_uint(out, count);
    tl_buf_append(out, names.data, names.size);
    tl_put_uint(out, newest);
    tl_put_uint(out, (uint64_t)watch->heartbeat_ns);
    tl_buf_free(&names);
}

static void write_asset(struct tl_asset *asset, struct tl_buf *out) {
    tl_put_uint(out, asset->kind);
    if (asset->kind == TL_ASSET_TIMELINE) {
        const struct tl_timeline *timeline = TL_OWNER(asset, struct tl_timeline, asset);
        tl_timeline_write(timeline, out);
        write_newest(timeline->hold, out);
    } else if (asset->kind == TL_ASSET_WATCH) {
        write_watch(TL_OWNER(asset, struct tl_watch, asset), out);
    } else if (asset->kind == TL_ASSET_CLAIM) {
        tl_owned_write(TL_OWNER(asset, struct tl_owned, asset), out);
    } else if (asset->kind == TL_ASSET_READS) {
        write_hold(TL_OWNER(asset, struct tl_reads, asset)->hold, out);
    } else {
        const struct tl_acquired *acquired = TL_OWNER(asset, struct tl_acquired, asset);
        if (acquired->lost || acquired->broken) {
            out->size = 0; /* a lost hold is the one item that a client can read */
        } else {
            write_hold(acquired->hold, out);
        }
    }
}

/* Returns false if there is nothing under the key. */
static bool write_item(const struct tl_engine *engine, const struct tl_session *session,
                       uint64_t key, struct tl_buf *out) {
    tl_put_uint(out, ITEM_FORMAT);
    if (key == TL_KEY_SETTINGS) {
        write_settings(engine, session, out);
        return true;
    }
    if (key == TL_KEY_TRANSACTION) {
        write_transaction(&session->transaction, out);
        return session->transaction.phase != TL_NO_TRANSACTION;
    }
    if (tl_key_is_of_references(key)) {
        return tl_references_write_page(&session->references, key - TL_KEY_FIRST_REFERENCES, out);
    }
    struct tl_asset *asset = tl_session_find_asset(session, key);
    if (asset != NULL) {
        write_asset(asset, out);
    }
    return asset != NULL;
}

void tl_resume_state_attach(struct tl_engine *engine, struct tl_session *session) {
    uint64_t *keys = (uint64_t *)(void *)session->changed.data;
    size_t key_count = session->changed.size / sizeof *keys;
    const uint64_t *abandoned = (uint64_t *)(void *)session->abandoned.data;
    size_t count = session->abandoned.size / sizeof *abandoned;
    struct tl_resume_item *resume_items =
        tl_arena_alloc(&engine->arena, count + key_count, sizeof *resume_items);
    for (size_t i = 0; i < count; i++) {
        resume_items[i] = (struct tl_resume_item){abandoned[i], TL_STR("")};
    }
    tl_buf_free(&session->abandoned);
    struct tl_buf *bytes = &engine->item;
    if (key_count > 1) {
        qsort(keys, key_count, sizeof *keys, tl_compare_uint64);
    }
    for (size_t i = 0; i < key_count; i++) {
        if (i > 0 && keys[i] == keys[i - 1]) {
            continue;
        }
        bytes->size = 0;
        resume_items[count].key = keys[i];
        if (write_item(engine, session, keys[i], bytes)) {
            resume_items[count].bytes = tl_arena_copy(&engine->arena, tl_buf_str(bytes));
        }
        count++;
    }
    tl_buf_consume(bytes, bytes->size);
    tl_buf_consume(&session->changed, session->changed.size);
    engine->reply.resume_items = resume_items;
    engine->reply.resume_item_count = count;
    engine->reply.next_key = session->next_key;
}

/* Reading. A function fails its reader if the item is malformed. */

struct restore {
    struct tl_engine *engine;
    struct tl_session *session;
    bool holds_kept;
    /* Its lease has kept every hold until the session itself ended it, which it is about to do
     * again. So a `since` that has passed one shows no loss. */
    bool ends_again;
    bool lost_a_hold;
    bool missed_a_collection; /* by the latest list that was read */
    uint64_t newest;          /* that list's */
};

static struct tl_reader open_item(struct tl_str bytes) {
    struct tl_reader in = {.rest = bytes};
    in.failed |= tl_get_uint(&in) != ITEM_FORMAT;
    return in;
}

static struct tl_resume_origin read_origin(struct tl_reader *in) {
    struct tl_resume_origin origin;
    origin.founded_ns = tl_get_int(in);
    origin.losses = tl_get_uint(in);
    return origin;
}

struct tl_resume_origin tl_resume_state_origin(const struct tl_hello *hello) {
    for (size_t i = 0; i < hello->resume_item_count; i++) {
        if (hello->resume_items[i].key == TL_KEY_SETTINGS) {
            struct tl_reader in = open_item(hello->resume_items[i].bytes);
            return read_origin(&in);
        }
    }
    return (struct tl_resume_origin){.founded_ns = INT64_MIN};
}

static uint64_t read_newest(struct tl_reader *in) {
    uint64_t newest = tl_get_later_uint(in, TL_OBJECT_ID_MAX);
    return TL_SABOTAGED("object_identity") ? TL_OBJECT_ID_MAX : newest;
}

/* Leaves out the collections that were dropped, whether or not others have their names now. */
static struct tl_names surviving(struct restore *restore, struct tl_names names,
                                 struct tl_reader *in) {
    restore->newest = read_newest(in);
    struct tl_names left = tl_scope_surviving(restore->engine, names, restore->newest);
    restore->missed_a_collection = left.count < names.count && !TL_SABOTAGED("object_identity");
    return left;
}

/* `hold`, if any, is on the latest list, whose schemas had `stored` - 1 collections. */
static void count_members(struct restore *restore, struct tl_read_hold *hold, uint64_t stored) {
    if (hold != NULL && stored > 0) {
        hold->of_members = true;
        hold->newest = restore->newest;
        hold->members = tl_hold_count_members(hold, restore->newest);
        restore->missed_a_collection |=
            hold->members + 1 < stored && !TL_SABOTAGED("object_identity");
    }
}

static void get_settings(struct restore *restore, struct tl_reader *in,
                         struct tl_settings *settings) {
    settings->isolation = (enum tl_isolation)tl_get_bounded(in, TL_STRONG_SESSION);
    settings->domain_id = (uint32_t)tl_get_bounded(in, UINT32_MAX);
    settings->timeout_ns = (int64_t)tl_get_bounded(in, INT64_MAX);
    struct tl_str application = tl_get_bytes(in);
    struct tl_names timelines = tl_scope_read(restore->engine, in);
    settings->idle_ns = tl_max(TL_UNSET, tl_get_later_int(in, TL_UNSET));
    in->failed |= (application.size > 0 && !tl_name_is_valid(application)) ||
                  timelines.count > TL_SESSION_TIMELINES_MAX;
    if (!in->failed) {
        tl_settings_set_application(settings, application);
        tl_settings_set_timelines(settings, timelines);
    }
}

static void read_settings(struct restore *restore, struct tl_reader *in) {
    struct tl_session *session = restore->session;
    read_origin(in);
    get_settings(restore, in, &session->settings);
    if (in->rest.size > 0) {
        tl_settings_make_local(session);
        get_settings(restore, in, session->outer_settings);
    }
}

/* Whether the `since` of a collection that `hold` lists has passed `ts`. A `since` only rises, so
 * if none has, a hold at `ts` was respected all along, whatever became of it meanwhile. */
static bool is_passed(struct tl_engine *engine, const struct tl_read_hold *hold, int64_t ts) {
    for (size_t i = 0; i < hold->pin_count; i++) {
        struct tl_target *target = hold->pins[i].target;
        if (target == NULL || tl_target_since(target) <= ts) {
            continue;
        }
        if (!target->is_group) {
            return true;
        }
        const struct tl_group *group = tl_group_of(target);
        tl_spend(engine, group->members.count);
        for (uint32_t j = 0; j < group->members.count; j++) {
            const struct tl_collection *member = tl_group_member(group, j);
            if (member->since > ts && member->id <= hold->newest) {
                return true;
            }
        }
    }
    return false;
}

/* A fork takes every `since` back to itself, so only a lease can show that none had passed a hold
 * that is exactly there. */
static bool is_beyond_fork(const struct restore *restore, const struct tl_hold_record *record) {
    bool leased = tl_lease_or_draft(restore->session) != NULL;
    return record->valid_through != TL_NO_BOUND && record->ts > record->valid_through - !leased;
}

/* Returns NULL for a hold that cannot come back. `checked` is whether it was checked against
 * `since` when it was taken: the automatic read set of a transaction never is. */
static struct tl_read_hold *read_hold(struct restore *restore, struct tl_reader *in,
                                      enum tl_holder holder, bool checked) {
    struct tl_engine *engine = restore->engine;
    struct tl_hold_record record = tl_hold_read(engine, in);
    record.scope = surviving(restore, record.scope, in);
    int64_t served_ns = tl_get_later_int(in, record.placed_ns);
    uint64_t members = tl_get_later_uint(in, UINT32_MAX);
    in->failed |= (checked || members > 0) && tl_scope_has_everything(record.scope);
    if (in->failed || record.domain == NULL || !restore->holds_kept ||
        is_beyond_fork(restore, &record)) {
        return NULL;
    }
    struct tl_read_hold *hold =
        tl_hold_place(engine, holder, restore->session, record.domain,
                      tl_scope_targets(engine, record.domain, record.scope), record.ts);
    hold->placed_ns = record.placed_ns;
    hold->served_ns = served_ns;
    count_members(restore, hold, members);
    if (checked && !restore->ends_again && is_passed(engine, hold, hold->ts)) {
        tl_hold_free(hold);
        return NULL;
    }
    return hold;
}

static void read_transaction(struct restore *restore, struct tl_reader *in) {
    struct tl_transaction *transaction = &restore->session->transaction;
    enum tl_transaction_phase phase =
        (enum tl_transaction_phase)tl_get_bounded(in, TL_TRANSACTION_LOST);
    transaction->acquired = tl_get_bool(in);
    transaction->awaits_present = tl_get_bool(in);
    transaction->had_effects = tl_get_bool(in);
    struct tl_read_hold *hold = NULL;
    if (phase == TL_TRANSACTION_FIXED || (phase == TL_TRANSACTION_OPEN && in->rest.size > 0)) {
        hold = read_hold(restore, in, TL_HOLDER_TRANSACTION, transaction->acquired);
        transaction->broken |= tl_get_later_uint(in, 1) == 1 ||
                               (transaction->acquired && restore->missed_a_collection);
    }
    transaction->began_ns = hold != NULL ? hold->served_ns : INT64_MIN;
    if (phase == TL_TRANSACTION_FIXED && hold == NULL) {
        phase = TL_TRANSACTION_LOST;
        restore->lost_a_hold = true;
    }
    tl_transaction_enter(restore->engine, restore->session, phase, hold);
}

static void read_timeline(struct restore *restore, struct tl_reader *in, uint64_t key) {
    struct tl_timeline_record record = tl_timeline_read(restore->engine, in);
    record.scope = surviving(restore, record.scope, in);
    if (in->failed || record.domain == NULL) {
        return;
    }
    const struct tl_timeline *same =
        tl_str_is(record.name, TL_PRIVATE_TIMELINE)
            ? tl_timeline_find_private(restore->session, record.domain)
            : tl_timeline_find(restore->engine, restore->session, record.name);
    in->failed |= same != NULL && same->session != NULL;
    if (!in->failed) {
        tl_timeline_restore(restore->engine, restore->session, key, &record);
    }
}

static void read_watch(struct restore *restore, struct tl_reader *in, uint64_t key) {
    struct tl_ticket ticket = {.kind = TL_REQUEST_WATCH};
    ticket.id = tl_get_uint(in);
    ticket.statement = tl_get_bool(in);
    struct tl_names names = tl_scope_read(restore->engine, in);
    uint64_t newest = read_newest(in);
    int64_t heartbeat_ns = (int64_t)tl_get_later_uint(in, INT64_MAX);
    ticket.extended = heartbeat_ns > 0;
    in->failed |= ticket.extended && heartbeat_ns < TL_HEARTBEAT_MIN_NS;
    if (names.count > 0 || ticket.extended) {
        tl_watch_add(restore->engine, restore->session, key, ticket, heartbeat_ns, names, newest);
    }
}

static void read_reads(struct restore *restore, struct tl_reader *in, uint64_t key) {
    struct tl_engine *engine = restore->engine;
    struct tl_hold_record record = tl_hold_read(engine, in);
    struct tl_names names = surviving(restore, record.scope, in);
    tl_get_int(in);
    uint64_t members = tl_get_uint(in);
    in->failed |= tl_scope_has_everything(names);
    if (in->failed || record.domain == NULL) {
        return;
    }
    struct tl_session *session = restore->session;
    tl_references_free(&session->transaction.read_names, &session->tally); /* so none is left out */
    struct tl_reads *reads = tl_reads_add(engine, session, key, record.domain,
                                          tl_scope_targets(engine, record.domain, names));
    count_members(restore, reads != NULL ? reads->hold : NULL, members);
    session->transaction.broken |= restore->missed_a_collection;
}

static void read_acquired(struct restore *restore, struct tl_reader *in, uint64_t key) {
    struct tl_read_hold *hold = read_hold(restore, in, TL_HOLDER_ACQUIRE, true);
    restore->lost_a_hold |= hold == NULL;
    tl_acquired_add(restore->engine, restore->session, key, hold);
    struct tl_asset *asset = tl_session_find_asset(restore->session, key);
    TL_OWNER(asset, struct tl_acquired, asset)->broken = restore->missed_a_collection;
}

static void read_claim(struct restore *restore, struct tl_reader *in, uint64_t key) {
    tl_owned_read(restore->session, in, key);
}

static void read_asset(struct restore *restore, struct tl_reader *in, uint64_t key) {
    static void (*const readers[])(struct restore *, struct tl_reader *,
                                   uint64_t) = {[TL_ASSET_HOLD] = read_acquired,
                                                [TL_ASSET_TIMELINE] = read_timeline,
                                                [TL_ASSET_WATCH] = read_watch,
                                                [TL_ASSET_READS] = read_reads,
                                                [TL_ASSET_CLAIM] = read_claim};
    readers[tl_get_bounded(in, TL_COUNT(readers) - 1)](restore, in, key);
}

static bool read_item(struct restore *restore, const struct tl_resume_item *item) {
    struct tl_reader in = open_item(item->bytes);
    if (item->key == TL_KEY_SETTINGS) {
        read_settings(restore, &in);
    } else if (item->key == TL_KEY_TRANSACTION) {
        read_transaction(restore, &in);
    } else if (tl_key_is_of_references(item->key)) {
        tl_references_read_page(restore->session, &in);
    } else if (item->key >= INT64_MAX ||
               tl_session_find_asset(restore->session, item->key) != NULL) {
        return false;
    } else if (item->bytes.size == 0) {
        tl_acquired_add(restore->engine, restore->session, item->key, NULL);
        return true;
    } else {
        read_asset(restore, &in, item->key);
    }
    return tl_reader_done(&in);
}

/* Takes back the note that adding the asset made, if the client's copy is still right. */
static void note_change(struct restore *restore, const struct tl_resume_item *item, size_t noted,
                        struct tl_buf *scratch) {
    scratch->size = 0;
    restore->session->changed.size = noted;
    bool written = item->key >= TL_KEY_FIRST_ASSET && !tl_key_is_of_references(item->key) &&
                   write_item(restore->engine, restore->session, item->key, scratch);
    if (written && tl_str_equal(tl_buf_str(scratch), item->bytes)) {
        return;
    }
    if (written && scratch->size == 0 && !restore->holds_kept) {
        tl_buf_append(&restore->session->abandoned, &item->key, sizeof item->key);
    } else {
        tl_session_changed(restore->session, item->key);
    }
}

/* Items come in any order, so this waits for the last. */
static void check_reads(struct restore *restore) {
    struct tl_transaction *transaction = &restore->session->transaction;
    const struct tl_reads *reads = LIST_FIRST(&transaction->reads);
    while (reads != NULL && !is_passed(restore->engine, reads->hold, transaction->hold->ts)) {
        reads = LIST_NEXT(reads, in_transaction);
    }
    if (reads != NULL) {
        tl_transaction_enter(restore->engine, restore->session, TL_TRANSACTION_LOST, NULL);
        restore->lost_a_hold = true;
    }
}

bool tl_resume_state_restore(struct tl_call *call, const struct tl_hello *hello,
                             struct tl_restoration *progress) {
    struct tl_session *session = call->session;
    struct restore restore = {.engine = call->engine,
                              .session = session,
                              .holds_kept = progress->holds_kept && !hello->abandon_holds,
                              .ends_again = hello->ends_again && hello->lease_ms != 0,
                              .lost_a_hold =
                                  !progress->holds_kept && tl_session_is_holding(session)};
    struct tl_buf scratch = {0};
    bool accepted = true;
    for (; accepted && progress->count > 0 && !tl_slice_is_over(call->engine);
         progress->items++, progress->count--) {
        const struct tl_resume_item *item = progress->items;
        size_t noted = session->changed.size;
        accepted = (item->key < TL_KEY_FIRST_ASSET || tl_session_check_objects(call)) &&
                   (read_item(&restore, item) ||
                    TL_REFUSE(call, INVALID_ARGUMENT,
                              "key %llu of the state to resume is not what a session notification "
                              "gave; send the bytes back unchanged",
                              (unsigned long long)item->key));
        note_change(&restore, item, noted, &scratch);
        tl_spend(call->engine, TL_FREE_WORK + item->bytes.size / 2);
    }
    tl_buf_free(&scratch);
    if (progress->count == 0 && session->transaction.phase == TL_TRANSACTION_FIXED &&
        !restore.ends_again) {
        check_reads(&restore);
    }
    if (progress->count == 0 && session->transaction.phase != TL_TRANSACTION_FIXED) {
        tl_transaction_forget_reads(session);
        session->transaction.broken = false;
    }
    /* A client without a lease learns of a lost hold when it next uses it. */
    return accepted &&
           (!restore.lost_a_hold || hello->abandon_holds || hello->lease_ms == 0 ||
            TL_REFUSE(call, HOLD_LOST,
                      "session %llu %s, so compaction may have passed its holds; resume with "
                      "abandon_holds, and do not trust what was read under them",
                      (unsigned long long)hello->session,
                      tl_lease_find(call->engine, hello->session) == NULL ? "has lapsed"
                                                                          : "has lost a hold"));
}
