#include "op.h"

const char *const domain_names[DOMAINS] = {"mz_epoch_ms", "lsn", "counter"};

const char *const collection_names[COLLECTIONS] = {"s0.a", "s0.b", "c0",   "d0",   "s1.a", "s1.b",
                                                   "c1",   "d1",   "s2.a", "s2.b", "c2",   "d2"};

const char *const timeline_names[TIMELINES] = {"mz_system", "a0", "b0", "temp0", "mz_temp",
                                               "lsn",       "a1", "b1", "temp1", "mz_temp",
                                               "counter",   "a2", "b2", "temp2", "mz_temp"};

#define OP_NAME(name, weight) #name,
const char *const op_names[OP_KIND_COUNT] = {OP_KINDS(OP_NAME)};

/* Starts the next item of a list. */
static void separate(struct tl_buf *text) {
    tl_buf_printf(text, "%s",
                  text->data[text->size - 1] == '(' || text->data[text->size - 1] == ' ' ? ""
                                                                                         : ", ");
}

static void spell_set(struct tl_buf *text, unsigned set, const char *const *names) {
    for (; set != 0; set &= set - 1) {
        separate(text);
        tl_buf_printf(text, "%s", names[__builtin_ctz(set)]);
    }
}

static void spell_list(struct tl_buf *text, const char *before, const struct op *op,
                       const char *after) {
    tl_buf_printf(text, "%s", before);
    spell_set(text, op->list.named, collection_names);
    if (op->list.schema) {
        separate(text);
        tl_buf_printf(text, "s%d.*", op->domain);
    }
    tl_buf_printf(text, "%s", after);
}

static void spell_time(struct tl_buf *text, const char *before, const struct op *op,
                       int64_t ticks) {
    tl_buf_printf(text, "%s%lld::%s", before, (long long)ticks, domain_names[op->domain]);
}

static void spell_distance(struct tl_buf *text, const char *option, int domain, int64_t ticks) {
    if (ticks == ABSENT) {
        return;
    }
    separate(text);
    if (ticks == FOREVER) {
        tl_buf_printf(text, "%s FOREVER", option);
    } else {
        tl_buf_printf(text, domain == CLOCK ? "%s '%lldms'" : "%s %lld", option, (long long)ticks);
    }
}

static void spell_options(struct tl_buf *text, const struct op *op, bool of_timeline) {
    if (op->kind == OP_CREATE_COLLECTION || op->kind == OP_CREATE_TIMELINE) {
        tl_buf_printf(text, " (TIME DOMAIN %s", domain_names[op->domain]);
    } else {
        tl_buf_printf(text, " SET (");
    }
    if (op->time != ABSENT) {
        separate(text);
        spell_time(text, "SINCE ", op, op->time);
    }
    if (op->upper != ABSENT) {
        spell_time(text, ", UPPER ", op, op->upper);
    }
    if (op->policy != TL_POLICY_ABSENT) {
        separate(text);
        tl_buf_printf(text, "POLICY %s", op->policy == TL_POLICY_FAST ? "fast" : "fresh");
    }
    if (op->read_holds != TL_SWITCH_ABSENT) {
        separate(text);
        tl_buf_printf(text, "READ HOLDS %s", op->read_holds == TL_SWITCH_ON ? "on" : "off");
    }
    spell_distance(text, "RETAIN HISTORY", op->domain, op->retain);
    spell_distance(text, "MAX STALENESS", op->domain, op->staleness);
    spell_distance(text, "MAX HOLD LAG", op->domain, op->lag);
    if (op->list.given) {
        separate(text);
        if (of_timeline && !op->list.schema && op->list.named == 0) {
            tl_buf_printf(text, "COLLECTIONS ALL");
        } else {
            spell_list(text, of_timeline ? "COLLECTIONS (" : "INPUTS (", op, ")");
        }
    }
    tl_buf_printf(text, ")");
}

static void spell_read(struct tl_buf *text, const struct op *op) {
    if (op->kind == OP_CREATE_HOLD) {
        tl_buf_printf(text, "CREATE %sHOLD h%d", op->or_advance ? "OR ADVANCE " : "", op->domain);
        spell_list(text, " ON (", op, op->as_of == TL_AS_OF_EARLIEST ? ") AT EARLIEST" : ")");
        if (op->as_of == TL_AS_OF_EXACTLY) {
            spell_time(text, " AT ", op, op->time);
        }
        tl_buf_printf(text, " (");
        spell_distance(text, "TTL", CLOCK, op->ttl_ms);
        spell_distance(text, "MAX HOLD LAG", op->domain, op->lag);
        tl_buf_printf(text, ")");
    } else {
        spell_list(text, "SELECT ts() FROM ", op, "");
        if (op->as_of == TL_AS_OF_HOLD) {
            tl_buf_printf(text, " AS OF HOLD h%d", op->domain);
        } else if (op->as_of != TL_AS_OF_ABSENT) {
            spell_time(text, op->as_of == TL_AS_OF_EXACTLY ? " AS OF " : " AS OF AT LEAST ", op,
                       op->time);
        }
    }
    tl_buf_printf(text, "%s", op->no_wait ? " NOWAIT" : "");
}

static void spell_stamp(struct tl_buf *text, const struct op *op) {
    if (op->kind == OP_TS) {
        tl_buf_printf(text, "SELECT ts(");
    } else if (op->kind == OP_NEXT) {
        tl_buf_printf(text, "SELECT next_ts(%lld", (long long)op->count);
    } else {
        spell_time(text, "SELECT finalize(", op, op->time);
    }
    if (op->timeline >= 0) {
        separate(text);
        tl_buf_printf(text, "'%s'", timeline_names[op->timeline]);
    }
    tl_buf_printf(text, ")");
}

