#include "draw.h"

#include "timeline/catalog/fork.h"
#include "timeline/session/references.h"

/* Longer than a clock's ceiling is ever ahead. */
enum { ELECTION_MS = 1300 };

int draw_below(uint64_t *state, int bound) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((*state >> 33) % (uint64_t)bound);
}

static bool one_in(uint64_t *state, int count) {
    return draw_below(state, count) == 0;
}

static enum op_kind draw_kind(uint64_t *state) {
#define OP_WEIGHT(name, weight) weight,
    static const int weights[] = {OP_KINDS(OP_WEIGHT)};
    int total = 0;
    for (int i = 0; i < OP_KIND_COUNT; i++) {
        total += weights[i];
    }
    int kind = 0;
    for (int left = draw_below(state, total); kind < OP_KIND_COUNT - 1 && left >= weights[kind];
         kind++) {
        left -= weights[kind];
    }
    return (enum op_kind)kind;
}

static int64_t draw_distance(uint64_t *state, int domain) {
    return draw_below(state, domain == CLOCK ? 1500 : 8);
}

static int64_t draw_bound(uint64_t *state, int domain) {
    if (one_in(state, 2)) {
        return ABSENT;
    }
    return one_in(state, 8) ? FOREVER : draw_distance(state, domain);
}

/* Around the present, or right beside a frontier. */
static int64_t draw_time(uint64_t *state, const struct rig *rig, const struct op *op) {
    const struct frontiers *near = &rig->frontiers[op->collection];
    if (near->exists && near->upper != FOREVER && one_in(state, 4)) {
        int64_t frontier = one_in(state, 2) ? near->since : near->upper;
        return tl_max(0, frontier + draw_below(state, 3) - 1);
    }
    int64_t present = op->domain == CLOCK ? rig->now_ms : rig->present[op->domain];
    int64_t ahead = draw_distance(state, op->domain);
    return tl_max(0, present + ahead - draw_distance(state, op->domain));
}

static struct list draw_list(uint64_t *state, const struct rig *rig, const struct op *op) {
    struct list list = {.given = true, .schema = one_in(state, 6)};
    for (int i = 0; i < COLLECTIONS; i++) {
        bool likely = i / PER_DOMAIN == op->domain && rig->frontiers[i].exists;
        bool possible = i / PER_DOMAIN == op->domain || op->kind != OP_CREATE_HOLD;
        list.named |= possible && one_in(state, likely ? 3 : 150) ? BIT(i) : 0;
    }
    list.named = list.named != 0 || list.schema ? list.named : BIT(op->collection);
    return list;
}

static void draw_option_list(uint64_t *state, const struct rig *rig, struct op *op) {
    if (one_in(state, 2)) {
        op->list = one_in(state, 6) ? (struct list){.given = true} : draw_list(state, rig, op);
    }
}

static void draw_collection(uint64_t *state, const struct rig *rig, struct op *op) {
    bool create = op->kind == OP_CREATE_COLLECTION;
    op->constant = create && one_in(state, 12);
    op->time = one_in(state, create ? 3 : 2) ? op->time : ABSENT;
    op->upper = create && one_in(state, 3) ? draw_time(state, rig, op) : ABSENT;
    op->retain = draw_bound(state, op->domain);
    op->lag = one_in(state, 2) ? draw_bound(state, op->domain) : ABSENT;
    draw_option_list(state, rig, op);
    if (!create && op->time == ABSENT && op->retain == ABSENT) {
        op->retain = 0;
    }
}

static void draw_timeline(uint64_t *state, const struct rig *rig, struct op *op) {
    op->timeline = op->domain * SORTS + NAMED_A + draw_below(state, 3);
    op->time = ABSENT;
    op->policy = (enum tl_policy)draw_below(state, 3);
    op->read_holds = (enum tl_switch)draw_below(state, 3);
    op->staleness = draw_bound(state, op->domain);
    op->lag = draw_bound(state, op->domain);
    draw_option_list(state, rig, op);
    if (op->kind == OP_ALTER_TIMELINE && op->policy == TL_POLICY_ABSENT && op->lag == ABSENT) {
        op->lag = 0;
    }
}

