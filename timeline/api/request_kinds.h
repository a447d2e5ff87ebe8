/* Every kind of request, described once. The enum, the engine's dispatch, the columns and tag of a
 * result, the metrics and the client's retries all follow from this list. */
#ifndef TL_TIMELINE_API_REQUEST_KINDS_H
#define TL_TIMELINE_API_REQUEST_KINDS_H

#include "timeline/api/effect.h"
#include "timeline/api/table.h"

#define TL_NO_COLUMNS TL_TEXT_COLUMN(NULL)
#define TL_TIMESTAMP_COLUMNS                                           \
    TL_REQUIRED_COLUMN(INT, "ts"), TL_REQUIRED_COLUMN(TEXT, "domain"), \
        TL_REQUIRED_COLUMN(TEXT, "time")
#define TL_SELECTION_COLUMNS TL_TIMESTAMP_COLUMNS, TL_REQUIRED_COLUMN(BOOL, "ready")
#define TL_FRONTIER_COLUMNS                                                             \
    TL_TEXT_COLUMN("name"), TL_TEXT_COLUMN("domain"), TL_INT_COLUMN("since"),           \
        TL_INT_COLUMN("upper"), TL_BOOL_COLUMN("closed"), TL_TEXT_COLUMN("since_time"), \
        TL_TEXT_COLUMN("upper_time")

/* X(kind, handler, tag, label, needs, lifetime, node, effect, columns...)
 *
 *   tag       the command tag of its statement; or NULL for SELECT and the count of rows
 *   label     its `kind` in the metrics
 *   needs     NOTHING, LOGIN or ADMIN, whatever objects it names. The handler checks those
 *   lifetime  LASTING if a ROLLBACK might be expected to undo it, and otherwise PASSING
 *   node      LEADER, or ANY_NODE if a standby answers it too
 *   effect    whether it may be repeated; read it through tl_request_effect()
 *
 * A comment above a kind names the fields of `struct tl_request` that it uses. */
