/* A program of the last release, which test_released_clients.py links with that release's library.
 * Threads take timestamps, create collections and watch `held` all the time, and abort on failure.
 * The main thread makes the call that each line of its input names, and prints the outcome.
 *
 *     released_client ADDRESSES LEASE_MS */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include "must.h"

static const char *const held[] = {"held"};
static struct tl_client *client;
static struct tl_canceller *canceller;
static atomic_bool ending;
static _Atomic int64_t taken, watched;

static void *take(void *unused) {
    while (!ending) {
        struct tl_timestamp ts;
        MUST(tl_next(client, "busy", 1, NULL, &ts));
        MUST(ts.ticks > taken ? TL_OK : TL_ERR_WENT_BACK);
        taken = ts.ticks;
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    }
    return unused;
}

/* The library repeats a statement after `not_leader`, so a wrong one would make a duplicate. */
static void *create(void *unused) {
    for (unsigned number = 0; !ending; number++) {
        char statement[64];
        snprintf(statement, sizeof statement, "CREATE COLLECTION c%u (TIME DOMAIN busy)", number);
        enum tl_code code = tl_sql(client, statement, NULL, NULL);
        MUST(code == TL_ERR_UNAVAILABLE ? TL_OK : code);
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    }
    return unused;
}

static bool on_update(void *unused, const struct tl_result *update) {
    (void)unused;
    MUST(update->frontiers[0].upper.ticks >= watched ? TL_OK : TL_ERR_WENT_BACK);
    watched = update->frontiers[0].upper.ticks;
    return true;
}

static void *watch(void *unused) {
    enum tl_code code =
        tl_watch(client, held, 1, TL_CALL_OPTIONS(.on_update = on_update, .canceller = canceller));
    MUST(ending && code == TL_ERR_CANCELLED ? TL_OK : code);
    return unused;
}

static void on_waiting(void *told, const char *message) {
    (void)message;
    if (!*(bool *)told) {
        *(bool *)told = true;
        puts("waiting");
    }
}

static void obey(const char *order, uint64_t *hold) {
    struct tl_timestamp ts = {0};
    enum tl_code code = TL_OK;
    if (strcmp(order, "next") == 0) {
        code = tl_next(client, "n", 1, NULL, &ts);
    } else if (strcmp(order, "ts") == 0) {
        code = tl_ts(client, NULL, NULL, &ts);
    } else if (strcmp(order, "read") == 0) {
        bool told = false;
        MUST(tl_ts(client, "n", NULL, &ts));
        code = tl_read(client, held, 1,
                       TL_CALL_OPTIONS(.as_of = ts, .on_waiting = on_waiting, .context = &told),
                       &ts, NULL);
    } else if (strcmp(order, "acquire") == 0) {
        code = tl_acquire(client, held, 1, NULL, &ts, NULL, hold);
    } else if (strcmp(order, "release") == 0) {
        code = tl_release(client, *hold, NULL);
    } else if (strcmp(order, "trusted") == 0) {
        ts.ticks = tl_trusted_ms(client, *hold);
    } else if (strcmp(order, "taken") == 0) {
        ts.ticks = taken;
    } else if (strcmp(order, "watched") == 0) {
        ts.ticks = watched;
    } else {
        code = tl_sql(client, order, NULL, NULL);
    }
    if (code == TL_OK) {
        printf("%" PRId64 "\n", ts.ticks);
    } else {
        printf("%s: %s\n", tl_code_name(code), tl_last_error()->message);
    }
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts(tl_library_version());
    MUST(argc == 3 ? TL_OK : TL_ERR_INVALID_ARGUMENT);
    MUST(tl_client_open(argv[1], TL_CLIENT_OPTIONS(.lease_ms = strtoll(argv[2], NULL, 10)),
                        &client));
    canceller = tl_canceller_new();
    pthread_t taker, creator, watcher;
    if (pthread_create(&taker, NULL, take, NULL) != 0 ||
        pthread_create(&creator, NULL, create, NULL) != 0 ||
        pthread_create(&watcher, NULL, watch, NULL) != 0) {
        abort();
    }
    uint64_t hold = 0;
    char order[256];
    while (fgets(order, sizeof order, stdin) != NULL) {
        order[strcspn(order, "\n")] = '\0';
        obey(order, &hold);
    }
    ending = true;
    tl_cancel(canceller);
    pthread_join(taker, NULL);
    pthread_join(creator, NULL);
    pthread_join(watcher, NULL);
    tl_canceller_free(canceller);
    tl_client_close(client);
    return 0;
}
