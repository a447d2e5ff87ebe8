/* The floors that a user gives to `restore` or `recover`, by flag or in a file. */
#ifndef TL_CLI_BACKUP_FLOORS_H
#define TL_CLI_BACKUP_FLOORS_H

#include "base/error.h"
#include "base/mem.h"

/* Zeroed is empty. Free its arena. */
struct tl_floors {
    struct tl_arena arena;
    const char **items; /* each "domain=t", without the spaces and quotes around its two parts */
    size_t *lines;      /* of each in the file; 0 for a flag */
    size_t count;
};

void tl_floors_add_flag(struct tl_floors *floors, const char *text);

/* The file has a floor on each line, and comments as a configuration file has. */
bool tl_floors_add_file(struct tl_floors *floors, const char *path, struct tl_fault *fault);

#endif
