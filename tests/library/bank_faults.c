/* Preloaded into examples/bank by test_bank.py. The variable BANK_FAULT lists what goes wrong:
 *
 *     frozen_write  the process stops itself between opening its first write and making it
 *     frozen_read   it stops itself in its first snapshot, after accounts 0 and 1
 *     untracked     Tideline is not told what a write is for
 *     trusting      a hold is trusted whatever has happened
 *
 * The random numbers are all 1, so each transfer moves 1 from account 1 to account 3. */
#include <dlfcn.h>
#include <lmdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <tideline.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static bool has(const char *fault) {
    const char *faults = getenv("BANK_FAULT");
    return faults != NULL && strstr(faults, fault) != NULL;
}

long random(void) {
    return 1;
}

enum tl_code tl_next_for(struct tl_client *client, const char *timeline, int64_t count,
                         const char *const *collections, size_t collection_count,
                         const struct tl_call_options *options, struct tl_timestamp *first) {
    static int writes;
    enum tl_code code = has("untracked") ? tl_next(client, timeline, count, options, first)
                                         : REAL(tl_next_for)(client, timeline, count, collections,
                                                             collection_count, options, first);
    if (code == TL_OK && has("frozen_write") && ++writes == 1) {
        raise(SIGSTOP);
    }
    return code;
}

int64_t tl_trusted_ms(struct tl_client *client, uint64_t hold) {
    return has("trusting") ? 1 : REAL(tl_trusted_ms)(client, hold);
}

int mdb_txn_begin(MDB_env *env, MDB_txn *parent, unsigned flags, MDB_txn **txn) {
    static int reads;
    if (flags == MDB_RDONLY && has("frozen_read") && ++reads == 3) {
        raise(SIGSTOP);
    }
    return REAL(mdb_txn_begin)(env, parent, flags, txn);
}
