/* Bindings from the source into the store, and reclocking checked against those that are known. */
#include "run.h"

enum { FROM_STEP = 10 };

static bool start_bind(struct call *call) {
    struct run *run = call->client->run;
    struct store *store = &run->store;
    size_t count = store->binding_count;
    if (count == BINDINGS_MAX) {
        return false;
    }
    if (count > 0 && chance(run, 20)) {
        call->choice = (int)up_to(run, (int64_t)count - 1);
        if (store->bindings[call->choice].known_ns == TL_NEVER) {
            return false;
        }
    } else {
        int64_t above = count > 0 ? store->bindings[count - 1].to : 0;
        call->choice = (int)store->binding_count++;
        store->bindings[count] =
            (struct binding){.from = FROM_STEP * ((int64_t)count + 1),
                             .to = tl_max(above, call->floors.timelines[GLOBAL]) + 1,
                             .known_ns = TL_NEVER};
    }
    const struct binding *binding = &store->bindings[call->choice];
    return submit(call, (struct tl_core_order){.method = TL_CORE_BIND,
                                               .ts = {store->source_id, binding->from},
                                               .to = {store->domain.id, binding->to}});
}

static void know_binding(struct run *run, struct binding *binding) {
    binding->known_ns = tl_min(binding->known_ns, run->world->sim->now_ns);
}

/* Only a binding that a later one overtook may be refused. */
static bool finish_bind(struct call *call, const struct tl_error *error,
                        const struct tl_result *result) {
    (void)result;
    struct run *run = call->client->run;
    struct binding *binding = &run->store.bindings[call->choice];
    if (error != NULL) {
        binding->refused = true;
        return error->code == TL_ERR_INVALID_ARGUMENT && binding->known_ns == TL_NEVER &&
               (size_t)call->choice + 1 < run->store.binding_count;
    }
    know_binding(run, binding);
    run->tallies.bindings++;
    return true;
}

static struct tl_core_order reclock_order(const struct store *store, int64_t ticks) {
    return (struct tl_core_order){
        .method = TL_CORE_RECLOCK, .ts = {store->source_id, ticks}, .text = store->domain.name};
}

/* Mostly near the latest binding, and now and then past it, so that the call waits. */
static bool start_reclock(struct call *call) {
    struct run *run = call->client->run;
    int64_t end = FROM_STEP * (int64_t)run->store.binding_count;
    call->ticks = end - up_to(run, chance(run, 70) ? tl_min(end, 50) : end);
    return submit(call, reclock_order(&run->store, call->ticks));
}

/* An answer that skips a known binding claims that every `since` has reached it. That becomes a
 * floor, which the open writes and all later frontiers must bear out. */
static bool finish_reclock(struct call *call, const struct tl_error *error,
                           const struct tl_result *result) {
    struct run *run = call->client->run;
    struct store *store = &run->store;
    if (error != NULL) {
        return false;
    }
    bool folded = false;
    size_t at = (size_t)(call->ticks / FROM_STEP);
    for (; at < store->binding_count && store->bindings[at].to != result->ts.ticks; at++) {
        folded |= store->bindings[at].known_ns < call->started_ns;
    }
    if (at == store->binding_count || store->bindings[at].refused) {
        world_violate(run->world, "reclock of %lld gave %lld, to which nothing past it was bound",
                      (long long)call->ticks, (long long)result->ts.ticks);
        return true;
    }
    know_binding(run, &store->bindings[at]);
    for (int i = 0; i < COLLECTIONS && folded; i++) {
        raise_to(&store->domain.floors.since[i], result->ts.ticks);
    }
    run->tallies.exact_reclocks += !folded;
    run->tallies.folded_reclocks += folded;
    check_open_writes(run);
    return true;
}

void check_bindings_kept(struct run *run) {
    const struct store *store = &run->store;
    for (size_t i = store->binding_count; i-- > 0;) {
        const struct binding *binding = &store->bindings[i];
        if (binding->known_ns == TL_NEVER) {
            continue;
        }
        struct outcome answer = driver_call(&run->janitor, reclock_order(store, binding->from - 1));
        if (answer.code == TL_OK && answer.ts.ticks == binding->to) {
            continue;
        }
        bool folded = answer.code == TL_OK && answer.ts.ticks > binding->to;
        for (int c = 0; c < COLLECTIONS && folded; c++) {
            folded = answer.ts.ticks <=
                     driver_frontiers(&run->janitor, store->domain.collections[c]).since;
        }
        EXPECT(run->world, folded, "the binding of %lld to %lld was lost", (long long)binding->from,
               (long long)binding->to);
        return; /* all before it are folded too */
    }
}

const struct operation reclock_operations[] = {
    {12, false, start_bind, finish_bind, NULL},
    {12, false, start_reclock, finish_reclock, NULL},
    {0},
};
