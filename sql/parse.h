/* Text to request. */
#ifndef TL_SQL_PARSE_H
#define TL_SQL_PARSE_H

#include "base/mem.h"
#include "timeline/api/request.h"

/* Parses one statement, with or without its semicolon, into a `request` whose ticket's id, timeout
 * and progress flag are left as they were and whose other fields are zero. The request points
 * into `text` and `arena`. A list of more than `list_max` names is `limit_exceeded`. On failure
 * `fault->position` is the place, and the kind is the one that the parser had come to, or PING. */
bool tl_sql_parse(struct tl_str text, size_t list_max, struct tl_arena *arena,
                  struct tl_request *request, struct tl_fault *fault);

struct tl_parser;

/* The statements that begin with the same keywords. */
struct tl_syntax {
    const char *start; /* or NULL for statements that another entry's function reads */
    void (*parse)(struct tl_parser *parser, struct tl_request *request); /* reads on from there */
    bool unlisted;        /* a synonym, or not for people: left out of error messages */
    const char *synopsis; /* its lines in the shell's help */
};

struct tl_syntax_group {
    const char *title;
    const struct tl_syntax *entries; /* up to one without a synopsis */
};

/* Every statement, in the order that a syntax error lists them. NULL ends it. */
extern const struct tl_syntax_group *const tl_sql_grammar[];

#endif
