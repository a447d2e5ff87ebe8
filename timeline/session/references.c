#include "timeline/session/references.h"

#include "base/sabotage.h"
#include "timeline/catalog/fork.h"
#include "timeline/catalog/names.h"
#include "timeline/session/session.h"

#define FORGOTTEN UINT64_MAX

static uint64_t hash_of(enum tl_namespace space, struct tl_str name) {
    return tl_hash64(name.data, name.size, tl_hash_number(space));
}

/* The name's bucket, or the empty one where it belongs. */
static uint32_t *bucket_of(const struct tl_references *references, uint64_t name) {
    for (uint64_t at = name;; at++) {
        uint32_t *bucket = &references->buckets[at & (references->bucket_count - 1)];
        if (*bucket == 0 || references->items[*bucket - 1].name == name) {
            return bucket;
        }
    }
}

static struct tl_reference *find(const struct tl_references *references, uint64_t name) {
    uint32_t place = references->count > 0 ? *bucket_of(references, name) : 0;
    return place > 0 ? &references->items[place - 1] : NULL;
}

static void rehash(struct tl_references *references) {
    free(references->buckets);
    references->buckets = tl_alloc(references->bucket_count, sizeof *references->buckets);
    for (uint32_t i = 0; i < references->count; i++) {
        *bucket_of(references, references->items[i].name) = i + 1;
    }
}

static size_t bytes_of(const struct tl_references *references) {
    return references->bucket_count * (sizeof *references->buckets + sizeof *references->items / 2);
}

static struct tl_reference *set(struct tl_references *references, struct tl_tally *tally,
                                struct tl_reference reference) {
    uint32_t place = references->items != NULL ? *bucket_of(references, reference.name) : 0;
    if (place == 0) {
        if (references->items == NULL || 2 * references->count == references->bucket_count) {
            tl_tally_remove(tally, bytes_of(references));
            references->bucket_count = references->count > 0 ? 4 * references->count : 8;
            tl_tally_add(tally, bytes_of(references));
            references->items =
                tl_resize(references->items, references->bucket_count / 2, sizeof reference);
            rehash(references);
        }
        place = *bucket_of(references, reference.name) = ++references->count;
    } else if (references->items[place - 1].id == FORGOTTEN) {
        references->forgotten--;
    }
    references->forgotten += reference.id == FORGOTTEN;
    references->items[place - 1] = reference;
    return &references->items[place - 1];
}

bool tl_references_put(struct tl_references *references, struct tl_tally *tally,
                       struct tl_referent object) {
    struct tl_reference reference = {hash_of(object.space, tl_str_of(object.name)), object.id};
    const struct tl_reference *known = find(references, reference.name);
    bool changes = known == NULL || known->id != object.id;
    set(references, tally, reference);
    return changes;
}

void tl_references_free(struct tl_references *references, struct tl_tally *tally) {
    tl_tally_remove(tally, bytes_of(references));
    free(references->items);
    free(references->buckets);
    *references = (struct tl_references){0};
}

static void remember(struct tl_session *session, struct tl_reference reference) {
    const struct tl_reference *item = set(&session->references, &session->tally, reference);
    uint64_t index = (uint64_t)(item - session->references.items);
    tl_session_changed(session, TL_KEY_FIRST_REFERENCES + index / TL_REFERENCES_PER_PAGE);
}

static bool refuse_newcomer(struct tl_call *call, struct tl_referent object) {
    if (object.space == TL_TIMELINE_NAMES) {
        return TL_REFUSE(
            call, UNKNOWN_OBJECT,
            "the timeline or time domain \"%s\" that this session has used was dropped, and "
            "the new one of that name may be behind it; to go on with that one, run SET timeline = "
            "%s",
            object.name, tl_name_quoted(call->engine, tl_str_of(object.name)));
    }
    return TL_REFUSE(
        call, UNKNOWN_OBJECT,
        "the %s \"%s\" that this session has used was dropped, and what it knows is not "
        "true of the new one of that name; start again in a new session",
        object.space == TL_HOLD_NAMES ? "hold" : "collection", object.name);
}

/* The id that the session has for the object's name; or FORGOTTEN. */
static uint64_t known_id(const struct tl_session *session, struct tl_referent object) {
    const struct tl_reference *known =
        find(&session->references, hash_of(object.space, tl_str_of(object.name)));
    return known != NULL ? known->id : FORGOTTEN;
}

bool tl_session_knows(const struct tl_session *session, struct tl_referent object) {
    return known_id(session, object) == object.id;
}

static bool is_stale(uint64_t known, struct tl_referent object) {
    return known != FORGOTTEN && known != object.id && !TL_SABOTAGED("object_identity");
}

bool tl_check_not_stale(struct tl_call *call, struct tl_referent object) {
    return !is_stale(known_id(call->session, object), object) || refuse_newcomer(call, object);
}

bool tl_check_not_stale_to_drop(struct tl_call *call, struct tl_referent object) {
    struct tl_reference asked = {hash_of(object.space, tl_str_of(object.name)), object.id};
    struct tl_reference *spared = &call->session->references.spared;
    bool repeated = spared->name == asked.name && spared->id == asked.id;
    if (repeated || !is_stale(known_id(call->session, object), object)) {
        return true;
    }
    *spared = asked;
    return TL_REFUSE(call, UNKNOWN_OBJECT,
                     "the \"%s\" that this session has used is gone, and another has its name now; "
                     "to drop that one, repeat the statement",
                     object.name);
}

