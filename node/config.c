#include "node/config.h"

struct tl_config tl_config_with_defaults(struct tl_config config) {
#define DEFAULT(field, flag, preset, least, most, help) \
    if (config.field == 0) {                            \
        config.field = preset;                          \
    }
    TL_CONFIG_NUMBERS(DEFAULT)
#undef DEFAULT
    return config;
}
