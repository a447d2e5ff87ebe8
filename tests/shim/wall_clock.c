/* Preloaded, it moves the wall clock by the number of seconds in the file that
 * TIDELINE_WALL_OFFSET names. The other clocks are left alone. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long offset_s(void) {
    char text[32] = "";
    const char *path = getenv("TIDELINE_WALL_OFFSET");
    int file = path != NULL ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file >= 0) {
        text[read(file, text, sizeof text - 1) > 0 ? sizeof text - 1 : 0] = '\0';
        close(file);
    }
    return strtol(text, NULL, 10);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) {
        time->tv_sec += offset_s();
    }
    return status;
}
