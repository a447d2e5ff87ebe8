#include <errno.h>
#include <ftw.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "base/log.h"
#include "base/thread.h"
#include "cli/shell/shell.h"
#include "cli/shell/signals.h"
#include "node/server/server.h"

/* Another process can take a port between its choice and its use, so there are several tries. */
enum { NODES_MAX = 7, OPEN_TRIES = 5, WALK_DESCRIPTORS = 8 };

struct node {
    struct tl_config config;
    struct tl_server *server;
    pthread_t thread;
    bool running;
    bool failed;
};

struct cluster {
    struct tl_arena arena;
    uint32_t size;
    const char *directory;
    const char *addresses[NODES_MAX];
    struct node nodes[NODES_MAX];
};

static bool make_directory(struct cluster *cluster, struct tl_fault *fault) {
    const char *parent = getenv("TMPDIR");
    parent = parent != NULL && parent[0] != '\0' ? parent : "/tmp";
    char *path = (char *)tl_arena_format(&cluster->arena, "%s/tideline-dev-XXXXXX", parent);
    cluster->directory = mkdtemp(path);
    return cluster->directory != NULL ||
           TL_FAIL(fault, UNAVAILABLE, "cannot make a directory in %s: %s; set TMPDIR to another",
                   parent, strerror(errno));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

/* Every socket stays bound until all ports are chosen, so that they differ. */
static bool choose_addresses(struct cluster *cluster, struct tl_fault *fault) {
    int sockets[NODES_MAX];
    size_t count = 0;
    bool chosen = true;
    for (; count < cluster->size && chosen; count++) {
        struct sockaddr_in address = {.sin_family = AF_INET,
                                      .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        socklen_t size = sizeof address;
        sockets[count] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        chosen =
            (sockets[count] >= 0 && bind(sockets[count], (struct sockaddr *)&address, size) == 0 &&
             getsockname(sockets[count], (struct sockaddr *)&address, &size) == 0) ||
            TL_FAIL(fault, UNAVAILABLE, "cannot find a free port: %s", strerror(errno));
        cluster->addresses[count] =
            tl_arena_format(&cluster->arena, "127.0.0.1:%d", ntohs(address.sin_port));
    }
    for (size_t i = 0; i < count; i++) {
        if (sockets[i] >= 0) {
            close(sockets[i]);
        }
    }
    return chosen;
}

static bool open_nodes(struct cluster *cluster, struct tl_fault *fault) {
    for (size_t i = 0; i < cluster->size; i++) {
        struct node *node = &cluster->nodes[i];
        node->config = (struct tl_config){
            .data_directory =
                tl_arena_format(&cluster->arena, "%s/node%zu", cluster->directory, i + 1),
            .listen = cluster->addresses[i],
            .peers = cluster->addresses,
            .peer_count = cluster->size > 1 ? cluster->size : 0,
        };
        node->server = tl_server_open(&node->config, fault);
        if (node->server == NULL) {
            return false;
        }
    }
    return true;
}

static void *run_node(void *argument) {
    struct node *node = argument;
    struct tl_fault fault;
    node->failed = !tl_server_run(node->server, &fault);
    if (node->failed) {
        tl_cli_fail("dev", TL_EXIT_FAILED, "the node on %s stopped: %s", node->config.listen,
                    fault.message);
    }
    return NULL;
}

static bool run_nodes(struct cluster *cluster, struct tl_fault *fault) {
    for (struct node *node = cluster->nodes; node < cluster->nodes + cluster->size; node++) {
        int error = pthread_create(&node->thread, NULL, run_node, node);
        if (error != 0) {
            return TL_FAIL(fault, UNAVAILABLE, "cannot start a thread: %s", strerror(error));
        }
        node->running = true;
    }
    return true;
}

/* Undoes as much as was done. Returns false if a node had failed or the directory stays. */
static bool tear_down(struct cluster *cluster) {
    bool clean = true;
    /* All at once, so that no leader waits for a successor. */
    for (struct node *node = cluster->nodes; node < cluster->nodes + cluster->size; node++) {
        if (node->running) {
            tl_server_stop(node->server);
        }
    }
    for (struct node *node = cluster->nodes; node < cluster->nodes + cluster->size; node++) {
        if (node->running) {
            pthread_join(node->thread, NULL);
        }
        if (node->server != NULL) {
            tl_server_close(node->server);
        }
        clean = clean && !node->failed;
        *node = (struct node){0};
    }
    if (cluster->directory != NULL &&
        nftw(cluster->directory, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS) != 0) {
        tl_cli_fail("dev", TL_EXIT_FAILED, "cannot remove %s: %s", cluster->directory,
                    strerror(errno));
        clean = false;
    }
    cluster->directory = NULL;
    return clean;
}

/* The nodes' threads inherit a mask that leaves every signal to the shell. */
static bool start(struct cluster *cluster, struct tl_fault *fault) {
    sigset_t before = tl_block_signals();
    bool started = false;
    for (int tries = 0; tries < OPEN_TRIES && !started; tries++) {
        started = make_directory(cluster, fault) && choose_addresses(cluster, fault) &&
                  open_nodes(cluster, fault) && run_nodes(cluster, fault);
        if (!started) {
            tear_down(cluster);
        }
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static int run_shell(struct cluster *cluster, struct tl_shell *shell) {
    const char *list = cluster->addresses[0];
    for (size_t i = 1; i < cluster->size; i++) {
        list = tl_arena_format(&cluster->arena, "%s,%s", list, cluster->addresses[i]);
    }
    struct tl_str banner = tl_arena_printf(&cluster->arena, "a throwaway cluster on %s", list);
    int status = tl_shell_run(shell, list, banner.data);
    return tear_down(cluster) ? status : TL_EXIT_FAILED;
}

int tl_cli_dev(int argc, char **argv) {
    struct tl_shell shell = {.command = "dev"};
    struct cluster cluster = {.size = 1};
    struct tl_flag flags[1 + TL_SHELL_FLAGS] = {
        {"nodes", .help = "how many nodes", .number = &cluster.size, .least = 1, .most = NODES_MAX},
    };
    tl_shell_flags(&shell, &flags[1]);
    const struct tl_usage usage = {
        "dev",
        "Starts a throwaway cluster within this process, and opens the shell on it or runs the\n"
        "statements of -c, -f or a pipe. Its data is removed when it ends.",
        .flags = flags, .flag_count = TL_COUNT(flags)};
    int status;
    if (!tl_flags_parse(&usage, argc, argv, &status)) {
        return status;
    }
    tl_log_set_level(TL_LOG_ERROR);
    tl_signals_catch();
    struct tl_fault fault;
    status = start(&cluster, &fault) ? run_shell(&cluster, &shell)
                                     : tl_cli_fail("dev", TL_EXIT_FAILED, "%s", fault.message);
    tl_arena_free(&cluster.arena);
    tl_signals_finish();
    return status;
}
