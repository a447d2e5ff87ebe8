/* The rules that more than one file of the grammar uses. Private to sql/. */
#ifndef TL_SQL_GRAMMAR_H
#define TL_SQL_GRAMMAR_H

#include "sql/parser.h"
#include "timeline/api/history_query.h"

/* The quotes that tl_value_begin() opens. Around a name, double quotes are the name's own. */
#define TL_NAME_QUOTES "'"
#define TL_ANY_QUOTES "'\""

/* parse.c: a whole text is these three. The first returns whether it has a statement. */

bool tl_parse_start(struct tl_parser *parser);
void tl_parse_request(struct tl_parser *parser, struct tl_request *request);
void tl_parse_end(struct tl_parser *parser);

/* names.c */

enum tl_name_form {
    TL_NAME_PLAIN,
    TL_NAME_COLLECTION, /* or schema.name */
    TL_NAME_PATTERN,    /* or schema.* too */
};

struct tl_str tl_parse_name(struct tl_parser *parser, enum tl_name_form form);

/* A plain name that may stand in a string. */
struct tl_str tl_parse_name_value(struct tl_parser *parser);

/* One or more, with commas between. Any of them may stand together in a string. */
struct tl_names tl_parse_names(struct tl_parser *parser, enum tl_name_form form);

/* A list of collections, with or without parentheses. */
struct tl_names tl_parse_collections(struct tl_parser *parser);

/* Refuses a name that is empty or too long, and a list of `count` that cannot take another. */
void tl_check_name(struct tl_parser *parser, size_t offset, struct tl_str name);
void tl_check_room(struct tl_parser *parser, size_t count);

/* times.c */

int64_t tl_parse_integer(struct tl_parser *parser);
struct tl_time_expr *tl_parse_time(struct tl_parser *parser);

/* [AFTER t], where a parameter is text, as a token is. */
void tl_parse_after(struct tl_parser *parser, struct tl_request *request);
struct tl_time_type tl_parse_type(struct tl_parser *parser);

/* The value of an option or a setting. Without quotes it runs to the next comma or parenthesis. */
struct tl_time_expr tl_parse_time_value(struct tl_parser *parser);
struct tl_amount tl_parse_amount_value(struct tl_parser *parser);

/* query.c: the outcomes that make it true; or 0 if no comparison comes next. */
int tl_parse_comparison(struct tl_parser *parser);

/* options.c: the list in parentheses of a statement of this kind. */
void tl_parse_options(struct tl_parser *parser, enum tl_request_kind kind,
                      struct tl_options *options);

/* session.c: READ ONLY, ISOLATION LEVEL and the like, none of which changes anything. */
void tl_parse_transaction_modes(struct tl_parser *parser);

/* session.c: the TRANSACTION or WORK that may follow BEGIN, COMMIT or ROLLBACK. */
void tl_skip_transaction_word(struct tl_parser *parser);

/* The parts of tl_sql_grammar. Each stands at the end of the file that reads its statements. */
extern const struct tl_syntax_group tl_timestamp_syntax, tl_setting_syntax, tl_object_syntax,
    tl_transaction_syntax, tl_inspection_syntax, tl_write_syntax, tl_owner_syntax, tl_role_syntax,
    tl_cluster_syntax;

#define TL_SYNTAX_GROUP(title, ...)         \
    {                                       \
        title, (const struct tl_syntax[]) { \
            __VA_ARGS__, {0}                \
        }                                   \
    }

/* roles.c. It follows CREATE, ALTER or DROP, and returns false if no ROLE comes next. */
bool tl_parse_role(struct tl_parser *parser, enum tl_request_kind kind, struct tl_request *request);

/* history.c. The first two stand after SELECT. */
bool tl_at_history_query(const struct tl_parser *parser);
void tl_parse_history_query(struct tl_parser *parser, bool explained, struct tl_request *request);
size_t tl_parse_leaf(struct tl_parser *parser, const struct tl_history_schema *schema);

/* history_where.c */
void tl_parse_where(struct tl_parser *parser, struct tl_history_query *query);

/* owners.c: EPOCH n, if it comes next. */
void tl_parse_epoch(struct tl_parser *parser, struct tl_request *request);

/* cluster.c */
void tl_parse_alter_cluster(struct tl_parser *parser, struct tl_request *request);

/* query.c */
void tl_parse_subscribe(struct tl_parser *parser, struct tl_request *request);

/* pg_catalog.c: whether the whole text asks pg_type for an extension's type by name, as drivers do
 * for hstore. The answer has no rows. */
bool tl_parse_type_lookup(struct tl_parser *parser, struct tl_aside *aside);

#endif