static void draw_setting(uint64_t *state, struct op *op) {
    op->isolation = (enum tl_isolation)draw_below(state, 3);
    if (op->kind == OP_SET_ISOLATION && op->isolation != TL_STRONG_SESSION) {
        return;
    }
    if (!one_in(state, 4)) {
        op->timelines = BIT(op->domain * SORTS + draw_below(state, MZ_TEMP));
    }
    if (op->timelines != 0 && one_in(state, 3)) {
        int domain = one_in(state, 8) ? draw_below(state, DOMAINS) : op->domain;
        op->timelines |= BIT(domain * SORTS + NAMED_A + draw_below(state, 3));
    }
}

static void draw_read(uint64_t *state, const struct rig *rig, struct op *op) {
    static const enum tl_as_of reads[] = {TL_AS_OF_EXACTLY, TL_AS_OF_AT_LEAST, TL_AS_OF_HOLD};
    static const enum tl_as_of holds[] = {TL_AS_OF_EXACTLY, TL_AS_OF_EARLIEST, TL_AS_OF_ABSENT};
    op->list = draw_list(state, rig, op);
    op->no_wait = one_in(state, 2);
    if (op->kind == OP_CREATE_HOLD) {
        op->as_of = holds[draw_below(state, 3)];
        op->lag = one_in(state, 2) ? FOREVER : draw_distance(state, op->domain);
        op->or_advance = one_in(state, 2);
        if (op->or_advance) { /* mostly on the same collection, or it would seldom advance */
            op->list = (struct list){
                .given = true,
                .named = BIT(one_in(state, 6) ? op->collection : op->domain * PER_DOMAIN)};
            op->as_of = TL_AS_OF_EXACTLY;
            op->no_wait = false;
        }
    } else if (one_in(state, 4)) {
        op->as_of = reads[draw_below(state, 3)];
    }
}

/* Mostly the latest that anyone has heard of, or little that is claimed would move. */
static uint64_t draw_epoch(uint64_t *state, const struct rig *rig, int subject) {
    if (subject < 0 || one_in(state, 2)) {
        return 0;
    }
    return one_in(state, 20) ? (uint64_t)draw_below(state, (int)rig->last_epoch + 2)
                             : rig->epochs[subject];
}

static void draw_details(uint64_t *state, const struct rig *rig, struct op *op) {
    switch (op->kind) {
    case OP_CREATE_COLLECTION:
    case OP_ALTER_COLLECTION:
        draw_collection(state, rig, op);
        break;
    case OP_CREATE_TIMELINE:
    case OP_ALTER_TIMELINE:
    case OP_DROP_TIMELINE:
        draw_timeline(state, rig, op);
        break;
    case OP_TS:
    case OP_NEXT:
    case OP_FINALIZE:
        op->timeline = one_in(state, 3) ? -1 : op->domain * SORTS + draw_below(state, MZ_TEMP);
        op->count = 1 + draw_below(state, one_in(state, 3) && op->timeline == GLOBAL ? 900 : 4);
        break;
    case OP_READ:
    case OP_ACQUIRE:
    case OP_CREATE_HOLD:
        draw_read(state, rig, op);
        break;
    case OP_ALTER_HOLD:
        op->lag = draw_bound(state, op->domain);
        break;
    case OP_BEGIN:
    case OP_WATCH:
        op->list = op->kind == OP_WATCH || one_in(state, 2) ? draw_list(state, rig, op) : op->list;
        break;
    case OP_SET_TIMELINE:
    case OP_SET_SESSION_TIMELINE:
    case OP_SET_ISOLATION:
        draw_setting(state, op);
        break;
    case OP_CLAIM:
    case OP_UNCLAIM:
        op->claimed = BIT(one_in(state, 5) ? COLLECTIONS + op->domain : op->collection);
        op->claimed |= one_in(state, 3) ? BIT(draw_below(state, CLAIMABLES)) : 0;
        break;
    case OP_ADVANCE:
        if (one_in(state, 6) && rig->frontiers[op->collection].upper != FOREVER) {
            op->upper = rig->frontiers[op->collection].upper + one_in(state, 3);
        }
        break;
    case OP_SLEEP:
        op->duration_ms = (int64_t)(1 + draw_below(state, one_in(state, 8) ? 70 : 8)) * 2 * TICK_MS;
        break;
    case OP_FAIL_OVER:
        op->duration_ms = rig->lag > 0 && one_in(state, 2) ? 0 : ELECTION_MS;
        break;
    default:
        break;
    }
}

