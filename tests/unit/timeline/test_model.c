/* Random histories, run on the engine and on a naive model, and watched by a witness.
 *
 *     test_timeline_model [FIRST COUNT]
 *
 * runs COUNT seeds from FIRST on. Each history has two parts. In the first, everything commits at
 * once, and every reply and frontier must be the model's. In the second, commits lag and failovers
 * lose them, and the witness alone judges. */
#include <stdio.h>

#include "base/sabotage.h"
#include "draw.h"
#include "model.h"
#include "timeline/catalog/domain.h"
#include "timeline/session/lease.h"
#include "unit.h"

enum { SEEDS = 150, COMPARED_OPS = 600, LAGGING_OPS = 300 };

static uint64_t first_seed = 1, seed_count = SEEDS;

/* What the histories came to, so that one which proves nothing is noticed. */
static struct {
    unsigned kinds[OP_KIND_COUNT], faults[OP_KIND_COUNT];
    unsigned late_kinds, late_faults, compacted_domains;
    int replies_lost;
} reached;

struct history {
    uint64_t random;
    struct rig rig;
    struct model model;
    struct tl_buf log;
};

static void log_outcome(struct tl_buf *log, const char *who, struct outcome outcome) {
    static const char *const names[] = {"nothing", "done",      "waits",  "timestamp",
                                        "ready",   "not ready", "refused"};
    tl_buf_printf(log, "        %s: %s", who, names[outcome.kind]);
    for (unsigned faults = outcome.faults; faults != 0; faults &= faults - 1) {
        tl_buf_printf(log, " %s", tl_fault_name((enum tl_fault_code)__builtin_ctz(faults)));
    }
    if (outcome.kind >= STAMP && outcome.kind <= NOT_READY) {
        tl_buf_printf(log, " %lld::%s", (long long)outcome.ticks, domain_names[outcome.domain]);
    }
    tl_buf_printf(log, "\n");
}

static void log_op(struct history *history, const struct op *op) {
    tl_buf_printf(
        &history->log, "%d at %lld, lag %zu, session %d.%d, %s%s for %lld ms: ", op->serial,
        (long long)op->sent_ms, history->rig.lag, op->session, op->slot, op_names[op->kind],
        op->kind == OP_RESUME && op->abandon_holds ? " abandoning" : "",
        (long long)op->duration_ms);
    op_spell(op, &history->log);
    tl_buf_printf(&history->log, "\n");
}

static void compare(struct history *history, struct outcome real, struct outcome expected) {
    bool timed = real.kind >= STAMP && real.kind <= NOT_READY;
    if (real.kind != expected.kind || (real.faults & ~expected.faults) != 0 ||
        (timed && (real.domain != expected.domain || real.ticks != expected.ticks))) {
        log_outcome(&history->log, "model", expected);
        rig_report(&history->rig, "a reply is not the model's");
    }
}

static void compare_late_replies(struct history *history) {
    for (int i = 0; i < SESSIONS * SLOTS; i++) {
        struct client *client = &history->rig.clients[i / SLOTS];
        struct outcome *real = &client->calls[i % SLOTS].late;
        struct outcome *expected = &history->model.late[i / SLOTS][i % SLOTS];
        if (real->kind != NO_OUTCOME) {
            log_outcome(&history->log, "after its wait", *real);
        }
        /* A wait may end on either side of a lapse in the same tick. */
        if (client->session != NULL) {
            compare(history, *real, *expected);
        }
        reached.late_kinds |= BIT(real->kind);
        reached.late_faults |= real->faults;
        *real = *expected = (struct outcome){0};
    }
}

static void compare_frontiers(struct history *history) {
    for (int i = 0; i < COLLECTIONS; i++) {
        const struct collection *expected = &history->model.collections[i];
        struct frontiers real = history->rig.frontiers[i];
        int64_t since = expected->constant ? ABSENT : expected->since;
        int64_t upper = expected->closed ? FOREVER : expected->upper;
        if (real.exists != expected->exists ||
            (real.exists && (real.since != since || real.upper != upper))) {
            tl_buf_printf(&history->log,
                          "        %s is at [%lld, %lld), and in the model [%lld, %lld)\n",
                          collection_names[i], (long long)real.since, (long long)real.upper,
                          (long long)since, (long long)upper);
            rig_report(&history->rig, "a frontier is not the model's");
        }
    }
}

