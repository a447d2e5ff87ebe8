/* ErrorResponse and NoticeResponse. docs/postgres.md lists the SQLSTATEs. */
#include "rpc/pg/state.h"

static const struct {
    const char *sqlstate;
    const char *hint;
} codes[] = {
    [TL_FAULT_NOT_LEADER] = {"25006",
                             "The statement took no effect. Try again, or try another node."},
    [TL_FAULT_UNAVAILABLE] = {"08007", "Check whether the statement, and any that you sent behind "
                                       "it, took effect before you repeat it."},
    [TL_FAULT_TIMEOUT] = {"55P03", "SET statement_timeout allows a longer wait."},
    [TL_FAULT_CANCELLED] = {"57014", "The connection is ready for the next statement."},
    [TL_FAULT_SYNTAX_ERROR] =
        {"42601", "Tideline has statements of its own, such as SELECT ts() and SHOW COLLECTIONS."},
    [TL_FAULT_INVALID_ARGUMENT] = {"22023", "The statement took no effect."},
    [TL_FAULT_UNKNOWN_OBJECT] =
        {"42704", "SHOW TIME DOMAINS, TIMELINES, COLLECTIONS, HOLDS or WRITES lists what exists."},
    [TL_FAULT_DUPLICATE_OBJECT] =
        {"42710", "IF NOT EXISTS, where a statement takes it, accepts an object that is alike."},
    [TL_FAULT_IN_USE] = {"55006", "SHOW HOLDS and SHOW WRITES list what needs a collection."},
    [TL_FAULT_DOMAIN_MISMATCH] =
        {"42804", "SHOW TIME DOMAINS lists the domains, and SHOW COLLECTIONS that of each."},
    [TL_FAULT_COMPACTED] =
        {"72000", "A read AS OF AT LEAST, or a hold AT EARLIEST, takes the earliest valid time."},
    [TL_FAULT_TOO_FAR_AHEAD] = {"22008", "Check the unit of the timestamp."},
    [TL_FAULT_OUT_OF_RANGE] = {"22003", "A timestamp is a signed 64-bit number of ticks."},
    [TL_FAULT_OUTSIDE_READ_SET] = {"25000", "Name every collection in BEGIN ACQUIRE READ HOLDS."},
    [TL_FAULT_HOLD_LOST] =
        {"40001",
         "Run a transaction again from its start. Drop a named hold, and read its data anew."},
    [TL_FAULT_LIMIT_EXCEEDED] = {"54000",
                                 "tideline serve --help lists the limits that can be raised."},
    [TL_FAULT_PERMISSION_DENIED] = {"42501", "The statement took no effect."},
    /* On this one libpq goes on to the next host of its list. */
    [TL_FAULT_WRONG_CLUSTER] = {"57P03", "tideline status shows the cluster of each address."},
    [TL_FAULT_WENT_BACK] = {"XX001", "The cluster has lost data that it had acknowledged."},
    /* Drivers and pools neither retry class 23 nor take it for a broken connection. */
    [TL_FAULT_FENCED] = {"23001", "Do not retry: stop, and leave the work to the present owner."},
    [TL_FAULT_UPPER_MISMATCH] = {"23514", "The statement took no effect."},
};

struct report {
    char type;
    const char *severity, *sqlstate, *message, *hint;
    size_t position; /* in characters from 1; or 0 */
};

static void put_field(struct tl_buf *out, char code, const char *text) {
    if (text != NULL) {
        tl_buf_append(out, &code, 1);
        tl_pg_put_text(out, text);
    }
}

static void put_report(struct tl_pg *pg, struct report report) {
    struct tl_buf *out = pg->out;
    /* An error may turn out to have been skipped, or to rest on what was. */
    if (pg->phase == TL_PG_OVER || tl_pg_hold_up(pg)) {
        return;
    }
    size_t start = tl_pg_begin(out, report.type);
    put_field(out, 'S', report.severity);
    put_field(out, 'V', report.severity);
    put_field(out, 'C', report.sqlstate);
    put_field(out, 'M', report.message);
    put_field(out, 'H', report.hint);
    if (report.position > 0) {
        tl_buf_printf(out, "P%zu", report.position);
        tl_pg_put_text(out, "");
    }
    tl_pg_put_text(out, "");
    tl_pg_finish(out, start);
    pg->skipping |= report.type == TL_PG_ERROR_RESPONSE;
}

