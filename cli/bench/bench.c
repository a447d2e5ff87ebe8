/* `tideline bench`: its flags, and the preparation of a run. */
#include "cli/bench/bench.h"

#include "cli/bench/message.h"
#include "cli/connect.h"

enum {
    OPS_MAX = 16,
    CALLS_MAX = 1 << 22,     /* under way at once, on all connections */
    FRONTIERS_MAX = 1 << 24, /* in those calls */
    FRONTIERS_DEFAULT = 1000,
    STATUS_TIMEOUT_MS = 2000,
    SETUP_TIMEOUT_MS = 10000,
};

enum format { FORMAT_TABLE, FORMAT_JSON };

bool tl_bench_open_client(struct tl_bench *bench, struct tl_async **async) {
    const struct tl_client_options *options =
        TL_CLIENT_OPTIONS(.application = "tideline bench", .lease_ms = TL_NO_LEASE,
                          .cluster = bench->cluster_id);
    if (tl_async_open(bench->base, bench->addresses, options, async) != TL_OK) {
        tl_bench_fail(&bench->tally, "%s", tl_last_error()->message);
    }
    return *async != NULL;
}

bool tl_bench_is_stranger(const struct tl_bench *bench, const struct tl_member_status *status) {
    return bench->cluster_id[0] != '\0' && status->cluster != NULL &&
           strcmp(status->cluster, bench->cluster_id) != 0;
}

/* So that it gives up quickly if no node is there. */
static int check_reachable(const struct tl_bench *bench) {
    struct tl_arena arena = {0};
    struct tl_addresses addresses = tl_addresses_split(bench->addresses, &arena);
    struct tl_result *status = NULL;
    for (size_t i = 0; status == NULL && i < addresses.count; i++) {
        tl_status(addresses.items[i], TL_CALL_OPTIONS(.timeout_ms = STATUS_TIMEOUT_MS), &status);
    }
    tl_arena_free(&arena);
    if (status == NULL) {
        return tl_cli_fail("bench", TL_EXIT_UNREACHED,
                           "no node answered (%s): check --connect, and that `tideline serve` is "
                           "running",
                           tl_last_error()->message);
    }
    tl_result_free(status);
    return TL_EXIT_DONE;
}

/* A read that waited would measure the collections' owner. */
static int check_ready(const struct tl_bench *bench, struct tl_client *client) {
    struct tl_buf statement = {0};
    tl_bench_print_set_timeline(&statement, bench);
    enum tl_code code = tl_sql(client, statement.data, NULL, NULL);
    tl_buf_free(&statement);
    bool ready;
    if (code != TL_OK || tl_read(client, bench->collections, bench->collection_count,
                                 TL_CALL_OPTIONS(.no_wait = true), NULL, &ready) != TL_OK) {
        return tl_cli_fail_call("bench");
    }
    return ready ? TL_EXIT_DONE
                 : tl_cli_fail("bench", TL_EXIT_FAILED,
                               "a read of these collections would wait: advance them past the end "
                               "of the run, or close them");
}

/* Waits for a leader, and sees to it that the timeline exists. */
static int prepare(struct tl_bench *bench, struct tl_client *client) {
    if (bench->timeline == NULL) {
        bench->timeline = bench->op->timeline;
    }
    if (bench->op->reads) {
        return check_ready(bench, client);
    }
    bool is_default = strcmp(bench->timeline, bench->op->timeline) == 0;
    for (const char *const *setup = bench->op->setup; is_default && *setup != NULL; setup++) {
        if (tl_sql(client, *setup, NULL, NULL) != TL_OK) {
            return tl_cli_fail_call("bench");
        }
    }
    enum tl_code code = tl_ts(client, bench->timeline, NULL, &bench->start);
    return code == TL_OK ? TL_EXIT_DONE : tl_cli_fail_call("bench");
}

static int connect_and_prepare(struct tl_bench *bench) {
    struct tl_client *client;
    const struct tl_client_options *options =
        TL_CLIENT_OPTIONS(.application = "tideline bench", .lease_ms = TL_NO_LEASE,
                          .timeout_ms = SETUP_TIMEOUT_MS);
    int status = tl_cli_open("bench", bench->addresses, options, &client);
    if (status == TL_EXIT_DONE) {
        status = check_reachable(bench);
    }
    if (status == TL_EXIT_DONE) {
        status = prepare(bench, client);
    }
    if (status == TL_EXIT_DONE) {
        tl_cluster_id(client, bench->cluster_id);
    }
    tl_client_close(client);
    return status;
}

static int run(struct tl_bench *bench, enum format format) {
    int status = connect_and_prepare(bench);
    if (status == TL_EXIT_DONE) {
        bench->base = event_base_new();
        TL_ASSERT(bench->base != NULL);
        if (bench->op->advances) {
            tl_bench_create_collections(bench);
        }
        if (bench->tally.failure[0] == '\0') {
            tl_bench_measure(bench, bench->merge ? tl_bench_drive_library : tl_bench_drive_wire);
        }
        event_base_free(bench->base);
        if (bench->tally.failure[0] != '\0') {
            status = tl_cli_fail("bench", TL_EXIT_FAILED, "%s", bench->tally.failure);
        } else if (format == FORMAT_JSON) {
            tl_bench_print_json(bench);
        } else {
            tl_bench_print_table(bench);
        }
    }
    return status;
}

