/* Whatever befalls the file, the history starts afresh at worst, and no query gives a wrong row. */
#include "unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shelf.h"

#define ODD_ONES "SELECT collection, at, lag FROM history.frontiers WHERE lag IN (1, 777, 2001)"
#define FOUND "c 0 1;c 0 777;c 0 2001;"

static struct shelf *filled_shelf(void) {
    struct shelf *shelf = shelf_open(ROOMY);
    shelf->store->pack_rows = 100;
    for (int i = 0; i < 2050; i++) {
        shelf_add_frontier(shelf, "c", i);
    }
    assert_true(shelf_write(shelf));
    return shelf;
}

static void assert_starts_afresh(struct shelf *shelf) {
    shelf_add_frontier(shelf, "new", 1);
    assert_true(shelf_write(shelf));
    assert_string_equal(shelf_ask(shelf, ODD_ONES), "new 0 1;");
    shelf_close(shelf);
}

static off_t size_of(const struct shelf *shelf) {
    struct stat file;
    assert_int_equal(stat(shelf->file.data, &file), 0);
    return file.st_size;
}

/* It dates the change, which could otherwise fall in the same tick as the store's own write. */
static void flip_byte(const struct shelf *shelf, off_t offset) {
    int file = open(shelf->file.data, O_RDWR);
    unsigned char byte = 0;
    assert_int_equal(pread(file, &byte, 1, offset), 1);
    byte ^= 0x55;
    assert_int_equal(pwrite(file, &byte, 1, offset), 1);
    assert_int_equal(futimens(file, (struct timespec[2]){0}), 0);
    close(file);
}

TEST(a_deleted_file_fails_only_the_query_under_way) {
    struct shelf *shelf = filled_shelf();
    struct tl_search *search = shelf_search(shelf, TL_STR(ODD_ONES));
    assert_true(tl_search_step(search, shelf->store));
    assert_int_equal(unlink(shelf->file.data), 0);
    assert_int_equal(rmdir(shelf->directory.data), 0);
    assert_contains(shelf_finish(shelf, search), "it was lost during the query");
    assert_starts_afresh(shelf);
}

TEST(a_truncated_file_starts_afresh) {
    static const off_t sizes[] = {0, 100, 4096, 8192, 12000};
    for (size_t i = 0; i < TL_COUNT(sizes); i++) {
        struct shelf *shelf = filled_shelf();
        assert_int_equal(truncate(shelf->file.data, sizes[i]), 0);
        assert_string_equal(shelf_ask(shelf, ODD_ONES), "");
        assert_starts_afresh(shelf);
    }
}

static _Noreturn void cut_and_read(struct shelf *shelf) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    (void)signal(SIGBUS, SIG_DFL); /* cmocka and ASan catch it */
    tl_file_begin(shelf->store->file, true);
    if (truncate(shelf->file.data, 8192) == 0) {
        tl_file_seek(shelf->store->file, &(uint64_t){0}, UINT64_MAX, &(struct tl_str){0});
    }
    _exit(EXIT_SUCCESS);
}

/* A sector that cannot be read raises the same signal. */
TEST(a_file_cut_in_the_middle_of_its_use_ends_the_process_only_once) {
    struct shelf *shelf = filled_shelf();
    pid_t child = fork();
    if (child == 0) {
        cut_and_read(shelf);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGBUS);
    shelf_reopen(shelf, ROOMY);
    assert_starts_afresh(shelf);
}

TEST(a_flipped_byte_gives_the_right_rows_or_none) {
    enum { PLACES = 30 };
    int noticed = 0;
    for (off_t place = 0; place < PLACES; place++) {
        struct shelf *shelf = filled_shelf();
        off_t offset = size_of(shelf) * place / PLACES;
        flip_byte(shelf, place % 2 == 0 ? offset : offset / 4096 * 4096 + place % 20);
        const char *answer = shelf_ask(shelf, ODD_ONES);
        if (strcmp(answer, FOUND) == 0) {
            shelf_close(shelf);
            continue;
        }
        if (*answer != '\0') {
            assert_contains(answer, "cannot be read: it is damaged");
        }
        noticed++;
        assert_starts_afresh(shelf);
    }
    assert_true(noticed > 0);
}

TEST(a_value_of_another_form_is_damage) {
    const uint64_t keys[] = {TL_KEY_META, tl_store_key(TL_KEY_OPEN_HOLD, 0, 0, 0),
                             tl_store_key(TL_KEY_TAIL, TL_HISTORY_FRONTIERS, 0, 0),
                             tl_store_key(TL_KEY_PACK, TL_HISTORY_FRONTIERS, 0, 0),
                             tl_store_key(TL_KEY_PACK, TL_HISTORY_FRONTIERS, 0, 1)};
    for (size_t i = 0; i < TL_COUNT(keys); i++) {
        struct shelf *shelf = filled_shelf();
        tl_file_begin(shelf->store->file, true);
        tl_file_put(shelf->store->file, keys[i], TL_STR("\x02"));
        assert_true(tl_file_end(shelf->store->file));
        shelf_reopen(shelf, ROOMY);
        assert_string_not_equal(shelf_ask(shelf, ODD_ONES), FOUND);
        assert_starts_afresh(shelf);
    }
}

TEST(a_full_disk_loses_only_the_new_rows) {
    struct shelf *shelf = filled_shelf();
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)size_of(shelf), before.rlim_max}), 0);
    for (int i = 0; i < 2000; i++) {
        shelf_add_frontier(shelf, "lost", i);
    }
    bool written = shelf_write(shelf);
    const char *answer = shelf_ask(shelf, ODD_ONES);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_false(written);
    assert_string_equal(answer, FOUND);
    shelf_add_frontier(shelf, "new", 1);
    assert_true(shelf_write(shelf));
    assert_string_equal(shelf_ask(shelf, ODD_ONES), FOUND "new 0 1;");
    shelf_close(shelf);
}

TEST(a_file_that_cannot_be_opened_says_why_and_is_tried_again) {
    struct shelf *shelf = shelf_open(ROOMY);
    assert_int_equal(mkdir(shelf->file.data, 0700), 0);
    assert_false(shelf_write(shelf));
    assert_contains(shelf_ask(shelf, ODD_ONES), "cannot be read: Is a directory");
    assert_int_equal(rmdir(shelf->file.data), 0);
    shelf->store->retry_at_ns = 0;
    assert_starts_afresh(shelf);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deleted_file_fails_only_the_query_under_way),
        cmocka_unit_test(a_truncated_file_starts_afresh),
        cmocka_unit_test(a_file_cut_in_the_middle_of_its_use_ends_the_process_only_once),
        cmocka_unit_test(a_flipped_byte_gives_the_right_rows_or_none),
        cmocka_unit_test(a_value_of_another_form_is_damage),
        cmocka_unit_test(a_full_disk_loses_only_the_new_rows),
        cmocka_unit_test(a_file_that_cannot_be_opened_says_why_and_is_tried_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
