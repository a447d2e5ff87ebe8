/* Objects that are dropped and made again under their users: a session's timeline, a collection
 * that it holds, and one that it advances.
 *
 * A reference is stale once a DROP that began after it was made has been acknowledged. Using it
 * must then fail, whatever has the name by now. */
#include "run.h"

static const struct {
    const char *kind, *name;
} objects[] = {
    [FOLLOWED] = {"TIMELINE", "followed"},
    [HELD] = {"COLLECTION", "remade.held"},
    [ADVANCED] = {"COLLECTION", "remade.advanced"},
};

void remade_set_up(struct run *run) {
    struct domain *domain = &run->remade.domain;
    *domain = (struct domain){.kind = COUNTER, .name = "remade"};
    must(run, driver_sql(&run->janitor, "CREATE TIME DOMAIN remade (TYPE COUNTER)"));
    owned_set_up(run);
    struct tl_core_order ts = {.method = TL_CORE_TS, .text = domain->name};
    domain->id = driver_call(&run->janitor, ts).ts.domain_id;
}

/* One client uses the timeline and the other the collections. Each remakes what the other uses,
 * since a session that remakes an object itself may go on with the new one. */
static int pick_object(const struct call *call, bool to_use) {
    const struct client *client = call->client;
    bool follows = (client - client->run->clients) % 2 == 0;
    return follows == to_use ? FOLLOWED : chance(client->run, 50) ? HELD : ADVANCED;
}

static bool start_create(struct call *call) {
    int choice = pick_object(call, false);
    return submit_sql(call, "CREATE %s IF NOT EXISTS %s (TIME DOMAIN remade)", objects[choice].kind,
                      objects[choice].name);
}

static bool finish_create(struct call *call, const struct tl_error *error,
                          const struct tl_result *result) {
    (void)call;
    (void)result;
    return error == NULL;
}

static bool start_drop(struct call *call) {
    struct run *run = call->client->run;
    call->choice = pick_object(call, false);
    run->remade.drops_begun[call->choice]++;
    return submit_sql(call, "DROP %s %s", objects[call->choice].kind, objects[call->choice].name);
}

static bool finish_drop(struct call *call, const struct tl_error *error,
                        const struct tl_result *result) {
    (void)result;
    struct remade *remade = &call->client->run->remade;
    remade->drops_answered[call->choice]++;
    if (error == NULL) {
        raise_to(&remade->dropped_ns[call->choice], call->started_ns);
    }
    return error == NULL || error->code == TL_ERR_UNKNOWN_OBJECT;
}

static struct reference *pick_reference(struct call *call) {
    call->choice = pick_object(call, true);
    return &call->client->references[call->choice];
}

static bool submit_advance(struct call *call) {
    struct tl_upper upper = {objects[ADVANCED].name, {call->client->domain->id, 1}, false};
    return submit(
        call, (struct tl_core_order){.method = TL_CORE_ADVANCE, .uppers = &upper, .item_count = 1});
}

static bool start_refer(struct call *call) {
    struct reference *reference = pick_reference(call);
    /* Without a lease, a client that only advances goes on in a new session unawares. */
    if (reference->made || (call->choice == ADVANCED && call->client->lease_ms == TL_NO_LEASE)) {
        return false;
    }
    reference->drops_answered = call->client->run->remade.drops_answered[call->choice];
    if (call->choice == HELD) {
        return submit(call, tl_core_order_on(TL_CORE_ACQUIRE, &objects[HELD].name, 1,
                                             TL_CALL_OPTIONS(.no_wait = true)));
    }
    return call->choice == ADVANCED ? submit_advance(call)
                                    : submit_sql(call, "SET timeline = %s", objects[FOLLOWED].name);
}

static bool finish_refer(struct call *call, const struct tl_error *error,
                         const struct tl_result *result) {
    struct reference *reference = &call->client->references[call->choice];
    if (error != NULL) {
        return error->code == TL_ERR_UNKNOWN_OBJECT;
    }
    reference->made = true;
    reference->made_ns = call->client->run->world->sim->now_ns;
    reference->hold = result->hold;
    return true;
}

static bool start_use(struct call *call) {
    struct reference *reference = pick_reference(call);
    if (!reference->made) {
        return false;
    }
    reference->stale = reference->made_ns < call->client->run->remade.dropped_ns[call->choice];
    if (call->choice == HELD) {
        reference->made = false;
        return submit(call,
                      (struct tl_core_order){.method = TL_CORE_RELEASE, .number = reference->hold});
    }
    return call->choice == ADVANCED ? submit_advance(call)
                                    : submit(call, (struct tl_core_order){.method = TL_CORE_TS});
}

static bool finish_use(struct call *call, const struct tl_error *error,
                       const struct tl_result *result) {
    (void)result;
    struct run *run = call->client->run;
    struct reference *reference = &call->client->references[call->choice];
    if (error == NULL) {
        run->tallies.sound_references++;
        EXPECT(run->world, !reference->stale, "a session went on using %s after it was dropped",
               objects[call->choice].name);
        return true;
    }
    /* Only SET makes a reference anew, and until then the refusal must last. */
    reference->made &= call->choice == ADVANCED || chance(run, 50);
    run->tallies.stale_references += reference->stale;
    bool maybe_dropped = run->remade.drops_begun[call->choice] != reference->drops_answered;
    return call->choice == HELD ? error->code == TL_ERR_HOLD_LOST
                                : error->code == TL_ERR_UNKNOWN_OBJECT && maybe_dropped;
}

const struct operation object_operations[] = {
    {48, false, start_create, finish_create, NULL},
    {10, false, start_drop, finish_drop, NULL},
    {40, true, start_refer, finish_refer, NULL},
    {20, true, start_use, finish_use, NULL},
    {0},
};
