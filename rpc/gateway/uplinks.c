/* Finds the leader, and keeps a link to it.
 *
 * A member dials the node that probes it. A proxy dials all that it knows, side by side. Either
 * does so while it still has a link that has gone silent, and moves only once another leader, or
 * the same on a new connection, has taken it. From then on nothing that comes on the old link is
 * read. */
#include <stdio.h>

#include "base/log.h"
#include "base/sabotage.h"
#include "rpc/gateway/state.h"

#define PING_EVERY_NS (100 * TL_MILLISECOND_NS)
#define ROUND_PAUSE_MIN_NS (10 * TL_MILLISECOND_NS)
#define ROUND_PAUSE_MAX_NS (100 * TL_MILLISECOND_NS)
/* Once calls fail anyway. */
#define ROUND_PAUSE_IDLE_NS (500 * TL_MILLISECOND_NS)
#define GREETING_MIN_NS (2 * TL_SECOND_NS)
#define COMPLAINT_INTERVAL_NS (10 * TL_SECOND_NS)

/* A link that has brought nothing for this part of the patience is silent. */
enum { SILENCES_PER_PATIENCE = 6 };

static struct tl_link_state *state_of(struct tl_uplink *uplink) {
    return TL_OWNER(uplink, struct tl_link_state, uplink);
}

static bool is_member(const struct tl_gateway *gateway) {
    return gateway->frontend->host->follow != NULL;
}

bool tl_link_is_silent(const struct tl_link_state *link) {
    const struct tl_gateway *gateway = link->gateway;
    return gateway->awake_ns - link->heard_ns >=
           tl_max(gateway->times.patience_ns / SILENCES_PER_PATIENCE, 3 * PING_EVERY_NS);
}

/* With `certain` the leader has said which requests ran. */
static void drop(struct tl_link_state *link, bool certain) {
    struct tl_gateway *gateway = link->gateway;
    link->uplink.dropped = true;
    if (gateway->link == link) {
        gateway->lost_ns = link->heard_ns;
        tl_gateway_lose_leader(gateway, certain);
    }
}

/* Of a link that a leader has taken: whether it is still read once another has replaced it. */
static bool is_left_open(const struct tl_link_state *link) {
    return TL_SABOTAGED("gateway_link") && link->term != 0 && !link->uplink.dropped;
}

static void drop_all_but(struct tl_gateway *gateway, const struct tl_link_state *kept) {
    for (struct tl_uplink *uplink = gateway->uplinks; uplink != NULL; uplink = uplink->next) {
        if (state_of(uplink) != kept) {
            bool left_open = kept != NULL && is_left_open(state_of(uplink));
            drop(state_of(uplink), false);
            uplink->dropped = !left_open;
        }
    }
}

void tl_uplinks_drop(struct tl_gateway *gateway) {
    drop_all_but(gateway, NULL);
}

/* An election is no trouble to log, until it has outlasted the patience. */
static void note_trouble(struct tl_link_state *link, const char *why, bool lasting) {
    struct tl_gateway *gateway = link->gateway;
    if (!lasting && gateway->has_lasting_trouble && gateway->trouble.size > 0) {
        return;
    }
    gateway->has_lasting_trouble = lasting;
    tl_buf_consume(&gateway->trouble, gateway->trouble.size);
    tl_buf_printf(&gateway->trouble, "%s: %s", link->uplink.address, why);
    if ((lasting || !gateway->frontend->gateway.serves) &&
        gateway->now_ns >= gateway->next_complaint_ns) {
        gateway->next_complaint_ns = gateway->now_ns + COMPLAINT_INTERVAL_NS;
        tl_log(TL_LOG_WARNING, "cannot forward to a leader: %s", gateway->trouble.data);
    }
}

void tl_uplink_fail(struct tl_uplink *uplink, const char *why) {
    if (!uplink->dropped) {
        note_trouble(state_of(uplink), why, false);
        drop(state_of(uplink), false);
    }
}

void tl_uplink_free(struct tl_uplink *uplink) {
    struct tl_link_state *link = state_of(uplink);
    struct tl_uplink **place = &link->gateway->uplinks;
    TL_ASSERT(link->gateway->link != link);
    while (*place != uplink) {
        place = &(*place)->next;
    }
    *place = uplink->next;
    tl_buf_free(&uplink->out);
    tl_buf_free(&link->in);
    free(link);
}

struct tl_uplink *tl_gateway_uplinks(struct tl_gateway *gateway) {
    return gateway->uplinks;
}

