/* What a crash can leave of the marker, on a real file system. tests/e2e/test_copies.py has the
 * ways of copying a directory. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "raft/storage/copy_marker.h"
#include "site.h"
#include "unit.h"

struct path {
    char text[400];
};

static struct path only_marker(const struct site *site) {
    struct path path;
    glob_t found;
    snprintf(path.text, sizeof path.text, "%s/" TL_COPY_MARKER_FOLDER "/*", site->directory);
    assert_int_equal(glob(path.text, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    snprintf(path.text, sizeof path.text, "%s", found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static void commit(struct site *site) {
    assert_null(site->env->write_now(site->env, (struct tl_batch){0}));
}

static bool reopens_as_copy(struct site *site) {
    site_close(site);
    assert_true(site_open(site));
    return site->env->is_copy(site->env);
}

/* As a crash leaves it before the commit that would record it. */
static void make_unrecorded_marker(const struct site *site, uint64_t commits) {
    struct tl_copy_marker marker = {.folder = -1};
    int directory = open(site->directory, O_RDONLY | O_DIRECTORY);
    assert_int_equal(tl_copy_marker_make(&marker, directory, commits), 0);
    tl_copy_marker_close(&marker);
    close(directory);
}

static void a_name_that_lags_is_no_copy_and_catches_up(void **state) {
    struct site *site = *state;
    assert_true(site_open(site));
    struct path early = only_marker(site);
    commit(site);
    commit(site);
    struct path late = only_marker(site);
    assert_string_not_equal(early.text, late.text);
    assert_int_equal(rename(late.text, early.text), 0);
    assert_false(reopens_as_copy(site));
    assert_string_equal(only_marker(site).text, late.text);
}

/* Though the count alone would not show it. */
static void a_copy_laid_over_a_name_that_lags_is_a_copy(void **state) {
    struct site *site = *state;
    assert_true(site_open(site));
    struct path early = only_marker(site);
    commit(site);
    struct path late = only_marker(site);
    assert_int_equal(rename(late.text, early.text), 0);
    assert_int_equal(close(creat(late.text, 0600)), 0);
    assert_true(reopens_as_copy(site));
}

static void a_marker_that_was_never_recorded_changes_no_verdict(void **state) {
    struct site *site = *state;
    assert_true(site_open(site));
    struct path own = only_marker(site);
    make_unrecorded_marker(site, 100);
    assert_false(reopens_as_copy(site));
    assert_string_equal(only_marker(site).text, own.text);

    assert_null(site->env->disown(site->env));
    make_unrecorded_marker(site, 1);
    assert_true(reopens_as_copy(site));
    assert_true(reopens_as_copy(site));
    commit(site);
    assert_false(site->env->is_copy(site->env));
    assert_false(reopens_as_copy(site));
}

/* A new database stands for one of a release without markers. */
static void a_database_without_a_marker_is_a_copy_only_behind_one(void **state) {
    struct site *site = *state;
    assert_true(site_open(site));
    for (uint64_t commits = 0; commits < 2; commits++) {
        struct path commit_marker;
        snprintf(commit_marker.text, sizeof commit_marker.text, "%s/raft.mark", site->directory);
        site_close(site);
        assert_int_equal(
            unlink(only_marker(site).text) | unlink(site->file) | unlink(commit_marker.text), 0);
        make_unrecorded_marker(site, commits);
        assert_int_equal(reopens_as_copy(site), commits > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(a_name_that_lags_is_no_copy_and_catches_up),
        SITE_TEST(a_copy_laid_over_a_name_that_lags_is_a_copy),
        SITE_TEST(a_marker_that_was_never_recorded_changes_no_verdict),
        SITE_TEST(a_database_without_a_marker_is_a_copy_only_behind_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
