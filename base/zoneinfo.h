/* The machine's time zone files: those under $TZDIR, or else /usr/share/zoneinfo. */
#ifndef TL_BASE_ZONEINFO_H
#define TL_BASE_ZONEINFO_H

#include "base/buf.h"

enum { TL_ZONE_NAME_SIZE_MAX = 64 };

/* Whether it has the form of a zone's name. No such name leads out of the directory. */
bool tl_zone_name_is_valid(struct tl_str name);

/* Appends the file of the zone `name` to `bytes`. Returns NULL, or the cause as a phrase. */
typedef const char *tl_zone_reader(const char *name, struct tl_buf *bytes);

/* It blocks for the read of one small regular file. Any thread may call it. */
tl_zone_reader tl_zoneinfo_read;

#endif
