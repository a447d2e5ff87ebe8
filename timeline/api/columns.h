/* The columns of each statement's result, which are known before it runs. */
#ifndef TL_TIMELINE_API_COLUMNS_H
#define TL_TIMELINE_API_COLUMNS_H

#include "timeline/api/request.h"
#include "timeline/api/table.h"

/* They are static, except that those of a history query are part of it. A statement that returns no
 * rows has none. */
struct tl_columns tl_request_columns(const struct tl_request *request);

/* Any but TL_SETTING_ALL. It is the name of the column of its SHOW too. */
const char *tl_setting_name(enum tl_setting setting);

/* As GRANT spells them: the privileges by their bit, and the scopes. */
extern const char *const tl_privilege_names[6];
extern const char *const tl_grant_scope_names[TL_ON_TIMELINE + 1];

#endif
