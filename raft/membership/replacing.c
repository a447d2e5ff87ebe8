#include "raft/membership/replacing.h"

#include "base/log.h"
#include "base/number.h"

#define REQUEST_INTERVAL_NS (100 * TL_MILLISECOND_NS)

static struct tl_self *self_of(const struct tl_replacing *replacing) {
    return replacing->joining->bootstrap->self;
}

static void explain(struct tl_replacing *replacing, const char *prospect) {
    const struct tl_self *self = self_of(replacing);
    tl_fault_set(
        &replacing->waiting, TL_FAULT_UNAVAILABLE,
        "this node takes no part: its data directory is a copy, so %s may lack votes and "
        "entries. %s. %s no majority is left, use `tideline recover`",
        self->env->store_name, prospect,
        replacing->outdated
            ? "It was found to be out of date. If its member runs elsewhere, delete it. If"
            : "If the directory was moved whole from a stopped node, and the original has "
              "not run since, stop this node and run `tideline adopt --data DIR`. If it is "
              "an older copy and");
    tl_log(TL_LOG_WARNING, "%s: %s", self->address, replacing->waiting.message);
}

void tl_replacing_open(struct tl_replacing *replacing, struct tl_joining *joining) {
    const struct tl_bootstrap *bootstrap = joining->bootstrap;
    struct tl_self *self = bootstrap->self;
    *replacing = (struct tl_replacing){
        .joining = joining, .pending = bootstrap->copied, .initial_id = bootstrap->initial_id};
    if (replacing->pending && tl_storage_read_outdated(bootstrap->store, &replacing->outdated)) {
        self->id = tl_self_draw_id(self);
        explain(replacing, "If it is still a member of a cluster that has others, it rejoins by "
                           "itself once they have a leader without it");
    }
}

static void ask(const struct tl_replacing *replacing, const struct tl_member *nodes, size_t count) {
    struct tl_self *self = self_of(replacing);
    struct tl_message request = {
        .kind = TL_MESSAGE_JOIN, .replaces = true, .challenge = replacing->challenge};
    for (size_t i = 0; i < count; i++) {
        if (strcmp(nodes[i].address, self->address) != 0) {
            tl_self_present(self, nodes[i].address, request);
        }
    }
}

/* A leader is one of the first members, or else introduces itself to a member that is silent. So
 * does a sole first member once it has company, and its first address may be no address. */
int64_t tl_replacing_run(struct tl_replacing *replacing, int64_t now_ns) {
    const struct tl_bootstrap *bootstrap = replacing->joining->bootstrap;
    const struct tl_configuration *initial = &bootstrap->initial;
    if (now_ns >= replacing->next_request_ns) {
        replacing->next_request_ns = now_ns + REQUEST_INTERVAL_NS;
        if (replacing->introduced.id != 0) {
            ask(replacing, &replacing->introduced, 1);
        }
        ask(replacing, initial->members, initial->count > 1 ? initial->count : 0);
        ask(replacing, bootstrap->seeds.members, bootstrap->seeds.count);
    }
    return replacing->next_request_ns;
}

void tl_replacing_receive(struct tl_replacing *replacing, const struct tl_message *message) {
    struct tl_self *self = self_of(replacing);
    if (message->cluster_id != self->cluster_id) {
        return;
    }
    if (message->kind == TL_MESSAGE_INTRODUCTION) {
        struct tl_configuration sender;
        tl_message_configuration(message, &sender);
        if (sender.members[0].id != replacing->introduced.id) {
            ask(replacing, sender.members, 1); /* or a node that speaks more often could hide it */
        }
        replacing->introduced = sender.members[0];
    } else if (message->to != self->id) {
        return;
    } else if (message->kind == TL_MESSAGE_WELCOME) {
        replacing->pending = !tl_joining_enter(replacing->joining, message, replacing->initial_id);
    } else if (message->kind == TL_MESSAGE_REFUSAL && message->refusal == TL_REFUSAL_CHALLENGE) {
        replacing->challenge = message->challenge;
    } else if (message->kind == TL_MESSAGE_REFUSAL && !replacing->refused) {
        replacing->refused = true; /* it goes on asking: that leader may have been replaced */
        explain(replacing, "Its cluster has no member at this address for it to replace: to add "
                           "one, start this node with an empty directory and --join");
    }
}
