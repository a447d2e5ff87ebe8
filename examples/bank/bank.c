/* A bank on a multi-version store, with Tideline deciding when to write, read and collect. Each
 * process has one role, and prints a line for each round. docs/mvcc-store.md is the guide. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tideline.h>
#include <unistd.h>

#include "store.h"

enum { ACCOUNTS = 10, OPENING_BALANCE = 100, LEASE_MS = 2000, TIMEOUT_MS = 2000 };

/* Of the time domain, and so of its global timeline, and of the one collection. */
static const char *name = "bank";
static struct tl_client *client;
static struct store store;
static volatile sig_atomic_t stopping;

/* False after an outage, which a later round may outlast. Any other error ends the process. */
static bool ok(enum tl_code code) {
    if (code != TL_OK && code != TL_ERR_UNREACHABLE && code != TL_ERR_UNAVAILABLE &&
        code != TL_ERR_TIMEOUT) {
        fprintf(stderr, "bank: %s: %s\n", tl_last_error()->name, tl_last_error()->message);
        exit(1);
    }
    return code == TL_OK;
}

static uint64_t below(uint64_t limit) {
    return (uint64_t)random() % limit;
}

static void move_money(struct row *accounts, void *context) {
    int64_t *amount = context;
    *amount = (int64_t)below((uint64_t)accounts[0].value + 1);
    accounts[0].value -= *amount;
    accounts[1].value += *amount;
}

static bool transfer(void) {
    uint64_t from = below(ACCOUNTS), to = (from + 1 + below(ACCOUNTS - 1)) % ACCOUNTS;
    struct row accounts[] = {{.key = from}, {.key = to}};
    int64_t amount;

    /* From here until tl_finish(), reads at or above `ts` wait. */
    struct tl_timestamp ts;
    if (!ok(tl_next_for(client, name, 1, &name, 1, NULL, &ts))) {
        return false;
    }
    enum store_outcome outcome = store_update(&store, ts.ticks, accounts, 2, move_money, &amount);
    /* Written or refused, it must be finished. After an outage, the library goes on trying. */
    ok(tl_finish(client, ts, NULL));

    if (outcome == STORE_WRITTEN) {
        printf("moved %" PRId64 " %" PRIu64 " %" PRIu64 " %" PRId64 "\n", ts.ticks, from, to,
               amount);
    } else {
        const char *words[] = {
            [STORE_CONFLICT] = "conflict", [STORE_FENCED] = "fenced", [STORE_FULL] = "full"};
        printf("%s %" PRId64 "\n", words[outcome], ts.ticks);
    }
    return true;
}

static bool take_snapshot(void) {
    /* This waits for the open writes at or below `ts`, and keeps `since` from passing it. */
    struct tl_timestamp ts;
    uint64_t hold;
    enum tl_code code = tl_acquire(client, &name, 1, NULL, &ts, NULL, &hold);
    if (code == TL_ERR_HOLD_LOST || !ok(code)) {
        return false;
    }
    int64_t balances[ACCOUNTS];
    for (uint64_t account = 0; account < ACCOUNTS; account++) {
        balances[account] = store_get(&store, account, ts.ticks);
    }
    /* Asked after the reads: if the hold stands now, it stood throughout. */
    bool trusted = tl_trusted_ms(client, hold) > 0;
    (void)tl_release(client, hold, NULL); /* gives the hold up, whatever it returns */

    printf("%s %" PRId64, trusted ? "snapshot" : "discarded", ts.ticks);
    for (size_t account = 0; trusted && account < ACCOUNTS; account++) {
        printf(" %" PRId64, balances[account]);
    }
    putchar('\n');
    return true;
}

