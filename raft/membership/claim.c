#include "raft/membership/claim.h"

#include "base/sabotage.h"

bool tl_claim_is_made_by(const struct tl_self *self, const struct tl_message *message) {
    bool for_member = message->kind <= TL_MESSAGE_ACK || message->kind == TL_MESSAGE_INTRODUCTION;
    return for_member && message->to != 0 && message->to != self->id && message->cluster_id != 0 &&
           message->cluster_id != self->cluster_id && !TL_SABOTAGED("address_claim");
}

bool tl_claim_note(struct tl_claim *claim, const struct tl_message *introduction) {
    if (claim->cluster_id == 0) {
        *claim = (struct tl_claim){.cluster_id = introduction->cluster_id};
    }
    if (claim->cluster_id != introduction->cluster_id) {
        return false;
    }
    if (claim->member == 0) {
        claim->member = introduction->to;
    }
    struct tl_locations members;
    tl_message_locations(introduction, &members);
    uint64_t generation = tl_locations_generation(&members, claim->member);
    bool later = introduction->to == claim->member && generation > claim->generation;
    if (later) {
        claim->generation = generation;
    }
    struct tl_configuration sender;
    tl_message_configuration(introduction, &sender);
    struct tl_configuration *witnesses = &claim->witnesses;
    struct tl_str address = tl_str_of(sender.members[0].address);
    if (tl_configuration_find_address(witnesses, address) < witnesses->count) {
        return later;
    }
    witnesses->count %= TL_MEMBERS_MAX; /* those that still claim will say so again */
    return tl_configuration_add(witnesses, 0, TL_MEMBER_VOTER, address);
}

void tl_claim_question(const struct tl_claim *claim, struct tl_self *self) {
    for (size_t i = 0; i < claim->witnesses.count; i++) {
        tl_self_present(self, claim->witnesses.members[i].address,
                        (struct tl_message){.kind = TL_MESSAGE_INTRODUCTION,
                                            .introduction.question = TL_ANY_QUESTION});
    }
}

bool tl_claim_is_ended_by(const struct tl_claim *claim, const struct tl_self *self,
                          const struct tl_message *message) {
    if (message->kind != TL_MESSAGE_INTRODUCTION || message->cluster_id != claim->cluster_id ||
        message->to != 0) {
        return false;
    }
    struct tl_locations members;
    tl_message_locations(message, &members);
    for (size_t i = 0; i < members.count; i++) {
        if (strcmp(members.nodes[i].address, self->address) == 0) {
            return false;
        }
    }
    return tl_generation_moves(tl_locations_generation(&members, claim->member)) >
           tl_generation_moves(claim->generation);
}
