#include <event2/event.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/host.h"
#include "base/log.h"
#include "cli/connect.h"
#include "cli/secret.h"
#include "cli/settings.h"
#include "node/server/server.h"
#include "raft/replica.h"

/* What the flags fill. */
struct node {
    struct tl_config config;
    const char *config_file;
    const char *password_file;
    const char *peer_list;
    unsigned log_level;
    unsigned log_format;
    bool check;
    struct tl_arena arena;
};

/* Whatever reads a log in JSON gets nothing else. */
static int fail(const struct node *node, bool misused, const struct tl_fault *fault) {
    if (misused && node->log_format == TL_LOG_TEXT) {
        return tl_cli_fail("serve", TL_EXIT_USAGE, "%s", fault->message);
    }
    tl_log(TL_LOG_ERROR, "%s", fault->message);
    return misused ? TL_EXIT_USAGE : TL_EXIT_FAILED;
}

/* ---- Running ---- */

static const int handled_signals[] = {SIGINT, SIGTERM, SIGHUP};
static struct tl_server *_Atomic serving;

static void on_signal(int signal_number) {
    if (signal_number == SIGHUP) {
        tl_server_reload(serving);
    } else {
        tl_server_stop(serving);
    }
}

static void handle_signals(void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < TL_COUNT(handled_signals); i++) {
        sigaction(handled_signals[i], &action, NULL);
    }
}

static sigset_t signal_set(void) {
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < TL_COUNT(handled_signals); i++) {
        sigaddset(&set, handled_signals[i]);
    }
    return set;
}

static void mask_signals(int how) {
    sigset_t set = signal_set();
    pthread_sigmask(how, &set, NULL);
}

/* Waits a second for one of the signals, which must be blocked. */
static bool is_told_to_stop(void) {
    sigset_t set = signal_set();
    int signal_number = sigtimedwait(&set, NULL, &(struct timespec){.tv_sec = 1});
    return signal_number > 0 && signal_number != SIGHUP;
}

/* The TLS files have no flaw but that they are not valid yet. */
static bool is_early(const struct tl_fault *fault) {
    return fault->code == TL_FAULT_TOO_FAR_AHEAD;
}

static void warn_of_wait(const struct tl_fault *fault) {
    tl_log(TL_LOG_WARNING, "%s: the node waits until then, so check this host's clock",
           fault->message);
}

/* Each client takes a descriptor, and the usual soft limit is 1,024. */
static void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void log_for_libevent(int severity, const char *message) {
    tl_log(severity >= EVENT_LOG_WARN ? TL_LOG_WARNING : TL_LOG_DEBUG, "libevent: %s", message);
}

static int serve(const struct node *node) {
    raise_descriptor_limit();
    event_set_log_callback(log_for_libevent);
    /* Only this thread takes the signals, and only while there is a server to tell. */
    mask_signals(SIG_BLOCK);
    handle_signals(on_signal);

    struct tl_fault fault;
    for (bool warned = false;; warned = true) {
        serving = tl_server_open(&node->config, &fault);
        if (serving != NULL || !is_early(&fault)) {
            break;
        }
        if (!warned) {
            warn_of_wait(&fault);
        }
        if (is_told_to_stop()) {
            return TL_EXIT_DONE;
        }
    }
    if (serving == NULL) {
        return fail(node, fault.code == TL_FAULT_INVALID_ARGUMENT, &fault);
    }
    mask_signals(SIG_UNBLOCK);
    bool clean = tl_server_run(serving, &fault);
    /* A thread that the server started since may not block them. */
    handle_signals(SIG_IGN);
    int status = clean ? TL_EXIT_DONE : fail(node, false, &fault);
    tl_server_close(serving);
    return status;
}

/* ---- Settings ---- */

static enum tl_flag_origin origin_of(const struct tl_parse *parse, const char *const *text) {
    size_t i = 0;
    while (parse->usage->flags[i].text != text) {
        i++;
        TL_ASSERT(i < parse->usage->flag_count);
    }
    return parse->origins[i];
}

/* The password and its file are one setting, so the stronger origin wins. */
static bool settle_password(struct node *node, const struct tl_parse *parse,
                            struct tl_fault *fault) {
    const char **password = &node->config.admin_password;
    enum tl_flag_origin of_text = origin_of(parse, password);
    enum tl_flag_origin of_file = origin_of(parse, &node->password_file);
    if (of_file > of_text) {
        return tl_secret_read(node->password_file, &node->arena, password, fault);
    }
    if (of_file == of_text && of_file != TL_FLAG_ORIGIN_DEFAULT) {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "give --admin-password-file or --admin-password, not both");
    }
    node->password_file = NULL;
    if (*password != NULL && **password == '\0') {
        return TL_FAIL(fault, INVALID_ARGUMENT, "--admin-password is empty");
    }
    if (of_text == TL_FLAG_ORIGIN_COMMAND_LINE) {
        tl_log(TL_LOG_WARNING,
               "other users of this host can see --admin-password until the node has read it: "
               "use --admin-password-file");
    }
    return true;
}

