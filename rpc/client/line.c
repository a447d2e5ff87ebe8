/* The timeline names in use, and how many timestamps each can be asked for at once. */
#include "rpc/client/state.h"

enum {
    LINES_KEPT = 4096,
    BUILT_IN_DOMAIN_ID = 1,
    /* Where every timeline starts. A coarse domain refuses that, and so brings it down. */
    MERGE_START = 1000,
    MERGE_LIMIT = 1 << 30,
};

void tl_core_line_init(struct tl_core_line *line) {
    line->merge_max = MERGE_START;
    line->merge_max_found = false;
}

/* Keeps only the lines that a call or a request is using. */
static void sweep(struct tl_core *core) {
    struct tl_core_line *line = core->lines;
    HASH_CLEAR(hh, core->lines);
    while (line != NULL) {
        struct tl_core_line *next = line->hh.next;
        if (line->users > 0) {
            HASH_ADD_KEYPTR(hh, core->lines, line->name, strlen(line->name), line);
        } else {
            free(line->name);
            free(line);
        }
        line = next;
    }
    core->recent_line = NULL;
    core->lines_in_use = HASH_COUNT(core->lines);
}

struct tl_core_line *tl_core_line_of(struct tl_core *core, const char *name) {
    if (name == NULL) {
        return &core->own_line;
    }
    if (core->recent_line != NULL && strcmp(core->recent_line->name, name) == 0) {
        return core->recent_line;
    }
    size_t size = strlen(name);
    struct tl_core_line *line;
    HASH_FIND(hh, core->lines, name, size, line);
    if (line == NULL) {
        if (HASH_COUNT(core->lines) >= LINES_KEPT + 2 * core->lines_in_use) {
            sweep(core);
        }
        line = TL_NEW(struct tl_core_line);
        line->name = tl_copy((struct tl_str){name, size});
        tl_core_line_init(line);
        HASH_ADD_KEYPTR(hh, core->lines, line->name, size, line);
    }
    core->recent_line = line;
    return line;
}

void tl_core_lines_free(struct tl_core *core) {
    sweep(core);
    TL_ASSERT(core->lines == NULL);
}

void tl_core_line_accepted(struct tl_core_line *line, int64_t count, uint32_t domain_id) {
    if (line->floor.domain_id != 0 && line->floor.domain_id != domain_id) {
        tl_core_line_init(line);
    } else if (!line->merge_max_found && domain_id != BUILT_IN_DOMAIN_ID &&
               count > line->merge_max / 2) {
        line->merge_max = tl_min(2 * line->merge_max, MERGE_LIMIT);
    }
}

void tl_core_line_refused(struct tl_core_line *line, int64_t count, bool merged) {
    if (merged) {
        line->merge_max = count / 2;
        line->merge_max_found = true;
    } else if (count <= line->merge_max) {
        tl_core_line_init(line); /* size was not the trouble */
    }
}