/* An orphan's writer may be only slow, so the store must refuse it before readers pass it. */
static bool finish_orphans(void) {
    enum { TS = 0, DOMAIN = 1, STATE = 5 };
    uint32_t domain_id;
    struct tl_result *writes;
    if (!ok(tl_find_domain(client, name, NULL, &domain_id)) ||
        !ok(tl_sql(client, "SHOW WRITES", NULL, &writes))) {
        return false;
    }
    bool finished = true;
    for (size_t i = 0; finished && i < writes->rows->row_count; i++) {
        const struct tl_datum *row = &writes->rows->values[i * writes->rows->column_count];
        if (strcmp(row[DOMAIN].text, name) == 0 && strcmp(row[STATE].text, "orphaned") == 0) {
            struct tl_timestamp ts = {domain_id, row[TS].integer};
            store_fence(&store, ts.ticks);
            finished = ok(tl_finish(client, ts, NULL));
        }
    }
    tl_result_free(writes);
    return finished;
}

static bool collect(void) {
    struct tl_result *result;
    if (!finish_orphans() || !ok(tl_frontiers(client, &name, 1, NULL, &result))) {
        return false;
    }
    int64_t since = result->frontiers[0].since.ticks;
    tl_result_free(result);
    printf("collected %" PRId64 " %zu\n", since, store_collect(&store, since));
    return true;
}

static bool define(void) {
    char domain[256], collection[256];
    snprintf(domain, sizeof domain, "CREATE TIME DOMAIN IF NOT EXISTS %s (TYPE COUNTER)", name);
    snprintf(collection, sizeof collection,
             "CREATE COLLECTION IF NOT EXISTS %s (TIME DOMAIN %s, UPPER AUTO, RETAIN HISTORY 0)",
             name, name);
    /* A domain of that name that is no counter is refused as a duplicate, and serves as well. */
    enum tl_code code = tl_sql(client, domain, NULL, NULL);
    return (code == TL_ERR_DUPLICATE_OBJECT || ok(code)) &&
           ok(tl_sql(client, collection, NULL, NULL));
}

static void stop(int signal_number) {
    stopping = signal_number;
}

static const struct role {
    const char *name;
    bool (*round)(void);
    unsigned pause_us;
} roles[] = {
    {"write", transfer, 1000}, {"read", take_snapshot, 10000}, {"collect", collect, 100000}};

static int usage(void) {
    fputs("usage: bank [-s] [-n NAME] write|read|collect FOLDER\n"
          "  -n  the time domain and the collection: up to 63 of a-z and _ (default: bank)\n"
          "  -s  one round for each line of input\n"
          "TIDELINE_CONNECT has the cluster's addresses.\n",
          stderr);
    return 2;
}

int main(int argc, char **argv) {
    bool stepping = false;
    for (int flag; (flag = getopt(argc, argv, "sn:")) != -1;) {
        if (flag == 's') {
            stepping = true;
        } else if (flag == 'n' && strlen(optarg) < 64 &&
                   !optarg[strspn(optarg, "abcdefghijklmnopqrstuvwxyz_")]) {
            name = optarg;
        } else {
            return usage();
        }
    }
    const struct role *role = NULL;
    for (size_t i = 0; argc - optind == 2 && i < sizeof roles / sizeof *roles; i++) {
        role = strcmp(argv[optind], roles[i].name) == 0 ? &roles[i] : role;
    }
    if (role == NULL) {
        return usage();
    }
    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    setvbuf(stdout, NULL, _IOLBF, 0);
    srandom((unsigned)getpid());

    store_open(&store, argv[optind + 1], ACCOUNTS, OPENING_BALANCE);
    ok(tl_client_open(
        NULL,
        TL_CLIENT_OPTIONS(.application = "bank", .lease_ms = LEASE_MS, .timeout_ms = TIMEOUT_MS),
        &client));
    bool defined = false;
    for (char line[80]; !stopping && (!stepping || fgets(line, sizeof line, stdin));) {
        defined = defined || define();
        if (!defined || !role->round()) {
            printf("failed %s\n", tl_last_error()->name);
        }
        usleep(stepping ? 0 : role->pause_us);
    }
    tl_client_close(client);
    store_close(&store);
    return 0;
}
