/* The settings that drivers expect of PostgreSQL. None bears on a timestamp. */
#include "rpc/pg/state.h"

_Static_assert(TL_DRIVER_SETTINGS <= 64, "a set of settings is one word");

const char *tl_pg_setting(const struct tl_pg *pg, enum tl_driver_setting setting) {
    if (tl_driver_settings[setting].access == TL_DRIVER_STANDBY) {
        return pg->in_session ? "off" : "on";
    }
    return pg->settings[setting] != NULL ? pg->settings[setting]
                                         : tl_driver_settings[setting].preset;
}

static void store(struct tl_pg *pg, enum tl_driver_setting setting, char *value) {
    free(pg->settings[setting]);
    pg->settings[setting] = value;
    pg->unreported |= UINT64_C(1) << setting;
}

static bool check_encoding(struct tl_str value, struct tl_fault *fault) {
    static const char *const names[] = {"UTF8", "UTF-8", "'UTF-8'", "UNICODE", "SQL_ASCII"};
    for (size_t i = 0; i < TL_COUNT(names); i++) {
        if (tl_str_is_word(value, names[i])) {
            return true;
        }
    }
    return TL_FAIL(fault, INVALID_ARGUMENT,
                   "client_encoding cannot be %.*s: Tideline speaks only UTF8", TL_SHOWN(value));
}

bool tl_pg_set(struct tl_pg *pg, enum tl_driver_setting setting, struct tl_str value,
               struct tl_fault *fault) {
    const struct tl_driver_setting_rule *rule = &tl_driver_settings[setting];
    if (setting == TL_DRIVER_CLIENT_ENCODING) {
        return check_encoding(value, fault);
    }
    if (rule->access == TL_DRIVER_FIXED && !tl_str_is_word(value, tl_pg_setting(pg, setting))) {
        return TL_FAIL(fault, INVALID_ARGUMENT, "%s is always %s", rule->column.name,
                       tl_pg_setting(pg, setting));
    }
    if (rule->access == TL_DRIVER_KEPT) {
        store(pg, setting,
              tl_copy((struct tl_str){value.data, tl_utf8_prefix_size(value, TL_NAME_SIZE_MAX)}));
    }
    return true;
}

void tl_pg_reset(struct tl_pg *pg, enum tl_driver_setting setting) {
    const char *initial = pg->initial[setting];
    if (pg->settings[setting] != NULL &&
        (initial == NULL || strcmp(initial, pg->settings[setting]) != 0)) {
        store(pg, setting, initial != NULL ? tl_copy(tl_str_of(initial)) : NULL);
    }
}

void tl_pg_reset_all(struct tl_pg *pg) {
    for (enum tl_driver_setting setting = 0; setting < TL_DRIVER_SETTINGS; setting++) {
        tl_pg_reset(pg, setting);
    }
}

void tl_pg_report_all(struct tl_pg *pg) {
    pg->unreported = UINT64_MAX;
}

static void put_report(struct tl_pg *pg, enum tl_driver_setting setting) {
    size_t start = tl_pg_begin(pg->out, TL_PG_PARAMETER_STATUS);
    tl_pg_put_text(pg->out, tl_driver_settings[setting].column.name);
    tl_pg_put_text(pg->out, tl_pg_setting(pg, setting));
    tl_pg_finish(pg->out, start);
}

void tl_pg_probe(struct tl_pg *pg) {
    if (pg->phase == TL_PG_READY) {
        put_report(pg, TL_DRIVER_SERVER_ENCODING);
    }
}

void tl_pg_put_reports(struct tl_pg *pg) {
    for (enum tl_driver_setting setting = 0; pg->unreported != 0 && setting < TL_DRIVER_SETTINGS;
         setting++) {
        if (pg->unreported >> setting & 1 && tl_driver_settings[setting].reported) {
            put_report(pg, setting);
        }
    }
    pg->unreported = 0;
}
