/* A probe asks one address for its `status`, on a link of its own, and notes what it finds.
 *
 * The search, the health check and the lookout send probes, and read the findings. */
#include <stdio.h>

#include "rpc/client/state.h"
#include "rpc/pack.h"

/* A slow probe is joined by another and not replaced: its node may only be far away, while a
 * balancer may take the next one to a node that answers. */
#define PROBE_AGAIN_NS (500 * TL_MILLISECOND_NS)
#define PROBE_LIFE_NS (4 * TL_SECOND_NS)

/* An HTTP server says nothing until it has a whole line, which this byte in a probe's id ends. */
#define LINE_FEED_IN_ID ((uint64_t)'\n' << 56)

/* A link's first answer also pays for connecting, and any one may be held up by chance. */
enum { ROUND_TRIPS_MEASURED = 4 };

bool tl_core_is_probe(const struct tl_core *core, const struct tl_core_link *link) {
    return link != core->link && link->call == NULL && !link->dropped;
}

static void ask(struct tl_core *core, struct tl_core_link *link) {
    msgpack_packer packer = tl_packer(&link->out);
    link->status_id = ++core->request_id | LINE_FEED_IN_ID;
    link->asked_ns = core->now_ns;
    tl_core_pack_head(&packer, link->status_id, TL_CORE_STATUS, 0);
}

struct tl_core_link *tl_core_ask_status(struct tl_core *core, const char *address) {
    struct tl_core_link *link = tl_core_dial(core, address);
    ask(core, link);
    return link;
}

static bool awaits(const struct tl_core *core, const struct tl_core_link *link,
                   const struct tl_core_address *address) {
    return tl_core_is_probe(core, link) && !link->looks_out && link->answers == 0 &&
           strcmp(link->address, address->text) == 0;
}

const struct tl_core_link *tl_core_unanswered_probe(const struct tl_core *core,
                                                    const struct tl_core_address *address) {
    const struct tl_core_link *link;
    TAILQ_FOREACH (link, &core->links, entry) {
        if (awaits(core, link, address)) {
            return link;
        }
    }
    return NULL;
}

int64_t tl_core_keep_probing(struct tl_core *core, struct tl_core_address *address) {
    int64_t due_ns = INT64_MIN;
    struct tl_core_link *link;
    TAILQ_FOREACH (link, &core->links, entry) {
        if (awaits(core, link, address)) {
            due_ns = link->asked_ns + PROBE_AGAIN_NS;
            link->dropped = core->now_ns - link->asked_ns >= PROBE_LIFE_NS;
        }
    }
    if (core->now_ns < due_ns && address->awaited_ns != TL_NEVER) {
        return due_ns;
    }
    address->awaited_ns = tl_min(address->awaited_ns, core->now_ns);
    tl_core_ask_status(core, address->text);
    return core->now_ns + PROBE_AGAIN_NS;
}

enum tl_core_finding tl_core_finding_of(const struct tl_core *core,
                                        const struct tl_core_address *address) {
    bool stranger = address->answer != NULL && tl_core_is_stranger(core, address->answer->status);
    return stranger ? TL_CORE_STRANGER : address->finding;
}

void tl_core_set_finding(struct tl_core *core, struct tl_core_address *address,
                         enum tl_core_finding finding) {
    if (finding != address->finding) {
        address->finding = finding;
        address->found_ns = core->now_ns;
        address->round_trip_ns = TL_NEVER;
    }
    tl_result_free(address->answer);
    address->answer = NULL;
}

void tl_core_forget_findings(struct tl_core *core) {
    for (size_t i = 0; i < core->addresses.count; i++) {
        tl_core_set_finding(core, &core->addresses.all[i], TL_CORE_UNKNOWN);
    }
    struct tl_core_link *link;
    TAILQ_FOREACH (link, &core->links, entry) {
        link->dropped |= tl_core_is_probe(core, link) && link->answers > 0;
    }
}

