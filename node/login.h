/* Passwords, checked against what is committed, so that a standby can check them too. */
#ifndef TL_NODE_LOGIN_H
#define TL_NODE_LOGIN_H

#include "base/auth/verifier.h"
#include "timeline/api/request.h"
#include "timeline/catalog/image.h"

struct tl_logins;

/* Whom a connection logs in as, for a node that gives it no session. */
struct tl_claim {
    char *role; /* or NULL; the holder frees it */
    struct tl_digest stored_key;
};

/* The password of `own_role` is the process's own setting: admin's on a node, and the one role's on
 * a proxy. It may be NULL. Returns NULL with `fault` if it is not a valid one. */
struct tl_logins *tl_logins_open(const struct tl_image *image, const char *own_role,
                                 const char *own_password, struct tl_fault *fault);
void tl_logins_close(struct tl_logins *logins);

/* They are, once the process has a password of its own or the cluster has a role. */
bool tl_logins_are_required(const struct tl_logins *logins);

/* Whether the password of `user` is this node's own setting, and so is never out of date. */
bool tl_logins_is_own(const struct tl_logins *logins, struct tl_str user);

/* What `user` must match, which for an unknown one is a mock. Returns false if it needs no
 * password, and so does not log in. */
bool tl_logins_find(const struct tl_logins *logins, struct tl_str user,
                    struct tl_verifier *verifier);

/* Fills `login`, with its text in `room`; or fails with `permission_denied`. */
bool tl_logins_check(struct tl_logins *logins, struct tl_str user, struct tl_str password,
                     struct tl_login *login, struct tl_verifier_text *room, struct tl_fault *fault);

/* Notes the password that `user` has now. */
void tl_logins_claim(const struct tl_logins *logins, struct tl_str user, struct tl_claim *claim);

/* Fails with `permission_denied` if the role has been dropped since, or has another password. */
bool tl_logins_recheck(const struct tl_logins *logins, const struct tl_claim *claim,
                       struct tl_fault *fault);

/* Logs that a client gave a wrong password: at most once a second, and without the name, which may
 * be a password typed in the wrong place. */
void tl_logins_note_refusal(struct tl_logins *logins, const char *address, int64_t now_ns);

#endif
