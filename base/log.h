/* The server's log: one line per event on standard error. Control characters are escaped, so
 * text from a client cannot forge a line. Lines are built on the stack, so that one can report a
 * lack of memory. */
#ifndef TL_BASE_LOG_H
#define TL_BASE_LOG_H

#include "base/check.h"

enum tl_log_level { TL_LOG_DEBUG, TL_LOG_INFO, TL_LOG_WARNING, TL_LOG_ERROR, TL_LOG_NOTHING };

enum tl_log_format { TL_LOG_TEXT, TL_LOG_JSON };

/* In the order of the constants; each ends with NULL. */
extern const char *const tl_log_level_names[];
extern const char *const tl_log_format_names[];

/* At first it is TL_LOG_TEXT. Set it before starting threads. */
void tl_log_set_format(enum tl_log_format format);

/* Lines below `level` are dropped; at first it is TL_LOG_INFO. Set it before starting threads. */
void tl_log_set_level(enum tl_log_level level);

void tl_log(enum tl_log_level level, const char *format, ...) TL_PRINTF(2, 3);

/* Logs an error, whatever the level. It names Tideline, as the process may be a client's. */
_Noreturn void tl_log_and_abort(const char *format, ...) TL_PRINTF(1, 2);

#endif
