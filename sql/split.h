/* Finds the statements of a script as it arrives, looking at each byte once. */
#ifndef TL_SQL_SPLIT_H
#define TL_SQL_SPLIT_H

#include "base/str.h"

/* How far a scan has come. Zeroed is the start of a script. */
struct tl_splitter {
    size_t offset;
    size_t start; /* of the statement's first token, once `begun` */
    bool begun;
    bool command;
    bool line_comment;
    size_t comment_depth;
    size_t comment_start;
    char quote; /* the one that is open; or NUL */
};

enum tl_split_kind {
    TL_SPLIT_NOTHING,   /* call again with the same start and more input, if there is any */
    TL_SPLIT_STATEMENT, /* from its first token to its semicolon */
    TL_SPLIT_COMMAND,   /* a line for the shell: a backslash where a statement would start */
};

struct tl_split {
    enum tl_split_kind kind;
    size_t start;
    size_t end;
};

/* Scans on. After a statement or a command, the next call's input starts at its `end`. If the
 * input is the `last` of the script, what is left is a statement even without a semicolon, and so
 * is a comment that was never closed, for the parser to refuse. Empty statements are dropped. */
struct tl_split tl_sql_split(struct tl_splitter *splitter, struct tl_str input, bool last);

/* Whether the input so far ends within a quote or a block comment. */
static inline bool tl_splitter_enclosed(const struct tl_splitter *splitter) {
    return splitter->quote != '\0' || splitter->comment_depth > 0;
}

#endif
