/* Preloaded, it makes the monotonic clocks stand still from SIGUSR2 on, as they do while a machine
 * is suspended. CLOCK_BOOTTIME and the wall clock go on. */
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static struct timespec stopped_at;
static atomic_bool stopped;

static void stop_clocks(int number) {
    (void)number;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &stopped_at);
    atomic_store(&stopped, 1);
}

__attribute__((constructor)) static void catch_signal(void) {
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = stop_clocks}, NULL);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time) {
    if ((clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE) && atomic_load(&stopped)) {
        *time = stopped_at;
        return 0;
    }
    return (int)syscall(SYS_clock_gettime, clock, time);
}
