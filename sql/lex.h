/* Text to tokens. The lexer keeps no state and allocates nothing: a token is a place. */
#ifndef TL_SQL_LEX_H
#define TL_SQL_LEX_H

#include "base/str.h"

enum { TL_PARAMETERS_MAX = 65535 };

enum tl_token_kind {
    TL_TOKEN_END,
    TL_TOKEN_WORD,      /* a keyword or an unquoted name */
    TL_TOKEN_NUMBER,    /* starts with a digit, and may go on with letters: 42, 1.5s */
    TL_TOKEN_QUOTED,    /* "name", with its quotes */
    TL_TOKEN_STRING,    /* 'text', with its quotes */
    TL_TOKEN_SYMBOL,    /* :: <= >= <> != or any other one character */
    TL_TOKEN_PARAMETER, /* $1. The parser makes it a string once it has checked the number */
    TL_TOKEN_BAD,
};

struct tl_token {
    enum tl_token_kind kind;
    size_t start;
    size_t end;
    const char *problem; /* of a bad one */
    size_t parameter;    /* the n of $n, above TL_PARAMETERS_MAX if it is not valid; or 0 */
};

/* The first token at or after `offset`. Without `comments`, their marks are symbols. */
struct tl_token tl_lex(struct tl_str text, size_t offset, bool comments);

/* A parser looks ahead from one place for each phrase that it tries. So that it does not scan
 * megabytes of blanks or of a string each time, tl_lex_once() remembers the latest long tokens of
 * one text. A short text needs no such memory, and gets NULL. */
struct tl_arena;
struct tl_long_tokens;
struct tl_long_tokens *tl_long_tokens_new(struct tl_arena *arena, struct tl_str text);
struct tl_token tl_lex_once(struct tl_long_tokens *known, struct tl_str text, size_t offset,
                            bool comments);

/* The size of the white space character at `offset`, or 0. That includes Unicode's spaces and the
 * byte-order mark, which come along when statements are pasted or files are joined. */
size_t tl_lex_space(struct tl_str text, size_t offset);

#endif
