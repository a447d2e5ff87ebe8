#include "cli/login.h"

#include "cli/secret.h"

void tl_login_flags(struct tl_login_flags *login, struct tl_flag flags[TL_LOGIN_FLAGS]) {
    flags[0] = (struct tl_flag){"user", .value = "ROLE", .text = &login->user,
                                .help = "the role to log in as; also TIDELINE_USER"};
    flags[1] = (struct tl_flag){"password-file", .value = "FILE", .text = &login->password_file,
                                .unabridged = true,
                                .help = "holds its password; or set TIDELINE_PASSWORD"};
    flags[2] = (struct tl_flag){"tls-ca", .value = "FILE", .text = &login->tls_ca,
                                .help = "use TLS, and trust this authority; also TIDELINE_TLS_CA"};
    flags[3] = (struct tl_flag){"cluster", .value = "ID", .text = &login->cluster,
                                .help = "pass over nodes of any other; also TIDELINE_CLUSTER"};
}

static void export(const char *name, const char *value) {
    int status = value != NULL ? setenv(name, value, true) : 0;
    TL_ASSERT(status == 0);
}

bool tl_login_export(const struct tl_login_flags *login, struct tl_fault *fault) {
    struct tl_arena arena = {0};
    const char *password = NULL;
    bool read = login->password_file == NULL ||
                tl_secret_read(login->password_file, &arena, &password, fault);
    export("TIDELINE_USER", login->user);
    export("TIDELINE_PASSWORD", password);
    export("TIDELINE_TLS_CA", login->tls_ca);
    export("TIDELINE_CLUSTER", login->cluster);
    tl_arena_free(&arena);
    return read;
}

void tl_login_forget(void) {
    unsetenv("TIDELINE_USER");
    unsetenv("TIDELINE_PASSWORD");
    unsetenv("TIDELINE_TLS_CA");
    unsetenv("TIDELINE_CLUSTER");
}

static const char *import(const char *name) {
    const char *value = getenv(name);
    return value != NULL && value[0] != '\0' ? value : NULL;
}

struct tl_credentials tl_login_credentials(void) {
    return (struct tl_credentials){.user = import("TIDELINE_USER"),
                                   .password = import("TIDELINE_PASSWORD"),
                                   .tls_ca = import("TIDELINE_TLS_CA")};
}
