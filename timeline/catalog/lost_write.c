#include "timeline/catalog/lost_write.h"
#include "timeline/catalog/scope.h"

enum { KEPT_PER_DOMAIN = 1024, KEY_SIZE = offsetof(struct tl_lost_write, token) };

struct tl_lost_write *tl_lost_write_find(struct tl_engine *engine, struct tl_domain *domain,
                                         int64_t first) {
    struct tl_lost_write key = {.domain = domain, .first = first};
    struct tl_lost_write *lost;
    HASH_FIND(hh, engine->lost_writes, &key, KEY_SIZE, lost);
    return lost;
}

struct tl_lost_write *tl_lost_write_find_by_token(struct tl_engine *engine,
                                                  struct tl_write_token token) {
    struct tl_lost_write *lost = engine->lost_writes;
    while (lost != NULL &&
           (lost->token.number != token.number || lost->token.session != token.session)) {
        lost = lost->hh.next;
    }
    return lost;
}

static struct tl_lost_write *add(struct tl_engine *engine, struct tl_domain *domain, int64_t first,
                                 struct tl_write_token token) {
    struct tl_lost_write *lost = TL_NEW(struct tl_lost_write);
    *lost = (struct tl_lost_write){
        .domain = domain, .first = first, .token = token, .row.kind = TL_ROW_LOST_WRITE};
    HASH_ADD(hh, engine->lost_writes, domain, KEY_SIZE, lost);
    tl_heap_set(&domain->lost_writes, &lost->in_domain, first);
    return lost;
}

void tl_lost_write_free(struct tl_engine *engine, struct tl_lost_write *lost) {
    HASH_DEL(engine->lost_writes, lost);
    tl_heap_remove(&lost->domain->lost_writes, &lost->in_domain);
    free(lost);
}

static void forget_earliest(struct tl_engine *engine, struct tl_domain *domain) {
    struct tl_lost_write *lost =
        TL_OWNER(domain->lost_writes.entries[0].node, struct tl_lost_write, in_domain);
    domain->lost_through = tl_max(domain->lost_through, lost->first);
    tl_journal_write(&engine->journal, &domain->row);
    tl_journal_delete(&engine->journal, &lost->row);
    tl_lost_write_free(engine, lost);
}

void tl_lost_write_note(struct tl_engine *engine, struct tl_domain *domain,
                        const struct tl_write_record *record) {
    if (tl_lost_write_find(engine, domain, record->first) == NULL) {
        tl_journal_write(&engine->journal, &add(engine, domain, record->first, record->token)->row);
    }
    if (domain->lost_writes.count > KEPT_PER_DOMAIN) {
        forget_earliest(engine, domain);
    }
}

void tl_lost_writes_drop(struct tl_engine *engine, struct tl_domain *domain) {
    while (domain->lost_writes.count > 0) {
        forget_earliest(engine, domain);
    }
}

void tl_lost_write_write(struct tl_row *row, struct tl_buf *out) {
    const struct tl_lost_write *lost = TL_OWNER(row, struct tl_lost_write, row);
    tl_put_uint(out, lost->domain->label.id);
    tl_put_uint(out, (uint64_t)lost->first);
    tl_put_uint(out, lost->token.session);
    tl_put_uint(out, lost->token.number);
}

struct tl_row *tl_lost_write_load(struct tl_engine *engine, struct tl_reader *in) {
    struct tl_domain *domain = tl_get_domain(engine, in);
    int64_t first = tl_get_distance(in);
    struct tl_write_token token = {.session = tl_get_uint(in)};
    token.number = tl_get_uint(in);
    if (in->failed || domain == NULL || tl_lost_write_find(engine, domain, first) != NULL) {
        return NULL;
    }
    return &add(engine, domain, first, token)->row;
}
