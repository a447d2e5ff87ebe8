/* The limit on leased sessions. Real connections could not reach it before the first one lapsed. */
#include "base/number.h"
#include "timeline/engine.h"
#include "unit.h"

enum { LEASES = 200000, LEASE_MS = 60000 };

static struct tl_buf settings; /* the first item of the latest leased session */

/* On a connection that then closes. Returns the session's id, or 0 if there are too many. */
static uint64_t greet(struct tl_engine *engine, struct tl_hello hello) {
    struct tl_session *session = tl_engine_join(engine, engine, "client:1");
    struct tl_request request = {.ticket.kind = TL_REQUEST_HELLO, .hello = &hello};
    const struct tl_reply *reply = tl_engine_execute(engine, session, &request);
    uint64_t id = reply->shape == TL_SHAPE_FAULT ? 0 : (uint64_t)reply->number;
    if (id == 0) {
        assert_int_equal(reply->fault->code, TL_FAULT_LIMIT_EXCEEDED);
    }
    if (reply->resume_item_count > 0) {
        settings.size = 0;
        tl_buf_append(&settings, reply->resume_items[0].bytes.data,
                      reply->resume_items[0].bytes.size);
    }
    tl_engine_leave(engine, session);
    return id;
}

static void at_the_limit_a_session_resumes_and_no_new_one_gets_a_lease(void **state) {
    (void)state;
    struct tl_engine_limits limits = {.collections_per_call = 1,
                                      .session_objects = 1,
                                      .idle_transaction_ns = TL_SECOND_NS,
                                      .session_hold_ns = TL_SECOND_NS};
    struct tl_engine *engine =
        tl_engine_open(&(struct tl_image){0}, limits, (struct tl_moment){0, TL_SECOND_NS});
    uint64_t last = 0;
    for (int i = 0; i < LEASES; i++) {
        last = greet(engine, (struct tl_hello){.lease_ms = LEASE_MS});
        assert_int_not_equal(last, 0);
    }
    assert_int_equal(greet(engine, (struct tl_hello){.lease_ms = LEASE_MS}), 0);
    assert_int_not_equal(greet(engine, (struct tl_hello){0}), 0);

    /* Without its state it is a new session, whatever id it claims. */
    struct tl_hello resume = {.lease_ms = LEASE_MS, .session = last, .attempt = 1};
    assert_int_equal(greet(engine, resume), 0);
    resume.resume_items = &(struct tl_resume_item){0, tl_buf_str(&settings)};
    resume.resume_item_count = 1;
    assert_int_equal(greet(engine, resume), last);
    tl_buf_free(&settings);
    tl_engine_close(engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(at_the_limit_a_session_resumes_and_no_new_one_gets_a_lease),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
