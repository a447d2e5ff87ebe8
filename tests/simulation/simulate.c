/* Runs seeds, and fails if any breaks a promise. docs/testing.md says what a run is. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/log.h"
#include "run.h"

/* With fewer seeds, something may fairly not have happened. */
enum { SEEDS_FOR_COVERAGE = 100 };

/* A seed takes about a second under the sanitizers. */
enum { SEED_CPU_SECONDS_MAX = 60 };

static char last_words[80];

static void say_last_words(int signal) {
    (void)signal;
    _exit(write(STDOUT_FILENO, last_words, strlen(last_words)) < 0 ? 2 : 1);
}

/* A failed assertion or an endless loop ends the program, which names the seed. */
static struct verdict run_watched(uint64_t seed) {
    snprintf(last_words, sizeof last_words, "seed %" PRIu64 " aborts or hangs\n", seed);
    signal(SIGABRT, say_last_words);
    signal(SIGVTALRM, say_last_words);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = SEED_CPU_SECONDS_MAX}, NULL);
    return run_seed(seed);
}

static bool parse_number(const char *text, uint64_t *number) {
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return errno == 0 && end != text && *end == '\0' && text[0] != '-';
}

static void add_tallies(struct tallies *sum, const struct tallies *more) {
#define ADD(name) sum->name += more->name;
    TALLIES(ADD)
#undef ADD
}

/* Returns whether each kind of thing has happened. */
static bool print_tallies(const struct tallies *tallies) {
    bool covered = true;
#define PRINT(name)                                        \
    printf("  %-20s %" PRIu64 "\n", #name, tallies->name); \
    covered = covered && tallies->name > 0;
    TALLIES(PRINT)
#undef PRINT
    return covered;
}

int main(int argc, char **argv) {
    bool until_failure = argc > 1 && strcmp(argv[1], "--until-failure") == 0;
    uint64_t first;
    uint64_t count;
    if (argc != 3 + until_failure || !parse_number(argv[argc - 2], &first) ||
        !parse_number(argv[argc - 1], &count) || count == 0) {
        fprintf(stderr, "usage: simulate [--until-failure] FIRST_SEED COUNT\n");
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    tl_log_set_level(count == 1 ? TL_LOG_INFO : TL_LOG_NOTHING);

    struct tallies tallies = {0};
    uint64_t failures = 0;
    uint64_t done = 0;
    for (; done < count && !(until_failure && failures > 0); done++) {
        struct verdict verdict = run_watched(first + done);
        if (done == 0 && count > 1 && run_seed(first).digest != verdict.digest) {
            snprintf(verdict.violation, sizeof verdict.violation, "it did not replay exactly");
        }
        add_tallies(&tallies, &verdict.tallies);
        if (verdict.violation[0] != '\0') {
            printf("seed %" PRIu64 " fails %s\n", first + done, verdict.violation);
            failures++;
        }
    }
    bool covered = print_tallies(&tallies) || done < SEEDS_FOR_COVERAGE;
    if (!covered) {
        printf("something that the checks rely on never happened\n");
    }
    printf("%" PRIu64 " passed, %" PRIu64 " failed\n", done - failures, failures);
    return failures == 0 && covered ? 0 : 1;
}
