#include "timeline/catalog/named_write.h"

#include "timeline/catalog/job.h"
#include "timeline/catalog/scope.h"

static struct tl_buf key_of(struct tl_write_name name) {
    struct tl_buf key = {0};
    tl_put_uint(&key, name.domain->label.id);
    tl_put_bytes(&key, name.role);
    tl_put_uint(&key, name.incarnation);
    tl_put_bytes(&key, name.text);
    return key;
}

/* Its key is in the image too. */
static size_t bytes_of(const struct tl_named_write *named) {
    return TL_OBJECT_BYTES + 2 * (size_t)named->hh.keylen;
}

struct tl_named_write *tl_named_write_find(struct tl_engine *engine, struct tl_write_name name) {
    struct tl_buf key = key_of(name);
    struct tl_named_write *named;
    TL_FIND(engine->named_writes, key, named);
    tl_buf_free(&key);
    return named;
}

static struct tl_named_write *add(struct tl_engine *engine, struct tl_write_name name,
                                  int64_t first, uint64_t arguments) {
    struct tl_buf key = key_of(name);
    struct tl_named_write *named = tl_alloc(1, sizeof *named + key.size + 1);
    memcpy(named->key, key.data, key.size);
    named->text = named->key + (key.size - name.text.size);
    named->row.kind = TL_ROW_NAMED_WRITE;
    named->domain = name.domain;
    named->first = first;
    named->arguments = arguments;
    HASH_ADD_KEYPTR(hh, engine->named_writes, named->key, (unsigned)key.size, named);
    LIST_INSERT_HEAD(&name.domain->named_writes, named, in_domain);
    tl_tally_add(&name.domain->tokens, bytes_of(named));
    tl_buf_free(&key);
    return named;
}

static void attach(struct tl_named_write *named, struct tl_write *write) {
    named->phase = TL_PHASE_OPEN;
    named->forgotten_ns = TL_NEVER;
    named->write = write;
    write->named = named;
}

static void remember(struct tl_engine *engine, struct tl_named_write *named,
                     enum tl_write_phase phase, int64_t forgotten_ns) {
    named->phase = phase;
    named->forgotten_ns = forgotten_ns;
    named->write = NULL;
    tl_heap_set(&engine->ended_writes, &named->in_ended, forgotten_ns);
}

struct tl_named_write *tl_named_write_open(struct tl_engine *engine, struct tl_write_name name,
                                           uint64_t arguments, struct tl_write *write) {
    struct tl_named_write *named = add(engine, name, write->record.first, arguments);
    attach(named, write);
    tl_journal_write(&engine->journal, &named->row);
    return named;
}

void tl_named_write_end(struct tl_engine *engine, struct tl_named_write *named) {
    remember(engine, named, named->write->record.cut ? TL_PHASE_LOST : TL_PHASE_FINISHED,
             tl_add_clamped(engine->served_ns, TL_TOKEN_KEPT_NS));
    tl_journal_write(&engine->journal, &named->row);
}

void tl_named_write_free(struct tl_engine *engine, struct tl_named_write *named) {
    tl_tally_remove(&named->domain->tokens, bytes_of(named));
    tl_heap_remove(&engine->ended_writes, &named->in_ended);
    LIST_REMOVE(named, in_domain);
    HASH_DEL(engine->named_writes, named);
    free(named);
}

static void forget(struct tl_engine *engine, struct tl_named_write *named) {
    TL_ASSERT(named->write == NULL);
    tl_spend(engine, TL_FREE_WORK);
    tl_journal_delete(&engine->journal, &named->row);
    tl_named_write_free(engine, named);
}

void tl_named_writes_expire(struct tl_engine *engine) {
    while (tl_heap_least(&engine->ended_writes) < engine->served_ns && !tl_slice_is_over(engine)) {
        forget(engine,
               TL_OWNER(engine->ended_writes.entries[0].node, struct tl_named_write, in_ended));
    }
}

bool tl_named_writes_drop(struct tl_engine *engine, struct tl_domain *domain) {
    struct tl_named_write *named = LIST_FIRST(&domain->named_writes);
    while (named != NULL && !tl_slice_is_over(engine)) {
        struct tl_named_write *next = LIST_NEXT(named, in_domain);
        forget(engine, named);
        named = next;
    }
    return named == NULL;
}

void tl_named_write_write(struct tl_row *row, struct tl_buf *out) {
    const struct tl_named_write *named = TL_OWNER(row, struct tl_named_write, row);
    tl_buf_append(out, named->key, named->hh.keylen);
    tl_put_uint(out, (uint64_t)named->first);
    tl_put_uint(out, named->arguments);
    tl_put_uint(out, named->phase);
    tl_put_int(out, named->forgotten_ns);
}

struct tl_row *tl_named_write_load(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_write_name name = {.domain = tl_get_domain(engine, in)};
    name.role = tl_get_bytes(in);
    name.incarnation = tl_get_uint(in);
    name.text = tl_get_bytes(in);
    int64_t first = tl_get_distance(in);
    uint64_t arguments = tl_get_uint(in);
    enum tl_write_phase phase = (enum tl_write_phase)tl_get_bounded(in, TL_PHASE_LOST);
    int64_t forgotten_ns = tl_get_int(in);
    if (in->failed || name.domain == NULL || phase == TL_PHASE_UNTOLD ||
        tl_named_write_find(engine, name) != NULL) {
        return NULL;
    }
    struct tl_write *write = tl_write_find(engine, name.domain, first);
    if (phase == TL_PHASE_OPEN && (write == NULL || write->named != NULL)) {
        return NULL;
    }
    struct tl_named_write *named = add(engine, name, first, arguments);
    if (phase == TL_PHASE_OPEN) {
        attach(named, write);
    } else {
        remember(engine, named, phase, forgotten_ns);
    }
    return &named->row;
}
