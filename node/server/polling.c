#include "node/server/polling.h"

#include "base/number.h"

#define WINDOW_NS (250 * TL_MICROSECOND_NS)

/* A pass this long either lost the CPU to another program, or has so much to do that it needs no
 * help. */
#define DISPLACED_NS TL_MILLISECOND_NS

#define REST_MIN_NS (2 * TL_MILLISECOND_NS)
#define REST_MAX_NS TL_SECOND_NS

/* The rest doubles if it is displaced again before it has polled for this long. */
#define UNDISTURBED_NS (10 * TL_MILLISECOND_NS)

static void rest(struct tl_polling *polling, int64_t now_ns) {
    bool again = polling->polled_ns - polling->resting_until_ns < UNDISTURBED_NS;
    polling->rest_ns = tl_max(REST_MIN_NS, again ? tl_min(2 * polling->rest_ns, REST_MAX_NS) : 0);
    polling->resting_until_ns = now_ns + polling->rest_ns;
}

bool tl_polling_goes_on(struct tl_polling *polling, bool heard, int64_t now_ns) {
    if (polling->polled_ns != 0 && now_ns - polling->polled_ns >= DISPLACED_NS) {
        rest(polling, now_ns);
    }
    if (heard) {
        polling->until_ns = now_ns - polling->heard_ns < WINDOW_NS ? now_ns + WINDOW_NS : 0;
        polling->heard_ns = now_ns;
    }
    bool polls = now_ns < polling->until_ns && now_ns >= polling->resting_until_ns;
    polling->polled_ns = polls ? now_ns : 0;
    return polls;
}
