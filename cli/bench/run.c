/* The pace of a benchmark: its start, its progress and its end. */
#include <inttypes.h>
#include <signal.h>

#include "base/host.h"
#include "cli/bench/bench.h"
#include "cli/text.h"

enum {
    FIRST_REPLY_S = 10, /* a shorter run goes on for up to this long, until a call is answered */
    TICK_US = 20000,
};

bool tl_bench_turn(struct tl_bench *bench) {
    struct tl_bench_tally *tally = &bench->tally;
    TL_ASSERT(event_base_loop(bench->base, EVLOOP_ONCE) == 0);
    int64_t now_ns = tl_monotonic_ns();
    int64_t elapsed_s = (now_ns - tally->started_ns) / TL_SECOND_NS;
    if (elapsed_s > (tally->shown_ns - tally->started_ns) / TL_SECOND_NS) {
        double rate = (double)(tally->calls - tally->shown_calls) * (double)TL_SECOND_NS /
                      (double)(now_ns - tally->shown_ns);
        tl_tell("%3" PRId64 " of %" PRIu32 " s: %.0f calls per second", elapsed_s, bench->seconds,
                rate);
        tally->shown_ns = now_ns;
        tally->shown_calls = tally->calls;
    }
    tally->ended_ns = now_ns;
    bool time_left = elapsed_s < bench->seconds || (tally->calls == 0 && elapsed_s < FIRST_REPLY_S);
    return time_left && !bench->interrupted && tally->failure[0] == '\0';
}

/* It only wakes the loop, so that the run ends on time when no reply comes. */
static void on_tick(evutil_socket_t descriptor, short events, void *argument) {
    (void)descriptor;
    (void)events;
    (void)argument;
}

static void on_interrupt(evutil_socket_t number, short events, void *argument) {
    (void)number;
    (void)events;
    struct tl_bench *bench = argument;
    bench->interrupted = true;
}

void tl_bench_measure(struct tl_bench *bench, void (*drive)(struct tl_bench *bench)) {
    struct event *tick = event_new(bench->base, -1, EV_PERSIST, on_tick, NULL);
    struct event *interrupt = evsignal_new(bench->base, SIGINT, on_interrupt, bench);
    struct event *termination = evsignal_new(bench->base, SIGTERM, on_interrupt, bench);
    TL_ASSERT(tick != NULL && interrupt != NULL && termination != NULL);
    event_add(termination, NULL);
    event_add(interrupt, NULL);
    event_add(tick, &(struct timeval){.tv_usec = TICK_US});

    struct tl_bench_tally *tally = &bench->tally;
    tl_bench_tally_start(tally, bench->op->unique, tl_monotonic_ns());
    drive(bench);
    tally->longest_gap_ns = tl_max(tally->longest_gap_ns, tally->ended_ns - tally->replied_ns);
    if (tally->calls == 0) {
        tl_bench_fail(tally, "no call was answered: check the cluster with `tideline status`");
    }
    event_free(interrupt);
    event_free(termination);
    event_free(tick);
}
