/* What `restore` and `recover` share: their flags, and the way from an old image to the directory
 * of a new cluster. */
#ifndef TL_CLI_BACKUP_REFOUND_H
#define TL_CLI_BACKUP_REFOUND_H

#include "cli/flags.h"
#include "raft/offline.h"
#include "timeline/catalog/image.h"

struct tl_refounding {
    const char *command;
    const char *data;
    struct tl_flag_list floors;
    const char *floors_file;
    bool dry_run;
};

/* As tl_flags_parse(). `usage` has no flags of its own, and `refounding` starts zeroed. */
bool tl_refounding_parse(struct tl_refounding *refounding, struct tl_usage usage, int argc,
                         char **argv, int *status);

/* Restores the image, which was current at `taken_ns`, and founds a cluster on it in `offline`. For
 * NULL it takes --data, which must be empty. Prints the outcome, and returns the exit status. */
int tl_refound(const struct tl_refounding *refounding, struct tl_image *image, int64_t taken_ns,
               struct tl_offline *offline);

#endif
