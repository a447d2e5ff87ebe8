#include "raft/core/self.h"

#include <stdarg.h>

void tl_self_stop(struct tl_self *self, const char *format, ...) {
    if (self->stopped) {
        return;
    }
    char reason[sizeof self->failure.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    tl_fault_set(&self->failure, TL_FAULT_UNAVAILABLE, "%s", reason);
    self->stopped = true;
}

struct tl_buf *tl_self_compose(struct tl_self *self, struct tl_message message) {
    message.cluster_id = self->cluster_id;
    message.from = self->id;
    message.sender = tl_this_release;
    message.version = tl_peer_releases_choose(&self->releases, message.to, &tl_this_release);
    message.generation = tl_locations_generation(&self->locations, self->id);
    self->composed = message;
    tl_message_encode(&self->outgoing, &message);
    return &self->outgoing;
}

void tl_self_send(struct tl_self *self, const char *address, enum tl_lane lane) {
    const struct tl_message *message = &self->composed;
    bool asks = message->kind == TL_MESSAGE_INTRODUCTION && message->introduction.question != 0;
    if (!self->stopped && (!self->arriving || asks)) {
        if (message->kind <= TL_MESSAGE_ACK || message->kind >= TL_MESSAGE_OFFER) {
            address = tl_self_address_of(self, message->to, address);
        }
        tl_message_finish(&self->outgoing, message);
        self->env->send(self->env, address, lane, tl_buf_str(&self->outgoing));
    }
    tl_buf_consume(&self->outgoing, self->outgoing.size);
}

void tl_self_tell(struct tl_self *self, const char *address, struct tl_message message,
                  const struct tl_configuration *conf) {
    struct tl_buf *out = tl_self_compose(self, message);
    if (conf != NULL) {
        tl_put_configuration(out, conf);
    }
    tl_self_send(self, address, TL_LANE_URGENT);
}

void tl_self_present(struct tl_self *self, const char *address, struct tl_message message) {
    struct tl_configuration alone = {0};
    TL_ASSERT(tl_configuration_add(&alone, self->id, TL_MEMBER_VOTER, tl_str_of(self->address)));
    tl_self_tell(self, address, message, &alone);
}

static size_t find_introduced(const struct tl_self *self, uint64_t id) {
    size_t place = 0;
    while (place < TL_COUNT(self->introduced) && self->introduced[place].id != id) {
        place++;
    }
    return place;
}

void tl_self_note_address(struct tl_self *self, const struct tl_member *node) {
    size_t place = find_introduced(self, node->id);
    if (place == TL_COUNT(self->introduced)) {
        place = self->introductions++ % TL_COUNT(self->introduced);
    }
    self->introduced[place] = *node;
}

const char *tl_self_address_of(const struct tl_self *self, uint64_t id, const char *configured) {
    if (id == self->id) {
        return self->address;
    }
    const struct tl_location *location = tl_locations_find(&self->locations, id);
    if (location != NULL) {
        return location->address;
    }
    size_t place = find_introduced(self, id);
    if (id != 0 && place < TL_COUNT(self->introduced)) {
        return self->introduced[place].address;
    }
    if (configured != NULL) {
        return tl_label_address(configured);
    }
    place = tl_configuration_find_id(self->initial, id);
    return place < self->initial->count ? self->initial->members[place].address : NULL;
}
