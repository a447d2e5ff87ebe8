/* `tideline proxy`: its flags. */
#include "cli/connect.h"
#include "cli/daemon.h"

struct proxy {
    struct tl_daemon daemon;
    const char *node_list;
    const char *cluster;
};

static bool settle(struct tl_daemon *daemon, const struct tl_parse *parse, struct tl_fault *fault) {
    (void)parse;
    const struct proxy *proxy = TL_OWNER(daemon, struct proxy, daemon);
    struct tl_upstream *upstream = &daemon->config.upstream;
    struct tl_addresses nodes =
        tl_addresses_split(proxy->node_list != NULL ? proxy->node_list : "", &daemon->arena);
    upstream->addresses = nodes.items;
    upstream->address_count = nodes.count;
    if (nodes.count == 0) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "--connect A,B,C is required: list the nodes' --listen addresses");
    }
    bool has_user = upstream->user != NULL && upstream->user[0] != '\0';
    if (has_user != (upstream->password != NULL)) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "%s is missing: a login needs both --user and --password-file",
                       has_user ? "--password-file" : "--user");
    }
    return proxy->cluster == NULL ||
           tl_cluster_name_parse(tl_str_of(proxy->cluster), &upstream->cluster, fault);
}

int tl_cli_proxy(int argc, char **argv) {
    struct proxy proxy = {.daemon = tl_daemon_preset()};
    struct tl_daemon *daemon = &proxy.daemon;
    struct tl_config *config = &daemon->config;
    daemon->password = &config->upstream.password;
    daemon->settle = settle;
    const struct tl_flag flags[] = {
        {"config", .value = "FILE", .text = &daemon->config_file,
         .help = "an INI file with a line such as 'connect = A,B,C' for any flag below"},
        tl_daemon_flag(daemon, &daemon->check),
        {"connect", .value = "A,B,C", .text = &proxy.node_list,
         .help = "one or more nodes; required"},
        {"listen", .value = "HOST:PORT", .text = &config->listen,
         .help = "where it listens for clients"},
        tl_daemon_flag(daemon, &config->pg),
        {"http", .value = "HOST:PORT", .text = &config->http,
         .help = "where it serves metrics and health checks"},
        {"user", .value = "ROLE", .text = &config->upstream.user,
         .help = "the role that it logs in as, and that its clients must log in as"},
        {"password-file", .value = "FILE", .text = &daemon->password_file, .unabridged = true,
         .help = "holds that role's password"},
        {"password", .value = "TEXT", .text = daemon->password, .secret = true,
         .help = "that password itself, which ps shows for a moment: prefer the file"},
        {"cluster", .value = "ID", .text = &proxy.cluster, .help = "pass over nodes of any other"},
        {"tls-ca", .value = "FILE", .text = &config->tls_ca,
         .help = "use TLS towards the nodes, and trust this authority"},
        {"tls-cert", .value = "FILE", .text = &config->tls_cert,
         .help =
             "use TLS towards its clients, with this certificate; SIGHUP reads the files again"},
        tl_daemon_flag(daemon, &config->tls_key),
        tl_daemon_flag(daemon, &config->no_polling),
        tl_daemon_flag(daemon, &config->insecure),
        tl_daemon_flag(daemon, &daemon->log_level),
        tl_daemon_flag(daemon, &daemon->log_format),
        tl_daemon_flag(daemon, &config->max_message_bytes),
        tl_daemon_flag(daemon, &config->max_collections_per_call),
        tl_daemon_flag(daemon, &config->max_connections),
        tl_daemon_flag(daemon, &config->max_session_objects),
        tl_daemon_flag(daemon, &config->max_sessions_megabytes)};
    const struct tl_usage usage = {
        "proxy",
        "Takes its clients' requests to a cluster until SIGINT or SIGTERM. They keep their\n"
        "connections whichever node fails.\n"
        "A flag overrides its variable, such as TIDELINE_CONNECT, which overrides the file.",
        .flags = flags, .flag_count = TL_COUNT(flags)};
    return tl_daemon_main(daemon, &usage, argc, argv);
}
