#include "node/login.h"

#include "node/internal.h"

/* After a failover every client logs in at once, so a password that has matched is known again by
 * one quick hash. */
enum { REMEMBERED = 256 };

struct tl_logins {
    const struct tl_image *image;
    bool required;
    struct tl_verifier admin;
    struct tl_digest secret; /* of this process */
    struct tl_digest matched[REMEMBERED];
};

struct tl_logins *tl_logins_open(const struct tl_image *image, const char *admin_password,
                                 struct tl_fault *fault) {
    struct tl_logins *logins = TL_NEW(struct tl_logins);
    logins->image = image;
    logins->required = admin_password != NULL;
    if (logins->required && !tl_verifier_make(tl_str_of(admin_password), &logins->admin, fault)) {
        free(logins);
        return NULL;
    }
    logins->secret = tl_random_digest();
    return logins;
}

void tl_logins_close(struct tl_logins *logins) {
    free(logins);
}

bool tl_logins_find(const struct tl_logins *logins, struct tl_str user,
                    struct tl_verifier *verifier) {
    if (tl_str_is(user, TL_ADMIN_ROLE)) {
        *verifier = logins->admin;
        return logins->required;
    }
    struct tl_str stored = tl_image_verifier(logins->image, user);
    bool asked = logins->required || stored.size > 0;
    if (asked && !tl_verifier_parse(stored, verifier)) {
        *verifier = tl_verifier_mock(&logins->secret, user);
    }
    return asked;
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

bool tl_node_admits(struct tl_node *node, struct tl_str user, struct tl_str password) {
    struct tl_login login;
    struct tl_verifier_text room;
    struct tl_fault fault;
    return tl_logins_check(node->logins, user, password, &login, &room, &fault);
}
