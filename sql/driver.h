/* Statements as PostgreSQL's drivers send them: ours with parameters, and a few of PostgreSQL's own
 * that drivers and pools send unasked. Those are asides, which never reach the engine. */
#ifndef TL_SQL_DRIVER_H
#define TL_SQL_DRIVER_H

#include "sql/parse.h"
#include "sql/pg_type.h"
#include "timeline/api/table.h"

/* Drivers choose their behaviour by this. From 14 on they expect to be told of a standby. */
#define TL_DRIVER_SERVER_VERSION "15.0 (Tideline " TL_VERSION ")"

enum tl_driver_access {
    TL_DRIVER_KEPT,    /* SET stores it, and SHOW gives it back */
    TL_DRIVER_IGNORED, /* SET succeeds, and changes nothing */
    TL_DRIVER_FIXED,   /* SET succeeds only with the value that it has */
    TL_DRIVER_STANDBY, /* as IGNORED; it is on exactly where the node does not lead */
};

/* X(constant, name, default, access, whether ParameterStatus reports it). */
#define TL_DRIVER_SETTING_LIST(X)                                                         \
    X(APPLICATION_NAME, "application_name", "", KEPT, true)                               \
    X(BYTEA_OUTPUT, "bytea_output", "hex", KEPT, false)                                   \
    X(CLIENT_ENCODING, "client_encoding", "UTF8", FIXED, true)                            \
    X(CLIENT_MIN_MESSAGES, "client_min_messages", "notice", KEPT, false)                  \
    X(DATABASE, "database", "tideline", FIXED, false)                                     \
    X(DATE_STYLE, "DateStyle", "ISO, MDY", IGNORED, true)                                 \
    X(DEFAULT_ISOLATION, "default_transaction_isolation", "serializable", IGNORED, false) \
    X(DEFAULT_READ_ONLY, "default_transaction_read_only", "", STANDBY, true)              \
    X(EXTRA_FLOAT_DIGITS, "extra_float_digits", "1", KEPT, false)                         \
    X(IN_HOT_STANDBY, "in_hot_standby", "", STANDBY, true)                                \
    X(INTEGER_DATETIMES, "integer_datetimes", "on", FIXED, true)                          \
    X(INTERVAL_STYLE, "IntervalStyle", "postgres", KEPT, true)                            \
    X(IS_SUPERUSER, "is_superuser", "off", FIXED, true)                                   \
    X(LOCK_TIMEOUT, "lock_timeout", "0", IGNORED, false)                                  \
    X(MAX_IDENTIFIER_LENGTH, "max_identifier_length", "255", FIXED, false)                \
    X(PASSWORD_ENCRYPTION, "password_encryption", "scram-sha-256", FIXED, false)          \
    X(SEARCH_PATH, "search_path", "public", KEPT, false)                                  \
    X(SERVER_ENCODING, "server_encoding", "UTF8", FIXED, true)                            \
    X(SERVER_VERSION_NUMBER, "server_version_num", "150000", FIXED, false)                \
    X(SERVER_VERSION_TEXT, "server_version", TL_DRIVER_SERVER_VERSION, FIXED, true)       \
    X(SESSION_AUTHORIZATION, "session_authorization", "", FIXED, true)                    \
    X(STANDARD_STRINGS, "standard_conforming_strings", "on", FIXED, true)                 \
    X(TIME_ZONE, "TimeZone", "UTC", KEPT, true)                                           \
    X(READ_ONLY, "transaction_read_only", "", STANDBY, false)

enum tl_driver_setting {
#define TL_DRIVER_CONSTANT(constant, name, preset, access, reported) TL_DRIVER_##constant,
    TL_DRIVER_SETTING_LIST(TL_DRIVER_CONSTANT)
#undef TL_DRIVER_CONSTANT
        TL_DRIVER_SETTINGS
};

extern const struct tl_driver_setting_rule {
    struct tl_column column; /* of its SHOW, and so its name */
    const char *preset;
    enum tl_driver_access access;
    bool reported;
} tl_driver_settings[TL_DRIVER_SETTINGS];

bool tl_driver_setting_find(struct tl_str name, enum tl_driver_setting *setting);

enum tl_driver_function {
    TL_DRIVER_IS_IN_RECOVERY,
    TL_DRIVER_BACKEND_PID,
    TL_DRIVER_VERSION,
    TL_DRIVER_CURRENT_SCHEMA,
    TL_DRIVER_CURRENT_DATABASE,
    TL_DRIVER_CURRENT_USER,
    TL_DRIVER_SESSION_USER,
    TL_DRIVER_ADVISORY_UNLOCK_ALL,
};

/* Beside each kind, the fields that it uses. */
struct tl_aside {
    enum tl_aside_kind {
        TL_ASIDE_NONE,
        TL_ASIDE_NO_EFFECT,
        TL_ASIDE_SET,       /* setting, text */
        TL_ASIDE_RESET,     /* setting */
        TL_ASIDE_SHOW,      /* setting */
        TL_ASIDE_FUNCTION,  /* function */
        TL_ASIDE_TERMINATE, /* process */
        TL_ASIDE_SAVEPOINT,
        TL_ASIDE_DEALLOCATE, /* text */
        TL_ASIDE_DEALLOCATE_ALL,
        TL_ASIDE_CLOSE_ALL,
        TL_ASIDE_DISCARD_ALL,
    } kind;
    const char *tag;
    const char *notice;        /* or NULL */
    struct tl_columns columns; /* they are static */
    enum tl_driver_setting setting;
    enum tl_driver_function function;
    int64_t process;
    struct tl_str text;
};

struct tl_statement {
    struct tl_request request; /* unless it is an aside */
    struct tl_aside aside;
    bool copy; /* it is a SUBSCRIBE inside COPY (...) TO STDOUT */
    /* What it was parsed from. */
    struct tl_str text;
    const struct tl_parameters *parameters;
};

/* $1, $2 and so on. Each stands for a string, or for an integer where one belongs. */
struct tl_parameters {
    size_t count;
    const struct tl_str *values; /* UTF-8; or NULL to check only what does not rest on them */
    enum tl_pg_type *types;      /* set for those whose cast or place asks for one; or NULL */
};

/* The highest n of any $n, up to the protocol's 65,535. */
size_t tl_sql_count_parameters(struct tl_str text);

/* As tl_sql_parse(). `parameters` may be NULL. */
bool tl_sql_parse_statement(struct tl_str text, size_t list_max,
                            const struct tl_parameters *parameters, struct tl_arena *arena,
                            struct tl_statement *statement, struct tl_fault *fault);

/* Whether it is a setting of the engine. */
bool tl_sql_is_setting(struct tl_str name);

/* Whether a statement that could not be parsed asks about PostgreSQL's catalog. */
bool tl_sql_is_catalog_query(struct tl_str text);

#endif
