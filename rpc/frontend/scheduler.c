#include "rpc/frontend/scheduler.h"

#include "base/number.h"

/* The longest that requests keep the loop from its peers and timers. */
#define PASS_NS (2 * TL_MILLISECOND_NS)
#define QUANTUM_NS TL_MILLISECOND_NS
#define SHORT_QUANTUM_NS (15 * TL_MICROSECOND_NS)

/* About what reading a call and writing its reply take, so that neither side starves the other. */
#define EARNED_NS (5 * TL_MICROSECOND_NS)

#define SHORT_FOR_NS (20 * TL_MILLISECOND_NS)
#define BULK_FOR_NS (100 * TL_MILLISECOND_NS)

enum { BULK_SIZE = 512 };

static bool must_be_brief(const struct tl_scheduler *scheduler, const struct tl_traffic *traffic,
                          int64_t now_ns) {
    return now_ns < traffic->bulk_until_ns && now_ns < scheduler->short_until_ns;
}

bool tl_scheduler_admit(struct tl_scheduler *scheduler, struct tl_traffic *traffic,
                        size_t input_size, int64_t now_ns) {
    if (input_size >= BULK_SIZE) {
        traffic->bulk_until_ns = now_ns + BULK_FOR_NS;
    } else if (now_ns >= traffic->bulk_until_ns) {
        scheduler->short_until_ns = now_ns + SHORT_FOR_NS;
        scheduler->earned_ns += EARNED_NS;
    }
    return !scheduler->suspended && scheduler->busy_ns < PASS_NS &&
           !must_be_brief(scheduler, traffic, now_ns);
}

int64_t tl_scheduler_quantum_ns(const struct tl_scheduler *scheduler,
                                const struct tl_traffic *traffic, int64_t now_ns) {
    return must_be_brief(scheduler, traffic, now_ns) ? SHORT_QUANTUM_NS : QUANTUM_NS;
}

int64_t tl_scheduler_open_queue(struct tl_scheduler *scheduler, int64_t now_ns) {
    int64_t short_ns = tl_max(SHORT_QUANTUM_NS, tl_min(scheduler->earned_ns, PASS_NS));
    scheduler->busy_ns = scheduler->earned_ns = 0;
    return now_ns < scheduler->short_until_ns ? short_ns : PASS_NS;
}