/* Does nothing if that address is being tried already. */
static void dial(struct tl_gateway *gateway, const char *address, struct tl_member_proof member,
                 bool hinted) {
    struct tl_uplink **end = &gateway->uplinks;
    for (; *end != NULL; end = &(*end)->next) {
        if (!(*end)->dropped && state_of(*end) != gateway->link &&
            strcmp((*end)->address, address) == 0) {
            return;
        }
    }
    const struct tl_gateway_setup *setup = &gateway->setup;
    struct tl_link_state *link = TL_NEW(struct tl_link_state);
    *link = (struct tl_link_state){.gateway = gateway,
                                   .hinted = hinted,
                                   .dialled_ns = gateway->now_ns,
                                   .began_ns = gateway->awake_ns};
    snprintf(link->uplink.address, sizeof link->uplink.address, "%s", address);
    *end = &link->uplink;
    struct tl_link_hello hello = {TL_LINK_VERSION_MIN, TL_LINK_VERSION_MAX, .member = member};
    if (!is_member(gateway)) {
        hello.user = tl_str_of(setup->user != NULL ? setup->user : "");
        hello.password = tl_str_of(setup->password != NULL ? setup->password : "");
        hello.cluster = gateway->view.identity.id != 0 ? gateway->view.identity.id : setup->cluster;
        hello.seen = gateway->seen;
    }
    tl_buf_consume(&gateway->scratch, gateway->scratch.size);
    tl_link_hello_put(&gateway->scratch, &hello);
    tl_buf_append(&link->uplink.out, TL_LINK_PREFACE, TL_LINK_PREFACE_SIZE);
    tl_link_put(&link->uplink.out, TL_LINK_HELLO, 0, tl_buf_str(&gateway->scratch));
}

/* A hint that came by a hint waits for the next round, or two nodes could send it to and fro. */
static void follow_hint(const struct tl_link_state *link, const char *address, bool at_once) {
    struct tl_gateway *gateway = link->gateway;
    if (!is_member(gateway) && !gateway->leaving && at_once && address != NULL &&
        address[0] != '\0' && strlen(address) < TL_ADDRESS_SIZE) {
        dial(gateway, address, (struct tl_member_proof){0}, true);
    }
}

static void take_members(struct tl_gateway *gateway, const char *const *members, size_t count) {
    enum { MEMBERS_MAX = 32 };
    tl_arena_reset(&gateway->members);
    const char **kept = tl_arena_alloc(&gateway->members, MEMBERS_MAX, sizeof *kept);
    gateway->view.members = kept;
    gateway->view.member_count = 0;
    for (size_t i = 0; i < count && i < MEMBERS_MAX; i++) {
        if (members[i] != NULL) {
            kept[gateway->view.member_count++] =
                tl_arena_copy(&gateway->members, tl_str_of(members[i])).data;
        }
    }
}

/* The cluster was restored from the one that these sessions are of, and has none of their holds. */
static void end_old_sessions(struct tl_gateway *gateway) {
    struct tl_fault why;
    tl_fault_set(&why, TL_FAULT_HOLD_LOST,
                 "the cluster has been restored, which ends every session; connect again");
    for (struct tl_gateway_session *session = gateway->sessions; session != NULL;
         session = session->hh.next) {
        if (session->status.id != 0) {
            tl_session_terminate(session, &why);
        }
    }
    gateway->seen = (struct tl_log_position){0};
}

static bool take_welcome(struct tl_link_state *link, struct tl_reader *in) {
    struct tl_gateway *gateway = link->gateway;
    struct tl_link_welcome welcome = {0};
    struct tl_arena arena = {0};
    tl_link_welcome_get(&arena, in, &welcome);
    /* One that was slow to come may be from before the present leader. */
    bool is_stale =
        welcome.identity.id == gateway->view.identity.id
            ? welcome.term < gateway->view.term
            : !tl_identity_check(&welcome.identity, gateway->view.identity.id, &gateway->fault);
    if (in->failed || is_stale || gateway->is_local) {
        drop(link, false);
        tl_arena_free(&arena);
        return !in->failed;
    }
    drop_all_but(gateway, link);
    if (gateway->view.identity.id != 0 && welcome.identity.id != gateway->view.identity.id) {
        end_old_sessions(gateway);
    }
    link->term = gateway->view.term = welcome.term;
    link->heard_ns = link->pinged_ns = gateway->awake_ns;
    gateway->link = link;
    gateway->confirmed_ns = link->dialled_ns;
    gateway->times = welcome.times;
    gateway->seen = welcome.seen.index > gateway->seen.index ? welcome.seen : gateway->seen;
    gateway->view.identity = welcome.identity;
    gateway->view.tally.links++;
    snprintf(gateway->leader, sizeof gateway->leader, "%s", welcome.address);
    take_members(gateway, welcome.members, welcome.member_count);
    tl_log(TL_LOG_INFO, "forwarding to the leader %s", gateway->leader);
    tl_gateway_gain_leader(gateway);
    tl_arena_free(&arena);
    return true;
}

