/* Checks the structure of an LMDB file, in its format version 1.
 *
 * LMDB has no checksums and trusts its pages. Reading them all does not find what only a write
 * trips over: a page that is both free and in use, a wrong page number, or wrong bounds of a page's
 * free space. Values are left to checksums of their own. */
#ifndef TL_BASE_DISK_PAGES_H
#define TL_BASE_DISK_PAGES_H

#include "base/str.h"

/* The most pages that a file of this size can have, whatever it says of itself. */
size_t tl_pages_count_max(size_t file_size);

/* `file` is all of a file with one table, whose keys are 64-bit big-endian numbers. Every page in
 * use is touched. `claimed` is scratch space of tl_pages_count_max() items, all false. */
bool tl_pages_are_sound(struct tl_str file, bool *claimed);

#endif
