/* The real disk: LMDB in a locked directory. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "raft/replica.h"
#include "site.h"
#include "unit.h"

enum { PAGE_BYTES = 4096 };

static void put_filled(struct tl_batch *batch, uint64_t key, size_t size) {
    struct tl_buf *value = tl_batch_put(batch, key);
    memset(tl_buf_reserve(value, size), (char)key, size);
    value->size = size;
}

static bool describe(void *context, uint64_t key, struct tl_str value) {
    assert_int_equal(value.data[value.size - 1], (char)key);
    tl_buf_printf(context, "%d:%zu ", (int)key, value.size);
    return true;
}

static void assert_records(struct site *site, uint64_t key, uint64_t last_key,
                           const char *listing) {
    struct tl_buf found = {0};
    tl_buf_printf(&found, "%s", "");
    assert_null(site->env->scan(site->env, key, last_key, describe, &found));
    assert_string_equal(found.data, listing);
    tl_buf_free(&found);
}

static off_t file_bytes(const struct site *site) {
    struct stat file;
    assert_int_equal(stat(site->file, &file), 0);
    return file.st_size;
}

static void batches_apply_in_order_grow_the_map_and_survive(void **state) {
    struct site *site = *state;
    assert_true(site_open(site));
    struct tl_batch batch = {0};
    for (uint64_t key = 254; key < 260; key++) {
        put_filled(&batch, key, 1);
    }
    tl_batch_erase(&batch, 255, 257);
    put_filled(&batch, 256, 5 * MIB);
    site->env->write(site->env, batch);
    AWAIT(site, site->writes == 1);
    assert_records(site, 255, 258, "256:5242880 258:1 ");

    batch = (struct tl_batch){0};
    tl_batch_erase(&batch, 259, UINT64_MAX);
    site->env->write(site->env, batch);
    site_close(site);
    assert_true(site_open(site));
    assert_records(site, 0, UINT64_MAX, "254:1 256:5242880 258:1 ");
}

static void space_is_used_again(void **state) {
    struct site *site = *state;
    assert_true(site_open(site));
    for (uint64_t key = 4; key < 100; key++) {
        struct tl_batch batch = {0};
        put_filled(&batch, key, MIB / 4 + key % 7 * PAGE_BYTES);
        tl_batch_erase(&batch, 0, key - 4);
        assert_null(site->env->write_now(site->env, batch));
    }
    assert_true(file_bytes(site) <= (off_t)(4 * MIB));
}

static long resident_kib(const char *path) {
    FILE *maps = fopen("/proc/self/smaps", "r");
    TL_ASSERT(maps != NULL);
    const char *name = strrchr(path, '/');
    char line[512];
    bool found = false;
    long kib = -1;
    while (kib < 0 && fgets(line, sizeof line, maps) != NULL) {
        found = found || strstr(line, name) != NULL;
        if (found && strncmp(line, "Rss:", 4) == 0) {
            kib = strtol(line + 4, NULL, 10);
        }
    }
    assert_int_equal(fclose(maps), 0);
    assert_true(kib >= 0);
    return kib;
}

static void small_writes_let_go_of_the_pages_they_touch(void **state) {
    struct site *site = *state;
    assert_true(site_open(site));
    bool touched = false;
    bool let_go = false;
    for (uint64_t key = 1; key <= 100 && !let_go; key++) {
        struct tl_batch batch = {0};
        put_filled(&batch, key, 1);
        assert_null(site->env->write_now(site->env, batch));
        long kib = resident_kib(site->file);
        let_go = touched && kib == 0;
        touched = touched || kib > 0;
    }
    assert_true(let_go);
}

/* The check of the pages must pass every shape that LMDB gives a file. */
static void a_sound_file_is_never_refused(void **state) {
    struct site *site = *state;
    unsigned short seed[3] = {1};
    for (int round = 0; round < 20; round++) {
        assert_true(site_open(site));
        for (int write = 0; write < 3; write++) {
            struct tl_batch batch = {0};
            for (long count = nrand48(seed) % 1000; count > 0; count--) {
                long most = nrand48(seed) % 50 == 0 ? 5 * PAGE_BYTES : 600;
                uint64_t key = (uint64_t)nrand48(seed) % 20000;
                put_filled(&batch, key, (size_t)(1 + nrand48(seed) % most));
            }
            uint64_t first = (uint64_t)nrand48(seed) % 20000;
            tl_batch_erase(&batch, round % 20 == 19 ? 0 : first,
                           round % 10 == 9 ? UINT64_MAX : first + 500);
            assert_null(site->env->write_now(site->env, batch));
        }
        site_close(site);
    }
}

