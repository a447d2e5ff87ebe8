/* The first message of a connection, and the opening of its session. */
#include "rpc/pg/state.h"

enum { VERSION_3_0 = 0x00030000, AUTHENTICATION_OK = 0 };

void tl_pg_turn_away(struct tl_pg *pg, const char *message) {
    pg->unwelcome = tl_copy(tl_str_of(message));
}

static void send_setup(struct tl_pg *pg, struct tl_request request,
                       const struct tl_statement *statement) {
    if (pg->phase == TL_PG_OVER) {
        return;
    }
    if (pg->setup_count++ == 0) {
        pg->first_setup_id = pg->request_id + 1;
    }
    const struct tl_reply *reply = tl_pg_execute(pg, request, statement);
    if (reply != NULL) {
        tl_pg_on_setup_reply(pg, reply);
    }
}

static bool set_in_session(struct tl_pg *pg, enum tl_setting only, struct tl_str name,
                           struct tl_str value) {
    struct tl_str text = tl_arena_printf(pg->setup.scratch, "SET %.*s = $1", TL_SHOWN(name));
    struct tl_parameters parameters = {.values = &value, .count = 1};
    struct tl_statement statement;
    struct tl_fault fault;
    if (!tl_sql_parse_statement(text, pg->setup.list_max, &parameters, pg->setup.scratch,
                                &statement, &fault)) {
        return tl_pg_abort(pg, tl_pg_sqlstate(fault.code), "the connection's %.*s is wrong: %s",
                           TL_SHOWN(name), fault.message);
    }
    enum tl_setting setting = statement.request.setting;
    bool with_timeline =
        setting == TL_SETTING_SESSION_TIMELINE || setting == TL_SETTING_TRANSACTION_ISOLATION;
    bool due =
        only == TL_SETTING_ALL || only == setting || (only == TL_SETTING_TIMELINE && with_timeline);
    statement.request.implied = true;
    if (due) {
        send_setup(pg, statement.request, &statement);
    }
    return true;
}

void tl_pg_run_preamble(struct tl_pg *pg, enum tl_setting only) {
    struct tl_reader in = {.rest = tl_buf_str(&pg->preamble)};
    bool fine = set_in_session(pg, only, TL_STR("application_name"),
                               tl_str_of(tl_pg_setting(pg, TL_DRIVER_APPLICATION_NAME)));
    while (fine && in.rest.size > 0) {
        struct tl_str name = tl_pg_get_text(&in);
        fine = set_in_session(pg, only, name, tl_pg_get_text(&in));
    }
}

static void log_in(struct tl_pg *pg) {
    struct tl_verifier_text verifier;
    struct tl_hello hello = {.cluster = pg->cluster, .process = pg->setup.key.process};
    if (pg->login.asked) {
        verifier = tl_verifier_print(&pg->login.verifier);
        hello.login =
            (struct tl_login){tl_str_of(tl_pg_setting(pg, TL_DRIVER_SESSION_AUTHORIZATION)),
                              tl_str_of(verifier.text)};
    }
    send_setup(pg, (struct tl_request){.ticket.kind = TL_REQUEST_HELLO, .hello = &hello}, NULL);
}

static void put_greeting(struct tl_pg *pg) {
    struct tl_buf *out = pg->out;
    pg->phase = TL_PG_READY;
    /* A client that wants a primary leaves before any statement could tell it this. */
    const char *waiting = pg->setup.host->waiting(pg->setup.owner);
    if (waiting != NULL) {
        tl_pg_notice(pg, waiting);
    }
    tl_pg_report_all(pg);
    tl_pg_put_reports(pg);
    size_t start = tl_pg_begin(out, TL_PG_BACKEND_KEY_DATA);
    tl_pg_put_uint(out, pg->setup.key.process, 4);
    tl_pg_put_uint(out, pg->setup.key.secret, 4);
    tl_pg_finish(out, start);
    tl_pg_put_ready(pg);
}

static void count_setup_reply(struct tl_pg *pg) {
    if (--pg->setup_count == 0) {
        pg->entering = false;
        if (pg->phase == TL_PG_ENTERING) {
            put_greeting(pg);
        }
    }
}

