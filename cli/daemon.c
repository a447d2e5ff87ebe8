#include "cli/daemon.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/host.h"
#include "base/log.h"
#include "cli/notify.h"
#include "cli/secret.h"
#include "cli/settings.h"
#include "node/server/server.h"

static const char *noun_of(const struct tl_daemon *daemon) {
    return daemon->password == &daemon->config.admin_password ? "node" : "proxy";
}

/* Whatever reads a log in JSON gets nothing else. */
static int fail(const struct tl_daemon *daemon, const struct tl_parse *parse, bool misused,
                const struct tl_fault *fault) {
    if (misused && daemon->log_format == TL_LOG_TEXT) {
        return tl_cli_fail(parse->usage->command, TL_EXIT_USAGE, "%s", fault->message);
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
        int saved = errno;
        tl_server_stop(serving);
        tl_notify("STOPPING=1");
        errno = saved;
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

static void warn_of_wait(const struct tl_daemon *daemon, const struct tl_fault *fault) {
    tl_log(TL_LOG_WARNING, "%s: the %s waits until then, so check this host's clock",
           fault->message, noun_of(daemon));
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

static int serve(const struct tl_daemon *daemon, const struct tl_parse *parse) {
    raise_descriptor_limit();
    event_set_log_callback(log_for_libevent);
    /* Only this thread takes the signals, and only while there is a server to tell. */
    mask_signals(SIG_BLOCK);
    handle_signals(on_signal);
    tl_notify_open();

    struct tl_fault fault;
    for (bool warned = false;; warned = true) {
        serving = tl_server_open(&daemon->config, &fault);
        if (serving != NULL || !is_early(&fault)) {
            break;
        }
        if (!warned) {
            warn_of_wait(daemon, &fault);
            tl_notify("STATUS=Waiting until its certificates are valid");
        }
        if (is_told_to_stop()) {
            return TL_EXIT_DONE;
        }
    }
    if (serving == NULL) {
        return fail(daemon, parse, fault.code == TL_FAULT_INVALID_ARGUMENT, &fault);
    }
    /* It waits for no leader, since the nodes that must elect one may be started only after it. */
    if (!tl_notify("READY=1\nSTATUS=")) {
        tl_log(TL_LOG_WARNING, "cannot tell NOTIFY_SOCKET that this %s is ready: %s",
               noun_of(daemon), strerror(errno));
    }
    mask_signals(SIG_UNBLOCK);
    bool clean = tl_server_run(serving, &fault);
    /* A thread that the server started since may not block them. */
    handle_signals(SIG_IGN);
    int status = clean ? TL_EXIT_DONE : fail(daemon, parse, false, &fault);
    tl_server_close(serving);
    return status;
}

/* ---- Settings ---- */

static size_t index_of(const struct tl_parse *parse, const char *const *text) {
    size_t i = 0;
    while (parse->usage->flags[i].text != text) {
        i++;
        TL_ASSERT(i < parse->usage->flag_count);
    }
    return i;
}

enum tl_flag_origin tl_daemon_origin(const struct tl_parse *parse, const char *const *text) {
    return parse->origins[index_of(parse, text)];
}

/* The password and its file are one setting, so the stronger origin wins. */
static bool settle_password(struct tl_daemon *daemon, const struct tl_parse *parse,
                            struct tl_fault *fault) {
    const char **password = daemon->password;
    const char *flag = parse->usage->flags[index_of(parse, password)].name;
    enum tl_flag_origin of_text = tl_daemon_origin(parse, password);
    enum tl_flag_origin of_file = tl_daemon_origin(parse, &daemon->password_file);
    if (of_file > of_text) {
        return tl_secret_read(daemon->password_file, &daemon->arena, password, fault);
    }
    if (of_file == of_text && of_file != TL_FLAG_ORIGIN_DEFAULT) {
        return TL_FAIL(fault, INVALID_ARGUMENT, "give --%s-file or --%s, not both", flag, flag);
    }
    daemon->password_file = NULL;
    if (*password != NULL && **password == '\0') {
        return TL_FAIL(fault, INVALID_ARGUMENT, "--%s is empty", flag);
    }
    if (of_text == TL_FLAG_ORIGIN_COMMAND_LINE) {
        tl_log(TL_LOG_WARNING,
               "other users of this host can see --%s until the %s has read it: use --%s-file",
               flag, noun_of(daemon), flag);
    }
    return true;
}

static int configure_and_serve(struct tl_daemon *daemon, struct tl_parse *parse) {
    tl_settings_read_variables(parse);
    if (daemon->config_file != NULL) {
        tl_settings_read_file(parse, daemon->config_file, &daemon->arena);
    }
    tl_log_set_level(daemon->log_level);
    tl_log_set_format(daemon->log_format);
    tl_settings_check_variables(parse);
    if (parse->failed || !settle_password(daemon, parse, &parse->fault) ||
        !daemon->settle(daemon, parse, &parse->fault)) {
        return fail(daemon, parse, true, &parse->fault);
    }
    if (!daemon->check) {
        return serve(daemon, parse);
    }
    if (!tl_config_check(&daemon->config, &parse->fault)) {
        if (!is_early(&parse->fault)) {
            return fail(daemon, parse, true, &parse->fault);
        }
        warn_of_wait(daemon, &parse->fault);
    }
    if (daemon->password_file != NULL) {
        *daemon->password = NULL; /* the file is the setting, and this only its text */
    }
    tl_settings_print(parse);
    return TL_EXIT_DONE;
}

struct tl_daemon tl_daemon_preset(void) {
    return (struct tl_daemon){
        .config = tl_config_with_defaults((struct tl_config){.listen = TL_DEFAULT_ADDRESS}),
        .log_level = TL_LOG_INFO};
}

#define FLAG(field, flag, preset, lowest, highest, meaning) \
    {flag, .help = (meaning), .number = &config->field, .least = (lowest), .most = (highest)},

struct tl_flag tl_daemon_flag(struct tl_daemon *daemon, const void *field) {
    struct tl_config *config = &daemon->config;
    const struct tl_flag flags[] = {
        {"check", .on = &daemon->check, .help = "check the settings, print them and exit"},
        {"pg", .value = "HOST:PORT", .text = &config->pg,
         .help = "where it listens for PostgreSQL's clients"},
        {"tls-key", .value = "FILE", .text = &config->tls_key,
         .help = "that certificate's private key"},
        {"no-polling", .on = &config->no_polling,
         .help = "sleep between calls, which saves CPU time and slows each call"},
        {"insecure", .on = &config->insecure,
         .help = "listen beyond loopback without TLS and a password"},
        {"log-level", .choice = &daemon->log_level, .choices = tl_log_level_names,
         .help = "the least level that is logged"},
        {"log-format", .choice = &daemon->log_format, .choices = tl_log_format_names,
         .help = "the form of the log's lines, on standard error"},
        TL_CONFIG_NUMBERS(FLAG)};
    const struct tl_flag *flag = flags;
    while (field != flag->on && field != flag->text && field != flag->number &&
           field != flag->choice) {
        flag++;
        TL_ASSERT(flag < flags + TL_COUNT(flags));
    }
    return *flag;
}

int tl_daemon_main(struct tl_daemon *daemon, const struct tl_usage *usage, int argc, char **argv) {
    struct tl_parse parse = {.usage = usage};
    signal(SIGHUP, SIG_IGN); /* until there is something to reload */
    int status = tl_parse_command_line(&parse, argc, argv) ? configure_and_serve(daemon, &parse)
                                                           : TL_EXIT_DONE;
    tl_arena_free(&daemon->arena);
    return status;
}
