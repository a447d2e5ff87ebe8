/* How an operator names a member: by its address, or as ADDRESS/ID. The id, in 16 hexadecimal
 * digits, means that member wherever it is by now. */
#ifndef TL_RAFT_CORE_MEMBER_NAME_H
#define TL_RAFT_CORE_MEMBER_NAME_H

#include "base/buf.h"

/* The address in `name`, without "/ID" if it ends with this `id`. */
static inline struct tl_str tl_member_name_address(const char *name, const char *id) {
    const char *slash = strrchr(name, '/');
    return slash != NULL && strcmp(slash + 1, id) == 0
               ? (struct tl_str){name, (size_t)(slash - name)}
               : tl_str_of(name);
}

/* Whether `name` may mean the member that has this `id`, and is shown as `listed`. */
static inline bool tl_member_name_fits(const char *name, const char *listed, const char *id) {
    return tl_member_name_address(name, id).size < strlen(name) ||
           tl_str_is(tl_member_name_address(listed, id), name);
}

#endif