void tl_pg_on_setup_reply(struct tl_pg *pg, const struct tl_reply *reply) {
    if (reply->shape == TL_SHAPE_FAULT) {
        enum tl_fault_code code = reply->fault->code;
        if (pg->entering && (code == TL_FAULT_NOT_LEADER || code == TL_FAULT_UNAVAILABLE)) {
            pg->in_session = false;
        } else {
            tl_pg_end(pg, reply->fault);
        }
    }
    count_setup_reply(pg);
}

bool tl_pg_enter_session(struct tl_pg *pg) {
    if (pg->in_session || !pg->setup.host->serves(pg->setup.owner)) {
        return false;
    }
    pg->in_session = pg->entering = true;
    tl_pg_report_all(pg);
    /* It counts as one of them until all are sent. */
    pg->setup_count = 1;
    pg->first_setup_id = pg->request_id + 1;
    log_in(pg);
    tl_pg_run_preamble(pg, TL_SETTING_ALL);
    if (pg->standby_transaction) {
        send_setup(pg, (struct tl_request){.ticket.kind = TL_REQUEST_BEGIN},
                   &(struct tl_statement){.text = TL_STR("BEGIN")});
    }
    count_setup_reply(pg);
    return true;
}

/* One that is unknown, or that a driver may not choose, is passed over. */
static void take_parameter(struct tl_pg *pg, struct tl_str name, struct tl_str value) {
    enum tl_driver_setting setting;
    struct tl_fault fault;
    if (!tl_utf8_valid(value)) {
        tl_pg_abort(pg, tl_pg_sqlstate(TL_FAULT_INVALID_ARGUMENT),
                    "the connection's %.*s is not UTF-8", TL_SHOWN(name));
    } else if (tl_str_is(name, "user") || tl_str_is(name, "database")) {
        setting = tl_str_is(name, "user") ? TL_DRIVER_SESSION_AUTHORIZATION : TL_DRIVER_DATABASE;
        free(pg->settings[setting]);
        pg->settings[setting] = tl_copy(value);
    } else if (tl_str_is_word(name, "cluster")) {
        if (!tl_cluster_name_parse(value, &pg->cluster, &fault)) {
            tl_pg_end(pg, &fault);
        }
    } else if (tl_driver_setting_find(name, &setting)) {
        tl_pg_set(pg, setting, value, &fault);
    } else if (tl_sql_is_setting(name)) {
        tl_buf_printf(&pg->preamble, "%.*s%c%.*s%c", (int)name.size, name.data, '\0',
                      (int)value.size, value.data, '\0');
    }
}

/* A word of `options`, where a backslash makes the next character part of it. */
static struct tl_str take_word(struct tl_pg *pg, struct tl_str text, size_t *at) {
    while (*at < text.size && text.data[*at] == ' ') {
        ++*at;
    }
    size_t end = *at;
    while (end < text.size && text.data[end] != ' ') {
        end += text.data[end] == '\\' && end + 1 < text.size ? 2 : 1;
    }
    char *word = tl_arena_alloc(pg->setup.scratch, end - *at + 1, 1);
    size_t size = 0;
    for (; *at < end; ++*at) {
        *at += text.data[*at] == '\\' && *at + 1 < end;
        word[size++] = text.data[*at];
    }
    return (struct tl_str){word, size};
}

/* As in "-c timeline=dev --statement_timeout=5s". A mistyped timeline must not pass unnoticed. */
static void take_options(struct tl_pg *pg, struct tl_str text) {
    for (size_t at = 0; at < text.size && pg->phase != TL_PG_OVER;) {
        const char *word = take_word(pg, text, &at).data;
        word += strncmp(word, "-c", 2) == 0 || strncmp(word, "--", 2) == 0 ? 2 : 0;
        struct tl_str name = {word, strcspn(word, "=")};
        enum tl_driver_setting setting;
        if (word[name.size] == '=' &&
            (tl_driver_setting_find(name, &setting) || tl_sql_is_setting(name) ||
             tl_str_is_word(name, "cluster"))) {
            take_parameter(pg, name, tl_str_of(word + name.size + 1));
        } else if (word[0] != '\0') {
            tl_pg_abort(pg, tl_pg_sqlstate(TL_FAULT_INVALID_ARGUMENT),
                        "the connection's options have \"%.*s\", which sets nothing; write them as "
                        "-c timeline=name",
                        TL_SHOWN(tl_str_of(word)));
        }
    }
}

