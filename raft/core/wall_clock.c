#include "raft/core/wall_clock.h"

#include "base/log.h"
#include "base/number.h"
#include "base/sabotage.h"

#define STEP_NS (60 * TL_SECOND_NS)
#define SETTLING_NS (600 * TL_SECOND_NS)

/* 2026-01-01. No release of this program ran before then, so such a clock was never set. */
#define RELEASE_NS (INT64_C(1767225600) * TL_SECOND_NS)

struct reading {
    int64_t boot_ns, offset_ns;
};

/* The wall clock comes first, so that a pause between the two understates it. */
static struct reading take_reading(const struct tl_wall_clock *clock) {
    struct tl_env *env = clock->self->env;
    int64_t wall_ns = env->wall_ns(env);
    int64_t boot_ns = env->boot_ns(env);
    return (struct reading){boot_ns, tl_sub_clamped(wall_ns, boot_ns)};
}

static bool are_near(int64_t a_ns, int64_t b_ns) {
    return tl_sub_clamped(tl_max(a_ns, b_ns), tl_min(a_ns, b_ns)) <= STEP_NS;
}

static long long seconds(int64_t duration_ns) {
    return duration_ns / TL_SECOND_NS;
}

int64_t tl_wall_clock_doubt_ns(const struct tl_wall_clock *clock) {
    return clock->stepped
               ? tl_max(0, tl_sub_clamped(clock->stepped_offset_ns, clock->believed_offset_ns))
               : 0;
}

/* `because` is logged if that ends a doubt. */
static void believe(struct tl_wall_clock *clock, struct reading reading, const char *because) {
    if (tl_wall_clock_doubt_ns(clock) > 0) {
        tl_log(TL_LOG_INFO, "%s: the wall clock is believed again: %s", clock->self->address,
               because);
    }
    clock->believed_offset_ns = reading.offset_ns;
    clock->stepped = false;
}

static void note_step(struct tl_wall_clock *clock, struct reading reading) {
    clock->stepped = true;
    clock->stepped_offset_ns = reading.offset_ns;
    clock->stepped_at_ns = reading.boot_ns;
    int64_t step_ns = tl_sub_clamped(reading.offset_ns, clock->believed_offset_ns);
    if (step_ns < 0) {
        tl_log(TL_LOG_WARNING, "%s: the wall clock stepped back by %lld s; timestamps do not",
               clock->self->address, -seconds(step_ns));
        return;
    }
    clock->doubted++;
    tl_log(TL_LOG_WARNING,
           "%s: the wall clock stepped forward by %lld s. Timestamps go on without that step until "
           "it has lasted ten minutes; if it is right, run ALTER CLUSTER ACCEPT CLOCK",
           clock->self->address, seconds(step_ns));
}

void tl_wall_clock_init(struct tl_wall_clock *clock, struct tl_self *self) {
    *clock = (struct tl_wall_clock){.self = self};
    clock->believed_offset_ns = take_reading(clock).offset_ns;
}

/* A step back is reported at once, since a low reading does no harm. It too becomes the believed
 * offset only once it has lasted, so that the clock's return is no step forward. */
int64_t tl_wall_clock_read(struct tl_wall_clock *clock) {
    struct reading reading = take_reading(clock);
    bool was_unset = tl_add_clamped(reading.boot_ns, clock->believed_offset_ns) < RELEASE_NS;
    if (are_near(reading.offset_ns, clock->believed_offset_ns) || was_unset ||
        TL_SABOTAGED("clock_check")) {
        believe(clock, reading, "it has come back");
    } else if (!clock->stepped || !are_near(reading.offset_ns, clock->stepped_offset_ns)) {
        note_step(clock, reading);
    } else if (reading.boot_ns - clock->stepped_at_ns >= SETTLING_NS) {
        believe(clock, reading, "its step has lasted ten minutes");
    }
    return tl_add_clamped(reading.boot_ns, tl_min(reading.offset_ns, clock->believed_offset_ns));
}

void tl_wall_clock_accept(struct tl_wall_clock *clock) {
    believe(clock, take_reading(clock), "an administrator has accepted it");
}
