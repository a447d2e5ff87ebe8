/* CREATE, ALTER and DROP ROLE, GRANT and REVOKE. */
#include "sql/grammar.h"
#include "timeline/api/columns.h"

/* No error quotes what stands where the password belongs. */
static void parse_password(struct tl_parser *parser, struct tl_request *request) {
    tl_skip(parser, "WITH");
    tl_skip(parser, "LOGIN");
    if (!tl_skip(parser, "PASSWORD") || parser->token.kind != TL_TOKEN_STRING) {
        tl_refuse(parser, parser->token.start, TL_FAULT_SYNTAX_ERROR,
                  "expected PASSWORD, and then the password in single quotes");
    }
    request->password = tl_token_content(parser, parser->token);
    tl_next_token(parser);
    if (parser->token.kind != TL_TOKEN_END && !tl_at(parser, ";")) {
        tl_refuse(parser, parser->token.start, TL_FAULT_SYNTAX_ERROR,
                  "expected the end of the statement after the password: a quote in it is "
                  "written twice");
    }
}

bool tl_parse_role(struct tl_parser *parser, enum tl_request_kind kind,
                   struct tl_request *request) {
    if (!tl_accept(parser, "ROLE") && !tl_skip(parser, "USER")) {
        return false;
    }
    request->ticket.kind = kind;
    request->lenient =
        tl_accept(parser, kind == TL_REQUEST_CREATE_ROLE ? "IF NOT EXISTS" : "IF EXISTS");
    request->name = tl_parse_name(parser, TL_NAME_PLAIN);
    if (kind != TL_REQUEST_DROP_ROLE) {
        parse_password(parser, request);
    } else if (!tl_skip(parser, "CASCADE")) {
        tl_skip(parser, "RESTRICT");
    }
    return true;
}

/* The index of the one that comes next. */
static size_t parse_choice(struct tl_parser *parser, const char *const *choices, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (tl_accept(parser, choices[i])) {
            return i;
        }
    }
    tl_unexpected(parser, NULL);
    return 0;
}

static void parse_privileges(struct tl_parser *parser, struct tl_request *request,
                             const char *preposition) {
    if (tl_accept(parser, "ALL")) {
        tl_skip(parser, "PRIVILEGES");
        request->privileges = TL_MAY_ALL;
    } else {
        do {
            request->privileges |= INT64_C(1) << parse_choice(parser, tl_privilege_names,
                                                              TL_COUNT(tl_privilege_names));
        } while (tl_accept(parser, ","));
    }
    tl_expect(parser, "ON");
    request->scope = (enum tl_grant_scope)parse_choice(parser, tl_grant_scope_names,
                                                       TL_COUNT(tl_grant_scope_names));
    if (request->scope != TL_ON_CLUSTER) {
        request->names = request->scope == TL_ON_COLLECTION ? tl_parse_collections(parser)
                                                            : tl_parse_names(parser, TL_NAME_PLAIN);
    }
    tl_expect(parser, preposition);
    request->name = tl_parse_name(parser, TL_NAME_PLAIN);
}

static void parse_grant(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_GRANT;
    parse_privileges(parser, request, "TO");
}

static void parse_revoke(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_REVOKE;
    parse_privileges(parser, request, "FROM");
}

const struct tl_syntax_group tl_role_syntax = TL_SYNTAX_GROUP(
    "Roles",
    {NULL, NULL, false, "CREATE ROLE r PASSWORD 'p';  ALTER ROLE r PASSWORD 'p';  DROP ROLE r;\n"},
    {"GRANT", parse_grant, false,
     "GRANT ALL|WRITE|ADVANCE|USAGE|HOLD|MANAGE|ADMIN [, ...]\n"
     "    ON CLUSTER|TIME DOMAIN d|COLLECTION a|TIMELINE name TO r;\n"},
    {"REVOKE", parse_revoke, false, "REVOKE ... ON ... FROM r;\n"});
