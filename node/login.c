#include "node/login.h"

#include "base/log.h"
#include "base/number.h"
#include "timeline/engine.h"

/* After a failover every client logs in at once, so a password that has matched is known again by
 * one quick hash. */
enum { REMEMBERED = 256 };

struct tl_logins {
    const struct tl_image *image;
    const char *own_role; /* NULL unless it has a password */
    struct tl_verifier own;
    int64_t next_warning_ns;
    struct tl_digest secret; /* of this process */
    struct tl_digest matched[REMEMBERED];
};

struct tl_logins *tl_logins_open(const struct tl_image *image, const char *own_role,
                                 const char *own_password, struct tl_fault *fault) {
    struct tl_logins *logins = TL_NEW(struct tl_logins);
    logins->image = image;
    logins->own_role = own_password != NULL ? own_role : NULL;
    if (own_password != NULL && !tl_verifier_make(tl_str_of(own_password), &logins->own, fault)) {
        free(logins);
        return NULL;
    }
    logins->secret = tl_random_digest();
    return logins;
}

void tl_logins_close(struct tl_logins *logins) {
    free(logins);
}

bool tl_logins_are_required(const struct tl_logins *logins) {
    return logins->own_role != NULL || logins->image->roles.size > 0;
}

bool tl_logins_is_own(const struct tl_logins *logins, struct tl_str user) {
    return logins->own_role != NULL && tl_str_is(user, logins->own_role);
}

bool tl_logins_find(const struct tl_logins *logins, struct tl_str user,
                    struct tl_verifier *verifier) {
    if (!tl_logins_are_required(logins)) {
        return false;
    }
    if (tl_logins_is_own(logins, user)) {
        *verifier = logins->own;
    } else if (!tl_verifier_parse(tl_image_verifier(logins->image, user), verifier)) {
        *verifier = tl_verifier_mock(&logins->secret, user);
    }
    return true;
}

static bool matches(struct tl_logins *logins, const struct tl_verifier *verifier, const char *text,
                    struct tl_str password) {
    struct tl_digest key = tl_hmac(&logins->secret, tl_str_of(text));
    struct tl_digest mark = tl_hmac(&key, password);
    struct tl_digest *remembered = &logins->matched[key.bytes[0] % REMEMBERED];
    if (!tl_digest_equal(remembered, &mark) && !tl_verifier_matches(verifier, password)) {
        return false;
    }
    *remembered = mark;
    return true;
}

bool tl_logins_check(struct tl_logins *logins, struct tl_str user, struct tl_str password,
                     struct tl_login *login, struct tl_verifier_text *room,
                     struct tl_fault *fault) {
    struct tl_verifier verifier;
    *login = (struct tl_login){0};
    if (!tl_logins_find(logins, user, &verifier)) {
        return true;
    }
    *room = tl_verifier_print(&verifier);
    *login = (struct tl_login){user, tl_str_of(room->text)};
    return matches(logins, &verifier, room->text, password.size > 0 ? password : TL_STR("")) ||
           TL_FAIL(fault, PERMISSION_DENIED,
                   "the password of role \"%.*s\" is wrong, or there is no such role",
                   TL_SHOWN(user));
}

static struct tl_digest stored_key_of(const struct tl_logins *logins, struct tl_str user) {
    struct tl_verifier verifier = {0};
    tl_logins_find(logins, user, &verifier);
    return verifier.stored_key;
}

void tl_logins_claim(const struct tl_logins *logins, struct tl_str user, struct tl_claim *claim) {
    free(claim->role);
    *claim = (struct tl_claim){tl_copy(user), stored_key_of(logins, user)};
}

bool tl_logins_recheck(const struct tl_logins *logins, const struct tl_claim *claim,
                       struct tl_fault *fault) {
    if (!tl_logins_are_required(logins)) {
        return true;
    }
    struct tl_str role = tl_str_of(claim->role);
    struct tl_digest stored_key = stored_key_of(logins, role);
    return tl_digest_equal(&stored_key, &claim->stored_key) ||
           TL_FAIL(fault, PERMISSION_DENIED,
                   "role \"%.*s\" has been dropped, or has a new password; log in again",
                   TL_SHOWN(role));
}

void tl_logins_note_refusal(struct tl_logins *logins, const char *address, int64_t now_ns) {
    if (now_ns >= logins->next_warning_ns) {
        logins->next_warning_ns = now_ns + TL_SECOND_NS;
        tl_log(TL_LOG_WARNING, "refused a login from %s: the role or the password is wrong",
               address);
    }
}