static bool take_refusal(struct tl_link_state *link, struct tl_reader *in) {
    const struct tl_fault *fault = tl_fault_get(&link->gateway->reader.arena, in);
    if (!in->failed) {
        /* Why one node does not lead, such as that it was removed, is not why none does. */
        bool lasting = fault->code != TL_FAULT_NOT_LEADER;
        note_trouble(link,
                     lasting ? fault->message
                             : "it does not lead; if no node does, an election is under way or a "
                               "majority is down",
                     lasting);
        follow_hint(link, fault->leader, !link->hinted);
        drop(link, false);
    }
    return !in->failed;
}

static bool take_pong(struct tl_link_state *link, uint64_t sent_ns, struct tl_reader *in) {
    struct tl_gateway *gateway = link->gateway;
    size_t count;
    const char *const *members = tl_get_texts(&gateway->reader.arena, in, &count);
    take_members(gateway, members, count);
    gateway->confirmed_ns =
        tl_max(gateway->confirmed_ns, tl_min((int64_t)sent_ns, gateway->now_ns));
    return !in->failed;
}

/* Returns false if the frame breaks the rules. */
static bool take_frame(struct tl_link_state *link, const struct tl_link_frame *frame) {
    struct tl_gateway *gateway = link->gateway;
    struct tl_reader in = {.rest = frame->payload};
    tl_arena_reset(&gateway->reader.arena);
    if (frame->kind == TL_LINK_RESIGNED) {
        const char *successor = tl_arena_copy(&gateway->reader.arena, frame->payload).data;
        follow_hint(link, successor, true);
        drop(link, true);
        return true;
    }
    if (gateway->link != link && !is_left_open(link)) {
        return frame->kind == TL_LINK_WELCOME
                   ? take_welcome(link, &in)
                   : frame->kind == TL_LINK_REFUSAL && take_refusal(link, &in);
    }
    switch (frame->kind) {
    case TL_LINK_PONG:
        return take_pong(link, frame->number, &in);
    case TL_LINK_SHARES:
        return tl_merge_take_shares(gateway, frame);
    case TL_LINK_CANCEL_KEY:
        tl_frontend_cancel(gateway->frontend, (uint32_t)frame->number, (uint32_t)tl_get_uint(&in));
        return true;
    default:
        return tl_streams_take(gateway, frame);
    }
}

void tl_uplink_receive(struct tl_uplink *uplink, struct tl_str bytes) {
    struct tl_link_state *link = state_of(uplink);
    struct tl_gateway *gateway = link->gateway;
    tl_gateway_set_time(gateway, gateway->frontend->host->refresh(gateway->frontend->context));
    link->heard_ns = gateway->awake_ns;
    tl_buf_append(&link->in, bytes.data, bytes.size);
    struct tl_link_frame frame;
    size_t size;
    enum tl_link_reading reading;
    while (!uplink->dropped &&
           (reading = tl_link_read(tl_buf_str(&link->in), &frame, &size)) != TL_LINK_PARTIAL) {
        if (reading == TL_LINK_BROKEN || !take_frame(link, &frame)) {
            note_trouble(link,
                         "it does not speak the gateways' protocol; it must be a node's --listen "
                         "address, of release 0.2.0 or later, with TLS on both ends or neither",
                         true);
            drop(link, false);
            return;
        }
        tl_buf_consume(&link->in, size);
    }
}

static bool awaits_answers(const struct tl_gateway *gateway) {
    const struct tl_gateway_session *session = gateway->sessions;
    while (session != NULL && session->sent == 0) {
        session = session->hh.next;
    }
    return session != NULL;
}

/* A node may hear of its removal before the leader has said which of its requests ran. It then
 * keeps the link and sends nothing, until the leader has, or the link is overdue. */