void tl_core_end_probes(struct tl_core *core) {
    tl_core_forget_findings(core);
    for (size_t i = 0; i < core->addresses.count; i++) {
        core->addresses.all[i].awaited_ns = TL_NEVER;
    }
    struct tl_core_link *link;
    TAILQ_FOREACH (link, &core->links, entry) {
        link->dropped |= tl_core_is_probe(core, link) && !link->looks_out;
    }
}

static void note_outcome(struct tl_core *core, struct tl_core_address *address,
                         const struct tl_core_link *link, enum tl_core_finding finding,
                         const char *trouble) {
    tl_core_set_finding(core, address, finding);
    address->asked_ns = link->asked_ns;
    address->awaited_ns = TL_NEVER;
    if (trouble != NULL) {
        address->failed_ns = core->now_ns;
        if (address->given) {
            tl_core_note_trouble(core, address->text, trouble);
        }
    }
}

/* A search keeps the link to a node that serves, to measure it and to open the session on it. */
static void measure(struct tl_core *core, struct tl_core_address *address,
                    struct tl_core_link *link) {
    address->round_trip_ns = tl_min(address->round_trip_ns, core->now_ns - link->asked_ns);
    link->dropped = core->phase != TL_CORE_SEEKING;
    link->looks_out = false;
    if (!link->dropped && link->answers < ROUND_TRIPS_MEASURED) {
        ask(core, link);
    }
}

static void note_status(struct tl_core *core, struct tl_core_address *address,
                        struct tl_core_link *link, const msgpack_object *object,
                        struct tl_result *answer) {
    const struct tl_member_status *status = answer->status;
    tl_core_place_node(core, address->text, status);
    bool own = !tl_core_is_stranger(core, status);
    const char *trouble = !own             ? "it is of another cluster"
                          : status->serves ? NULL
                                           : "it has no leader";
    note_outcome(core, address, link, status->serves ? TL_CORE_SERVES : TL_CORE_LEADERLESS,
                 trouble);
    address->answer = answer;
    if (!own) {
        return;
    }
    tl_core_add_members(core, object);
    if (status->serves) {
        measure(core, address, link);
    } else if (status->waiting != NULL) {
        snprintf(core->search.obstacle, sizeof core->search.obstacle,
                 "%s knows of no leader that serves: %s", status->address, status->waiting);
        core->search.obstacle_ns = core->now_ns;
    }
}

void tl_core_on_status(struct tl_core *core, struct tl_core_link *link,
                       const struct tl_core_reply *reply, const char *why) {
    link->dropped = true;
    link->answers++;
    struct tl_owned_result *owned = tl_core_blank_result(core);
    struct tl_failure failure;
    enum tl_code code = TL_OK;
    if (reply == NULL) {
        code = tl_failure_set(&failure, TL_ERR_UNREACHABLE, "%s: %s", link->address, why);
    } else if (reply->error != NULL) {
        code = tl_failure_unpack(&failure, reply->error);
    } else if (!tl_result_unpack_status(owned, reply->result)) {
        code = tl_failure_set(&failure, TL_ERR_PROTOCOL, "%s sent a status of the wrong shape",
                              link->address);
    }
    if (link->call != NULL) {
        tl_core_finish(core, link->call, code != TL_OK ? &failure.error : NULL,
                       code == TL_OK ? &owned->result : NULL);
        return;
    }
    struct tl_core_address *address = tl_core_find_address(core, link->address);
    if (address == NULL) {
        return;
    }
    if (reply == NULL) {
        note_outcome(core, address, link, TL_CORE_DOWN, why);
    } else if (code == TL_OK) {
        note_status(core, address, link, reply->result, tl_result_keep(&owned->result));
    } else if (code == TL_ERR_PROTOCOL) {
        note_outcome(core, address, link, TL_CORE_DOWN, "it does not speak Tideline's protocol");
    } else {
        tl_core_reached(core);
        note_outcome(core, address, link, TL_CORE_REFUSES, failure.message);
    }
}
