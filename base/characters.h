/* The characters of a text that anybody may have written. */
#ifndef TL_BASE_CHARACTERS_H
#define TL_BASE_CHARACTERS_H

#include <stdint.h>

#include "base/buf.h"

/* Takes the first character off `text`, which is not empty. Returns its code point, or -1 for a
 * byte that is not UTF-8. */
int32_t tl_text_take(struct tl_str *text);

/* Whether a terminal would act on the character, or reorder the text around it. */
bool tl_text_is_control(int32_t point);

/* Appends `text` as a JSON string. A byte that is not UTF-8 becomes U+FFFD. */
void tl_text_quote_json(struct tl_buf *out, struct tl_str text);

#endif
