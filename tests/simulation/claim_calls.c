/* Two clients take one collection from each other, and go on reporting when they have lost it, as
 * an owner does that was paused.
 *
 * A report must fail once a later claim has been acknowledged. And from its claim on, nothing that
 * an earlier owner sent may move the upper under an owner, which its FROM would show. */
#include "run.h"

static const char *const owned = "remade.owned";

void owned_set_up(struct run *run) {
    must(run,
         driver_sql(&run->janitor, "CREATE COLLECTION %s (TIME DOMAIN remade, UPPER 1)", owned));
}

static bool start_claim(struct call *call) {
    struct client *client = call->client;
    client->tenure = (struct tenure){.claims_answered = client->run->owned.claims_answered + 1};
    client->run->owned.claims_begun++;
    call->ticks = client->run->owned.epoch;
    return submit(call, tl_core_claim(&owned, 1, NULL, 0, NULL));
}

static bool finish_claim(struct call *call, const struct tl_error *error,
                         const struct tl_result *result) {
    struct run *run = call->client->run;
    if (error != NULL) {
        return false;
    }
    int64_t epoch = call->client->tenure.epoch = (int64_t)result->epoch;
    EXPECT(run->world, epoch > call->ticks && epoch != run->owned.epoch,
           "a claim got the epoch %lld, which another had reached", (long long)epoch);
    raise_to(&run->owned.epoch, epoch);
    run->owned.claims_answered++;
    return true;
}

/* Without a lease a client may be in a new session, which has no claim. */
static bool start_report(struct call *call) {
    struct client *client = call->client;
    struct run *run = client->run;
    const struct tenure *tenure = &client->tenure;
    if (tenure->epoch == 0) {
        return false;
    }
    bool stated = client->lease_ms == TL_NO_LEASE || chance(run, 30);
    struct tl_timestamp from = {client->domain->id, tenure->upper};
    struct tl_upper upper = {owned, {client->domain->id, ++run->owned.upper + 1}, false};
    call->choice = run->owned.epoch > tenure->epoch;
    call->ticks = upper.ts.ticks;
    return submit(
        call,
        (struct tl_core_order){
            .method = TL_CORE_ADVANCE,
            .uppers = &upper,
            .item_count = 1,
            .options = TL_CALL_OPTIONS(.epoch = stated ? (uint64_t)tenure->epoch : 0,
                                       .from = from.ticks > 0 && chance(run, 50) ? &from : NULL)});
}

static bool finish_report(struct call *call, const struct tl_error *error,
                          const struct tl_result *result) {
    struct run *run = call->client->run;
    struct tenure *tenure = &call->client->tenure;
    if (error != NULL) {
        run->tallies.fenced_reports += call->choice != 0;
        return error->code == TL_ERR_FENCED && run->owned.claims_begun != tenure->claims_answered;
    }
    EXPECT(run->world, !call->choice, "an owner reported under epoch %lld after a later claim",
           (long long)tenure->epoch);
    run->tallies.owned_reports++;
    tenure->upper = result->frontier_count == 0 ? call->ticks : 0;
    return true;
}

/* It may yet arrive, but it is below every later report. */
static void doubt_report(struct call *call) {
    call->client->tenure.upper = 0;
}

const struct operation claim_operations[] = {
    {8, true, start_claim, finish_claim, NULL},
    {40, true, start_report, finish_report, doubt_report},
    {0},
};
