/* ALTER CLUSTER and BACKUP. */
#include "sql/grammar.h"

static struct tl_str parse_address(struct tl_parser *parser) {
    struct tl_token token = parser->token;
    if (token.kind != TL_TOKEN_STRING) {
        tl_unexpected(parser, "an address in single quotes");
    }
    struct tl_str address = tl_token_content(parser, token);
    tl_check_name(parser, token.start, address);
    tl_next_token(parser);
    return address;
}

void tl_parse_alter_cluster(struct tl_parser *parser, struct tl_request *request) {
    if (tl_accept(parser, "ADD MEMBER")) {
        request->ticket.kind = TL_REQUEST_ADD_MEMBER;
    } else if (tl_accept(parser, "DROP MEMBER")) {
        request->ticket.kind = TL_REQUEST_DROP_MEMBER;
    } else if (tl_accept(parser, "ACCEPT CLOCK")) {
        request->ticket.kind = TL_REQUEST_ACCEPT_CLOCK;
        return;
    } else {
        request->ticket.kind = TL_REQUEST_TRANSFER_LEADER;
        tl_expect(parser, "TRANSFER LEADER");
        if (!tl_accept(parser, "TO")) {
            return;
        }
    }
    request->name = parse_address(parser);
}

static void parse_backup(struct tl_parser *parser, struct tl_request *request) {
    request->ticket.kind = TL_REQUEST_BACKUP;
    request->offset = tl_accept(parser, "FROM") ? tl_parse_integer(parser) : 0;
}

const struct tl_syntax_group tl_cluster_syntax =
    TL_SYNTAX_GROUP("Cluster",
                    {NULL, NULL, false,
                     "ALTER CLUSTER ADD MEMBER 'address';  ALTER CLUSTER DROP MEMBER 'address';\n"
                     "ALTER CLUSTER TRANSFER LEADER [TO 'address'];\n"
                     "ALTER CLUSTER ACCEPT CLOCK;             believe a step of the wall clocks\n"},
                    {"BACKUP", parse_backup, true,
                     "BACKUP [FROM offset];                   what tideline backup runs\n"});
