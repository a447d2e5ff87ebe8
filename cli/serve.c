/* `tideline serve`: its flags. */
#include "cli/connect.h"
#include "cli/daemon.h"
#include "raft/replica.h"

struct node {
    struct tl_daemon daemon;
    const char *peer_list;
};

static bool settle(struct tl_daemon *daemon, const struct tl_parse *parse, struct tl_fault *fault) {
    const struct node *node = TL_OWNER(daemon, struct node, daemon);
    struct tl_config *config = &daemon->config;
    if (config->data_directory == NULL || config->data_directory[0] == '\0') {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "--data DIR is required; for a throwaway node, run 'tideline dev'");
    }
    if (node->peer_list != NULL) {
        struct tl_addresses peers = tl_addresses_split(node->peer_list, &daemon->arena);
        if (peers.count == 0) {
            return TL_FAIL(fault, INVALID_ARGUMENT,
                           "--peers is empty: list the members, or omit it for a cluster of one");
        }
        config->peers = peers.items;
        config->peer_count = peers.count;
    }
    /* Clients read TIDELINE_TLS_CA too, so by itself it does not ask this node for TLS. */
    if (config->tls_cert == NULL && config->tls_key == NULL &&
        tl_daemon_origin(parse, &config->tls_ca) == TL_FLAG_ORIGIN_VARIABLE) {
        config->tls_ca = NULL;
    }
    return true;
}

#define FLAG(field, flag, preset, lowest, highest, meaning) tl_daemon_flag(daemon, &config->field),

int tl_cli_serve(int argc, char **argv) {
    struct node node = {.daemon = tl_daemon_preset()};
    struct tl_daemon *daemon = &node.daemon;
    struct tl_config *config = &daemon->config;
    config->claim_wait_ms = TL_CLAIM_WAIT_MS;
    daemon->password = &config->admin_password;
    daemon->settle = settle;
    const struct tl_flag flags[] = {
        {"config", .value = "FILE", .text = &daemon->config_file,
         .help = "an INI file with a line such as 'data = DIR' for any flag below"},
        tl_daemon_flag(daemon, &daemon->check),
        {"data", .value = "DIR", .text = &config->data_directory,
         .help = "where the node keeps its state; required"},
        {"listen", .value = "HOST:PORT", .text = &config->listen,
         .help = "where it listens for clients and peers"},
        {"advertise", .value = "HOST:PORT", .text = &config->advertise,
         .help = "where they reach it, if that is not where it listens"},
        tl_daemon_flag(daemon, &config->pg),
        {"http", .value = "HOST:PORT", .text = &config->http,
         .help = "where it serves metrics, health checks and the status page"},
        {"join", .value = "A,B,C", .text = &config->join,
         .help = "members of a running cluster, for a new node to join"},
        {"tls-cert", .value = "FILE", .text = &config->tls_cert,
         .help = "its certificate; SIGHUP reads the three files again"},
        tl_daemon_flag(daemon, &config->tls_key),
        {"tls-ca", .value = "FILE", .text = &config->tls_ca,
         .help = "the authority that signs the members' certificates"},
        {"admin-password-file", .value = "FILE", .text = &daemon->password_file, .unabridged = true,
         .help = "holds the password of the role admin; with one, every client must log in"},
        {"admin-password", .value = "TEXT", .text = &config->admin_password, .secret = true,
         .help = "that password itself, which ps shows for a moment: prefer the file"},
        tl_daemon_flag(daemon, &config->no_polling),
        tl_daemon_flag(daemon, &config->insecure),
        {"leader-lease", .on = &config->leader_lease,
         .help = "answer without asking a majority; real-time order then needs clocks' rates "
                 "within 5%"},
        {"peers", .value = "A,B,C", .text = &node.peer_list,
         .help = "all members, this one included; omit for a cluster of one"},
        tl_daemon_flag(daemon, &daemon->log_level),
        tl_daemon_flag(daemon, &daemon->log_format),
        TL_CONFIG_NUMBERS(FLAG)};
    const struct tl_usage usage = {
        "serve",
        "Runs a node until SIGINT or SIGTERM. The same command line restarts it.\n"
        "A flag overrides its variable, such as TIDELINE_LOG_LEVEL, which overrides the file.",
        .flags = flags, .flag_count = TL_COUNT(flags)};
    return tl_daemon_main(daemon, &usage, argc, argv);
}
