/* What a plain client's session has, which must last as long as its connection: its id, a setting,
 * a temporary timeline, a transaction and a hold. */
#include "run.h"

static int64_t grace_end_ns(const struct plain *plain) {
    return plain->line.pipe->tended_ns + surely_ns(plain->run->world->config.hold_grace_ms);
}

void plain_leave_holds(struct plain *plain) {
    struct plains *plains = &plain->run->plains;
    for (size_t i = 0; i < PLAIN_HOLDS; i++) {
        if (plain->holds[i].standing && !plain->doomed) {
            plain->holds[i].sure_until_ns = grace_end_ns(plain);
            plains->left[plain - plains->all][i] =
                (struct left_hold){plain->holds[i], plain->domain};
            plain->run->tallies.left_holds++;
        }
    }
}

void check_plain_holds(struct run *run) {
    int64_t now_ns = run->world->sim->now_ns;
    for (size_t p = 0; p < PLAINS; p++) {
        const struct plain *plain = &run->plains.all[p];
        for (size_t i = 0; i < PLAIN_HOLDS; i++) {
            const struct hold *hold = &plain->holds[i];
            const struct left_hold *left = &run->plains.left[p][i];
            EXPECT(run->world,
                   !hold->standing || plain->doomed || now_ns >= grace_end_ns(plain) ||
                       !hold_is_passed(hold, &plain->domain->floors),
                   "a since of %s has passed the hold at %lld of an open connection",
                   plain->domain->name, (long long)hold->ts);
            EXPECT(run->world,
                   now_ns >= left->hold.sure_until_ns ||
                       !hold_is_passed(&left->hold, &left->domain->floors),
                   "a since of %s has passed the hold at %lld of a closed connection, within its "
                   "grace",
                   left->domain->name, (long long)left->hold.ts);
        }
    }
}

static void grant(struct plain_call *call, struct hold *hold, int64_t ts) {
    struct plain *plain = call->plain;
    hold->standing = true;
    hold->ts = ts;
    hold->epochs = plain->run->world->epochs;
    EXPECT(plain->run->world, !hold_is_passed(hold, &call->floors),
           "a plain client's hold is below a since");
    know_oracle(plain->run->world, plain->domain, ts);
}

static void give_up(struct plain_call *call, struct hold *hold) {
    const struct plain *plain = call->plain;
    call->ends_hold = true;
    plain->run->tallies.carried_holds +=
        hold->standing && hold->epochs != plain->run->world->epochs;
    hold->standing = false;
}

static bool start_acquire(struct plain_call *call) {
    struct plain *plain = call->plain;
    struct hold *hold = &plain->holds[OF_ACQUIRE];
    msgpack_packer packer;
    if (speaks_pg(plain) || hold->standing || plain->transaction != OUTSIDE) {
        return false;
    }
    int collection = (int)up_to(plain->run, COLLECTIONS - 1);
    hold->collections = 1U << collection;
    line_add(&plain->line, "acquire", 2, &packer);
    msgpack_pack_array(&packer, 1);
    tl_pack_text(&packer, plain->domain->collections[collection]);
    msgpack_pack_map(&packer, 1);
    tl_pack_text(&packer, "wait");
    tl_pack_bool(&packer, false);
    return true;
}

static void finish_acquire(struct plain_call *call, const struct line_reply *reply) {
    call->plain->holds[OF_ACQUIRE].number = reply->hold;
    grant(call, &call->plain->holds[OF_ACQUIRE], reply->ticks);
}

static bool start_release(struct plain_call *call) {
    struct hold *hold = &call->plain->holds[OF_ACQUIRE];
    msgpack_packer packer;
    if (!hold->standing) {
        return false;
    }
    give_up(call, hold);
    line_add(&call->plain->line, "release", 1, &packer);
    msgpack_pack_uint64(&packer, hold->number);
    return true;
}

/* A step of a transaction. Its `choice` is the state that success leads to. */
static bool start_step(struct plain_call *call) {
    struct plain *plain = call->plain;
    struct hold *hold = &plain->holds[OF_TRANSACTION];
    if (plain->transaction == OUTSIDE) {
        hold->collections = 1U << up_to(plain->run, COLLECTIONS - 1);
    }
    const char *collection = plain->domain->collections[__builtin_ctz(hold->collections)];
    if (plain->transaction == OUTSIDE) {
        call->choice = BEGUN;
        return chance(plain->run, 30) &&
               plain_sql(call, "BEGIN ACQUIRE READ HOLDS (%s)", collection);
    }
    if (plain->transaction == BEGUN || (plain->transaction == FIXED && chance(plain->run, 70))) {
        call->choice = FIXED;
        return plain_sql(call, "SELECT ts() FROM %s NOWAIT", collection);
    }
    call->choice = OUTSIDE;
    give_up(call, hold);
    return plain_sql(call, plain->transaction == FIXED ? "COMMIT" : "ROLLBACK");
}

