/* The history's LMDB file: checksummed values under 64-bit keys, for one thread.
 *
 * The first failure sticks: later calls do nothing, and tl_file_end() reports it. */
#ifndef TL_HISTORY_FILE_H
#define TL_HISTORY_FILE_H

#include <stdint.h>

#include "base/error.h"

enum tl_file_trouble { TL_FILE_SOUND, TL_FILE_FULL, TL_FILE_DAMAGED, TL_FILE_FAILED };

struct tl_file;

/* Never NULL. A file within `size_max` stays so. Its pages are all checked first, unless it
 * is `trusted`. Call tl_file_trouble() next. */
struct tl_file *tl_file_open(const char *directory, uint64_t size_max, bool trusted);
void tl_file_close(struct tl_file *file);

/* These two take the file out of a directory in which none is open. The second keeps it there as
 * TL_FILE_SET_ASIDE, in the place of any earlier one, and returns false with errno. */
#define TL_FILE_SET_ASIDE "damaged.mdb"
void tl_file_remove(const char *directory);
bool tl_file_set_aside(const char *directory);

/* Whether it is still there as this process left it. If not, it must be opened again. */
bool tl_file_is_untouched(const struct tl_file *file);

enum tl_file_trouble tl_file_trouble(const struct tl_file *file);
const char *tl_file_explain(const struct tl_file *file);

/* For a value that passed its checksum, and still makes no sense. */
void tl_file_note_damage(struct tl_file *file);

/* The rest stands between these two. The second commits, and returns whether all went well. */
void tl_file_begin(struct tl_file *file, bool writing);
bool tl_file_end(struct tl_file *file);

/* The first value whose key is from `*key` to `last`. It is valid until the end. */
bool tl_file_seek(struct tl_file *file, uint64_t *key, uint64_t last, struct tl_str *value);

void tl_file_put(struct tl_file *file, uint64_t key, struct tl_str value);
void tl_file_delete(struct tl_file *file, uint64_t first, uint64_t last);

/* Of the pages that hold values. */
uint64_t tl_file_used_bytes(struct tl_file *file);

#endif
