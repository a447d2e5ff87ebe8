#include "raft/self.h"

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
    tl_message_encode(&self->outgoing, &message);
    return &self->outgoing;
}

void tl_self_send(struct tl_self *self, const char *address, enum tl_lane lane) {
    if (!self->stopped) {
        self->env->send(self->env, address, lane, tl_buf_str(&self->outgoing));
    }
    tl_buf_consume(&self->outgoing, self->outgoing.size);
}
