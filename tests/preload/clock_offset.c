/* Preloaded, it puts the wall clock wrong, and no other clock. Unlike libfaketime it works beside
 * the sanitizers.
 *
 * At each reading it adds the milliseconds in the file that TIDELINE_CLOCK_OFFSET names. Replace
 * that file by renaming another over it. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MILLISECOND_NS = 1000000, SECOND_NS = 1000000000 };

static long long read_offset_ms(void) {
    const char *path = getenv("TIDELINE_CLOCK_OFFSET");
    char text[32] = "";
    int file = path != NULL ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0 || read(file, text, sizeof text - 1) <= 0) {
        abort();
    }
    close(file);
    return strtoll(text, NULL, 10);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *now) {
    int status = (int)syscall(SYS_clock_gettime, clock, now);
    if (status == 0 && clock == CLOCK_REALTIME) {
        long long time_ns =
            now->tv_sec * (long long)SECOND_NS + now->tv_nsec + read_offset_ms() * MILLISECOND_NS;
        *now = (struct timespec){time_ns / SECOND_NS, time_ns % SECOND_NS};
    }
    return status;
}
