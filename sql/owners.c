/* CLAIM and UNCLAIM, and the EPOCH that other statements end with. */
#include "sql/grammar.h"

void tl_parse_epoch(struct tl_parser *parser, struct tl_request *request) {
    if (!tl_skip(parser, "EPOCH")) {
        return;
    }
    struct tl_token token = parser->token;
    int64_t epoch = tl_parse_integer(parser);
    bool unbound = token.parameter != 0 && parser->parameters->values == NULL;
    if (epoch < 1 && !unbound) {
        tl_refuse(parser, token.start, TL_FAULT_INVALID_ARGUMENT,
                  "an epoch is the number that CLAIM gave, which is at least 1");
    }
    request->epoch = (uint64_t)epoch;
}

/* Unless a name follows, the word is a name itself. */
static bool skip_kind(struct tl_parser *parser, const char *word) {
    struct tl_token next = tl_peek(parser, parser->token);
    return next.kind != TL_TOKEN_END && next.kind != TL_TOKEN_SYMBOL && tl_skip(parser, word);
}

static void parse_subjects(struct tl_parser *parser, struct tl_request *request) {
    bool holds = !tl_accept(parser, "COLLECTION");
    if (holds) {
        tl_expect(parser, "HOLD");
    }
    for (;;) {
        struct tl_names *list = holds ? &request->holds : &request->names;
        tl_check_room(parser, request->names.count + request->holds.count);
        struct tl_str *items =
            tl_arena_grow(parser->arena, (void *)list->items, list->count, sizeof *items);
        items[list->count++] = tl_parse_name(parser, holds ? TL_NAME_PLAIN : TL_NAME_PATTERN);
        list->items = items;
        if (!tl_accept(parser, ",")) {
            return;
        }
        holds = skip_kind(parser, "HOLD") || (!skip_kind(parser, "COLLECTION") && holds);
    }
}

static void parse_claim(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_CLAIM;
    parse_subjects(parser, request);
}

static void parse_unclaim(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_UNCLAIM;
    parse_subjects(parser, request);
    tl_parse_epoch(parser, request);
}

const struct tl_syntax_group tl_owner_syntax =
    TL_SYNTAX_GROUP("Owners",
                    {"CLAIM", parse_claim, false,
                     "CLAIM COLLECTION a, s.* [, HOLD h];     fence every earlier owner\n"
                     "a statement that changes what is claimed may end with EPOCH n\n"},
                    {"UNCLAIM", parse_unclaim, true, "UNCLAIM COLLECTION a, s.* [, HOLD h];\n"});
