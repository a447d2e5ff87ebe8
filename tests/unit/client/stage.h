/* Plays the cluster to one protocol core, with scripted bytes and a clock that the test moves.
 *
 * Messages are written as JSON without spaces, with single quotes, and with any value as a key. */
#ifndef TL_TESTS_CLIENT_STAGE_H
#define TL_TESTS_CLIENT_STAGE_H

#include "base/number.h"
#include "rpc/client/core.h"
#include "unit.h"

#define STAGED(test) cmocka_unit_test_teardown(test, stage_close)

#define NOT_LEADER "{'code':'not_leader','message':'ask another node'}"
#define UNAVAILABLE "{'code':'unavailable','message':'leadership was lost'}"
#define EMPTY_ROWS "{'tag':'OK','columns':[],'types':[],'rows':[],'notices':[]}"

/* How a call ended, and what its callbacks heard. */
struct outcome {
    uint64_t call;
    unsigned ends;
    enum tl_code code;
    char message[512];
    size_t position;
    struct tl_timestamp earliest;
    struct tl_result result; /* without its pointers */
    char heard[512];         /* frontiers, rows and `waiting` messages, as text */
    unsigned updates_wanted; /* on_update returns false at this one; 0 for never */
};

extern struct tl_core *core;
extern int64_t now_ns;

/* What answers the probes at an address. The test itself answers on the session's link. */
struct node {
    const char *role;
    const char *members;
    const char *more;  /* further fields of its status, each after a comma */
    const char *error; /* its answer in place of a status; or NULL */
    int64_t round_trip_us;
    int term;
    unsigned dials;
    bool down, frozen, serves;
};

/* An address is one letter. At first each node is near, and says that it leads and serves. */
struct node *node(char address);
/* Makes that node the only one to say that it leads. */
void elect(char address);

void stage_open_at(const char *addresses, const struct tl_client_options *options);
/* The addresses are a, b and c. */
void stage_open(const struct tl_client_options *options);
/* Also connects to a, as session 7. */
void stage_open_ready(const struct tl_client_options *options);
int stage_close(void **state);

/* Neither runs the core, so that calls can pile up. */
struct outcome *submit(struct tl_core_order order);
struct outcome *submit_with(struct tl_core_order order, struct tl_call_options options);
struct outcome *ts_on(const char *timeline);
struct outcome *next_on(const char *timeline, int64_t count);
struct outcome *sql(const char *statement);

bool hear_update(void *outcome, const struct tl_result *update);
void hear_waiting(void *outcome, const char *message);

/* Wakes the core only when it has asked to be woken. */
void pass_ms(int64_t span_ms);

/* The newest open link to that member; or NULL. */
struct tl_core_link *link_to(const char *address);
/* The link that has sent `hello`; or NULL. */
struct tl_core_link *session_link(void);
/* Lets time pass until there is one, and returns its address. */
const char *await_session(void);

/* Takes the link's next request, which must read "method [params]", and returns its id. A `*` at
 * the end of `wanted` matches the rest. */
uint64_t expect_on(struct tl_core_link *link, const char *wanted);
uint64_t expect(const char *wanted);
void expect_nothing(void);

void deliver_on(struct tl_core_link *link, const char *format, ...) TL_PRINTF(2, 3);
void notify(const char *method, const char *params);
void answer(uint64_t id, const char *result);
void refuse(uint64_t id, const char *error);
void refuse_with(uint64_t id, const char *code);
void welcome(const char *wanted_hello);
void break_session(void);

#define assert_ended(outcome, wanted)                                             \
    do {                                                                          \
        assert_int_equal((outcome)->ends, 1);                                     \
        assert_string_equal(tl_code_name((outcome)->code), tl_code_name(wanted)); \
    } while (0)

#define assert_got(outcome, wanted_ticks)                           \
    do {                                                            \
        assert_ended(outcome, TL_OK);                               \
        assert_int_equal((outcome)->result.ts.ticks, wanted_ticks); \
    } while (0)

#endif