/* Turns the flags into the node's configuration. */
static bool settle(struct node *node, const struct tl_parse *parse, struct tl_fault *fault) {
    struct tl_config *config = &node->config;
    if (config->data_directory == NULL || config->data_directory[0] == '\0') {
        return TL_FAIL(fault, INVALID_ARGUMENT,
                       "--data DIR is required; for a throwaway node, run 'tideline dev'");
    }
    if (node->peer_list != NULL) {
        struct tl_addresses peers = tl_addresses_split(node->peer_list, &node->arena);
        if (peers.count == 0) {
            return TL_FAIL(fault, INVALID_ARGUMENT,
                           "--peers is empty: list the members, or omit it for a cluster of one");
        }
        config->peers = peers.items;
        config->peer_count = peers.count;
    }
    /* Clients read TIDELINE_TLS_CA too, so by itself it does not ask this node for TLS. */
    if (config->tls_cert == NULL && config->tls_key == NULL &&
        origin_of(parse, &config->tls_ca) == TL_FLAG_ORIGIN_VARIABLE) {
        config->tls_ca = NULL;
    }
    return settle_password(node, parse, fault);
}

static int configure_and_serve(struct node *node, struct tl_parse *parse) {
    tl_settings_read_variables(parse);
    if (node->config_file != NULL) {
        tl_settings_read_file(parse, node->config_file, &node->arena);
    }
    tl_log_set_level(node->log_level);
    tl_log_set_format(node->log_format);
    tl_settings_check_variables(parse);
    if (parse->failed || !settle(node, parse, &parse->fault)) {
        return fail(node, true, &parse->fault);
    }
    if (!node->check) {
        return serve(node);
    }
    if (!tl_config_check(&node->config, &parse->fault)) {
        if (!is_early(&parse->fault)) {
            return fail(node, true, &parse->fault);
        }
        warn_of_wait(&parse->fault);
    }
    if (node->password_file != NULL) {
        node->config.admin_password = NULL; /* the file is the setting, and this only its text */
    }
    tl_settings_print(parse);
    return TL_EXIT_DONE;
}

#define PRESET(field, flag, preset, lowest, highest, meaning) .field = (preset),
#define FLAG(field, flag, preset, lowest, highest, meaning) \
    {flag, .help = (meaning), .number = &node.config.field, .least = (lowest), .most = (highest)},

int tl_cli_serve(int argc, char **argv) {
    struct node node = {.config = {.listen = TL_DEFAULT_ADDRESS,
                                   .claim_wait_ms = TL_CLAIM_WAIT_MS,
                                   TL_CONFIG_NUMBERS(PRESET)},
                        .log_level = TL_LOG_INFO};
    const struct tl_flag flags[] = {
        {"config", .value = "FILE", .text = &node.config_file,
         .help = "an INI file with a line such as 'data = DIR' for any flag below"},
        {"check", .on = &node.check, .help = "check the settings, print them and exit"},
        {"data", .value = "DIR", .text = &node.config.data_directory,
         .help = "where the node keeps its state; required"},
        {"listen", .value = "HOST:PORT", .text = &node.config.listen,
         .help = "where it listens for clients and peers"},
        {"advertise", .value = "HOST:PORT", .text = &node.config.advertise,
         .help = "where they reach it, if that is not where it listens"},
        {"pg", .value = "HOST:PORT", .text = &node.config.pg,
         .help = "where it listens for PostgreSQL's clients"},
        {"http", .value = "HOST:PORT", .text = &node.config.http,
         .help = "where it serves metrics, health checks and the status page"},
        {"join", .value = "A,B,C", .text = &node.config.join,
         .help = "members of a running cluster, for a new node to join"},
        {"tls-cert", .value = "FILE", .text = &node.config.tls_cert,
         .help = "its certificate; SIGHUP reads the three files again"},
        {"tls-key", .value = "FILE", .text = &node.config.tls_key,
         .help = "that certificate's private key"},
        {"tls-ca", .value = "FILE", .text = &node.config.tls_ca,
         .help = "the authority that signs the members' certificates"},
        {"admin-password-file", .value = "FILE", .text = &node.password_file, .unabridged = true,
         .help = "holds the password of the role admin; with one, every client must log in"},
        {"admin-password", .value = "TEXT", .text = &node.config.admin_password, .secret = true,
         .help = "that password itself, which ps shows for a moment: prefer the file"},
        {"no-polling", .on = &node.config.no_polling,
         .help = "sleep between calls, which saves CPU time and slows each call"},
        {"insecure", .on = &node.config.insecure,
         .help = "listen beyond loopback without TLS and a password"},
        {"peers", .value = "A,B,C", .text = &node.peer_list,
         .help = "all first members, this one included; omit for a cluster of one"},
        {"log-level", .choice = &node.log_level, .choices = tl_log_level_names,
         .help = "the least level that is logged"},
        {"log-format", .choice = &node.log_format, .choices = tl_log_format_names,
         .help = "the form of the log's lines, on standard error"},
        TL_CONFIG_NUMBERS(FLAG)};
    const struct tl_usage usage = {
        "serve",
        "Runs a node until SIGINT or SIGTERM. The same command line restarts it.\n"
        "A flag overrides its variable, such as TIDELINE_LOG_LEVEL, which overrides the file.",
        .flags = flags, .flag_count = TL_COUNT(flags)};
    struct tl_parse parse = {.usage = &usage};
    signal(SIGHUP, SIG_IGN); /* until there is something to reload */
    int status = tl_parse_command_line(&parse, argc, argv) ? configure_and_serve(&node, &parse)
                                                           : TL_EXIT_DONE;
    tl_arena_free(&node.arena);
    return status;
}
