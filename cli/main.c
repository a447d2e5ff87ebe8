#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/help.h"
#include "cli/login.h"
#include "cli/words.h"

/* A throwaway cluster has no roles and no TLS, whatever the variables say of the real one. */
static int run_dev(int argc, char **argv) {
    tl_login_forget();
    return tl_cli_dev(argc, argv);
}

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"dev", run_dev, "open the shell on a throwaway local cluster"},
    {"serve", tl_cli_serve, "run a node"},
    {"proxy", tl_cli_proxy, "run a gateway to a cluster, beside an application"},
    {"sql", tl_cli_sql, "open the shell on a cluster, or run statements"},
    {"status", tl_cli_status, "show the state of each member"},
    {"member", tl_cli_member, "list, add or remove members"},
    {"transfer-leader", tl_cli_transfer_leader, "have another member lead"},
    {"backup", tl_cli_backup, "copy a running cluster's state to a file"},
    {"restore", tl_cli_restore, "make a new cluster's first node from a backup"},
    {"recover", tl_cli_recover, "make a new cluster from a survivor of a lost majority"},
    {"adopt", tl_cli_adopt, "declare that a data directory was moved whole"},
    {"bench", tl_cli_bench, "measure rate and latency, and check order"},
};

static void print_help(FILE *out) {
    fprintf(out, "Usage: tideline COMMAND [FLAG]...\n\n"
                 "Tideline is a replicated timestamp oracle and session-timeline coordinator.\n\n");
    for (size_t i = 0; i < TL_COUNT(commands); i++) {
        fprintf(out, "  %-17s%s\n", commands[i].name, commands[i].summary);
    }
    fputs("\n'tideline COMMAND --help' lists a command's flags, "
          "and 'tideline --version' prints the version.\n"
          "Exit status: 0 done, 1 refused or failed, 2 wrong usage, 3 no cluster reached.\n",
          out);
}

static int run_command(int argc, char **argv) {
    struct tl_guess guess = {.typed = argv[0]};
    for (size_t i = 0; i < TL_COUNT(commands); i++) {
        if (strcmp(argv[0], commands[i].name) == 0) {
            return commands[i].run(argc, argv);
        }
        tl_guess_consider(&guess, commands[i].name);
    }
    if (argv[0][0] == '-') {
        return tl_cli_fail(NULL, TL_EXIT_USAGE, "name a command before the flag %.*s",
                           (int)strcspn(argv[0], "="), argv[0]);
    }
    if (guess.best == NULL) {
        return tl_cli_fail(NULL, TL_EXIT_USAGE, "unknown command \"%s\"", argv[0]);
    }
    return tl_cli_fail(NULL, TL_EXIT_USAGE, "unknown command \"%s\"; did you mean \"%s\"?", argv[0],
                       guess.best);
}

static void describe(const struct command *command) {
    command->run(2, (char *[]){(char *)command->name, "--help", NULL});
}

/* The manual page's sections for the commands. */
static int print_manual(void) {
    unsetenv("TIDELINE_CONNECT"); /* which would show as the default */
    tl_help_want_manual();
    for (size_t i = 0; i < TL_COUNT(commands); i++) {
        describe(&commands[i]);
    }
    return TL_EXIT_DONE;
}

/* `words` follow the program's name, and end with the one that is being typed. */
static int print_completions(int count, char **words) {
    bool naming = count == 1 || (count == 2 && strcmp(words[0], "help") == 0);
    const char *start = words[count - 1];
    for (size_t i = 0; i < TL_COUNT(commands); i++) {
        if (naming && strncmp(commands[i].name, start, strlen(start)) == 0) {
            puts(commands[i].name);
        } else if (!naming && strcmp(commands[i].name, words[0]) == 0) {
            tl_help_want_completions(words[count - 2], start);
            describe(&commands[i]);
        }
    }
    return TL_EXIT_DONE;
}

static int run(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return TL_EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("tideline " TL_VERSION);
        return TL_EXIT_DONE;
    }
    /* These two are for the files in packaging/. */
    if (strcmp(argv[1], "--manual") == 0) {
        return print_manual();
    }
    if (strcmp(argv[1], "--complete") == 0 && argc > 2) {
        return print_completions(argc - 2, argv + 2);
    }
    bool help = strcmp(argv[1], "help") == 0;
    if (help && argc > 2) {
        return run_command(2, (char *[]){argv[2], "--help", NULL});
    }
    if (help || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_help(stdout);
        return TL_EXIT_DONE;
    }
    return run_command(argc - 1, argv + 1);
}

/* A data file or a socket must not take the number of a closed standard stream, or messages would
 * be written into it. */
static bool fill_closed_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR) != stream) {
            return false;
        }
    }
    return true;
}

int main(int argc, char **argv) {
    if (!fill_closed_streams()) {
        return tl_cli_fail(NULL, TL_EXIT_FAILED, "cannot open /dev/null: %s", strerror(errno));
    }
    /* Statements and results are UTF-8 whatever the environment says, and both line editing and
     * the widths of characters follow the locale. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    signal(SIGPIPE, SIG_IGN);
    int status = run(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == TL_EXIT_DONE) {
        return tl_cli_fail(NULL, TL_EXIT_FAILED, "cannot write the output: %s", strerror(errno));
    }
    return status;
}
