/* What the word before the cursor could become: keywords, and the names of a cluster's objects. */
#ifndef TL_CLI_SHELL_COMPLETE_H
#define TL_CLI_SHELL_COMPLETE_H

#include <tideline.h>

#include "base/mem.h"

struct tl_completions {
    struct tl_str typed;
    const char **words; /* sorted and distinct; each starts with `typed`, but for its case */
    size_t count;
    struct tl_str addition; /* what all of them go on with */
    struct tl_arena arena;  /* free it */
};

/* `line` ends at the cursor. It is `continued` if its statement began on an earlier line. */
struct tl_completions tl_complete(struct tl_client *client, struct tl_str line, bool continued);

#endif
