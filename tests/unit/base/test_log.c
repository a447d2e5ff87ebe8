/* What the log writes to standard error. Each case runs in a child, since some end it. */
#include "unit.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"

#define JSON_START "{\"time\":\"2030-01-01T00:00:00.000Z"

static char said[32 * 1024];

/* Returns the child's status, and leaves its JSON lines in `said`. */
static int overhear(enum tl_log_level level, void (*act)(void)) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        dup2(ends[1], STDERR_FILENO);
        tl_log_set_format(TL_LOG_JSON);
        tl_log_set_level(level);
        act();
        _exit(0);
    }
    close(ends[1]);
    size_t size = 0;
    for (ssize_t got; (got = read(ends[0], said + size, sizeof said - 1 - size)) > 0;) {
        size += (size_t)got;
    }
    said[size] = '\0';
    close(ends[0]);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void break_an_invariant(void) {
    tl_assert_failed("name != \"a\"", "here.c", 7);
}

static void a_broken_invariant_is_a_line_at_any_level(void **state) {
    (void)state;
    int status = overhear(TL_LOG_NOTHING, break_an_invariant);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    assert_string_equal(said + strlen(JSON_START),
                        "\",\"level\":\"error\",\"message\":\"tideline: here.c:7: stopping, "
                        "because `name != \\\"a\\\"` does not hold\"}\n");
}

static void log_control_characters(void) {
    char text[4096] = {0};
    memset(text, 1, sizeof text - 1);
    tl_log(TL_LOG_WARNING, "%s", text);
}

static void the_longest_line_fits(void **state) {
    (void)state;
    assert_int_equal(overhear(TL_LOG_INFO, log_control_characters), 0);
    assert_int_equal(strlen(said),
                     strlen(JSON_START "\",\"level\":\"warning\",\"message\":\"\"}\n") +
                         2047 * strlen("\\u0001"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_broken_invariant_is_a_line_at_any_level),
        cmocka_unit_test(the_longest_line_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
