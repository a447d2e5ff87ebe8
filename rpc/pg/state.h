/* A connection's state, and what the files of rpc/pg/ ask of each other. */
#ifndef TL_RPC_PG_STATE_H
#define TL_RPC_PG_STATE_H

#include <sys/queue.h>

#include "base/hash.h"
#include "rpc/pg/pg.h"
#include "rpc/pg/wire.h"
#include "sql/driver.h"
#include "sql/rows.h"

/* SQLSTATEs of the protocol's own errors. errors.c has those of the engine's. */
#define TL_PG_PROTOCOL_VIOLATION "08P01"
#define TL_PG_NOT_SUPPORTED "0A000"
#define TL_PG_NO_TRANSACTION "25P01"
#define TL_PG_NO_STATEMENT "26000"
#define TL_PG_WRONG_PASSWORD "28P01"
#define TL_PG_NO_PORTAL "34000"
#define TL_PG_DUPLICATE_PORTAL "42P03"
#define TL_PG_DUPLICATE_STATEMENT "42P05"
#define TL_PG_TOO_MANY_CONNECTIONS "53300"
#define TL_PG_CANNOT_CONNECT_NOW "57P03" /* libpq goes on to its next host */
#define TL_PG_PORTAL_FINISHED "55000"
#define TL_PG_ADMIN_SHUTDOWN "57P01"

/* A statement's text, with what is known of its result before it runs. */
struct tl_pg_prepared {
    char *name;
    char *text;
    size_t text_size;
    uint32_t *types; /* of its parameters */
    size_t parameter_count;
    struct tl_columns columns;
    size_t users; /* the table, its portals, and stages of the pipeline */
    UT_hash_handle hh;
};

/* A statement with its values, and its result on the way out. A Query's has no `prepared`. */
struct tl_pg_portal {
    char *name; /* NULL unless it is in the table */
    struct tl_pg_prepared *prepared;
    struct tl_buf values; /* as text, each followed by a NUL */
    uint64_t binary;      /* a bit for each column that is sent in binary */
    size_t charged;       /* its share of the connection's `kept_bytes` */

    bool introduces; /* a RowDescription comes before its rows, as in a Query */
    bool started;
    bool is_aside;
    bool finished;            /* its CommandComplete is sent */
    bool copying;             /* its rows are CopyData */
    bool described;           /* what comes before its first row is sent */
    bool producing;           /* the engine has more of its rows to make */
    struct tl_fault *failure; /* that came while it was suspended; or NULL */
    uint64_t request_id;
    uint64_t watch;     /* the id of its SUBSCRIBE, while that runs; or 0 */
    struct tl_buf rows; /* messages that no Execute has yet had room for */
    char tag[32];       /* once the last row is made */
    uint64_t room;      /* rows that the present Execute may still send */
    UT_hash_handle hh;
};

struct tl_pg {
    struct tl_pg_setup setup;
    struct tl_buf *out; /* the setup's, or the pipeline's during a step that runs ahead */
    enum { TL_PG_STARTING, TL_PG_PROVING, TL_PG_ENTERING, TL_PG_READY, TL_PG_OVER } phase;
    bool stalled;      /* as tl_pg_is_stalled() */
    char *unwelcome;   /* why it will be turned away; or NULL */
    unsigned declined; /* requests for encryption */

    struct tl_pg_login {
        bool mismatched; /* it waits for tl_pg_refuse_login() */
        bool asked;      /* for a password, which it has proved to know once it is ready */
        struct tl_verifier verifier;
        struct tl_buf exchange;      /* the messages so far, as the proof signs them */
        size_t nonce_at, nonce_size; /* in `exchange` */
        char binding;                /* the client's stand on channel binding: 'n' or 'y' */
    } login;

    /* Without a leader it is a standby, and answers a few statements itself. Should it get one,
     * these catch up. */
    bool in_session;
    bool entering; /* its session is being opened */
    /* The requests that open a session or put its settings back have the ids from this one on, and
     * so many are unanswered. */
    uint64_t first_setup_id;
    size_t setup_count;
    bool standby_transaction;
    /* The start-up message's settings of the engine: name and value, each with a NUL. */
    struct tl_buf preamble;
    uint64_t cluster; /* that the start-up message keeps to; or 0 */

    char *settings[TL_DRIVER_SETTINGS]; /* NULL for the default */
    char *initial[TL_DRIVER_SETTINGS];  /* what RESET goes back to */
    uint64_t unreported;                /* a bit for each whose ParameterStatus is due */

    struct tl_pg_prepared *statements;
    struct tl_pg_portal *portals;
    size_t kept_bytes;
    size_t pooled_bytes; /* its share of the setup's */

