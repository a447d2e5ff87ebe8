/* "*", the scope that stands for a whole domain, and where a stored row may have it. */
#include "timeline/catalog/collection.h"
#include "timeline/catalog/domain.h"

/* Last, or the parameters of inline functions above would shadow its `engine`. */
#include "sliced.h"

/* Whether the image loads once the row that the statement adds names "*" in place of `z`. */
static bool loads_widened(const char *existing, const char *statement) {
    open_engine();
    DO("CREATE COLLECTION %s (TIME DOMAIN n, UPPER 2)", existing);
    pass();
    uint32_t slot = image.count;
    DO("%s", statement);
    pass();
    widen_to_group(tl_image_row(&image, slot));
    struct tl_engine *loaded = tl_engine_open(&image, limits, moment);
    bool loads = loaded != NULL;
    if (loads) {
        tl_engine_close(loaded);
    }
    close_engine();
    return loads;
}

TEST(only_a_timelines_row_may_name_the_whole_domain) {
    assert_false(loads_widened("z", "CREATE HOLD h ON (z)"));
    assert_false(loads_widened("z", "CREATE COLLECTION v (TIME DOMAIN n, INPUTS (z))"));
    assert_false(loads_widened("a", "CREATE COLLECTION z (TIME DOMAIN n)"));
    assert_true(loads_widened("z", "CREATE TIMELINE t (TIME DOMAIN n, COLLECTIONS (z))"));
}

TEST(a_hold_may_name_a_schema_but_no_collection_may_be_named_as_one) {
    assert_true(loads_widened("s.z", "CREATE HOLD h ON (s.z)"));
    assert_false(loads_widened("s.a", "CREATE COLLECTION s.z (TIME DOMAIN n)"));
}

TEST(a_domain_lists_its_members_as_a_schema_does) {
    open_engine();
    DO("CREATE COLLECTION s.a (TIME DOMAIN n)");
    const struct tl_collection *only = tl_collection_find(engine, TL_STR("s.a"));
    assert_ptr_equal(tl_group_member(only->schema, 0), only);
    assert_ptr_equal(tl_group_member(&only->domain->everything, 0), only);
    close_engine();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_timelines_row_may_name_the_whole_domain),
        cmocka_unit_test(a_hold_may_name_a_schema_but_no_collection_may_be_named_as_one),
        cmocka_unit_test(a_domain_lists_its_members_as_a_schema_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
