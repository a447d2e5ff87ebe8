#include "node/turns.h"

#include "base/number.h"

/* The longest that requests keep the loop from its peers and timers. */
#define PASS_NS (2 * TL_MILLISECOND_NS)
#define TURN_NS TL_MILLISECOND_NS
#define SHORT_TURN_NS (15 * TL_MICROSECOND_NS)

/* About what reading a call and writing its reply take, so that neither side starves the other. */
#define EARNED_NS (5 * TL_MICROSECOND_NS)

#define SHORT_FOR_NS (20 * TL_MILLISECOND_NS)
#define BULK_FOR_NS (100 * TL_MILLISECOND_NS)

enum { BULK_SIZE = 512 };

static bool must_be_brief(const struct tl_turns *turns, const struct tl_habit *habit,
                          int64_t now_ns) {
    return now_ns < habit->bulk_until_ns && now_ns < turns->short_until_ns;
}

bool tl_turns_admit(struct tl_turns *turns, struct tl_habit *habit, size_t input_size,
                    int64_t now_ns) {
    if (input_size >= BULK_SIZE) {
        habit->bulk_until_ns = now_ns + BULK_FOR_NS;
    } else if (now_ns >= habit->bulk_until_ns) {
        turns->short_until_ns = now_ns + SHORT_FOR_NS;
        turns->earned_ns += EARNED_NS;
    }
    return !turns->suspended && turns->busy_ns < PASS_NS && !must_be_brief(turns, habit, now_ns);
}

int64_t tl_turn_ns(const struct tl_turns *turns, const struct tl_habit *habit, int64_t now_ns) {
    return must_be_brief(turns, habit, now_ns) ? SHORT_TURN_NS : TURN_NS;
}

int64_t tl_turns_open_queue(struct tl_turns *turns, int64_t now_ns) {
    int64_t short_ns = tl_max(SHORT_TURN_NS, tl_min(turns->earned_ns, PASS_NS));
    turns->busy_ns = turns->earned_ns = 0;
    return now_ns < turns->short_until_ns ? short_ns : PASS_NS;
}