static void finish_step(struct plain_call *call, const struct line_reply *reply) {
    (void)reply;
    struct plain *plain = call->plain;
    struct hold *hold = &plain->holds[OF_TRANSACTION];
    if (call->choice == FIXED && plain->transaction == BEGUN) {
        grant(call, hold, call->ticks);
    }
    EXPECT(plain->run->world, call->choice != FIXED || call->ticks == hold->ts,
           "a plain client's transaction read at two timestamps");
    plain->transaction = (enum transaction)call->choice;
}

static void fail_step(struct plain_call *call, enum ending ending) {
    (void)ending;
    if (call->choice != FIXED) {
        call->plain->transaction = IN_DOUBT;
    }
}

static bool start_timeline(struct plain_call *call) {
    const struct plain *plain = call->plain;
    return plain->has_timeline
               ? plain_sql(call, "SELECT ts('own')")
               : plain_sql(call,
                           "CREATE TEMPORARY TIMELINE %s own (TIME DOMAIN %s, READ HOLDS off)",
                           plain->timeline_in_doubt ? "IF NOT EXISTS" : "", plain->domain->name);
}

static void finish_timeline(struct plain_call *call, const struct line_reply *reply) {
    (void)reply;
    struct plain *plain = call->plain;
    if (plain->has_timeline) {
        EXPECT(plain->run->world, call->ticks >= plain->timeline_floor,
               "a plain client's temporary timeline went back");
        plain->timeline_floor = call->ticks;
    }
    plain->has_timeline = true;
}

static void fail_timeline(struct plain_call *call, enum ending ending) {
    call->plain->timeline_in_doubt |= ending == UNKNOWN;
}

/* A first request that is repeated leaves a session behind, which must not get this one's name. */
/* A standby would keep the name for the request that begins the session. If that is repeated on a
 * new link, the session of its first try has the name too, until the leader misses the old link. */
static bool start_name(struct plain_call *call) {
    struct plain *plain = call->plain;
    return plain->in_session && (plain->name == 0 || chance(plain->run, 30)) &&
           plain_sql(call, "SET application_name = 'plain %u.%u'", plain->life, ++plain->names);
}

static void finish_name(struct plain_call *call, const struct line_reply *reply) {
    (void)reply;
    call->plain->name = call->plain->names;
}

static void fail_name(struct plain_call *call, enum ending ending) {
    call->plain->name = ending == UNKNOWN ? 0 : call->plain->name;
}

static bool start_find_self(struct plain_call *call) {
    const struct plain *plain = call->plain;
    return plain->name != 0 &&
           plain_sql(call, "SHOW SESSIONS LIKE 'plain %u.%u'", plain->life, plain->name);
}

static void take_self(struct plain_call *call, struct tl_str row) {
    struct plain *plain = call->plain;
    int64_t session = line_number(row, 0);
    EXPECT(plain->run->world, plain->session == 0 || plain->session == session,
           "session %lld has become %lld", (long long)plain->session, (long long)session);
    plain->session = session;
    call->number++;
}

static void finish_find_self(struct plain_call *call, const struct line_reply *reply) {
    (void)reply;
    struct run *run = call->plain->run;
    EXPECT(run->world, call->number == 1 || call->plain->doomed,
           "%lld sessions have the name that a plain client set", (long long)call->number);
    run->tallies.session_checks++;
}

static bool start_drop(struct plain_call *call) {
    struct run *run = call->plain->run;
    call->choice = (int)up_to(run, PLAINS - 1);
    struct plain *victim = &run->plains.all[call->choice];
    if (victim->session == 0 || victim == call->plain || run->plains.phase != PLAINS_ROAM) {
        return false;
    }
    victim->doomed = true;
    call->number = victim->session;
    return plain_sql(call, "DROP SESSION %lld", (long long)victim->session);
}

static void finish_drop(struct plain_call *call, const struct line_reply *reply) {
    (void)reply;
    struct run *run = call->plain->run;
    struct plain *victim = &run->plains.all[call->choice];
    victim->dropped |= victim->session == call->number;
    run->tallies.dropped_sessions++;
}

const struct plain_operation plain_session_operations[] = {
    {6, true, start_acquire, finish_acquire, NULL, NULL, NULL},
    {2, true, start_release, NULL, NULL, NULL, NULL},
    {20, true, start_step, finish_step, fail_step, NULL, NULL},
    {5, true, start_timeline, finish_timeline, fail_timeline, NULL, NULL},
    {8, true, start_name, finish_name, fail_name, NULL, NULL},
    {6, true, start_find_self, finish_find_self, NULL, take_self, NULL},
    {2, false, start_drop, finish_drop, NULL, NULL, "unknown_object"},
    {0},
};
