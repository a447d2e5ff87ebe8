/* Calls a cluster through libtideline until standard input ends, and prints a line for each
 * operation, in the terms of history/op.go:
 *
 *     PROCESS KIND ARG START END VALUE CODE
 *
 * Several threads share one client, so that their calls merge, while another takes holds on it. */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <tideline.h>
#include <time.h>
#include <unistd.h>

enum { CALLERS = 4, LOOKS_PER_HOLD = 12, LOOK_EVERY_US = 100000, MILLISECOND_NS = 1000000 };

struct process {
    struct tl_client *client;
    const char *timeline;
    const char *collection;
    useconds_t pause_us;
    int id;
};

struct op {
    const char *kind;
    int64_t arg;
    int64_t start_ns;
    int64_t end_ns;
    struct tl_timestamp value;
    enum tl_code code;
};

static atomic_bool stopping;

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 * MILLISECOND_NS + now.tv_nsec;
}

static void print(const struct process *process, struct op op) {
    printf("%d %s %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %s\n", process->id, op.kind,
           op.arg, op.start_ns, op.end_ns, op.value.ticks, tl_code_name(op.code));
}

static void *call_oracle(void *context) {
    const struct process *process = context;
    struct tl_timestamp latest = {0};
    for (unsigned turn = (unsigned)process->id; !stopping; turn++) {
        struct op op = {.start_ns = now_ns()};
        if (turn % 8 == 0 && latest.domain_id != 0) {
            op.kind = "finalize";
            op.arg = latest.ticks += 5;
            op.code = tl_finalize(process->client, process->timeline, latest, NULL);
        } else if (turn % 3 == 0) {
            op.kind = "next";
            op.arg = 1 + turn % 5;
            op.code = tl_next(process->client, process->timeline, op.arg, NULL, &op.value);
        } else {
            op.kind = "ts";
            op.code = tl_ts(process->client, process->timeline, NULL, &op.value);
        }
        op.end_ns = now_ns();
        latest = op.value;
        print(process, op);
        /* Waking on a common beat gives the library calls to merge. */
        usleep(process->pause_us - (useconds_t)(now_ns() / 1000 % process->pause_us));
    }
    return NULL;
}

/* The hold is promised for as long as the library says to trust it, or until it is released. */
static void keep_hold(const struct process *process, uint64_t hold, struct tl_timestamp ts) {
    struct op op = {.kind = "session-hold", .start_ns = now_ns(), .value = ts};
    for (int look = 0; look < LOOKS_PER_HOLD && !stopping; look++) {
        int64_t asked_ns = now_ns();
        int64_t trusted_ms = tl_trusted_ms(process->client, hold);
        if (trusted_ms > 0) {
            op.end_ns = asked_ns + trusted_ms * MILLISECOND_NS;
        }
        usleep(LOOK_EVERY_US);
    }
    int64_t released_ns = now_ns();
    if (tl_release(process->client, hold, NULL) == TL_ERR_HOLD_LOST && now_ns() < op.end_ns) {
        op.code = TL_ERR_HOLD_LOST;
    }
    op.end_ns = op.end_ns < released_ns ? op.end_ns : released_ns;
    if (op.end_ns > 0) {
        print(process, op);
    }
}

static void *take_holds(void *context) {
    const struct process *process = context;
    while (!stopping) {
        struct op op = {.kind = "read", .start_ns = now_ns()};
        uint64_t hold;
        op.code =
            tl_acquire(process->client, &process->collection, 1, NULL, &op.value, NULL, &hold);
        op.end_ns = now_ns();
        print(process, op);
        if (op.code == TL_OK) {
            keep_hold(process, hold, op.value);
        }
    }
    return NULL;
}

int main(int argc, char **argv) {
    long pause_us = argc == 5 ? strtol(argv[4], NULL, 10) : 0;
    if (pause_us <= 0) {
        fprintf(stderr, "Usage: driver ADDRESSES TIMELINE COLLECTION PAUSE_US\n");
        return 2;
    }
    struct tl_client *client;
    if (tl_client_open(argv[1], TL_CLIENT_OPTIONS(.timeout_ms = 2000, .lease_ms = 3000), &client) !=
        TL_OK) {
        fprintf(stderr, "driver: %s\n", tl_last_error()->message);
        return 1;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct process processes[CALLERS + 1];
    pthread_t threads[CALLERS + 1];
    for (int i = 0; i <= CALLERS; i++) {
        processes[i] = (struct process){client, argv[2], argv[3], (useconds_t)pause_us, i};
        if (pthread_create(&threads[i], NULL, i < CALLERS ? call_oracle : take_holds,
                           &processes[i]) != 0) {
            fprintf(stderr, "driver: cannot start a thread\n");
            abort();
        }
    }
    while (getchar() != EOF) {
    }
    stopping = true;
    for (int i = 0; i <= CALLERS; i++) {
        pthread_join(threads[i], NULL);
    }
    tl_client_close(client);
    return 0;
}
