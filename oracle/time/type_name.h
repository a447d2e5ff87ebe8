/* Reads a type from its name alone, where there is no statement parser. */
#ifndef TL_ORACLE_TIME_TYPE_NAME_H
#define TL_ORACLE_TIME_TYPE_NAME_H

#include "oracle/time/type.h"

/* Takes what CREATE TIME DOMAIN takes, and so what tl_type_name() gives. Fails with
 * `invalid_argument`, also if `zones` lacks the type's zone. */
bool tl_type_from_name(struct tl_zones *zones, struct tl_str name, struct tl_time_type *type,
                       struct tl_fault *fault);

#endif
