#include "timeline/catalog/write.h"

#include "timeline/catalog/job.h"
#include "timeline/catalog/lost_write.h"
#include "timeline/catalog/named_write.h"

enum { KEY_SIZE = offsetof(struct tl_write_record, count) };

struct tl_write *tl_write_find(struct tl_engine *engine, const struct tl_domain *domain,
                               int64_t first) {
    struct tl_write_record key = {.domain_id = domain->label.id, .first = first};
    struct tl_write *write;
    HASH_FIND(hh, engine->writes, &key, KEY_SIZE, write);
    return write;
}

static struct tl_written *lowest_written(const struct tl_collection *collection) {
    const struct tl_tracker *tracker = collection->extras->tracker;
    return tracker != NULL && tracker->writes.count > 0
               ? TL_OWNER(tracker->writes.entries[0].node, struct tl_written, node)
               : NULL;
}

struct tl_write *tl_write_lowest(const struct tl_collection *collection) {
    const struct tl_written *written = lowest_written(collection);
    return written != NULL ? written->write : NULL;
}

static struct tl_domain *domain_of(struct tl_engine *engine, const struct tl_write *write) {
    return tl_domain_find_id(engine, (uint32_t)write->record.domain_id);
}

static size_t bytes_of(const struct tl_write *write) {
    return TL_OBJECT_BYTES + write->item_count * TL_LISTED_BYTES;
}

struct tl_write *tl_write_add(struct tl_engine *engine, struct tl_write_record record,
                              struct tl_targets targets) {
    tl_targets_settle(&targets);
    struct tl_write *write = tl_alloc(1, sizeof *write + targets.count * sizeof write->items[0]);
    write->row.kind = TL_ROW_WRITE;
    write->record = record;
    write->open_count = write->item_count = targets.count;
    domain_of(engine, write)->written_count += targets.count;
    tl_tally_add(&domain_of(engine, write)->transient, bytes_of(write));
    HASH_ADD(hh, engine->writes, record, KEY_SIZE, write);
    if (record.token.number != 0) {
        HASH_ADD(by_token, engine->writes_by_token, record.token, sizeof record.token, write);
    }
    for (size_t i = 0; i < targets.count; i++) {
        struct tl_collection *collection = tl_collection_of(targets.items[i]);
        write->items[i] = (struct tl_written){.write = write, .collection = collection};
        tl_heap_set(&collection->extras->tracker->writes, &write->items[i].node, record.first);
        tl_collection_writes_changed(engine, collection);
    }
    return write;
}

static void detach(struct tl_collection *collection, struct tl_written *written) {
    TL_ASSERT(written->collection == collection);
    tl_heap_remove(&collection->extras->tracker->writes, &written->node);
    written->collection = NULL;
    written->write->open_count--;
}

static void free_write(struct tl_engine *engine, struct tl_write *write) {
    tl_leaving(engine, write);
    tl_tally_remove(&domain_of(engine, write)->transient, bytes_of(write));
    HASH_DEL(engine->writes, write);
    if (write->record.token.number != 0) {
        HASH_DELETE(by_token, engine->writes_by_token, write);
    }
    domain_of(engine, write)->written_count -= write->item_count;
    free(write->record.holder);
    free(write);
}

void tl_writes_free(struct tl_engine *engine) {
    while (engine->writes != NULL) {
        for (size_t i = 0; i < engine->writes->item_count; i++) {
            struct tl_written *written = &engine->writes->items[i];
            if (written->collection != NULL) {
                detach(written->collection, written);
            }
        }
        free_write(engine, engine->writes);
    }
}

void tl_write_finish(struct tl_engine *engine, struct tl_write *write) {
    tl_journal_delete(&engine->journal, &write->row);
    if (write->named != NULL) {
        tl_named_write_end(engine, write->named);
    }
    for (size_t i = 0; i < write->item_count; i++) {
        struct tl_collection *collection = write->items[i].collection;
        if (collection != NULL) {
            detach(collection, &write->items[i]);
            tl_collection_writes_changed(engine, collection);
        }
    }
    free_write(engine, write);
}

/* Takes the collection out of its lowest write, which stays open on any others. */
static void withdraw_lowest(struct tl_engine *engine, struct tl_collection *collection) {
    struct tl_written *written = lowest_written(collection);
    struct tl_write *write = written->write;
    tl_spend(engine, TL_ROW_WORK);
    tl_lost_write_note(engine, collection->domain, &write->record);
    write->record.cut = true;
    detach(collection, written);
    if (write->open_count == 0) {
        tl_write_finish(engine, write);
    } else {
        tl_journal_write(&engine->journal, &write->row);
    }
}

void tl_writes_expire(struct tl_engine *engine, struct tl_collection *collection) {
    const struct tl_write *write;
    while (!tl_slice_is_over(engine) && (write = tl_write_lowest(collection)) != NULL &&
           tl_sub_clamped(engine->served_ns, write->record.served_ns) >
               collection->extras->tracker->timeout_ns) {
        withdraw_lowest(engine, collection);
        tl_collection_writes_changed(engine, collection);
    }
}

/* Its upper stays, so that no one takes these writes for finished. */
bool tl_writes_leave_collection(struct tl_engine *engine, struct tl_collection *collection) {
    while (lowest_written(collection) != NULL && !tl_slice_is_over(engine)) {
        withdraw_lowest(engine, collection);
    }
    return lowest_written(collection) == NULL;
}

bool tl_writes_check_none(struct tl_call *call, const struct tl_collection *collection,
                          const char *or_else) {
    const struct tl_write *write = tl_write_lowest(collection);
    return write == NULL ||
           TL_REFUSE(call, IN_USE,
                     "collection \"%s\" has an open write at %s, by %s; wait for it or FINISH "
                     "WRITE (SHOW WRITES lists all)%s",
                     collection->target.name,
                     tl_domain_printed_fully(call->engine, collection->domain, write->record.first),
                     write->record.holder, or_else);
}