static void end_overdue(struct tl_gateway *gateway, bool takes_part) {
    for (struct tl_uplink *uplink = gateway->uplinks; uplink != NULL; uplink = uplink->next) {
        const struct tl_link_state *link = state_of(uplink);
        if (!takes_part && (link != gateway->link || !awaits_answers(gateway))) {
            tl_uplink_fail(uplink, "this node takes no part in the cluster");
        } else if (link != gateway->link) {
            if (!is_left_open(link) &&
                gateway->awake_ns - link->began_ns >=
                    tl_max(GREETING_MIN_NS, gateway->times.patience_ns / 2)) {
                tl_uplink_fail(uplink, "it does not answer");
            }
        } else if (gateway->awake_ns - link->heard_ns >= gateway->times.patience_ns ||
                   gateway->now_ns - gateway->confirmed_ns >= gateway->times.lease_ns) {
            tl_uplink_fail(uplink, "it has gone silent");
        }
    }
}

static void dial_round(struct tl_gateway *gateway, const char *leader, struct tl_member_proof own) {
    if (is_member(gateway) && leader == NULL) {
        return;
    }
    if (own.term != gateway->dialled_term) {
        gateway->dialled_term = own.term;
        gateway->next_round_ns = gateway->round_pause_ns = 0;
    }
    if (gateway->awake_ns < gateway->next_round_ns) {
        return;
    }
    gateway->round_pause_ns =
        tl_min(tl_max(2 * gateway->round_pause_ns, ROUND_PAUSE_MIN_NS),
               gateway->frontend->gateway.serves ? ROUND_PAUSE_MAX_NS : ROUND_PAUSE_IDLE_NS);
    gateway->next_round_ns = gateway->awake_ns + gateway->round_pause_ns;
    if (is_member(gateway)) {
        dial(gateway, leader, own, false);
        return;
    }
    for (size_t i = 0; i < gateway->setup.address_count; i++) {
        dial(gateway, gateway->setup.addresses[i], own, false);
    }
    for (size_t i = 0; i < gateway->view.member_count; i++) {
        dial(gateway, gateway->view.members[i], own, false);
    }
}

/* A member reads its term here, after every request that it is about to send has reached it. That
 * makes the term its acknowledgement of those requests. */
static void send_due(struct tl_link_state *link, struct tl_member_proof own) {
    struct tl_gateway *gateway = link->gateway;
    bool pings = gateway->awake_ns - link->pinged_ns >= PING_EVERY_NS;
    bool sends = !TAILQ_EMPTY(&gateway->lists[TL_SESSIONS_DUE]) && tl_streams_have_room(gateway);
    if (is_member(gateway) && (pings || sends)) {
        tl_link_put(&link->uplink.out, TL_LINK_TERM, own.term, TL_STR(""));
    }
    if (pings) {
        link->pinged_ns = gateway->awake_ns;
        tl_link_put(&link->uplink.out, TL_LINK_PING, (uint64_t)gateway->now_ns, TL_STR(""));
    }
    tl_streams_send(gateway);
}

void tl_uplinks_run(struct tl_gateway *gateway) {
    const struct tl_frontend *frontend = gateway->frontend;
    struct tl_member_proof own = {0};
    const char *leader =
        is_member(gateway) ? frontend->host->follow(frontend->context, &own) : NULL;
    bool takes_part = !is_member(gateway) || own.id != 0;
    end_overdue(gateway, takes_part);
    struct tl_link_state *link = gateway->link;
    tl_gateway_set_retired(gateway, !takes_part && link == NULL && gateway->carry > 0);
    if (link != NULL && TL_SABOTAGED("gateway_ack")) {
        own.term = link->term;
    }
    /* What went to a leader that may be gone would only be in doubt. */
    gateway->may_send = link != NULL && takes_part && !tl_link_is_silent(link) &&
                        (!is_member(gateway) || own.term == link->term);
    if (gateway->may_send) {
        drop_all_but(gateway, link);
        gateway->next_round_ns = gateway->round_pause_ns = 0;
    } else if (!gateway->leaving) {
        dial_round(gateway, leader, own);
    }
    if (link != NULL && takes_part) {
        send_due(link, own);
    } else if (link != NULL) {
        link->pinged_ns = gateway->awake_ns;
    }
}

int64_t tl_uplinks_due_ns(const struct tl_gateway *gateway) {
    int64_t due_ns = gateway->link != NULL ? gateway->link->pinged_ns + PING_EVERY_NS
                                           : gateway->awake_ns + PING_EVERY_NS;
    return !gateway->may_send && gateway->next_round_ns > gateway->awake_ns
               ? tl_min(due_ns, gateway->next_round_ns)
               : due_ns;
}
