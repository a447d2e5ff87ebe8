/* Casts to PostgreSQL's types, as in '2026-12-25'::date and $1::bigint, which drivers write
 * unasked. Private to sql/.
 *
 * The cursor takes such a cast as part of the literal or parameter before it, so it may stand
 * wherever a value does. It checks the value, and never changes it. */
#ifndef TL_SQL_CASTS_H
#define TL_SQL_CASTS_H

#include "sql/parser.h"

/* The type that `name` is a word for, or TL_PG_UNSPECIFIED. */
enum tl_pg_type tl_pg_type_named(struct tl_str name);

/* The type of the first cast after `value`, or TL_PG_UNSPECIFIED. */
enum tl_pg_type tl_cast_of(const struct tl_parser *parser, struct tl_token value);

bool tl_is_integer_type(enum tl_pg_type type);

/* The token after `value` and its casts. */
struct tl_token tl_after_casts(const struct tl_parser *parser, struct tl_token value);

/* Refuses the current token, which has a cast, if it is no value of a type that it is cast to. */
void tl_check_casts(struct tl_parser *parser);

/* As tl_duration_parse_signed(), but a minus sign belongs to the days alone, as PostgreSQL has it:
 * psycopg2 writes -5 s as '-1 days 86395.000000 seconds'. */
bool tl_interval_parse(struct tl_str text, int64_t *duration_ns, struct tl_fault *fault);

#endif