static void spell_setting(struct tl_buf *text, const struct op *op) {
    static const char *const levels[] = {[TL_STRICT_SERIALIZABLE] = "strict serializable",
                                         [TL_SERIALIZABLE] = "serializable",
                                         [TL_STRONG_SESSION] = "strong session serializable"};
    if (op->kind == OP_SET_ISOLATION) {
        tl_buf_printf(text, "SET transaction_isolation = '%s%s", levels[op->isolation],
                      op->timelines != 0 ? " " : "");
        spell_set(text, op->timelines, timeline_names);
        tl_buf_printf(text, "'");
    } else {
        tl_buf_printf(text, "SET %stimeline = ", op->kind == OP_SET_TIMELINE ? "" : "session_");
        spell_set(text, op->timelines != 0 ? op->timelines : BIT(MZ_TEMP), timeline_names);
    }
}

int op_subject(const struct op *op) {
    switch (op->kind) {
    case OP_ALTER_COLLECTION:
    case OP_DROP_COLLECTION:
    case OP_ADVANCE:
    case OP_CLOSE:
    case OP_REBUILT:
        return op->collection;
    case OP_ALTER_HOLD:
    case OP_ADVANCE_HOLD:
    case OP_DROP_HOLD:
        return COLLECTIONS + op->domain;
    default:
        return -1;
    }
}

static void spell_claim(struct tl_buf *text, const struct op *op) {
    tl_buf_printf(text, "%s ", op_names[op->kind]);
    for (unsigned set = op->claimed; set != 0; set &= set - 1) {
        int index = __builtin_ctz(set);
        separate(text);
        if (index < COLLECTIONS) {
            tl_buf_printf(text, "COLLECTION %s", collection_names[index]);
        } else {
            tl_buf_printf(text, "HOLD h%d", index - COLLECTIONS);
        }
    }
}

bool op_spell(const struct op *op, struct tl_buf *text) {
    const char *collection = collection_names[op->collection];
    const char *timeline = op->timeline >= 0 ? timeline_names[op->timeline] : "";
    switch (op->kind) {
    case OP_CREATE_COLLECTION:
    case OP_ALTER_COLLECTION:
        tl_buf_printf(text, "%s %sCOLLECTION %s",
                      op->kind == OP_CREATE_COLLECTION ? "CREATE" : "ALTER",
                      op->constant ? "CONSTANT " : "", collection);
        if (!op->constant) {
            spell_options(text, op, false);
        }
        break;
    case OP_DROP_COLLECTION:
        tl_buf_printf(text, "DROP COLLECTION %s%s", collection, op->cascade ? " CASCADE" : "");
        break;
    case OP_ADVANCE:
        tl_buf_printf(text, "ADVANCE COLLECTION %s", collection);
        if (op->upper != ABSENT) {
            spell_time(text, " FROM ", op, op->upper);
        }
        spell_time(text, op->through ? " THROUGH " : " TO ", op, op->time);
        break;
    case OP_RESTART:
        spell_time(text, "ALTER TIME DOMAIN lsn RESTART AT ", op, op->time);
        tl_buf_printf(text, " BRANCH %d", op->serial);
        break;
    case OP_REBUILT:
        tl_buf_printf(text, "ALTER COLLECTION %s", collection);
        spell_time(text, " REBUILT AT ", op, op->time);
        break;
    case OP_CLOSE:
        tl_buf_printf(text, "CLOSE COLLECTION %s", collection);
        break;
    case OP_CREATE_TIMELINE:
        tl_buf_printf(text, "CREATE %sTIMELINE %s",
                      op->timeline % SORTS == TEMPORARY ? "TEMPORARY " : "", timeline);
        spell_options(text, op, true);
        break;
    case OP_ALTER_TIMELINE:
        tl_buf_printf(text, "ALTER TIMELINE %s", timeline);
        spell_options(text, op, true);
        break;
    case OP_DROP_TIMELINE:
        tl_buf_printf(text, "DROP TIMELINE %s%s", timeline, op->cascade ? " CASCADE" : "");
        break;
    case OP_ALTER_HOLD:
        tl_buf_printf(text, "ALTER HOLD h%d SET (", op->domain);
        spell_distance(text, "TTL", CLOCK, op->ttl_ms);
        spell_distance(text, "MAX HOLD LAG", op->domain, op->lag);
        tl_buf_printf(text, ")");
        break;
    case OP_ADVANCE_HOLD:
        tl_buf_printf(text, "ADVANCE HOLD h%d", op->domain);
        spell_time(text, " TO ", op, op->time);
        break;
    case OP_DROP_HOLD:
        tl_buf_printf(text, "DROP HOLD h%d", op->domain);
        break;
    case OP_TS:
    case OP_NEXT:
    case OP_FINALIZE:
        spell_stamp(text, op);
        break;
    case OP_READ:
    case OP_ACQUIRE:
    case OP_CREATE_HOLD:
        spell_read(text, op);
        break;
    case OP_BEGIN:
        spell_list(text, op->list.given ? "BEGIN ACQUIRE READ HOLDS (" : "BEGIN", op,
                   op->list.given ? ")" : "");
        break;
    case OP_COMMIT:
        tl_buf_printf(text, "COMMIT");
        break;
    case OP_SET_TIMELINE:
    case OP_SET_SESSION_TIMELINE:
    case OP_SET_ISOLATION:
        spell_setting(text, op);
        break;
    case OP_WATCH:
        spell_list(text, "SUBSCRIBE TO ", op, "");
        break;
    case OP_CLAIM:
    case OP_UNCLAIM:
        spell_claim(text, op);
        break;
    default:
        return false;
    }
    if (op->epoch != 0) {
        tl_buf_printf(text, " EPOCH %llu", (unsigned long long)op->epoch);
    }
    return true;
}