/* clang-format off */
#define TL_REQUEST_KIND_LIST(X)                                                                    \
    /* Also a statement that is empty or only a comment. */                                        \
    X(PING, tl_run_ping, "", "ping", LOGIN, PASSING, ANY_NODE, READS_OR_RISES, TL_NO_COLUMNS)      \
    /* The node answers it, without the engine. */                                                 \
    X(STATUS, tl_run_ping, NULL, "status", NOTHING, PASSING, ANY_NODE, READS_OR_RISES,             \
      TL_NO_COLUMNS)                                                                               \
    /* hello */                                                                                    \
    X(HELLO, tl_run_hello, NULL, "session", NOTHING, PASSING, LEADER, READS_OR_RISES,              \
      TL_NO_COLUMNS)                                                                               \
    X(BYE, tl_run_bye, NULL, "session", LOGIN, PASSING, LEADER, READS_OR_RISES, TL_NO_COLUMNS)     \
    /* Confirms what tl_engine_discard() has done. */                                              \
    X(DISCARD, tl_run_ping, NULL, "session", LOGIN, PASSING, LEADER, READS_OR_RISES,               \
      TL_NO_COLUMNS)                                                                               \
    /* cancelled_id */                                                                             \
    X(CANCEL, tl_run_cancel, NULL, "cancel", LOGIN, PASSING, LEADER, READS_OR_RISES,               \
      TL_NO_COLUMNS)                                                                               \
    /* name: the timeline, or empty for the session's */                                           \
    X(TS, tl_run_ts, NULL, "ts", LOGIN, PASSING, LEADER, READS_OR_RISES, TL_TIMESTAMP_COLUMNS)     \
    /* name, count, tracked, names, token */                                                       \
    X(NEXT, tl_run_next, NULL, "next", LOGIN, LASTING, LEADER, READS_OR_RISES,                     \
      TL_TIMESTAMP_COLUMNS)                                                                        \
    /* name, time */                                                                               \
    X(FINALIZE, tl_run_finalize, NULL, "finalize", LOGIN, LASTING, LEADER, READS_OR_RISES,         \
      TL_TIMESTAMP_COLUMNS)                                                                        \
    /* time or token */                                                                            \
    X(FINISH, tl_run_finish, "FINISH WRITE", "finish", LOGIN, LASTING, LEADER, READS_OR_RISES,     \
      TL_NO_COLUMNS)                                                                               \
    /* time, other */                                                                              \
    X(BIND, tl_run_bind, "BIND", "bind", LOGIN, LASTING, LEADER, UNREPEATABLE, TL_NO_COLUMNS)      \
    /* time; name: the domain */                                                                   \
    X(RECLOCK, tl_run_reclock, NULL, "reclock", LOGIN, PASSING, LEADER, READS_OR_RISES,            \
      TL_TIMESTAMP_COLUMNS)                                                                        \
    /* These three: names, as_of, time, name, no_wait */                                           \
    X(READ, tl_run_read, NULL, "read", LOGIN, PASSING, LEADER, READS_OR_RISES,                     \
      TL_SELECTION_COLUMNS)                                                                        \
    X(ACQUIRE, tl_run_read, NULL, "acquire", LOGIN, LASTING, LEADER, READS_OR_RISES,               \
      TL_SELECTION_COLUMNS)                                                                        \
    X(EXPLAIN_TIMESTAMP, tl_run_explain_timestamp, "EXPLAIN", "show", LOGIN, PASSING, LEADER,      \
      READS_OR_RISES, TL_TEXT_COLUMN("term"), TL_TEXT_COLUMN("of"), TL_INT_COLUMN("ts"),           \
      TL_TEXT_COLUMN("time"), TL_TEXT_COLUMN("note"))                                              \
    /* hold_id */                                                                                  \
    X(RELEASE, tl_run_release, NULL, "release", LOGIN, LASTING, LEADER, READS_OR_RISES,            \
      TL_NO_COLUMNS)                                                                               \
    /* reports; those of CLOSE have no upper */                                                    \
    X(ADVANCE, tl_run_advance, "ADVANCE COLLECTION", "advance", LOGIN, LASTING, LEADER,            \
      READS_OR_RISES, TL_NO_COLUMNS)                                                               \
    X(CLOSE, tl_run_advance, "CLOSE COLLECTION", "advance", LOGIN, LASTING, LEADER,                \
      READS_OR_RISES, TL_NO_COLUMNS)                                                               \
    /* These two: names, holds. Whatever changes an object that can be claimed has: epoch. */      \
    X(CLAIM, tl_run_claim, "CLAIM", "catalog", LOGIN, LASTING, LEADER, UNREPEATABLE,               \
      TL_REQUIRED_COLUMN(INT, "epoch"))                                                            \
    X(UNCLAIM, tl_run_unclaim, "UNCLAIM", "catalog", LOGIN, LASTING, LEADER, UNREPEATABLE,         \
      TL_NO_COLUMNS)                                                                               \
    /* These three: names */                                                                       \
    X(FRONTIERS, tl_run_frontiers, NULL, "frontiers", LOGIN, PASSING, LEADER, READS_OR_RISES,      \
      TL_NO_COLUMNS)                                                                               \
    X(WATCH, tl_run_watch, "SUBSCRIBE", "watch", LOGIN, PASSING, LEADER, SUBSCRIBES,               \
      TL_FRONTIER_COLUMNS, TL_BOOL_COLUMN("dropped"))                                              \
    X(EXPLAIN_COMPACTION, tl_run_explain_compaction, "EXPLAIN", "show", LOGIN, PASSING, LEADER,    \
      READS_OR_RISES, TL_TEXT_COLUMN("collection"), TL_TEXT_COLUMN("kind"),                        \
      TL_TEXT_COLUMN("name"), TL_TEXT_COLUMN("holder"), TL_INT_COLUMN("ts"),                       \
      TL_TEXT_COLUMN("time"), TL_TEXT_COLUMN("held_since"), TL_BOOL_COLUMN("blocking"))            \
    /* CREATE and ALTER: name, options (never NULL), lenient. A new timeline: temporary.           \
     * A new collection: constant. A new hold: names, as_of, time, no_wait, or_advance. */         \
    X(CREATE_DOMAIN, tl_run_create_domain, "CREATE TIME DOMAIN", "catalog", LOGIN, LASTING,        \
      LEADER, UNREPEATABLE, TL_NO_COLUMNS)                                                         \
    X(CREATE_TIMELINE, tl_run_create_timeline, "CREATE TIMELINE", "catalog", LOGIN, LASTING,       \
      LEADER, UNREPEATABLE, TL_NO_COLUMNS)                                                         \
    X(CREATE_COLLECTION, tl_run_create_collection, "CREATE COLLECTION", "catalog", LOGIN, LASTING, \
      LEADER, UNREPEATABLE, TL_NO_COLUMNS)                                                         \
    X(CREATE_HOLD, tl_run_create_hold, "CREATE HOLD", "catalog", LOGIN, LASTING, LEADER,           \
      UNREPEATABLE,                                                                                \
      TL_SELECTION_COLUMNS)                                                                        \
    X(ALTER_DOMAIN, tl_run_alter_domain, "ALTER TIME DOMAIN", "catalog", LOGIN, LASTING, LEADER,   \
      UNREPEATABLE, TL_NO_COLUMNS)                                                                 \
    /* name, time, branch */                                                                       \
    X(RESTART_DOMAIN, tl_run_restart_domain, "ALTER TIME DOMAIN", "catalog", LOGIN, LASTING,       \
      LEADER, UNREPEATABLE, TL_REQUIRED_COLUMN(INT, "id"))                                         \
    /* name, time */                                                                               \
    X(REBUILT, tl_run_rebuilt, "ALTER COLLECTION", "catalog", LOGIN, LASTING, LEADER,              \
      UNREPEATABLE, TL_NO_COLUMNS)                                                                 \
    X(ALTER_TIMELINE, tl_run_alter_timeline, "ALTER TIMELINE", "catalog", LOGIN, LASTING, LEADER,  \
      UNREPEATABLE, TL_NO_COLUMNS)                                                                 \
    X(ALTER_COLLECTION, tl_run_alter_collection, "ALTER COLLECTION", "catalog", LOGIN, LASTING,    \
      LEADER, UNREPEATABLE, TL_NO_COLUMNS)                                                         \
    X(ALTER_HOLD, tl_run_alter_hold, "ALTER HOLD", "catalog", LOGIN, LASTING, LEADER,              \
      UNREPEATABLE,                                                                                \
      TL_NO_COLUMNS)                                                                               \
    /* These four: name, lenient, cascade */                                                       \
    X(DROP_DOMAIN, tl_run_drop_domain, "DROP TIME DOMAIN", "catalog", LOGIN, LASTING, LEADER,      \
      UNREPEATABLE,                                                                                \
      TL_NO_COLUMNS)                                                                               \
    X(DROP_TIMELINE, tl_run_drop_timeline, "DROP TIMELINE", "catalog", LOGIN, LASTING, LEADER,     \
      UNREPEATABLE, TL_NO_COLUMNS)                                                                 \
    X(DROP_COLLECTION, tl_run_drop_collection, "DROP COLLECTION", "catalog", LOGIN, LASTING,       \
      LEADER, UNREPEATABLE, TL_NO_COLUMNS)                                                         \
    X(DROP_HOLD, tl_run_drop_hold, "DROP HOLD", "catalog", LOGIN, LASTING, LEADER, UNREPEATABLE,   \
      TL_NO_COLUMNS)                                                                               \
    /* name, time */                                                                               \
    X(ADVANCE_HOLD, tl_run_advance_hold, "ADVANCE HOLD", "catalog", LOGIN, LASTING, LEADER,        \
      READS_OR_RISES, TL_NO_COLUMNS)                                                               \
    /* session_id or process, lenient */                                                           \
    X(DROP_SESSION, tl_run_drop_session, "DROP SESSION", "session", LOGIN, LASTING, LEADER,        \
      UNREPEATABLE,                                                                                \
      TL_NO_COLUMNS)                                                                               \
    /* setting, and its value: names, for timelines; isolation, and names if timelines follow the  \
     * level; duration_ns, for a timeout; name, for application_name. SET LOCAL: temporary. */     \
    X(SET, tl_run_set, "SET", "session", LOGIN, LASTING, ANY_NODE, SETS, TL_NO_COLUMNS)            \
    /* These two: setting. SET ... TO DEFAULT is a RESET. */                                       \
    X(RESET, tl_run_reset, "RESET", "session", LOGIN, LASTING, ANY_NODE, SETS, TL_NO_COLUMNS)      \
    X(SHOW_SETTING, tl_run_show_setting, "SHOW", "show", LOGIN, PASSING, LEADER, READS_OR_RISES,   \
      TL_TEXT_COLUMN("name"), TL_TEXT_COLUMN("setting"))                                           \
    /* listing, which decides the columns; name: the LIKE pattern, with NULL data if none */       \
    X(SHOW, tl_run_show, "SHOW", "show", LOGIN, PASSING, LEADER, READS_OR_RISES, TL_NO_COLUMNS)    \
    /* These three: name, lenient; and but for DROP, password */                                   \
    X(CREATE_ROLE, tl_run_create_role, "CREATE ROLE", "other", ADMIN, LASTING, LEADER,             \
      UNREPEATABLE,                                                                                \
      TL_NO_COLUMNS)                                                                               \
    X(ALTER_ROLE, tl_run_alter_role, "ALTER ROLE", "other", LOGIN, LASTING, LEADER, UNREPEATABLE,  \
      TL_NO_COLUMNS)                                                                               \
    X(DROP_ROLE, tl_run_drop_role, "DROP ROLE", "other", ADMIN, LASTING, LEADER, UNREPEATABLE,     \
      TL_NO_COLUMNS)                                                                               \
    /* These two: name: the role; privileges, scope, names */                                      \
    X(GRANT, tl_run_grant, "GRANT", "other", ADMIN, LASTING, LEADER, UNREPEATABLE, TL_NO_COLUMNS)  \
    X(REVOKE, tl_run_grant, "REVOKE", "other", ADMIN, LASTING, LEADER, UNREPEATABLE,               \
      TL_NO_COLUMNS)                                                                               \
    /* The node runs these five, and SHOW MEMBERS, once the engine has let them through.           \
     * name: the address, which TRANSFER_LEADER may leave empty. BACKUP: offset. */                \
    X(ADD_MEMBER, tl_run_admin_command, "ALTER CLUSTER", "other", ADMIN, LASTING, LEADER,          \
      UNREPEATABLE,                                                                                \
      TL_NO_COLUMNS)                                                                               \
    X(DROP_MEMBER, tl_run_admin_command, "ALTER CLUSTER", "other", ADMIN, LASTING, LEADER,         \
      UNREPEATABLE,                                                                                \
      TL_NO_COLUMNS)                                                                               \
    X(TRANSFER_LEADER, tl_run_admin_command, "ALTER CLUSTER", "other", ADMIN, LASTING, LEADER,     \
      UNREPEATABLE,                                                                                \
      TL_NO_COLUMNS)                                                                               \
    X(ACCEPT_CLOCK, tl_run_admin_command, "ALTER CLUSTER", "other", ADMIN, LASTING, LEADER,        \
      UNREPEATABLE,                                                                                \
      TL_NO_COLUMNS)                                                                               \
    X(BACKUP, tl_run_admin_command, "BACKUP", "other", ADMIN, PASSING, LEADER, READS_OR_RISES,     \
      TL_INT_COLUMN("size"), TL_INT_COLUMN("offset"), TL_TEXT_COLUMN("data"))                      \
    /* query, which decides the columns. The node answers it, without the engine. */               \
    X(HISTORY, tl_run_history, NULL, "history", LOGIN, PASSING, ANY_NODE, READS_OR_RISES,          \
      TL_NO_COLUMNS)                                                                               \
    /* names, for ACQUIRE READ HOLDS */                                                            \
    X(BEGIN, tl_run_begin, "BEGIN", "transaction", LOGIN, PASSING, ANY_NODE, BEGINS,               \
      TL_NO_COLUMNS)                                                                               \
    X(COMMIT, tl_run_commit, "COMMIT", "transaction", LOGIN, PASSING, ANY_NODE, ENDS,              \
      TL_NO_COLUMNS)                                                                               \
    X(ROLLBACK, tl_run_rollback, "ROLLBACK", "transaction", LOGIN, PASSING, ANY_NODE, ENDS,        \
      TL_NO_COLUMNS)                                                                               \
    /* integer: SELECT of one with no cast and no offset */                                        \
    X(ECHO, tl_run_echo, NULL, "other", LOGIN, PASSING, ANY_NODE, READS_OR_RISES,                  \
      TL_INT_COLUMN("?column?"))                                                                   \
    /* time: SELECT t */                                                                           \
    X(EVALUATE, tl_run_evaluate, NULL, "other", LOGIN, PASSING, LEADER, READS_OR_RISES,            \
      TL_TIMESTAMP_COLUMNS)                                                                        \
    /* time, other, comparison */                                                                  \
    X(COMPARE, tl_run_compare, NULL, "other", LOGIN, PASSING, LEADER, READS_OR_RISES,              \
      TL_BOOL_COLUMN("?column?"))
/* clang-format on */

#define TL_REQUEST_CONSTANT(kind, ...) TL_REQUEST_##kind,
enum tl_request_kind { TL_REQUEST_KIND_LIST(TL_REQUEST_CONSTANT) TL_REQUEST_KINDS };

extern const struct tl_request_rule {
    const char *tag;
    const char *label;
    enum { TL_NEEDS_NOTHING, TL_NEEDS_LOGIN, TL_NEEDS_ADMIN } needs;
    enum { TL_LIFETIME_PASSING, TL_LIFETIME_LASTING } lifetime;
    enum { TL_RUNS_ON_LEADER, TL_RUNS_ON_ANY_NODE } node;
    enum tl_effect effect;
    struct tl_columns columns; /* read them through tl_request_columns() */
} tl_request_rules[TL_REQUEST_KINDS];

#endif
