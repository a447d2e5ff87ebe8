/* One client, which makes the call that each line of its input names, and prints the outcome.
 *
 *     puppet LEASE_MS [CLUSTER] */
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "must.h"

static void report(enum tl_code code, int64_t number) {
    if (code == TL_OK) {
        printf("%" PRId64 "\n", number);
    } else {
        printf("%s: %s\n", tl_code_name(code), tl_last_error()->message);
    }
}

static void obey(struct tl_client *client, const char *order, uint64_t *hold) {
    static const char *const held[] = {"held"};
    struct tl_timestamp ts = {0};
    enum tl_code code = TL_OK;
    if (strcmp(order, "cluster") == 0) {
        char id[TL_CLUSTER_ID_SIZE];
        puts(tl_cluster_id(client, id) ? id : "none");
        return;
    }
    if (strcmp(order, "next") == 0) {
        code = tl_next(client, "n", 1, NULL, &ts);
    } else if (strcmp(order, "ts") == 0) {
        code = tl_ts(client, "n", NULL, &ts);
    } else if (strcmp(order, "acquire") == 0) {
        code = tl_acquire(client, held, 1, NULL, &ts, NULL, hold);
    } else if (strcmp(order, "release") == 0) {
        code = tl_release(client, *hold, NULL);
    } else if (strcmp(order, "trusted") == 0) {
        ts.ticks = tl_trusted_ms(client, *hold);
    } else if (strcmp(order, "suspend") == 0) {
        raise(SIGUSR2); /* for tests/shim/suspension.c */
    } else {
        code = tl_sql(client, order, NULL, NULL);
    }
    report(code, ts.ticks);
}

int main(int argc, char **argv) {
    struct tl_client *client;
    MUST(tl_client_open(NULL,
                        TL_CLIENT_OPTIONS(.lease_ms = strtoll(argv[1], NULL, 10),
                                          .cluster = argc > 2 ? argv[2] : NULL),
                        &client));
    setvbuf(stdout, NULL, _IOLBF, 0);
    uint64_t hold = 0;
    char order[256];
    while (fgets(order, sizeof order, stdin) != NULL) {
        order[strcspn(order, "\n")] = '\0';
        obey(client, order, &hold);
    }
    tl_client_close(client);
    return 0;
}
