/* Each client creates a time domain under a new name, sees it, drops it, and sees it gone.
 *
 * The library repeats a statement after `not_leader`. So a `not_leader` for one that took effect
 * shows here, as `duplicate_object` or `unknown_object`. */
#include <stdio.h>

#include "run.h"

static bool start_step(struct call *call) {
    struct client *client = call->client;
    char name[NAME_SIZE];
    if (client->scratch == SCRATCH_NONE) {
        client->scratch_number = client->run->scratch_count++;
    }
    snprintf(name, sizeof name, "scratch%u", client->scratch_number);
    switch (client->scratch) {
    case SCRATCH_NONE:
        return submit_sql(call, "CREATE TIME DOMAIN %s (TYPE COUNTER)", name);
    case SCRATCH_SEEN:
        return submit_sql(call, "DROP TIME DOMAIN %s", name);
    default:
        return submit(call, (struct tl_core_order){.method = TL_CORE_TS, .text = name});
    }
}

static void check_id_is_new(struct run *run, uint32_t id) {
    for (size_t at = 0; at < run->domain_ids.size; at += sizeof id) {
        EXPECT(run->world, memcmp(run->domain_ids.data + at, &id, sizeof id) != 0,
               "the domain id %u was used twice", id);
    }
    tl_buf_append(&run->domain_ids, &id, sizeof id);
}

static bool finish_step(struct call *call, const struct tl_error *error,
                        const struct tl_result *result) {
    struct client *client = call->client;
    if (client->scratch == SCRATCH_DROPPED) {
        client->scratch = SCRATCH_NONE;
        client->run->tallies.catalog_checks++;
        EXPECT(client->run->world, error != NULL, "a dropped domain came back");
        return error == NULL || error->code == TL_ERR_UNKNOWN_OBJECT;
    }
    if (client->scratch == SCRATCH_MADE && error == NULL) {
        check_id_is_new(client->run, result->ts.domain_id);
    }
    client->scratch++;
    return error == NULL;
}

static void doubt_step(struct call *call) {
    if (call->client->scratch == SCRATCH_SEEN) {
        call->client->scratch = SCRATCH_NONE;
    }
}

const struct operation catalog_operations[] = {
    {8, true, start_step, finish_step, doubt_step},
    {0},
};