/* Returns how many extensions of the protocol it asks for, and puts their names in `unknown`. */
static uint32_t take_parameters(struct tl_pg *pg, struct tl_reader *in, struct tl_buf *unknown) {
    uint32_t count = 0;
    for (struct tl_str name; (name = tl_pg_get_text(in)).size > 0 && !in->failed;) {
        struct tl_str value = tl_pg_get_text(in);
        if (strncmp(name.data, "_pq_.", strlen("_pq_.")) == 0) {
            tl_pg_put_text(unknown, name.data);
            count++;
        } else if (tl_str_is(name, "options")) {
            take_options(pg, value);
        } else {
            take_parameter(pg, name, value);
        }
    }
    return count;
}

void tl_pg_welcome(struct tl_pg *pg) {
    struct tl_buf *out = pg->out;
    for (size_t i = 0; i < TL_DRIVER_SETTINGS; i++) {
        pg->initial[i] = pg->settings[i] != NULL ? tl_copy(tl_str_of(pg->settings[i])) : NULL;
    }
    size_t start = tl_pg_begin(out, TL_PG_AUTHENTICATION);
    tl_pg_put_uint(out, AUTHENTICATION_OK, 4);
    tl_pg_finish(out, start);
    pg->phase = TL_PG_ENTERING;
    if (!tl_pg_enter_session(pg)) {
        put_greeting(pg);
    }
}

static void start(struct tl_pg *pg, uint32_t version, struct tl_reader *in) {
    struct tl_buf *out = pg->out;
    struct tl_buf unknown = {0};
    uint32_t unknown_count = take_parameters(pg, in, &unknown);
    if (pg->phase != TL_PG_OVER && tl_pg_check_read(pg, in, "start-up")) {
        if (version != VERSION_3_0 || unknown_count > 0) {
            size_t length = tl_pg_begin(out, TL_PG_NEGOTIATE_PROTOCOL_VERSION);
            tl_pg_put_uint(out, VERSION_3_0, 4);
            tl_pg_put_uint(out, unknown_count, 4);
            tl_buf_append(out, unknown.data, unknown.size);
            tl_pg_finish(out, length);
        }
        struct tl_str user = tl_str_of(tl_pg_setting(pg, TL_DRIVER_SESSION_AUTHORIZATION));
        pg->login.asked = pg->setup.host->find_verifier(pg->setup.owner, user, &pg->login.verifier);
        (pg->login.asked ? tl_pg_ask_password : tl_pg_welcome)(pg);
    }
    tl_buf_free(&unknown);
}

static void on_cancel_request(struct tl_pg *pg, struct tl_reader *in) {
    struct tl_pg_key key = {.process = tl_pg_get_32(in)};
    key.secret = tl_pg_get_32(in);
    pg->phase = TL_PG_OVER;
    if (tl_reader_done(in)) {
        pg->setup.host->cancel(pg->setup.owner, key);
    }
}

void tl_pg_on_startup(struct tl_pg *pg, struct tl_reader *in) {
    uint32_t code = tl_pg_get_32(in);
    pg->stalled = false;
    if (code == TL_PG_CANCEL_REQUEST) {
        on_cancel_request(pg, in);
    } else if ((code == TL_PG_SSL_REQUEST || code == TL_PG_GSS_REQUEST) && pg->declined++ < 2) {
        if (tl_pg_check_read(pg, in, "start-up")) {
            tl_buf_append(pg->out, "N", 1);
        }
    } else if (code >> 16 != VERSION_3_0 >> 16) {
        tl_pg_abort(pg, TL_PG_NOT_SUPPORTED,
                    "this server speaks version 3.0 of the protocol, not %u.%u", code >> 16,
                    code & UINT16_MAX);
    } else if (pg->unwelcome != NULL) {
        tl_pg_abort(pg, TL_PG_TOO_MANY_CONNECTIONS, "%s", pg->unwelcome);
    } else if (!pg->setup.host->may_log_in(pg->setup.owner)) {
        pg->stalled = true;
    } else {
        start(pg, code, in);
    }
}
