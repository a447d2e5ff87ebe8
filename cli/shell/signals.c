#include "cli/shell/signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>

#include "base/check.h"
#include "base/thread.h"

static struct tl_canceller *canceller; /* lives as long as the process */
static volatile sig_atomic_t interrupted;
static volatile sig_atomic_t terminated_by;
static volatile sig_atomic_t redraw;

static void on_stop(int signal_number) {
    int saved = errno;
    if (signal_number == SIGINT) {
        interrupted = 1;
    } else {
        terminated_by = signal_number;
    }
    tl_cancel(canceller);
    errno = saved;
}

static void on_redraw(int signal_number) {
    (void)signal_number;
    redraw = 1;
}

void tl_signals_catch(void) {
    canceller = tl_canceller_new();
    TL_ASSERT(canceller != NULL);
    /* Without SA_RESTART, so that a write to a full pipe ends too. */
    struct sigaction stop = {.sa_handler = on_stop};
    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) { /* nohup keeps its effect */
        sigaction(SIGHUP, &stop, NULL);
    }
    struct sigaction repaint = {.sa_handler = on_redraw, .sa_flags = SA_RESTART};
    sigaction(SIGWINCH, &repaint, NULL);
    sigaction(SIGCONT, &repaint, NULL);
}

struct tl_canceller *tl_signals_canceller(void) {
    return canceller;
}

int tl_signals_stop(void) {
    if (terminated_by != 0) {
        return terminated_by;
    }
    return interrupted ? SIGINT : 0;
}

void tl_signals_forget_interrupt(void) {
    interrupted = 0;
    tl_canceller_reset(canceller);
    if (tl_signals_stop() != 0) {
        tl_cancel(canceller);
    }
}

bool tl_signals_take_redraw(void) {
    bool wanted = redraw;
    redraw = 0;
    return wanted;
}

bool tl_signals_wait(int descriptor) {
    /* No signal can slip in between the check and the wait. */
    sigset_t before = tl_block_signals();
    struct pollfd input = {.fd = descriptor, .events = POLLIN};
    bool ready = tl_signals_stop() == 0 && (ppoll(&input, 1, NULL, &before) > 0 || errno != EINTR);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ready;
}

void tl_signals_finish(void) {
    int signal_number = tl_signals_stop();
    if (signal_number != 0) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    }
}
