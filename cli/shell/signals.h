/* The signals of a shell. Handlers only take note and cancel the call under way, so that the
 * session is ended, the terminal restored and a throwaway cluster removed on the main thread.
 * Every other thread must block all signals. */
#ifndef TL_CLI_SHELL_SIGNALS_H
#define TL_CLI_SHELL_SIGNALS_H

#include <tideline.h>

void tl_signals_catch(void);

/* For the options of a call that a signal should end. */
struct tl_canceller *tl_signals_canceller(void);

/* SIGTERM or SIGHUP if one came; otherwise SIGINT if one came; otherwise 0. */
int tl_signals_stop(void);

void tl_signals_forget_interrupt(void);

/* Whether the terminal was resized, or the process continued, since the last call. */
bool tl_signals_take_redraw(void);

/* Waits for input. Returns false if a signal came first, or tl_signals_stop() has one. */
bool tl_signals_wait(int descriptor);

/* If tl_signals_stop() has a signal, the process now dies of it, as its parent expects. */
void tl_signals_finish(void);

#endif
