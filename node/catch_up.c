#include "node/backend.h"

#define PATIENCE_NS TL_SECOND_NS

bool tl_channel_has_caught_up(struct tl_channel *channel) {
    struct tl_node *node = channel->node;
    struct tl_catch_up *catch_up = &channel->catch_up;
    if (catch_up->phase == TL_CATCH_UP_UNASKED && node->engine == NULL &&
        tl_logins_are_required(node->logins) && tl_gateway_view(node->gateway)->linked) {
        catch_up->phase = TL_CATCH_UP_AWAITED;
        catch_up->ticket = tl_replica_request_catch_up(node->replica);
        catch_up->deadline_ns = tl_node_time_ns(node) + PATIENCE_NS;
        TAILQ_INSERT_TAIL(&node->catching_up, channel, catch_up.next);
    }
    return catch_up->phase != TL_CATCH_UP_AWAITED;
}

void tl_channel_forget_catch_up(struct tl_channel *channel) {
    if (channel->catch_up.phase == TL_CATCH_UP_AWAITED) {
        channel->catch_up.phase = TL_CATCH_UP_OVER;
        TAILQ_REMOVE(&channel->node->catching_up, channel, catch_up.next);
    }
}

void tl_catch_ups_run(struct tl_node *node) {
    struct tl_channel *channel;
    while ((channel = TAILQ_FIRST(&node->catching_up)) != NULL &&
           (tl_replica_has_caught_up(node->replica, channel->catch_up.ticket) ||
            tl_node_time_ns(node) >= channel->catch_up.deadline_ns)) {
        tl_channel_forget_catch_up(channel);
        channel->setup.caller->wake(channel->setup.owner);
    }
}

int64_t tl_catch_ups_deadline_ns(const struct tl_node *node) {
    const struct tl_channel *first = TAILQ_FIRST(&node->catching_up);
    return first != NULL ? first->catch_up.deadline_ns : TL_NEVER;
}
