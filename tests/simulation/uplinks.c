/* A gateway's uplinks, as simulated connections. */
#include "world.h"

void uplinks_deliver(struct tl_gateway *gateway) {
    struct tl_buf in = {0};
    for (struct tl_uplink *uplink = tl_gateway_uplinks(gateway); uplink != NULL;
         uplink = uplink->next) {
        if (uplink->transport == NULL) {
            continue;
        }
        in.size = 0;
        bool open = pipe_receive(uplink->transport, &in);
        if (in.size > 0) {
            tl_uplink_receive(uplink, tl_buf_str(&in));
        }
        if (!open) {
            tl_uplink_fail(uplink, "it closed the connection");
        }
    }
    tl_buf_free(&in);
}

int64_t uplinks_flush(struct world *world, struct tl_sim_host *host, struct tl_gateway *gateway) {
    int64_t due_ns = TL_NEVER;
    for (struct tl_uplink *uplink = tl_gateway_uplinks(gateway), *next; uplink != NULL;
         uplink = next) {
        next = uplink->next;
        if (uplink->dropped) {
            if (uplink->transport != NULL) {
                pipe_hang_up(uplink->transport);
            }
            tl_uplink_free(uplink);
            continue;
        }
        if (uplink->transport == NULL) {
            struct pipe *pipe = uplink->transport = pipe_dial(world, host, uplink->address);
            pipe->is_link = true;
        }
        pipe_send(uplink->transport, tl_buf_str(&uplink->out));
        tl_buf_consume(&uplink->out, uplink->out.size);
        due_ns = tl_min(due_ns, pipe_due_ns(uplink->transport));
    }
    return due_ns;
}

void uplinks_drop(struct tl_gateway *gateway, bool silently) {
    for (struct tl_uplink *uplink = tl_gateway_uplinks(gateway); uplink != NULL;
         uplink = uplink->next) {
        struct pipe *pipe = uplink->transport;
        if (pipe != NULL && silently) {
            pipe->client_gone = true;
        } else if (pipe != NULL) {
            pipe_hang_up(pipe);
        }
        uplink->transport = NULL;
    }
}
