#include "rpc/link/answer.h"
#include "timeline/api/identity.h"
#include "unit.h"

/* Its gateway may be a member that has applied nothing, and so cannot name the cluster itself. */
TEST(a_forwarded_welcome_names_the_cluster) {
    struct tl_identity identity = {.id = 7, .ancestor_count = 1, .ancestors = {5}};
    struct tl_reply welcome = {.shape = TL_SHAPE_WELCOME, .number = 3, .identity = &identity};
    struct tl_buf bytes = {0};
    tl_answer_put(&bytes, &(struct tl_answer){.in_turn = true, .reply = &welcome});

    struct tl_answer_reader reader = {0};
    struct tl_reader in = {.rest = tl_buf_str(&bytes)};
    struct tl_answer answer;
    const struct tl_reply *reply = tl_answer_get(&reader, &in, &answer);
    assert_false(in.failed);
    assert_int_equal(reply->number, 3);
    assert_non_null(reply->identity);
    assert_int_equal(reply->identity->id, 7);
    assert_int_equal(reply->identity->ancestor_count, 1);
    assert_int_equal(reply->identity->ancestors[0], 5);
    tl_arena_free(&reader.arena);
    tl_buf_free(&bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_forwarded_welcome_names_the_cluster)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
