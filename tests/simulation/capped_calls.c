/* Feeds: holds with a TTL, and half of them with a cap, that any client of a domain makes or moves.
 * None is dropped, so one that is lost must stay lost. */
#include <stdio.h>

#include "run.h"

static struct feed *feed_of(const struct call *call) {
    struct run *run = call->client->run;
    return &run->feeds[call->client->domain - run->domains][call->choice];
}

static int collection_of(const struct call *call) {
    return call->choice % COLLECTIONS;
}

/* The first that is not known to be lost, or now and then an earlier one. */
static bool pick_feed(struct call *call) {
    while (call->choice < FEEDS_MAX && feed_of(call)->lost) {
        call->choice++;
    }
    if (chance(call->client->run, 30)) {
        call->choice = (int)up_to(call->client->run, call->choice);
    }
    return call->choice < FEEDS_MAX;
}

static bool start_feed(struct call *call) {
    struct run *run = call->client->run;
    const struct domain *domain = call->client->domain;
    if (!pick_feed(call)) {
        return false;
    }
    struct feed *feed = feed_of(call);
    int collection = collection_of(call);
    if (feed->ttl_ms == 0) {
        feed->ttl_ms = 200 + up_to(run, 1500);
        feed->max_lag = chance(run, 50) ? 1 + up_to(run, 4 * domain->step) : INT64_MAX;
        feed->asked = INT64_MIN;
    }
    /* A `since` above all that was asked for shows that the hold has not stood all along. */
    call->must_be_lost =
        feed->lost || (feed->hold.standing && call->floors.since[collection] > feed->asked);
    raise_to(&feed->asked, tl_max(call->floors.since[collection], call->floors.latest[collection]));
    call->ticks = feed->asked;

    char name[2 * NAME_SIZE];
    snprintf(name, sizeof name, "%s_feed%d", domain->name, call->choice);
    const char *on = domain->collections[collection];
    return submit(
        call, tl_core_hold(name, &on, 1, (struct tl_timestamp){domain->id, call->ticks},
                           TL_CALL_OPTIONS(.ttl_ms = feed->ttl_ms, .max_hold_lag = feed->max_lag)));
}

/* Only in two kinds of domain is it known how far G can have come. */
static bool may_have_lagged(const struct domain *domain, const struct feed *feed) {
    bool bounded = domain->kind == STILL_COUNTER || domain->kind == LSN;
    return tl_add_clamped(feed->hold.ts, feed->max_lag) <
           (bounded ? domain->oracle_bound : INT64_MAX);
}

static bool finish_feed(struct call *call, const struct tl_error *error,
                        const struct tl_result *result) {
    struct run *run = call->client->run;
    struct feed *feed = feed_of(call);
    int64_t now_ns = run->world->sim->now_ns;
    if (error != NULL && error->code == TL_ERR_HOLD_LOST) {
        bool early = feed->hold.standing && now_ns < feed->hold.sure_until_ns;
        EXPECT(run->world, !early || may_have_lagged(call->client->domain, feed),
               "the hold at %lld was lost within its TTL and its cap", (long long)feed->hold.ts);
        run->tallies.lagged_feeds += early;
        run->tallies.lost_feeds++;
        feed->lost = true;
        return true;
    }
    EXPECT(run->world, !call->must_be_lost,
           "a hold that had been lost was moved to %lld, or made anew", (long long)call->ticks);
    if (error != NULL) {
        /* It may be overtaken by another call, or be too late to make the hold. */
        return error->code == TL_ERR_INVALID_ARGUMENT ||
               (error->code == TL_ERR_COMPACTED && !feed->hold.standing) ||
               (error->code == TL_ERR_COMPACTED && call->ticks < feed->hold.ts);
    }
    EXPECT(run->world, result->ts.ticks == call->ticks,
           "a hold went to another time than was asked for");
    run->tallies.moved_feeds += feed->hold.standing;
    feed->hold.ts = feed->hold.standing ? tl_max(feed->hold.ts, call->ticks) : call->ticks;
    feed->hold.standing = true;
    raise_to(&feed->hold.sure_until_ns, call->started_ns + surely_ns(feed->ttl_ms));
    return true;
}

const struct operation capped_operations[] = {
    {6, false, start_feed, finish_feed, NULL},
    {0},
};
