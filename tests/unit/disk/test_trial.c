#include <lmdb.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/disk/trial.h"
#include "unit.h"

static void forbid_files_and_memory(void) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0});
    setrlimit(RLIMIT_AS, &(struct rlimit){0});
}

/* Whatever opens, maps or allocates may need a lock that another thread held at the fork. */
TEST(the_child_acquires_nothing) {
    char path[] = "trial-XXXXXX";
    int descriptor = mkstemp(path);
    MDB_env *env;
    assert_int_equal(mdb_env_create(&env), 0);
    assert_int_equal(mdb_env_open(env, path, MDB_NOSUBDIR | MDB_NOLOCK, 0600), 0);
    mdb_env_close(env);
    assert_int_equal(pthread_atfork(NULL, NULL, forbid_files_and_memory), 0);

    struct tl_fault fault;
    bool whole_passes = tl_trial_pass(path, "", &fault);
    assert_int_equal(ftruncate(descriptor, lseek(descriptor, 0, SEEK_END) - 1), 0);
    bool cut_passes = tl_trial_pass(path, "", &fault);
    close(descriptor);
    unlink(path);
    assert_true(whole_passes);
    assert_false(cut_passes);
    assert_int_equal(fault.code, TL_FAULT_UNAVAILABLE);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_child_acquires_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
