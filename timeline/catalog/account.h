/* Roles, and what each may do. Raft has taken that word, so here a role is an account. */
#ifndef TL_TIMELINE_CATALOG_ACCOUNT_H
#define TL_TIMELINE_CATALOG_ACCOUNT_H

#include "base/codec.h"
#include "timeline/catalog/state.h"

/* It is on a name, whether or not an object has that name. */
struct tl_grant_record {
    UT_hash_handle hh;
    unsigned privileges;
    char key[]; /* the scope as one byte, and then the name with a NUL */
};

struct tl_account {
    struct tl_row row;
    char *name;
    char *verifier;
    uint64_t last_earlier_session; /* the highest id of a session that began before it was made */
    struct tl_grant_record *grants;
    struct tl_tally tally; /* of its sessions */
    UT_hash_handle hh;
};

/* None of these touches the journal. */

struct tl_account *tl_account_add(struct tl_engine *engine, struct tl_str name,
                                  struct tl_str verifier);
void tl_account_free(struct tl_engine *engine, struct tl_account *account);

/* Returns NULL if there is none. */
struct tl_account *tl_account_find(struct tl_engine *engine, struct tl_str name);

/* What is granted on exactly this name, which is empty for the cluster. */
unsigned tl_account_granted(const struct tl_account *account, enum tl_grant_scope scope,
                            struct tl_str name);
void tl_account_set_granted(struct tl_account *account, enum tl_grant_scope scope,
                            struct tl_str name, unsigned privileges);

/* A role's row, without its kind. Loading returns NULL for bytes that are not one. */
void tl_account_write(struct tl_row *row, struct tl_buf *out);
struct tl_row *tl_account_load(struct tl_engine *engine, struct tl_reader *in);

#endif
