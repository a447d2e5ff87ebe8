/* Rows on standard output, as a table, CSV or JSON. No format lets a control character through,
 * except that CSV keeps a line feed within quotes. */
#ifndef TL_CLI_OUTPUT_H
#define TL_CLI_OUTPUT_H

#include <tideline.h>

#include "cli/flags.h"

enum tl_format { TL_FORMAT_TABLE, TL_FORMAT_CSV, TL_FORMAT_JSON };

/* By enum tl_format, and ending with NULL. */
extern const char *const tl_format_names[];

struct tl_flag tl_flag_format(unsigned *format);

/* One result, whose rows may come in batches. Zeroed but for `format` is the start. */
struct tl_output {
    enum tl_format format;
    size_t column_count;
    size_t *widths; /* of a table's columns; they only grow */
};

/* The first batch brings the header. Rows without columns print nothing. */
void tl_output_rows(struct tl_output *output, const struct tl_rowset *rows);

void tl_output_free(struct tl_output *output);

#endif
