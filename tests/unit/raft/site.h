/* The real environment in a temporary directory, with a listener that keeps what it is told. */
#ifndef TL_TESTS_RAFT_SITE_H
#define TL_TESTS_RAFT_SITE_H

#include "raft/core/env.h"
#include "raft/system.h"

struct site {
    struct event_base *loop;
    char root[256];
    char directory[300]; /* below the root; it does not exist at first */
    char file[320];
    struct tl_system *system; /* or NULL */
    struct tl_env *env;
    struct tl_fault fault;

    size_t writes;
    size_t messages;
    struct tl_buf received; /* all of them, end to end */
};

/* cmocka's fixture. The state is a site that is not open. */
int site_set_up(void **state);
int site_tear_down(void **state);

bool site_open(struct site *site);
void site_close(struct site *site);

/* One pass of the loop. Fails the test if a condition has been awaited for too many. */
void site_turn(struct site *site, int *passes);

#define AWAIT(site, condition)             \
    for (int awaited = 0; !(condition);) { \
        site_turn(site, &awaited);         \
    }

#define SITE_TEST(name) cmocka_unit_test_setup_teardown(name, site_set_up, site_tear_down)

#endif
