#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "base/host.h"
#include "cli/flags.h"
#include "node/server.h"

static struct tl_server *_Atomic serving;

static void stop_serving(int signal_number) {
    (void)signal_number;
    tl_server_stop(serving);
}

/* Each client takes a descriptor, and the usual soft limit is 1,024. */
static void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static int serve(const struct tl_config *config) {
    /* Only this thread takes the signals, and only while there is a server to stop. */
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    struct sigaction action = {.sa_handler = stop_serving, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);

    struct tl_fault fault;
    serving = tl_server_open(config, &fault);
    if (serving == NULL) {
        int status = fault.code == TL_FAULT_INVALID_ARGUMENT ? TL_EXIT_USAGE : TL_EXIT_FAILED;
        return tl_cli_fail("serve", status, "%s", fault.message);
    }
    pthread_sigmask(SIG_UNBLOCK, &stops, NULL);
    bool clean = tl_server_run(serving, &fault);
    /* A thread that the server started since may not block them. */
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    int status = clean ? TL_EXIT_DONE : tl_cli_fail("serve", TL_EXIT_FAILED, "%s", fault.message);
    tl_server_close(serving);
    return status;
}

#define PRESET(field, flag, preset, lowest, highest, meaning) .field = (preset),
#define FLAG(field, flag, preset, lowest, highest, meaning) \
    {flag, .help = (meaning), .number = &config.field, .least = (lowest), .most = (highest)},

int tl_cli_serve(int argc, char **argv) {
    struct tl_config config = {.listen = TL_DEFAULT_ADDRESS, TL_CONFIG_NUMBERS(PRESET)};
    const char *peer_list = NULL;
    const struct tl_flag flags[] = {
        {"data", .value = "DIR", .text = &config.data_directory,
         .help = "where the node keeps its state; required"},
        {"listen", .value = "HOST:PORT", .text = &config.listen,
         .help = "where it listens for clients and peers"},
        {"advertise", .value = "HOST:PORT", .text = &config.advertise,
         .help = "where they reach it, if that is not where it listens"},
        {"pg", .value = "HOST:PORT", .text = &config.pg,
         .help = "where it listens for PostgreSQL's clients"},
        {"http", .value = "HOST:PORT", .text = &config.http,
         .help = "where it serves metrics, health checks and the status page"},
        {"join", .value = "A,B,C", .text = &config.join,
         .help = "members of a running cluster, for a new node to join"},
        {"tls-cert", .value = "FILE", .text = &config.tls_cert,
         .help = "its certificate; SIGHUP reads the three files again"},
        {"tls-key", .value = "FILE", .text = &config.tls_key,
         .help = "that certificate's private key"},
        {"tls-ca", .value = "FILE", .text = &config.tls_ca,
         .help = "the authority that signs the members' certificates"},
        {"admin-password", .value = "TEXT", .text = &config.admin_password,
         .help = "the password of the role admin; with it, every client must log in"},
        {"insecure", .on = &config.insecure,
         .help = "listen beyond loopback without TLS and a password"},
        {"peers", .value = "A,B,C", .text = &peer_list,
         .help = "all first members, this one included; omit for a cluster of one"},
        TL_CONFIG_NUMBERS(FLAG)};
    const struct tl_usage usage = {
        "serve", "Runs a node until SIGINT or SIGTERM. The same command line restarts it.",
        .flags = flags, .flag_count = TL_COUNT(flags)};
    int status;
    if (!tl_flags_parse(&usage, argc, argv, &status)) {
        return status;
    }
    if (config.data_directory == NULL || config.data_directory[0] == '\0') {
        return tl_cli_fail("serve", TL_EXIT_USAGE,
                           "--data DIR is required; for a throwaway node, run 'tideline dev'");
    }
    struct tl_arena arena = {0};
    struct tl_addresses peers = tl_addresses_split(peer_list != NULL ? peer_list : "", &arena);
    if (peer_list != NULL && peers.count == 0) {
        return tl_cli_fail("serve", TL_EXIT_USAGE,
                           "--peers is empty: list the members, or omit it for a cluster of one");
    }
    config.peers = peers.items;
    config.peer_count = peers.count;
    raise_descriptor_limit();
    status = serve(&config);
    tl_arena_free(&arena);
    return status;
}
