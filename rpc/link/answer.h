/* What the leader tells a gateway of one session: a message of the stream from the leader. */
#ifndef TL_RPC_LINK_ANSWER_H
#define TL_RPC_LINK_ANSWER_H

#include "base/codec.h"
#include "timeline/api/reply.h"

/* Each request gets one answer in turn, as it runs. If that is no reply or an interim one, the
 * request waits, and its later answers go by its id. */
struct tl_answer {
    bool in_turn;
    const struct tl_reply *reply; /* or NULL */
    struct tl_session_status status;
};

void tl_answer_put(struct tl_buf *out, const struct tl_answer *answer);

/* What reading needs besides the bytes. The answer borrows only from these two. */
struct tl_answer_reader {
    struct tl_arena arena;
    struct tl_zones zones;
};

/* Resets the arena first. Returns the reply, to be completed, or NULL if the answer has none: its
 * ticket has only the id and `statement`. */
struct tl_reply *tl_answer_get(struct tl_answer_reader *reader, struct tl_reader *in,
                               struct tl_answer *answer);

void tl_fault_put(struct tl_buf *out, const struct tl_fault *fault);
const struct tl_fault *tl_fault_get(struct tl_arena *arena, struct tl_reader *in);

/* Texts that may be NULL. */
void tl_put_text(struct tl_buf *out, const char *text);
char *tl_get_text(struct tl_arena *arena, struct tl_reader *in);

void tl_put_texts(struct tl_buf *out, const char *const *texts, size_t count);
const char *const *tl_get_texts(struct tl_arena *arena, struct tl_reader *in, size_t *count);

#endif
