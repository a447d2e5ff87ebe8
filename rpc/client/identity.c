/* Keeps the client to one cluster, and to one history of it.
 *
 * `hello` names the cluster and how far in its log the client has seen, and the node judges both.
 * A node of any other cluster is a stranger, unless that cluster was restored from this one. The
 * client then moves there, which makes strangers of the nodes that it leaves. */
#include <ctype.h>
#include <stdio.h>

#include "base/sabotage.h"
#include "rpc/client/state.h"
#include "rpc/pack.h"

/* How long strangers alone must have answered, if some address gives no answer at all. The
 * client's own cluster may be restarting there. */
#define STRANGERS_PATIENCE_NS (2 * TL_SECOND_NS)

static bool read_id(struct tl_str text, char id[TL_CLUSTER_ID_SIZE]) {
    bool valid = text.size == TL_CLUSTER_ID_SIZE - 1;
    for (size_t i = 0; valid && i < text.size; i++) {
        valid = isxdigit((unsigned char)text.data[i]);
    }
    for (size_t i = 0; valid && i < text.size; i++) {
        id[i] = (char)tolower((unsigned char)text.data[i]);
    }
    return valid;
}

enum tl_code tl_core_name_cluster(struct tl_core *core, const char *given) {
    struct tl_str text = tl_str_of(given + strspn(given, " \t\r\n"));
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1])) {
        text.size--;
    }
    if (text.size > 0 && !read_id(text, core->identity.cluster)) {
        return TL_REFUSE(INVALID_ARGUMENT,
                         "\"%.*s\" is not a cluster's id: give the 16 hexadecimal digits that "
                         "`tideline status` shows",
                         TL_SHOWN(text));
    }
    return TL_OK;
}

const char *tl_core_cluster(const struct tl_core *core) {
    const char *cluster = core->identity.cluster;
    return cluster[0] != '\0' && !TL_SABOTAGED("cluster_check") ? cluster : NULL;
}

size_t tl_core_identity_fields(const struct tl_core *core) {
    return 1U + (tl_core_cluster(core) != NULL);
}

void tl_core_pack_identity(const struct tl_core *core, msgpack_packer *packer) {
    if (tl_core_cluster(core) != NULL) {
        tl_pack_text_field(packer, "cluster", tl_core_cluster(core));
    }
    tl_pack_text(packer, "seen");
    msgpack_pack_array(packer, 2);
    msgpack_pack_uint64(packer, core->identity.seen.index);
    msgpack_pack_uint64(packer, core->identity.seen.epoch);
}

bool tl_core_note_seen(struct tl_core *core, const msgpack_object *pair) {
    if (pair->type != MSGPACK_OBJECT_ARRAY || pair->via.array.size != 2 ||
        pair->via.array.ptr[0].type != MSGPACK_OBJECT_POSITIVE_INTEGER ||
        pair->via.array.ptr[1].type != MSGPACK_OBJECT_POSITIVE_INTEGER) {
        return false;
    }
    core->identity.seen =
        (struct tl_core_mark){pair->via.array.ptr[0].via.u64, pair->via.array.ptr[1].via.u64};
    return true;
}

/* False, with nothing changed, if `text` is no id. */
static bool adopt(struct tl_core *core, struct tl_str text) {
    char id[TL_CLUSTER_ID_SIZE] = "";
    if (!read_id(text, id)) {
        return false;
    }
    if (strcmp(id, core->identity.cluster) != 0) {
        memcpy(core->identity.cluster, id, sizeof id);
        core->identity.seen = (struct tl_core_mark){0};
        core->session.trusted_until_ns = INT64_MIN;
        core->lookout.all_due_ns = INT64_MIN;
    }
    return true;
}

bool tl_core_learn_identity(struct tl_core *core, const msgpack_object *hello) {
    struct tl_str cluster;
    const msgpack_object *seen = tl_unpack_field(hello, "seen");
    return (!tl_unpack_str_field(hello, "cluster", &cluster) || adopt(core, cluster)) &&
           (seen == NULL || tl_core_note_seen(core, seen));
}

static bool descends_from(const struct tl_member_status *status, const char *cluster) {
    for (size_t i = 0; i < status->ancestor_count; i++) {
        if (strcmp(status->ancestors[i], cluster) == 0) {
            return true;
        }
    }
    return false;
}

bool tl_core_is_stranger(const struct tl_core *core, const struct tl_member_status *status) {
    const char *own = core->identity.cluster;
    return own[0] != '\0' && status->cluster != NULL && strcmp(status->cluster, own) != 0;
}

