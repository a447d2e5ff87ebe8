/* An engine with a make-believe log, clock and clients, which tells what happens as a transcript.
 */
#ifndef TL_TESTS_STAGE_H
#define TL_TESTS_STAGE_H

#include "timeline/engine.h"

enum { ACTORS_MAX = 8, ITEMS_MAX = 32, HELD_MAX = 16 };

/* A client, with the copy of its session that a library would keep. */
struct actor {
    char name[16];
    struct tl_session *session;
    uint64_t last_id;
    uint64_t session_id, attempt;
    int64_t lease_ms;
    struct tl_resume_item resume_items[ITEMS_MAX];
    size_t resume_item_count;
    struct held {
        uint64_t needs;
        char *text;
        struct tl_buf resume_items; /* the client gets them only with the reply */
    } held[HELD_MAX];
    size_t held_count;
};

struct stage {
    struct tl_image image;
    struct tl_engine *engine;
    struct tl_moment moment;
    uint64_t committed;
    bool stalled; /* nothing commits */
    struct actor actors[ACTORS_MAX];
    size_t actor_count;
    const struct actor *speaker; /* whose replies need no name in front */
    struct tl_buf transcript;
};

/* At 2030-01-01 00:00:00 UTC. */
void stage_open(struct stage *stage);
void stage_close(struct stage *stage);

struct actor *stage_actor(struct stage *stage, struct tl_str name);

/* Connects the actor if need be. */
void stage_request(struct stage *stage, struct actor *actor, struct tl_request request);
void stage_tell_fault(struct stage *stage, const struct tl_fault *fault);

void stage_disconnect(struct stage *stage, struct actor *actor);

/* Runs what is due, and commits unless the log is stalled. */
void stage_settle(struct stage *stage);
void stage_sleep(struct stage *stage, int64_t duration_ns);

/* A new leader takes over from a snapshot of what is committed. */
void stage_fail_over(struct stage *stage);

/* Runs a statement or a backslash command. Returns false if the script itself is wrong. */
bool stage_command(struct stage *stage, struct actor *actor, struct tl_str line);

#endif
