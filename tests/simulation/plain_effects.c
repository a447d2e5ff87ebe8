/* Requests that must take effect at most once, and not at all if they are refused: a tracked write
 * without a token, which a gateway repeats, and a CREATE, which it must not.
 *
 * Each has a number: the count of the write, or the name of the collection. Their lists are long
 * answers, in which each must be once. */
#include "run.h"

enum { EFFECTS_MAX = 24, COUNT_COLUMN = 3 };

void effects_set_up(struct run *run) {
    must(run, driver_sql(&run->janitor, "CREATE TIME DOMAIN ledger (TYPE COUNTER)"));
    must(run,
         driver_sql(&run->janitor, "CREATE COLLECTION ledger.c (TIME DOMAIN ledger, UPPER AUTO)"));
}

static struct effects *effects_of(const struct plain_call *call) {
    return &call->plain->run->plains.effects[call->choice];
}

static void check_refused(const struct plain_call *call) {
    EXPECT(call->plain->run->world, (effects_of(call)->taken & effects_of(call)->refused) == 0,
           "a %s that was refused took effect", call->choice == OPENED_WRITES ? "write" : "CREATE");
}

static bool start_effect(struct plain_call *call) {
    struct plain *plain = call->plain;
    call->choice = (int)up_to(plain->run, EFFECT_KINDS - 1);
    if (effects_of(call)->begun == EFFECTS_MAX || plain->run->plains.phase != PLAINS_ROAM) {
        return false;
    }
    call->number = ++effects_of(call)->begun;
    if (call->choice == MADE_COLLECTIONS) {
        return plain_sql(call, "CREATE CONSTANT COLLECTION once.c%lld", (long long)call->number);
    }
    if (speaks_pg(plain)) {
        return plain_sql(call, "SELECT next_ts(%lld) FOR ledger.c", (long long)call->number);
    }
    msgpack_packer packer;
    line_add(&plain->line, "next", 3, &packer);
    msgpack_pack_nil(&packer);
    msgpack_pack_int64(&packer, call->number);
    msgpack_pack_map(&packer, 1);
    tl_pack_text(&packer, "writing");
    msgpack_pack_array(&packer, 1);
    tl_pack_text(&packer, "ledger.c");
    return true;
}

static void finish_effect(struct plain_call *call, const struct line_reply *reply) {
    (void)reply;
    effects_of(call)->ended++;
    effects_of(call)->taken |= UINT64_C(1) << call->number;
}

static void fail_effect(struct plain_call *call, enum ending ending) {
    effects_of(call)->ended++;
    if (ending == REFUSED) {
        effects_of(call)->refused |= UINT64_C(1) << call->number;
        call->plain->run->tallies.refused_effects++;
        check_refused(call);
    }
}

static bool start_list(struct plain_call *call) {
    struct plain *plain = call->plain;
    call->choice = (int)up_to(plain->run, EFFECT_KINDS - 1);
    const struct effects *effects = effects_of(call);
    const char *statement = call->choice == OPENED_WRITES ? "SHOW WRITES LIKE 'ledger.c'"
                                                          : "SHOW COLLECTIONS LIKE 'once.%'";
    call->due = effects->taken;
    call->audits = plain->run->plains.phase != PLAINS_ROAM && effects->ended == effects->begun;
    call->streams = speaks_pg(plain) || chance(plain->run, 50);
    if (speaks_pg(plain)) {
        return plain_sql(call, "%s", statement);
    }
    msgpack_packer packer;
    line_add(&plain->line, "sql", 2, &packer);
    tl_pack_text(&packer, statement);
    msgpack_pack_map(&packer, 1);
    tl_pack_text(&packer, "stream");
    tl_pack_bool(&packer, call->streams);
    return true;
}

static void take_listed(struct plain_call *call, struct tl_str row) {
    int64_t number = call->choice == OPENED_WRITES
                         ? line_number(row, COUNT_COLUMN)
                         : line_number(tl_str_after(row, strlen("once.c")), 0);
    TL_ASSERT(number >= 1 && number <= EFFECTS_MAX);
    EXPECT(call->plain->run->world, (call->listed & UINT64_C(1) << number) == 0,
           "this is listed twice: %.*s", (int)row.size, row.data);
    call->listed |= UINT64_C(1) << number;
    effects_of(call)->taken |= call->listed;
    check_refused(call);
}

static void finish_list(struct plain_call *call, const struct line_reply *reply) {
    (void)reply;
    EXPECT(call->plain->run->world, (call->due & ~call->listed) == 0,
           "a list lacks a %s that took effect",
           call->choice == OPENED_WRITES ? "write" : "collection");
    effects_of(call)->audited |= call->audits;
}

const struct plain_operation plain_effect_operations[] = {
    {8, false, start_effect, finish_effect, fail_effect, NULL, NULL},
    {8, false, start_list, finish_list, NULL, take_listed, NULL},
    {0},
};
