/* The cursor that the grammar is written on. Private to sql/.
 *
 * The first failure sticks: from then on every token is the end and nothing is accepted, so a rule
 * reads straight through and the caller checks once.
 *
 * A phrase is keywords and symbols with one space between, such as "IF NOT EXISTS" or "ts ( )".
 * It matches whole or not at all, which is why no keyword needs to be reserved. */
#ifndef TL_SQL_PARSER_H
#define TL_SQL_PARSER_H

#include "sql/driver.h"
#include "sql/lex.h"

enum { TL_EXPECTED_MAX = 24 };

struct tl_parser {
    struct tl_str text;
    struct tl_long_tokens *long_tokens;
    size_t list_max;
    struct tl_arena *arena;
    struct tl_fault *fault;
    const struct tl_parameters *parameters; /* or NULL */
    bool failed;
    struct tl_token token;

    /* What was tried in vain at the furthest token reached. A syntax error lists these. */
    struct tl_token furthest;
    const char *expected[TL_EXPECTED_MAX];
    size_t expected_count;

    struct tl_parser *outer; /* if this one reads the inside of its current token */
};

/* Whether `phrase` comes next. These two leave it out of error messages. */
bool tl_at(const struct tl_parser *parser, const char *phrase);
bool tl_skip(struct tl_parser *parser, const char *phrase);

/* Consumes `phrase` if it comes next. */
bool tl_accept(struct tl_parser *parser, const char *phrase);
void tl_expect(struct tl_parser *parser, const char *phrase);

/* Fails with `invalid_argument` if `phrase` comes next: this version has no `feature`. */
void tl_unsupported(struct tl_parser *parser, const char *phrase, const char *feature);

void tl_next_token(struct tl_parser *parser);
struct tl_token tl_peek(const struct tl_parser *parser, struct tl_token after);

/* The token as it was written; and its content, if it is in quotes. */
struct tl_str tl_token_text(const struct tl_parser *parser, struct tl_token token);
struct tl_str tl_token_content(const struct tl_parser *parser, struct tl_token token);

/* Consumes a string, and returns its content. If none comes next, it fails as wanting `what`. */
struct tl_str tl_expect_string(struct tl_parser *parser, const char *what);

/* If the token is a parameter without a cast, notes that it stands for an integer or a timestamp.
 */
void tl_note_numeric(struct tl_parser *parser, struct tl_token token);

/* Adds `what` ("a name") to the things that could have stood here. */
void tl_note_expected(struct tl_parser *parser, const char *what);

/* Fails with a syntax error: all that was tried here, and `what` unless it is NULL. */
void tl_unexpected(struct tl_parser *parser, const char *what);

void tl_refuse(struct tl_parser *parser, size_t offset, enum tl_fault_code code, const char *format,
               ...) TL_PRINTF(4, 5);

/* Fails at `offset` with what another module has put in the fault. */
void tl_refuse_as_told(struct tl_parser *parser, size_t offset);

/* A value may be quoted or not. Between these two calls the returned parser reads it: `inner` if
 * the next token is in one of `quotes`, and otherwise `parser` itself. Quotes open only once. */
struct tl_parser *tl_value_begin(struct tl_parser *parser, struct tl_parser *inner,
                                 const char *quotes);
void tl_value_end(struct tl_parser *parser, struct tl_parser *value);

#endif
