/* A script through the splitter and the parsers, with no engine. The splitter finds the same
 * statements however the script arrives, a refusal says why, and the leader reads a statement as
 * its gateway did. */
#include "input.h"
#include "rpc/link/request.h"
#include "sql/split.h"

enum { LIST_MAX = 64 };

static struct tl_split split_bytewise(struct tl_str script) {
    struct tl_splitter splitter = {0};
    struct tl_split split = {0};
    for (size_t size = 0; split.kind == TL_SPLIT_NOTHING && size <= script.size; size++) {
        split = tl_sql_split(&splitter, (struct tl_str){script.data, size}, size == script.size);
    }
    return split;
}

static struct tl_split split_first(struct tl_str script) {
    struct tl_split whole = tl_sql_split(&(struct tl_splitter){0}, script, true);
    struct tl_split parts = split_bytewise(script);
    TL_ASSERT(whole.kind == parts.kind);
    if (whole.kind != TL_SPLIT_NOTHING) {
        TL_ASSERT(whole.start == parts.start && whole.end == parts.end);
        TL_ASSERT(whole.start < whole.end && whole.end <= script.size);
    }
    return whole;
}

static void check_refusal(const struct tl_fault *fault) {
    TL_ASSERT(fault->message[0] != '\0' && tl_utf8_valid(tl_str_of(fault->message)));
}

static void check_forwarding(const struct tl_statement *statement) {
    struct tl_buf source = {0};
    tl_source_of_statement(&source, &statement->request, statement);
    struct tl_rpc_decoder decoder;
    tl_rpc_decoder_init(&decoder, (struct tl_frame_limits){0}, LIST_MAX);
    struct tl_decoded decoded = tl_source_decode(&decoder, tl_buf_str(&source));
    TL_ASSERT(decoded.status == TL_DECODED);
    TL_ASSERT(decoded.request->ticket.kind == statement->request.ticket.kind);
    TL_ASSERT(tl_str_equal(decoded.request->name, statement->request.name));
    TL_ASSERT(decoded.request->names.count == statement->request.names.count);
    tl_rpc_decoder_free(&decoder);
    tl_buf_free(&source);
}

static void parse(struct tl_str text) {
    const struct tl_str values[] = {TL_STR("7"), TL_STR("orders"), TL_STR("1h"), TL_STR("16/B3"),
                                    TL_STR("")};
    enum tl_pg_type types[TL_COUNT(values)] = {0};
    const struct tl_parameters described = {TL_COUNT(values), .types = types};
    const struct tl_parameters bound = {TL_COUNT(values), .values = values};
    struct tl_arena arena = {0};
    struct tl_fault fault;
    struct tl_statement statement;
    if (!tl_sql_parse(text, LIST_MAX, &arena, &(struct tl_request){0}, &fault)) {
        check_refusal(&fault);
    }
    TL_ASSERT(tl_sql_count_parameters(text) <= UINT16_MAX);
    if (!tl_sql_parse_statement(text, LIST_MAX, &described, &arena, &statement, &fault)) {
        check_refusal(&fault);
        tl_sql_is_catalog_query(text);
    } else if (!tl_sql_parse_statement(text, LIST_MAX, &bound, &arena, &statement, &fault)) {
        check_refusal(&fault);
    } else if (statement.aside.kind == TL_ASIDE_NONE) {
        check_forwarding(&statement);
    }
    tl_arena_free(&arena);
}

void fuzz(struct tl_str input) {
    struct tl_split split;
    while ((split = split_first(input)).kind != TL_SPLIT_NOTHING) {
        size_t size = split.end - split.start;
        char *text = exact_copy((struct tl_str){input.data + split.start, size});
        parse((struct tl_str){text, size});
        free(text);
        input = tl_str_after(input, split.end);
    }
}

/* Beside the lines of the scripts in statements/. */
void make_seeds(void) {
    static const char *const texts[] = {"SELECT next_ts($1::bigint, $2)",
                                        "SET TIME ZONE 'UTC'",
                                        "DEALLOCATE ALL",
                                        "SELECT pg_catalog.pg_is_in_recovery()",
                                        "COPY (SUBSCRIBE TO $2) TO STDOUT",
                                        "SELECT set_config('application_name', $2, false)",
                                        "SAVEPOINT a"};
    for (size_t i = 0; i < TL_COUNT(texts); i++) {
        save_text_seed(texts[i]);
    }
}