    struct tl_pg_portal query; /* of the Query under way */
    size_t query_offset;       /* where its next statement starts */
    bool in_query;
    bool skipping;               /* there was an error: until the Query's end, or until Sync */
    struct tl_pg_portal *active; /* the one that waits or streams; or NULL */
    struct tl_pg_portal *subscription; /* at most one, active or suspended; or NULL */
    /* What is left to do for the active portal, once the leader has answered. */
    struct tl_pg_sequel {
        struct tl_aside aside;   /* or none */
        enum tl_setting setting; /* of a SET or a RESET */
        bool local;              /* it was SET LOCAL */
        struct tl_buf text;      /* the aside's, or the setting's new value */
    } sequel;
    uint64_t request_id;   /* the latest */
    uint64_t cancelled_id; /* of the latest request that a CancelRequest found unanswered */

    struct tl_pg_pipeline {
        TAILQ_HEAD(tl_pg_stages, tl_pg_stage) stages;
        size_t count;
        size_t bytes; /* of the output behind all stages but the last */
        size_t reads; /* stages whose result a later statement could change */
        bool held_up; /* the next message must wait until it is empty */
    } pipeline;
};

/* errors.c. Those that fail return false, and begin skipping. */

/* `text` is what the client sent, of which the fault's statement starts at `offset`. */
bool tl_pg_fail_at(struct tl_pg *pg, const struct tl_fault *fault, struct tl_str text,
                   size_t offset);
bool tl_pg_fail(struct tl_pg *pg, const struct tl_fault *fault);
bool tl_pg_refuse(struct tl_pg *pg, const char *sqlstate, const char *format, ...) TL_PRINTF(3, 4);
bool tl_pg_abort(struct tl_pg *pg, const char *sqlstate, const char *format, ...)
    TL_PRINTF(3, 4); /* FATAL */
void tl_pg_notice(struct tl_pg *pg, const char *message);
const char *tl_pg_sqlstate(enum tl_fault_code code);

/* Ends the connection unless the message has been read to its end. */
bool tl_pg_check_read(struct tl_pg *pg, const struct tl_reader *in, const char *message);

/* startup.c */
void tl_pg_on_startup(struct tl_pg *pg, struct tl_reader *in);

/* Begins to open the session, if there is none and there is a leader. Returns whether it has. */
bool tl_pg_enter_session(struct tl_pg *pg);

/* Takes the reply to a request that opens the session or puts its settings back. */
void tl_pg_on_setup_reply(struct tl_pg *pg, const struct tl_reply *reply);

/* Gives the session the start-up message's value of one setting, or of all. If one is refused, the
 * connection ends. */
void tl_pg_run_preamble(struct tl_pg *pg, enum tl_setting only);

/* The client has logged in, or need not. */
void tl_pg_welcome(struct tl_pg *pg);

/* scram.c */
void tl_pg_ask_password(struct tl_pg *pg);
void tl_pg_on_password(struct tl_pg *pg, struct tl_reader *in);

/* connection.c */
enum tl_pg_status tl_pg_transaction(struct tl_pg *pg);
void tl_pg_put_status(struct tl_pg *pg, enum tl_pg_status status); /* ReadyForQuery */
void tl_pg_put_ready(struct tl_pg *pg); /* ends a Query, or answers a Sync */

/* Gives the request its id, and otherwise is as the host's execute(). */
const struct tl_reply *tl_pg_execute(struct tl_pg *pg, struct tl_request request,
                                     const struct tl_statement *statement);

/* Ends the wait or the watch of the request with this id. */
void tl_pg_withdraw(struct tl_pg *pg, uint64_t id);

/* pipeline.c */

/* Returns whether the step under way runs ahead of answers. If so, the caller must leave it undone,
 * and it is made again once they have come. */
bool tl_pg_hold_up(struct tl_pg *pg);

/* For a step: where its output goes. */
struct tl_buf *tl_pg_pipeline_out(struct tl_pg *pg);

bool tl_pg_pipeline_is_full(const struct tl_pg *pg);

/* Whether a statement is under way whose failure would skip the next message. */
bool tl_pg_pipeline_is_open(const struct tl_pg *pg);

/* Sends the statement, or holds it up. Returns false if it is for the caller to run, by itself. */
bool tl_pg_pipeline_run(struct tl_pg *pg, struct tl_pg_portal *portal,
                        const struct tl_statement *statement);

/* Has ReadyForQuery follow the answers, or holds it up. Returns false if none is awaited. */
bool tl_pg_pipeline_sync(struct tl_pg *pg);

/* Returns false if the reply is to none of its statements. */
bool tl_pg_pipeline_reply(struct tl_pg *pg, const struct tl_reply *reply);

