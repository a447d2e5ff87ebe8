/* The latest session to have named a write's token that another session began with.
 *
 * A client that gives up a connection repeats or finishes its write through a new one. The first
 * request may still be on its way, in a gateway that is cut off or frozen. If that opened a write
 * afterwards, no one would know to finish it. The latest 1,024 are remembered. */
#ifndef TL_TIMELINE_CATALOG_TOKEN_HEIR_H
#define TL_TIMELINE_CATALOG_TOKEN_HEIR_H

#include "timeline/catalog/write.h"

struct tl_token_heir {
    struct tl_write_token token;
    uint64_t session;
    struct tl_row row;
    UT_hash_handle hh;
};

/* Does nothing for a token of that session's own. */
void tl_token_inherit(struct tl_engine *engine, struct tl_write_token token, uint64_t session);

/* Whether a session that is later than this one has named the token. */
bool tl_token_has_passed_on(struct tl_engine *engine, struct tl_write_token token,
                            uint64_t session);

void tl_token_heir_free(struct tl_engine *engine, struct tl_token_heir *heir);

/* Its row, without its kind. */
void tl_token_heir_write(struct tl_row *row, struct tl_buf *out);
struct tl_row *tl_token_heir_load(struct tl_engine *engine, struct tl_reader *in);

#endif