void tl_refer_in_passing(struct tl_call *call, struct tl_referent object) {
    if (call->session->references.count < TL_REFERENCES_MAX / 2) {
        tl_refer(call, object);
    }
}

bool tl_refer(struct tl_call *call, struct tl_referent object) {
    struct tl_session *session = call->session;
    struct tl_reference reference = {hash_of(object.space, tl_str_of(object.name)), object.id};
    const struct tl_reference *known = find(&session->references, reference.name);
    if (known != NULL && known->id != FORGOTTEN) {
        return !is_stale(known->id, object) || refuse_newcomer(call, object);
    }
    if (known == NULL && session->references.count == TL_REFERENCES_MAX) {
        return TL_REFUSE(call, LIMIT_EXCEEDED,
                         "this session has used %d names of collections, timelines and holds; "
                         "open another",
                         TL_REFERENCES_MAX);
    }
    if (known == NULL && session->references.count >= TL_REFERENCES_PER_PAGE &&
        !tl_budget_check_session(call)) {
        return false;
    }
    /* A failover could undo the object, and give its id to another. */
    session->needs = object.batch > session->needs ? object.batch : session->needs;
    remember(session, reference);
    return true;
}

static struct tl_referent forks_referent(const struct tl_domain *domain) {
    return (struct tl_referent){TL_FORK_NAMES, domain->label.name,
                                (uint64_t)domain->first_id << 32 | tl_fork_count(domain),
                                domain->ceiling.earlier_batch};
}

/* What it knows may be of a dropped domain of that name. */
static bool knows_forks(const struct tl_session *session, const struct tl_domain *domain) {
    uint64_t known = known_id(session, forks_referent(domain));
    return known != FORGOTTEN && known >> 32 == domain->first_id;
}

bool tl_refer_to_forks(struct tl_call *call, const struct tl_domain *domain) {
    if (domain->label.type.kind != TL_KIND_LSN) {
        return true;
    }
    /* The repeat of a restart joins the one that is under way. */
    if (call->request->ticket.kind != TL_REQUEST_RESTART_DOMAIN &&
        !tl_domain_check_settled(call, domain)) {
        return false;
    }
    if (knows_forks(call->session, domain)) {
        return true;
    }
    tl_forget_name(call->session, TL_FORK_NAMES, tl_str_of(domain->label.name));
    return tl_refer(call, forks_referent(domain));
}

uint32_t tl_session_forks_known(const struct tl_session *session, const struct tl_domain *domain) {
    return knows_forks(session, domain) ? (uint32_t)known_id(session, forks_referent(domain))
                                        : tl_fork_count(domain);
}

bool tl_check_forks_known(struct tl_call *call, const struct tl_domain *domain) {
    return domain->forks == NULL ||
           tl_session_forks_known(call->session, domain) == domain->forks->count ||
           TL_REFUSE(call, DOMAIN_MISMATCH,
                     "time domain \"%s\" was restarted at %s after this session first used it; to "
                     "go on in the new history, run SET timeline = %s, or open a new session",
                     domain->label.name, TL_PRINTED(domain, tl_fork_latest(domain)),
                     tl_name_quoted(call->engine, tl_str_of(domain->label.name)));
}

void tl_session_accept_forks(struct tl_session *session, const struct tl_domain *domain) {
    struct tl_referent forks = forks_referent(domain);
    if (!tl_session_knows(session, forks) &&
        (knows_forks(session, domain) || session->references.count < TL_REFERENCES_MAX)) {
        remember(session,
                 (struct tl_reference){hash_of(forks.space, tl_str_of(forks.name)), forks.id});
    }
}

static void drop_forgotten(struct tl_references *references) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < references->count; i++) {
        if (references->items[i].id != FORGOTTEN) {
            references->items[kept++] = references->items[i];
        }
    }
    references->count = kept;
    references->forgotten = 0;
    rehash(references);
}

void tl_forget_name(struct tl_session *session, enum tl_namespace space, struct tl_str name) {
    struct tl_references *references = &session->references;
    struct tl_reference reference = {hash_of(space, name), FORGOTTEN};
    if (find(references, reference.name) == NULL) {
        return;
    }
    remember(session, reference);
    if (references->forgotten > references->bucket_count / 4) {
        tl_references_changed(session);
        drop_forgotten(references);
    }
}

void tl_references_changed(struct tl_session *session) {
    for (uint64_t page = 0; page * TL_REFERENCES_PER_PAGE < session->references.count; page++) {
        tl_session_changed(session, TL_KEY_FIRST_REFERENCES + page);
    }
}

bool tl_references_write_page(const struct tl_references *references, uint64_t page,
                              struct tl_buf *out) {
    uint64_t first = page * TL_REFERENCES_PER_PAGE;
    for (uint64_t i = first; i < references->count && i < first + TL_REFERENCES_PER_PAGE; i++) {
        tl_put_uint(out, references->items[i].name);
        tl_put_uint(out, references->items[i].id + 1); /* so a forgotten one is 0 */
    }
    return first < references->count;
}

void tl_references_read_page(struct tl_session *session, struct tl_reader *in) {
    struct tl_references *references = &session->references;
    while (in->rest.size > 0 && !in->failed) {
        struct tl_reference reference = {.name = tl_get_uint(in)};
        reference.id = tl_get_uint(in) - 1;
        in->failed |= references->count == TL_REFERENCES_MAX;
        if (!in->failed) {
            set(references, &session->tally, reference);
        }
    }
}
