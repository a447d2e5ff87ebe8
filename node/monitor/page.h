/* The files of node/monitor/page/, which the build puts in the program. */
#ifndef TL_NODE_MONITOR_PAGE_H
#define TL_NODE_MONITOR_PAGE_H

#include <stddef.h>

struct tl_page_file {
    const char *path; /* as it is asked for; NULL ends the list */
    const char *type;
    const unsigned char *bytes;
    size_t size;
};

extern const struct tl_page_file tl_page_files[];

#endif
