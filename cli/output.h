/* Rows on standard output, as a table, CSV, JSON or RowBinary. No format of text lets a control
 * character through, except that CSV keeps a line feed within quotes. */
#ifndef TL_CLI_OUTPUT_H
#define TL_CLI_OUTPUT_H

#include <tideline.h>

#include "base/error.h"
#include "cli/flags.h"

enum tl_format { TL_FORMAT_TABLE, TL_FORMAT_CSV, TL_FORMAT_JSON, TL_FORMAT_ROWBINARY };

/* Those that are text, by enum tl_format, and ending with NULL. */
extern const char *const tl_format_names[];

struct tl_flag tl_flag_format(unsigned *format);

/* The same with rowbinary, which needs the types of a statement's result. */
struct tl_flag tl_flag_any_format(unsigned *format);

/* One result, whose rows may come in batches. Zeroed but for `format` is the start. */
struct tl_output {
    enum tl_format format;
    size_t column_count;
    size_t *widths; /* of a table's columns; they only grow */
    char **types;   /* of a RowBinary header */
};

/* The first batch brings the header. Rows without columns print nothing. */
void tl_output_rows(struct tl_output *output, const struct tl_rowset *rows);

/* In its place, for RowBinary. A row that fails is not written. */
bool tl_output_binary(struct tl_output *output, const struct tl_rowset *rows,
                      struct tl_fault *fault);

void tl_output_free(struct tl_output *output);

#endif
