/* Text to request. */
#ifndef TL_SQL_PARSE_H
#define TL_SQL_PARSE_H

#include "base/mem.h"
#include "timeline/request.h"

/* Parses one statement, with or without its semicolon, into a `request` whose ticket's id, timeout
 * and progress flag are left as they were and whose other fields are zero. The request points
 * into `text` and `arena`. A list of more than `list_max` names is `limit_exceeded`. On failure
 * `fault->position` is the place. */
bool tl_sql_parse(struct tl_str text, size_t list_max, struct tl_arena *arena,
                  struct tl_request *request, struct tl_fault *fault);

#endif