void tl_pg_pipeline_clear(struct tl_pg *pg);

/* The portal whose answer the client is to get next; or NULL. */
struct tl_pg_portal *tl_pg_current(const struct tl_pg *pg);

/* extended.c */
void tl_pg_on_parse(struct tl_pg *pg, struct tl_reader *in);
void tl_pg_on_bind(struct tl_pg *pg, struct tl_reader *in);
void tl_pg_on_describe(struct tl_pg *pg, struct tl_reader *in);
void tl_pg_on_execute(struct tl_pg *pg, struct tl_reader *in);
void tl_pg_on_close(struct tl_pg *pg, struct tl_reader *in);

/* prepared.c: the tables of statements and portals. Getting and adding return NULL after an error,
 * which finding never is. Dropping accepts NULL. */
struct tl_pg_prepared *tl_pg_find_statement(struct tl_pg *pg, struct tl_str name);
struct tl_pg_prepared *tl_pg_get_statement(struct tl_pg *pg, struct tl_str name);
struct tl_pg_prepared *tl_pg_add_statement(struct tl_pg *pg, struct tl_str name, struct tl_str text,
                                           size_t parameter_count);
void tl_pg_drop_statement(struct tl_pg *pg, struct tl_pg_prepared *prepared);
void tl_pg_drop_statements(struct tl_pg *pg);
void tl_pg_let_go(struct tl_pg *pg, struct tl_pg_prepared *prepared); /* as one of its users */
void tl_pg_restore_unnamed(struct tl_pg *pg, struct tl_pg_prepared *prepared);
struct tl_pg_portal *tl_pg_find_portal(struct tl_pg *pg, struct tl_str name);
struct tl_pg_portal *tl_pg_get_portal(struct tl_pg *pg, struct tl_str name);
struct tl_pg_portal *tl_pg_add_portal(struct tl_pg *pg, struct tl_str name,
                                      struct tl_pg_prepared *prepared);
void tl_pg_drop_portal(struct tl_pg *pg, struct tl_pg_portal *portal);
void tl_pg_drop_portals(struct tl_pg *pg, const struct tl_pg_portal *except);

/* Counts what the portal now keeps, and fails if that is too much. */
bool tl_pg_charge_portal(struct tl_pg *pg, struct tl_pg_portal *portal);

/* parameters.c: appends the value as a statement would spell it inside quotes. */
bool tl_pg_read_parameter(struct tl_str value, uint32_t type, bool binary, struct tl_buf *text,
                          struct tl_fault *fault);

/* run.c */

/* Parses `text` from `offset` on, in the scratch arena. */
bool tl_pg_parse(struct tl_pg *pg, struct tl_str text, size_t offset,
                 struct tl_parameters *parameters, struct tl_statement *statement);

/* Of its RowDescription: none if it has no rows, or sends them as COPY. */
struct tl_columns tl_pg_columns(const struct tl_statement *statement);

void tl_pg_run(struct tl_pg *pg, struct tl_pg_portal *portal, const struct tl_statement *statement);

void tl_pg_take_reply(struct tl_pg *pg, struct tl_pg_portal *portal, const struct tl_reply *reply);

/* Sends the rows that the portal has room for and, unless it streams, how the Execute ended. */
void tl_pg_flow(struct tl_pg *pg, struct tl_pg_portal *portal);

void tl_pg_unsubscribe(struct tl_pg *pg);

/* result.c */
void tl_pg_put_description(struct tl_buf *out, struct tl_columns columns, uint64_t binary);
void tl_pg_put_copy_start(struct tl_buf *out, struct tl_columns columns);
void tl_pg_put_rows(struct tl_buf *out, const struct tl_table *table,
                    const struct tl_pg_portal *portal);

/* asides.c: statements that are not the engine's. In a session each first needs the leader's
 * `reply` to a request, which is otherwise NULL. */
struct tl_request tl_pg_request_of_aside(const struct tl_aside *aside);
bool tl_pg_run_aside(struct tl_pg *pg, const struct tl_pg_portal *portal,
                     const struct tl_aside *aside, const struct tl_reply *reply,
                     struct tl_rows *rows);

/* settings.c */
const char *tl_pg_setting(const struct tl_pg *pg, enum tl_driver_setting setting);
bool tl_pg_set(struct tl_pg *pg, enum tl_driver_setting setting, struct tl_str value,
               struct tl_fault *fault);
void tl_pg_reset(struct tl_pg *pg, enum tl_driver_setting setting);
void tl_pg_reset_all(struct tl_pg *pg);

/* Has the client told, before the next ReadyForQuery, of every setting that is reported. */
void tl_pg_report_all(struct tl_pg *pg);
void tl_pg_put_reports(struct tl_pg *pg);

#endif
