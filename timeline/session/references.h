/* What each name meant when a session first relied on it.
 *
 * Another session may drop an object and make a new one of the same name. A session that has been
 * reading a timeline, reporting a collection's progress or moving a hold must not carry on with
 * the newcomer, which knows nothing of what went before. So it remembers the id of each. */
#ifndef TL_TIMELINE_SESSION_REFERENCES_H
#define TL_TIMELINE_SESSION_REFERENCES_H

#include "timeline/catalog/domain.h"

enum {
    TL_REFERENCES_MAX = 1 << 20,
    TL_REFERENCES_PER_PAGE = 64, /* a page is one item of a leased session's state */
};

/* A map from the hash of a name to an id, in the order of first use. Zeroed is empty. */
struct tl_references {
    struct tl_reference {
        uint64_t name, id;
    } *items;
    uint32_t count, forgotten;
    uint32_t *buckets; /* an item's index + 1, or 0; twice as many as there is room for items */
    uint32_t bucket_count;
    struct tl_reference spared; /* the newcomer that a DROP was last refused for */
};

/* Returns whether that changed the map. Its memory counts towards `tally`. */
bool tl_references_put(struct tl_references *references, struct tl_tally *tally,
                       struct tl_referent object);
void tl_references_free(struct tl_references *references, struct tl_tally *tally);

/* Has the session remember the object. Fails with `unknown_object` if it knew another by that name.
 */
bool tl_refer(struct tl_call *call, struct tl_referent object);

/* A bare LSN has no id, so it counts as being from when its session first used the domain. The
 * first of these notes that, and fails as tl_domain_check_settled() does. The second returns how
 * many forks the domain had had then, and the third makes the session one that came after all of
 * them. */
bool tl_refer_to_forks(struct tl_call *call, const struct tl_domain *domain);
uint32_t tl_session_forks_known(const struct tl_session *session, const struct tl_domain *domain);
void tl_session_accept_forks(struct tl_session *session, const struct tl_domain *domain);

/* For a call that speaks of all time. Fails with `domain_mismatch` if the session has missed a
 * fork. */
bool tl_check_forks_known(struct tl_call *call, const struct tl_domain *domain);

/* As tl_refer(), for a call that names the domain or its global timeline. */
static inline bool tl_refer_to_domain(struct tl_call *call, const struct tl_domain *domain) {
    if (domain->dropping) {
        tl_name_going(call, "time domain", tl_str_of(domain->label.name));
        return false;
    }
    return domain->label.id == TL_BUILT_IN_DOMAIN ||
           (tl_refer(call, tl_domain_referent(domain)) && tl_refer_to_forks(call, domain));
}

/* As tl_refer() without failing, for an object that it has made or found to be there. It keeps to
 * one that it knew before, and half of its room is left for tl_refer(). */
void tl_refer_in_passing(struct tl_call *call, struct tl_referent object);

/* Fails as tl_refer() does, but remembers nothing. */
bool tl_check_not_stale(struct tl_call *call, struct tl_referent object);

/* The same for a DROP, which passes if it is repeated. */
bool tl_check_not_stale_to_drop(struct tl_call *call, struct tl_referent object);

bool tl_session_knows(const struct tl_session *session, struct tl_referent object);

/* The session has itself made, dropped or asked anew for what has this name. */
void tl_forget_name(struct tl_session *session, enum tl_namespace space, struct tl_str name);

/* Writing returns false for a page past the end. Reading adds to what is there. */
bool tl_references_write_page(const struct tl_references *references, uint64_t page,
                              struct tl_buf *out);
void tl_references_read_page(struct tl_session *session, struct tl_reader *in);

/* Notes that every page must be sent to the client of a leased session. */
void tl_references_changed(struct tl_session *session);

#endif
