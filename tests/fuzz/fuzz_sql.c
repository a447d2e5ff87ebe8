/* A script through the splitter, the parser and the engine of a cluster of one. A backslash line
 * changes to the other client and lets time pass: a minute for each of its bytes after the first
 * two. */
#include "input.h"
#include "sql/split.h"
#include "stand.h"

void fuzz(struct tl_str input) {
    struct stand *stand = stand_open_serving();
    size_t turn = 0;
    struct tl_split split;
    while ((split = tl_sql_split(&(struct tl_splitter){0}, input, true)).kind != TL_SPLIT_NOTHING) {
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
