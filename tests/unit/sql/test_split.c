#include "unit.h"

#include "base/buf.h"
#include "sql/split.h"

/* Feeds the script `step` bytes at a time. Statements come out in [], and commands in <>. */
static void split_all(struct tl_str script, size_t step, struct tl_buf *out) {
    struct tl_splitter splitter = {0};
    size_t done = 0;
    size_t arrived = 0;
    tl_buf_printf(out, "%s", "");
    while (arrived < script.size) {
        arrived = script.size - arrived < step ? script.size : arrived + step;
        struct tl_split split;
        do {
            struct tl_str input = {script.data + done, arrived - done};
            split = tl_sql_split(&splitter, input, arrived == script.size);
            if (split.kind != TL_SPLIT_NOTHING) {
                tl_buf_printf(out, split.kind == TL_SPLIT_COMMAND ? "<%.*s>" : "[%.*s]",
                              (int)(split.end - split.start), input.data + split.start);
            }
            done += split.end;
        } while (split.kind != TL_SPLIT_NOTHING);
    }
}

TEST(splits_the_same_however_the_script_arrives) {
    static const struct {
        const char *script;
        const char *resume_items;
    } cases[] = {
        {"a; b;c", "[a;][b;][c]"},
        {"\uFEFF-- x;\r\n\u00A0a\r\n;\r\n ;; /* y */\r\n-- z", "[a\r\n;]"},
        {"-- x\ra;", "[a;]"},
        {"a ';''--' \"/*;\"\"\"; é;", "[a ';''--' \"/*;\"\"\";][é;]"},
        {"a /* ; /* ' */ ; */ - -- ;\n/ *;b", "[a /* ; /* ' */ ; */ - -- ;\n/ *;][b]"},
        {"a;\\format csv -- it's;\r\nb \\q;\\q", "[a;]<\\format csv -- it's;>[b \\q;]<\\q>"},
        {"a; 'b;", "[a;]['b;]"},
        {"a; /* b;", "[a;][/* b;]"},
    };
    for (size_t i = 0; i < TL_COUNT(cases); i++) {
        struct tl_str script = tl_str_of(cases[i].script);
        for (size_t step = 1; step <= script.size; step++) {
            struct tl_buf resume_items = {0};
            split_all(script, step, &resume_items);
            assert_string_equal(resume_items.data, cases[i].resume_items);
            tl_buf_free(&resume_items);
        }
    }
}

TEST(a_statement_comes_out_with_its_semicolon) {
    struct tl_splitter splitter = {0};
    assert_int_equal(tl_sql_split(&splitter, TL_STR("a é"), false).kind, TL_SPLIT_NOTHING);
    assert_int_equal(tl_sql_split(&splitter, TL_STR("a é;"), false).kind, TL_SPLIT_STATEMENT);
}

TEST(scanned_bytes_are_not_read_again) {
    struct tl_splitter splitter = {0};
    assert_int_equal(tl_sql_split(&splitter, TL_STR("a 'b\n"), false).kind, TL_SPLIT_NOTHING);
    assert_true(tl_splitter_enclosed(&splitter));
    assert_int_equal(tl_sql_split(&splitter, TL_STR(";;;;;';"), false).end, 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(splits_the_same_however_the_script_arrives),
        cmocka_unit_test(a_statement_comes_out_with_its_semicolon),
        cmocka_unit_test(scanned_bytes_are_not_read_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