/* A new leader must wait for a session in each domain in which its client counts on a hold. */
static void note_leased_domains(struct history *history) {
    struct tl_engine *engine = history->rig.engine;
    for (int i = 0; i < SESSIONS; i++) {
        struct lease *lease = &history->model.leases[i];
        const struct tl_lease *real = tl_lease_find(engine, history->rig.clients[i].session_id);
        lease->domains = 0;
        for (int domain = 0; real != NULL && domain < DOMAINS; domain++) {
            const struct tl_domain *found = tl_domain_find(engine, tl_str_of(domain_names[domain]));
            lease->domains |= tl_lease_covers(real, found) ? BIT(domain) : 0;
        }
        if (lease->exists && lease->told.losses == lease->losses &&
            (model_domains_held(&lease->told) & ~lease->domains) != 0) {
            rig_report(&history->rig, "a lease leaves out a domain in which it holds");
        }
    }
}

static void follow_with_model(struct history *history, const struct op *op, struct outcome real) {
    struct model *model = &history->model;
    /* A `next` that passes over the present shows that G was recorded, which is always allowed. */
    if (op->kind == OP_NEXT && real.kind == STAMP && real.domain == CLOCK &&
        real.ticks > op->sent_ms) {
        model_record(model, CLOCK);
    }
    int64_t since = model->collections[op->collection].since;
    compare(history, real, model_run(model, op));
    compare_late_replies(history);
    compare_frontiers(history);
    if (op->kind == OP_SLEEP && model->collections[op->collection].since > since) {
        reached.compacted_domains |= BIT(op->domain);
    }
    reached.kinds[op->kind] |= BIT(real.kind);
    reached.faults[op->kind] |= real.faults;
}

/* Returns the broken promise, or NULL. */
static const char *run_history(uint64_t seed, FILE *log) {
    struct history *history = TL_NEW(struct history);
    struct rig *rig = &history->rig;
    history->random = seed * UINT64_C(0x9E3779B97F4A7C15);
    rig_open(rig);
    model_open(&history->model);
    for (int i = 0; i < COMPARED_OPS + LAGGING_OPS && rig->broken == NULL; i++) {
        if (i >= COMPARED_OPS && i % 4 == 0) {
            rig->lag = (size_t)draw_below(&history->random, 6);
        }
        struct op op = draw_op(&history->random, rig);
        log_op(history, &op);
        if (i < COMPARED_OPS && op.kind == OP_FAIL_OVER) {
            note_leased_domains(history);
        }
        struct outcome outcome = rig_run(rig, &op);
        log_outcome(&history->log, "engine", outcome);
        if (i < COMPARED_OPS) {
            follow_with_model(history, &op, outcome);
        }
    }
    const char *broken = rig->broken;
    if (broken != NULL && log != NULL) {
        fputs(history->log.data, log);
    }
    reached.replies_lost += rig->replies_lost;
    rig_close(rig);
    tl_buf_free(&history->log);
    free(history);
    return broken;
}

TEST(every_history_keeps_the_promises) {
    for (unsigned long long seed = first_seed; seed - first_seed < seed_count; seed++) {
        const char *broken = run_history(seed, stderr);
        if (broken != NULL) {
            fail_msg("seed %llu: %s; replay with test_timeline_model %llu 1", seed, broken, seed);
        }
    }
}

