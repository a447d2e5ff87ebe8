/* Rows in ClickHouse's RowBinaryWithNamesAndTypes. */
#ifndef TL_CLI_ROWBINARY_H
#define TL_CLI_ROWBINARY_H

#include <tideline.h>

#include "base/buf.h"
#include "base/error.h"

/* `rows` has its types. */
void tl_rowbinary_header(const struct tl_rowset *rows, struct tl_buf *out);

/* As a value of `type`, one of those in the header. */
bool tl_rowbinary_value(const char *type, const struct tl_datum *value, struct tl_buf *out,
                        struct tl_fault *fault);

#endif