/* Returns false if the client cannot do that now, and may change the kind to one that it can. */
static bool fit(uint64_t *state, const struct client *client, struct op *op) {
    const struct call *call = &client->calls[op->slot];
    if (op->kind == OP_SLEEP || op->kind == OP_FAIL_OVER) {
        return true;
    }
    if (client->session == NULL) {
        op->kind = client->session_id != 0 ? OP_RESUME : OP_CONNECT;
        op->abandon_holds = client->must_abandon || one_in(state, 20);
        return one_in(state, IS_LEASED(op->session) ? 4 : 1);
    }
    if (client->withheld > 0) {
        return op->kind == OP_DISCONNECT;
    }
    switch (op->kind) {
    case OP_READ:
    case OP_ACQUIRE:
    case OP_CREATE_HOLD:
    case OP_NEXT:
        return !call->waiting && call->hold == 0;
    case OP_RELEASE:
        return call->hold != 0;
    case OP_CANCEL:
        return call->waiting;
    case OP_WATCH:
        op->kind = client->watch != 0 ? OP_UNWATCH : OP_WATCH;
        return true;
    default:
        return true;
    }
}

/* Of the calls that name an LSN beyond a fork which their session has missed, the model knows only
 * ADVANCE. */
static void fit_forks(const struct rig *rig, struct op *op) {
    const struct tl_session *session = rig->clients[op->session].session;
    if (session == NULL) {
        return;
    }
    const struct tl_domain *domain = tl_domain_find(rig->engine, tl_str_of(domain_names[LSN]));
    op->forks_known = tl_session_forks_known(session, domain);
    int64_t bound = op->domain == LSN ? tl_fork_bound_after(domain, op->forks_known) : FOREVER;
    op->upper = tl_min(op->upper, bound);
    if (op->kind != OP_ADVANCE && op->kind != OP_RESTART) {
        op->time = tl_min(op->time, bound);
    }
}

struct op draw_op(uint64_t *state, const struct rig *rig) {
    struct op op = {.serial = rig->serial + 1,
                    .sent_ms = rig->now_ms,
                    .timeline = -1,
                    .upper = ABSENT,
                    .retain = ABSENT,
                    .staleness = ABSENT,
                    .lag = ABSENT};
    do {
        op.kind = rig->lag > 0 && one_in(state, 25) ? OP_FAIL_OVER : draw_kind(state);
        op.session = draw_below(state, SESSIONS);
        op.slot = draw_below(state, SLOTS);
    } while (!fit(state, &rig->clients[op.session], &op));
    /* A session mostly keeps to one domain, or little that it tried would succeed. */
    op.domain =
        one_in(state, 4) ? draw_below(state, DOMAINS) : (op.session + op.serial / 200) % DOMAINS;
    op.domain = op.kind == OP_RESTART || op.kind == OP_REBUILT ? LSN : op.domain;
    op.collection = op.domain * PER_DOMAIN + draw_below(state, PER_DOMAIN);
    op.time = draw_time(state, rig, &op);
    op.duration_ms = (int64_t)(1 + draw_below(state, 40)) * 2 * TICK_MS;
    op.ttl_ms = one_in(state, 4) ? FOREVER : 1 + draw_below(state, 4000);
    op.cascade = one_in(state, 2);
    op.through = one_in(state, 2);
    draw_details(state, rig, &op);
    op.epoch = draw_epoch(state, rig, op_subject(&op));
    fit_forks(rig, &op);
    return op;
}