static void put_fatal(struct tl_pg *pg, const char *sqlstate, const char *message,
                      const char *hint) {
    if (tl_pg_hold_up(pg)) {
        return;
    }
    put_report(pg, (struct report){TL_PG_ERROR_RESPONSE, "FATAL", sqlstate, message, hint, 0});
    pg->phase = TL_PG_OVER;
    pg->active = NULL;
}

const char *tl_pg_sqlstate(enum tl_fault_code code) {
    return codes[code].sqlstate;
}

static size_t characters_in(struct tl_str text, size_t size) {
    size_t count = 0;
    for (size_t i = 0; i < size && i < text.size; i++) {
        count += ((unsigned char)text.data[i] & 0xC0) != 0x80;
    }
    return count;
}

bool tl_pg_fail_at(struct tl_pg *pg, const struct tl_fault *fault, struct tl_str text,
                   size_t offset) {
    size_t position =
        fault->position > 0 ? characters_in(text, offset + fault->position - 1) + 1 : 0;
    put_report(pg, (struct report){TL_PG_ERROR_RESPONSE, "ERROR", codes[fault->code].sqlstate,
                                   fault->message, codes[fault->code].hint, position});
    return false;
}

bool tl_pg_fail(struct tl_pg *pg, const struct tl_fault *fault) {
    return tl_pg_fail_at(pg, fault, TL_STR(""), 0);
}

void tl_pg_end(struct tl_pg *pg, const struct tl_fault *fault) {
    /* Before start-up, the only limit that a client can meet is that of connections. */
    bool crowded = pg->phase == TL_PG_STARTING && fault->code == TL_FAULT_LIMIT_EXCEEDED;
    put_fatal(pg, crowded ? TL_PG_TOO_MANY_CONNECTIONS : codes[fault->code].sqlstate,
              fault->message, codes[fault->code].hint);
}

void tl_pg_terminate(struct tl_pg *pg) {
    put_fatal(pg, TL_PG_ADMIN_SHUTDOWN, "this session, or its role, has been dropped", NULL);
}

/* A client's names may be any bytes, and a fault's message is always UTF-8. */
static void word(struct tl_pg *pg, struct tl_fault *fault, const char *format, va_list arguments) {
    tl_fault_set(fault, TL_FAULT_INVALID_ARGUMENT, "%s",
                 tl_arena_vprintf(pg->setup.scratch, format, arguments).data);
}

bool tl_pg_refuse(struct tl_pg *pg, const char *sqlstate, const char *format, ...) {
    struct tl_fault fault;
    va_list arguments;
    va_start(arguments, format);
    word(pg, &fault, format, arguments);
    va_end(arguments);
    put_report(pg,
               (struct report){TL_PG_ERROR_RESPONSE, "ERROR", sqlstate, fault.message, NULL, 0});
    return false;
}

bool tl_pg_abort(struct tl_pg *pg, const char *sqlstate, const char *format, ...) {
    struct tl_fault fault;
    va_list arguments;
    va_start(arguments, format);
    word(pg, &fault, format, arguments);
    va_end(arguments);
    put_fatal(pg, sqlstate, fault.message, NULL);
    return false;
}

bool tl_pg_check_read(struct tl_pg *pg, const struct tl_reader *in, const char *message) {
    return tl_reader_done(in) ||
           tl_pg_abort(pg, TL_PG_PROTOCOL_VIOLATION,
                       "the fields of a %s message do not add up to its length", message);
}

void tl_pg_notice(struct tl_pg *pg, const char *message) {
    put_report(pg, (struct report){TL_PG_NOTICE_RESPONSE, "NOTICE", "00000", message, NULL, 0});
}