static void note_stranger(struct tl_core *core, const char *address, struct tl_str cluster) {
    struct tl_core_strangers *strangers = &core->identity.strangers;
    if (!strangers->met) {
        strangers->met = true;
        strangers->first_ns = core->now_ns;
    }
    strangers->latest_ns = core->now_ns;
    snprintf(strangers->latest, sizeof strangers->latest, "%s is of cluster %.*s", address,
             TL_SHOWN(cluster));
}

static bool follow_restore(struct tl_core *core, const struct tl_member_status *status) {
    return tl_core_cluster(core) != NULL && tl_core_is_stranger(core, status) &&
           descends_from(status, core->identity.cluster) && adopt(core, tl_str_of(status->cluster));
}

void tl_core_place_node(struct tl_core *core, const char *address,
                        const struct tl_member_status *status) {
    if (follow_restore(core, status) && core->link != NULL) {
        tl_core_disconnect(core, "its cluster has been restored elsewhere", UINT64_MAX);
    }
    if (tl_core_is_stranger(core, status)) {
        note_stranger(core, address, tl_str_of(status->cluster));
    } else {
        tl_core_reached(core);
    }
}

void tl_core_meet_cluster(struct tl_core *core) {
    const struct tl_core_addresses *addresses = &core->addresses;
    for (size_t i = 0; tl_core_cluster(core) == NULL && i < addresses->count; i++) {
        const struct tl_result *answer = addresses->all[i].answer;
        if (answer != NULL && answer->status->cluster != NULL &&
            (answer->status->serves || answer->status->leader != NULL) &&
            adopt(core, tl_str_of(answer->status->cluster))) {
            break;
        }
    }
    for (size_t i = 0; i < addresses->count; i++) {
        if (addresses->all[i].answer != NULL) {
            follow_restore(core, addresses->all[i].answer->status);
        }
    }
}

void tl_core_reached(struct tl_core *core) {
    core->search.reached_ns = core->now_ns;
    core->identity.strangers.met = false;
}

void tl_core_on_stranger(struct tl_core *core, const msgpack_object *error) {
    struct tl_str cluster = TL_STR("unknown");
    const msgpack_object *details = tl_unpack_field(error, "details");
    if (details != NULL) {
        tl_unpack_str_field(details, "cluster", &cluster);
    }
    struct tl_core_address *address = tl_core_find_address(core, core->link->address);
    note_stranger(core, address->text, cluster);
    tl_core_disconnect(core, "it is of another cluster", UINT64_MAX);
    tl_core_set_finding(core, address, TL_CORE_STRANGER);
}

void tl_core_explain_strangers(const struct tl_core *core, struct tl_failure *failure) {
    tl_failure_set(failure, TL_ERR_WRONG_CLUSTER,
                   "this client keeps to cluster %s, and no node of it answers, but %s: check the "
                   "addresses, and whether the cluster's data was lost or replaced",
                   core->identity.cluster, core->identity.strangers.latest);
}

static void abandon_users_calls(struct tl_core *core, struct tl_core_calls *calls,
                                const struct tl_error *error) {
    struct tl_core_call *next;
    for (struct tl_core_call *call = TAILQ_FIRST(calls); call != NULL; call = next) {
        next = TAILQ_NEXT(call, entry);
        if (!call->persistent) {
            tl_core_abandon(core, call, error);
        }
    }
}

void tl_core_turn_away(struct tl_core *core, const struct tl_error *error) {
    core->session.trusted_until_ns = INT64_MIN;
    abandon_users_calls(core, &core->queue, error);
    abandon_users_calls(core, &core->subscriptions, error);
}

bool tl_core_judge_strangers(struct tl_core *core) {
    struct tl_core_strangers *strangers = &core->identity.strangers;
    size_t count = 0;
    for (size_t i = 0; i < core->addresses.count; i++) {
        enum tl_core_finding finding = tl_core_finding_of(core, &core->addresses.all[i]);
        if (finding == TL_CORE_LEADERLESS) {
            return false;
        }
        count += finding == TL_CORE_STRANGER;
    }
    strangers->met &= count > 0;
    if (!strangers->met || (count < core->addresses.count &&
                            core->now_ns - strangers->first_ns < STRANGERS_PATIENCE_NS)) {
        return false;
    }
    struct tl_failure failure;
    tl_core_explain_strangers(core, &failure);
    tl_core_turn_away(core, &failure.error);
    return true;
}