static int check_usage(const struct tl_bench *bench, bool has_counts) {
    const struct tl_bench_op *op = bench->op;
    if ((uint64_t)bench->connections * bench->pipeline > CALLS_MAX) {
        return tl_cli_fail("bench", TL_EXIT_USAGE,
                           "--connections times --pipeline may be at most %d", CALLS_MAX);
    }
    if (op->reads != (bench->collection_count > 0)) {
        return tl_cli_fail("bench", TL_EXIT_USAGE, "--op %s %s --collections", op->name,
                           op->reads ? "needs" : "takes no");
    }
    const char *stray = (op->advances || op->writes) && bench->timeline != NULL ? "--timeline"
                        : !op->advances && bench->frontiers > 0                 ? "--frontiers"
                        : !op->unique && has_counts                             ? "--counts"
                                                                                : NULL;
    if (stray != NULL) {
        return tl_cli_fail("bench", TL_EXIT_USAGE, "--op %s takes no %s", op->name, stray);
    }
    if ((uint64_t)bench->connections * bench->pipeline * bench->frontiers > FRONTIERS_MAX) {
        return tl_cli_fail("bench", TL_EXIT_USAGE,
                           "--connections times --pipeline times --frontiers may be at most %d",
                           FRONTIERS_MAX);
    }
    if (bench->merge && op->submit == NULL) {
        return tl_cli_fail("bench", TL_EXIT_USAGE,
                           "libtideline merges only ts and next: leave out --merge");
    }
    return TL_EXIT_DONE;
}

int tl_cli_bench(int argc, char **argv) {
    static const char *const formats[] = {[FORMAT_TABLE] = "table", [FORMAT_JSON] = "json", NULL};
    const char *op_names[OPS_MAX + 1] = {0};
    for (size_t i = 0; i < OPS_MAX && tl_bench_op(i) != NULL; i++) {
        op_names[i] = tl_bench_op(i)->name;
    }
    struct tl_bench bench = {.connections = 16, .pipeline = 64, .seconds = 5};
    const char *collection_list = NULL;
    const char *count_list = NULL;
    unsigned op = 0;
    unsigned format = FORMAT_TABLE;
    const struct tl_flag flags[] = {
        tl_flag_connect(&bench.addresses),
        {"connections", .value = "N", .number = &bench.connections, .least = 1, .most = 10000,
         .help = "how many connections to open"},
        {"pipeline", .value = "N", .number = &bench.pipeline, .least = 1, .most = 1000000,
         .help = "calls under way on each connection"},
        {"seconds", .value = "N", .number = &bench.seconds, .least = 1, .most = 1000000,
         .help = "how long to run; Ctrl-C ends it sooner, with its result"},
        {"op", .choice = &op, .choices = op_names,
         .help = "what to call; acquire includes its release, begin is BEGIN, a read and COMMIT, "
                 "count is next on a counter, and write opens a write on bench_writes and then "
                 "finishes it"},
        {"counts", .value = "A,B,C", .text = &count_list,
         .help = "how many timestamps the calls of next, count or write ask for, in turn; by "
                 "default 1"},
        {"frontiers", .value = "N", .number = &bench.frontiers, .least = 1, .most = 100000,
         .help = "collections in each advance, by default 1000; it creates them for each "
                 "connection, in the schemas bench0, bench1 and so on"},
        {"collections", .value = "A,B,C", .text = &collection_list,
         .help = "what read, acquire and begin name; they must be readable without a wait"},
        {"timeline", .value = "NAME", .text = &bench.timeline,
         .help = "by default mz_system; for next bench_ns, a TIMESTAMP(9) domain, and for "
                 "count bench_counter, each created if missing"},
        {"merge", .on = &bench.merge,
         .help = "call through libtideline, which merges calls; otherwise each is a request"},
        {"format", .choice = &format, .choices = formats, .help = "how to print the result"},
    };
    const struct tl_usage usage = {
        "bench",
        "Measures rate and latency, through leader changes too. It fails if a timestamp is out\n"
        "of order, on one connection or in real time across all of them. Its connections go to\n"
        "the leader if --connect names it, and are otherwise spread over the addresses.",
        .flags = flags, .flag_count = TL_COUNT(flags)};
    int status;
    if (!tl_flags_parse(&usage, argc, argv, &status)) {
        return status;
    }
    struct tl_fault fault;
    if (!tl_bench_counts_parse(count_list != NULL ? count_list : "1", &bench.counts, &fault)) {
        return tl_cli_fail("bench", TL_EXIT_USAGE, "--counts %s", fault.message);
    }
    struct tl_arena arena = {0};
    struct tl_addresses names =
        tl_addresses_split(collection_list != NULL ? collection_list : "", &arena);
    bench.collections = names.items;
    bench.collection_count = names.count;
    bench.op = tl_bench_op(op);
    if (bench.op->advances && bench.frontiers == 0) {
        bench.frontiers = FRONTIERS_DEFAULT;
    }
    status = check_usage(&bench, count_list != NULL);
    if (status == TL_EXIT_DONE) {
        status = run(&bench, format);
    }
    tl_arena_free(&arena);
    return status;
}