static void a_failed_write_is_reported_and_changes_nothing(void **state) {
    struct site *site = *state;
    assert_true(site_open(site));
    struct tl_batch batch = {0};
    put_filled(&batch, 1, 1);
    put_filled(&batch, 2, MIB);
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, before.rlim_max}), 0);
    const char *error = site->env->write_now(site->env, batch);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_contains(error, "too large");
    site_close(site);
    assert_true(site_open(site));
    assert_records(site, 0, UINT64_MAX, "");
}

static void a_directory_admits_one_node(void **state) {
    struct site *site = *state;
    assert_true(site_open(site));
    assert_null(tl_system_open(site->loop, site->directory, &site->fault));
    assert_contains(site->fault.message, "is in use by another node");
    assert_contains(site->fault.message, site->directory);
    assert_null(tl_system_open(site->loop, site->file, &site->fault));
    assert_contains(site->fault.message, "Not a directory");
    site_close(site);
    assert_true(site_open(site));
}

static void fill_and_close(struct site *site) {
    struct tl_buf commit_marker = {0};
    tl_buf_printf(&commit_marker, "%s/raft.mark", site->directory);
    unlink(commit_marker.data);
    tl_buf_free(&commit_marker);
    unlink(site->file);
    assert_true(site_open(site));
    struct tl_batch batch = {0};
    for (uint64_t key = 0; key < 2000; key++) {
        put_filled(&batch, key, 300);
    }
    assert_null(site->env->write_now(site->env, batch));
    site_close(site);
}

static void assert_damaged(struct site *site) {
    assert_false(site_open(site));
    assert_contains(site->fault.message, site->file);
    assert_contains(site->fault.message, "is damaged");
}

static void a_truncated_file_is_refused(void **state) {
    struct site *site = *state;
    fill_and_close(site);
    const off_t sizes[] = {file_bytes(site) - 1, file_bytes(site) / 2, PAGE_BYTES, 1, 0};
    for (size_t i = 0; i < TL_COUNT(sizes); i++) {
        assert_int_equal(truncate(site->file, sizes[i]), 0);
        assert_damaged(site);
    }
}

static void garbage_is_refused(void **state) {
    struct site *site = *state;
    static const off_t first_pages[] = {0, 2, 40};
    static const unsigned char fillers[] = {0x00, 0x01, 0x02, 0x5A, 0xFF};
    for (size_t i = 0; i < TL_COUNT(first_pages) * TL_COUNT(fillers); i++) {
        fill_and_close(site);
        char garbage[20 * PAGE_BYTES];
        memset(garbage, fillers[i % TL_COUNT(fillers)], sizeof garbage);
        int descriptor = open(site->file, O_WRONLY);
        off_t at = first_pages[i / TL_COUNT(fillers)] * PAGE_BYTES;
        assert_int_equal(pwrite(descriptor, garbage, sizeof garbage, at), sizeof garbage);
        close(descriptor);
        assert_damaged(site);
    }
}

static bool append_text(void *context, struct tl_str text) {
    tl_buf_append(context, text.data, text.size);
    return true;
}

static void copy_text(void *context, struct tl_buf *out, size_t size) {
    assert_int_equal(size, SIZE_MAX);
    append_text(out, tl_buf_str(context));
}

static bool replace_text(void *context, struct tl_str text) {
    tl_buf_free(context);
    return append_text(context, text);
}

static bool ready_to_propose(struct tl_replica *replica) {
    tl_replica_run(replica);
    return tl_replica_can_propose(replica);
}

static void a_replica_finds_its_state_again(void **state) {
    struct site *site = *state;
    static const char letters[] = "abcdefghijkl";
    for (size_t i = 0; i < sizeof letters - 1; i++) {
        struct tl_buf text = {0};
        struct tl_machine machine = {&text, append_text, copy_text, replace_text, NULL};
        struct tl_replica_config config = {.address = "127.0.0.1:1", .snapshot_entries = 4};
        assert_true(site_open(site));
        struct tl_replica *replica = tl_replica_open(site->env, &config, machine, &site->fault);
        assert_non_null(replica);
        AWAIT(site, ready_to_propose(replica));
        tl_replica_propose(replica, (struct tl_str){&letters[i], 1});
        AWAIT(site, ready_to_propose(replica));
        assert_true(tl_str_equal(tl_buf_str(&text), (struct tl_str){letters, i + 1}));
        tl_replica_close(replica);
        site_close(site);
        tl_buf_free(&text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SITE_TEST(batches_apply_in_order_grow_the_map_and_survive),
        SITE_TEST(space_is_used_again),
        SITE_TEST(small_writes_let_go_of_the_pages_they_touch),
        SITE_TEST(a_sound_file_is_never_refused),
        SITE_TEST(a_failed_write_is_reported_and_changes_nothing),
        SITE_TEST(a_directory_admits_one_node),
        SITE_TEST(a_truncated_file_is_refused),
        SITE_TEST(garbage_is_refused),
        SITE_TEST(a_replica_finds_its_state_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