TEST(every_kind_of_outcome_was_reached) {
    const unsigned reads = BIT(READY) | BIT(NOT_READY) | BIT(WAITS);
    const unsigned lookups = FAULT(UNKNOWN_OBJECT) | FAULT(DOMAIN_MISMATCH);
    const unsigned kinds[OP_KIND_COUNT] = {
        [OP_READ] = reads,    [OP_ACQUIRE] = reads,       [OP_CREATE_HOLD] = reads,
        [OP_TS] = BIT(STAMP), [OP_FINALIZE] = BIT(STAMP), [OP_NEXT] = BIT(STAMP) | BIT(WAITS)};
    const unsigned faults[OP_KIND_COUNT] = {
        [OP_CREATE_COLLECTION] =
            lookups | FAULT(DUPLICATE_OBJECT) | FAULT(TOO_FAR_AHEAD) | FAULT(COMPACTED),
        [OP_ALTER_COLLECTION] = FAULT(IN_USE) | FAULT(INVALID_ARGUMENT),
        [OP_DROP_COLLECTION] = FAULT(IN_USE),
        [OP_CREATE_TIMELINE] = lookups | FAULT(DUPLICATE_OBJECT),
        [OP_ADVANCE] = FAULT(FENCED) | FAULT(UPPER_MISMATCH) | FAULT(HOLD_LOST) | FAULT(COMPACTED) |
                       FAULT(DOMAIN_MISMATCH),
        [OP_REBUILT] = FAULT(INVALID_ARGUMENT),
        [OP_CREATE_HOLD] = FAULT(COMPACTED) | FAULT(DUPLICATE_OBJECT) | FAULT(HOLD_LOST),
        [OP_DROP_HOLD] = FAULT(HOLD_LOST),
        [OP_ADVANCE_HOLD] = FAULT(FENCED) | FAULT(INVALID_ARGUMENT),
        [OP_NEXT] = FAULT(INVALID_ARGUMENT) | FAULT(TOO_FAR_AHEAD),
        [OP_FINALIZE] = lookups | FAULT(TOO_FAR_AHEAD),
        [OP_READ] = lookups | FAULT(COMPACTED) | FAULT(OUTSIDE_READ_SET) | FAULT(HOLD_LOST),
        [OP_RELEASE] = FAULT(HOLD_LOST),
        [OP_COMMIT] = FAULT(HOLD_LOST),
        [OP_SET_TIMELINE] = lookups | FAULT(INVALID_ARGUMENT),
        [OP_RESUME] = FAULT(HOLD_LOST)};
    for (int i = 0; i < OP_KIND_COUNT; i++) {
        unsigned wanted = kinds[i] != 0 ? kinds[i] : BIT(DONE);
        if ((wanted & ~reached.kinds[i]) != 0 || (faults[i] & ~reached.faults[i]) != 0) {
            fail_msg("%s never came to one of its outcomes", op_names[i]);
        }
    }
    assert_true(HAS(reached.late_kinds, READY));
    assert_int_equal(reached.late_faults & ~FAULT(HOLD_LOST), FAULT(TIMEOUT) | FAULT(CANCELLED) |
                                                                  FAULT(UNKNOWN_OBJECT) |
                                                                  FAULT(DOMAIN_MISMATCH));
    assert_int_equal(reached.compacted_domains, BIT(DOMAINS) - 1);
    assert_true(reached.replies_lost > 0);
}

static void check_noticed(const char *mechanism) {
    const char *broken = NULL;
    tl_sabotage(mechanism);
    for (uint64_t seed = 1; seed <= SEEDS && broken == NULL; seed++) {
        broken = run_history(seed, NULL);
    }
    tl_sabotage(NULL);
    assert_non_null(broken);
}

TEST(an_engine_that_fences_no_one_is_noticed) {
    check_noticed("fencing");
}

TEST(an_engine_that_overlooks_a_fork_is_noticed) {
    check_noticed("fork_frontiers");
    check_noticed("fork_ids");
}

static bool read_number(const char *text, uint64_t *number) {
    char *end;
    *number = strtoull(text, &end, 10);
    return text[0] >= '0' && text[0] <= '9' && *end == '\0';
}

int main(int argc, char **argv) {
    const struct CMUnitTest replay[] = {cmocka_unit_test(every_history_keeps_the_promises)};
    const struct CMUnitTest all[] = {cmocka_unit_test(every_history_keeps_the_promises),
                                     cmocka_unit_test(every_kind_of_outcome_was_reached),
                                     cmocka_unit_test(an_engine_that_fences_no_one_is_noticed),
                                     cmocka_unit_test(an_engine_that_overlooks_a_fork_is_noticed)};
    if (argc == 1) {
        return cmocka_run_group_tests(all, NULL, NULL);
    }
    if (argc != 3 || !read_number(argv[1], &first_seed) || !read_number(argv[2], &seed_count) ||
        seed_count == 0) {
        fprintf(stderr, "usage: %s [FIRST_SEED COUNT]\n", argv[0]);
        return 2;
    }
    return cmocka_run_group_tests(replay, NULL, NULL);
}
