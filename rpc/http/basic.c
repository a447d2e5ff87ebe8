#include "rpc/http/basic.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "base/mem.h"

bool tl_basic_admits(const char *header, tl_basic_judge *judge, void *context) {
    if (header == NULL) {
        return false;
    }
    size_t scheme_size = strcspn(header, " ");
    struct tl_str coded = tl_str_of(header + scheme_size + strspn(header + scheme_size, " "));
    if (!tl_str_is_word((struct tl_str){header, scheme_size}, "basic") || coded.size < 4) {
        return false;
    }
    char *text = tl_alloc(coded.size, 1);
    int size =
        EVP_DecodeBlock((unsigned char *)text, (const unsigned char *)coded.data, (int)coded.size);
    size -= (coded.data[coded.size - 1] == '=') + (coded.data[coded.size - 2] == '=');
    const char *colon = size > 0 ? memchr(text, ':', (size_t)size) : NULL;
    bool admitted = false;
    if (colon != NULL) {
        struct tl_str user = {text, (size_t)(colon - text)};
        admitted =
            judge(context, user, tl_str_after((struct tl_str){text, (size_t)size}, user.size + 1));
    }
    OPENSSL_cleanse(text, coded.size);
    free(text);
    return admitted;
}
