/* Who a command connects as, and to which cluster. The flags reach libtideline as the variables
 * that it reads. */
#ifndef TL_CLI_LOGIN_H
#define TL_CLI_LOGIN_H

#include "cli/flags.h"

enum { TL_LOGIN_FLAGS = 4 };

/* NULL leaves a variable as it is. */
struct tl_login_flags {
    const char *user;
    const char *password_file;
    const char *tls_ca;
    const char *cluster;
};

void tl_login_flags(struct tl_login_flags *login, struct tl_flag flags[TL_LOGIN_FLAGS]);

/* Call these two before starting threads. */
bool tl_login_export(const struct tl_login_flags *login, struct tl_fault *fault);
void tl_login_forget(void);

/* What the variables hold, for a command that dials without libtideline. Each may be NULL. */
struct tl_credentials {
    const char *user, *password, *tls_ca;
};

struct tl_credentials tl_login_credentials(void);

#endif
