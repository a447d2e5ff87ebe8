/* Flags from TIDELINE_* variables and from an INI file. --config has no key in the file, and
 * --check has neither a key nor a variable. A mistake goes to tl_parse_refuse(). */
#ifndef TL_CLI_SETTINGS_H
#define TL_CLI_SETTINGS_H

#include "cli/flags.h"

/* An empty variable counts as unset. */
void tl_settings_read_variables(struct tl_parse *parse);

/* Other programs have TIDELINE_* variables too. So one that sets no flag is refused only if it is
 * all but a flag's, and is otherwise logged. */
void tl_settings_check_variables(struct tl_parse *parse);

/* The values live in `arena`. A relative FILE or DIR is taken from the file's own folder. */
void tl_settings_read_file(struct tl_parse *parse, const char *path, struct tl_arena *arena);

/* Prints each flag that has a value, and where that came from. */
void tl_settings_print(const struct tl_parse *parse);

#endif
