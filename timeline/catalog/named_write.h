/* Writes under a token of text, which a client may send again from any session.
 *
 * The token outlasts its write, so that a late repeat opens no second one. A token that is a number
 * (write.h) does not: libtideline and the gateways give one to every write, and never repeat a call
 * whose answer has been passed on. */
#ifndef TL_TIMELINE_CATALOG_NAMED_WRITE_H
#define TL_TIMELINE_CATALOG_NAMED_WRITE_H

#include "base/codec.h"
#include "timeline/catalog/write.h"

enum { TL_TOKEN_SIZE_MAX = 255 };

/* Of served time, from the end of the write. */
#define TL_TOKEN_KEPT_NS (600 * TL_SECOND_NS)

struct tl_write_name {
    struct tl_domain *domain;
    struct tl_str role;   /* empty without logins */
    uint64_t incarnation; /* tells the role from an earlier one of its name */
    struct tl_str text;
};

struct tl_named_write {
    struct tl_row row;
    struct tl_domain *domain;
    int64_t first;
    uint64_t arguments; /* a hash of those of the call that opened it */
    enum tl_write_phase phase;
    struct tl_write *write; /* until it ends */
    int64_t forgotten_ns;   /* by served time; TL_NEVER until it ends */
    struct tl_heap_node in_ended;
    LIST_ENTRY(tl_named_write) in_domain;
    UT_hash_handle hh;
    const char *text; /* the end of `key` */
    char key[];       /* its name, as its row starts with it */
};

/* Returns NULL if there is none. */
struct tl_named_write *tl_named_write_find(struct tl_engine *engine, struct tl_write_name name);

/* Names a write that has just been opened, and logs that. */
struct tl_named_write *tl_named_write_open(struct tl_engine *engine, struct tl_write_name name,
                                           uint64_t arguments, struct tl_write *write);

/* Call before its write is freed. */
void tl_named_write_end(struct tl_engine *engine, struct tl_named_write *named);

/* One that has left a collection unfinished is lost, though it may be open on others. */
static inline enum tl_write_phase tl_named_write_phase(const struct tl_named_write *named) {
    return named->write != NULL && named->write->record.cut ? TL_PHASE_LOST : named->phase;
}

/* These forget those whose time is up, and all of a domain that has no open write. They stop at the
 * end of the slice. The second returns whether it is done. */
void tl_named_writes_expire(struct tl_engine *engine);
bool tl_named_writes_drop(struct tl_engine *engine, struct tl_domain *domain);

/* Touches no journal. */
void tl_named_write_free(struct tl_engine *engine, struct tl_named_write *named);

/* Its row, without its kind. */
void tl_named_write_write(struct tl_row *row, struct tl_buf *out);
struct tl_row *tl_named_write_load(struct tl_engine *engine, struct tl_reader *in);

#endif
