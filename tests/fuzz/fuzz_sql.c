/* A script through the splitter, the parser and the engine of a cluster of one. The splitter must
 * find the same statements however the script arrives. A backslash line changes to the other
 * client and lets time pass: a minute for each of its bytes after the first two. */
#include "input.h"
#include "sql/split.h"
#include "stand.h"

static struct tl_split split_bytewise(struct tl_str script) {
    struct tl_splitter splitter = {0};
    struct tl_split split = {0};
    for (size_t size = 0; split.kind == TL_SPLIT_NOTHING && size <= script.size; size++) {
        split = tl_sql_split(&splitter, (struct tl_str){script.data, size}, size == script.size);
    }
    return split;
}

static struct tl_split split_first(struct tl_str script) {
    struct tl_split whole = tl_sql_split(&(struct tl_splitter){0}, script, true);
    struct tl_split parts = split_bytewise(script);
    TL_ASSERT(whole.kind == parts.kind);
    if (whole.kind != TL_SPLIT_NOTHING) {
        TL_ASSERT(whole.start == parts.start && whole.end == parts.end);
        TL_ASSERT(whole.start < whole.end && whole.end <= script.size);
    }
    return whole;
}

void fuzz(struct tl_str input) {
    struct stand *stand = stand_open_serving();
    size_t turn = 0;
    struct tl_split split;
    while ((split = split_first(input)).kind != TL_SPLIT_NOTHING) {
        struct tl_str text = {input.data + split.start, split.end - split.start};
        if (split.kind == TL_SPLIT_COMMAND) {
            turn++;
            stand_skip(stand, tl_max((int64_t)text.size - 2, 0) * 60 * TL_SECOND_NS);
        } else {
            stand_sql(stand, &stand->clients[turn % STAND_CLIENTS], text);
        }
        input = (struct tl_str){input.data + split.end, input.size - split.end};
    }
    stand_close_serving(stand);
}

/* They are the scripts in statements/. */
void make_seeds(void) {
}
