/* Real nodes on the hosts of tests/fake_hosts, and clients whose bytes go straight into the first
 * one. The simulation's seed is fixed, so an input always meets the same ids and clocks. */
#ifndef TL_TESTS_FUZZ_STAND_H
#define TL_TESTS_FUZZ_STAND_H

#include "node/node.h"
#include "rpc/frame.h"
#include "tests/fake_hosts/sim.h"

/* A node beyond the founders is started with --join. */
enum { STAND_FOUNDERS_MAX = 3, STAND_NODES_MAX = 4, STAND_CLIENTS = 2 };

/* Enough for a cluster of one to commit and answer. */
#define MOMENT_NS (5 * TL_MILLISECOND_NS)

struct client {
    struct tl_connection *conn; /* NULL until it sends, and once it is closed */
    struct tl_buf heard;
    bool deaf;
    /* If set, it speaks PostgreSQL's protocol, and this checks all that one connection has sent it.
     */
    void (*check_pg)(struct tl_str heard);
};

struct stand {
    struct tl_sim *sim;
    struct tl_node *nodes[STAND_NODES_MAX]; /* NULL while down */
    struct client clients[STAND_CLIENTS];
    struct tl_fault refusal; /* why a node last did not start */
};

/* No node is started yet. Their limits are low, so that a small input can reach them. */
struct stand *stand_open(size_t size);
void stand_close(struct stand *stand);

/* Cuts the node's power if it runs, and starts it. Returns false if it refuses to. */
bool stand_restart(struct stand *stand, size_t number);

/* A cluster of one that serves. */
struct stand *stand_open_serving(void);

/* The same, after its first client has sent put_furniture(). */
struct stand *stand_open_furnished(void);

/* Checks that the first node serves, and does so again from what it has stored. Then closes. */
void stand_close_serving(struct stand *stand);

/* Lets time pass for a cluster of one, without running every tick on the way. */
void stand_skip(struct stand *stand, int64_t duration_ns);

/* These connect the client if need be. What its connection does not want is dropped. */
void stand_send(struct stand *stand, struct client *client, struct tl_str bytes);
void stand_sql(struct stand *stand, struct client *client, struct tl_str statement);

void stand_hang_up(struct stand *stand, struct client *client);

/* A step's control byte names a client, and one of these to follow its bytes. */
enum action { GO_ON, SETTLE, WAIT, WAIT_LONG, END_INPUT, HANG_UP, STOP_READING, RESTART, ACTIONS };

static inline uint8_t control_of(unsigned client, enum action action) {
    return (uint8_t)(action * STAND_CLIENTS + client);
}

void stand_act(struct stand *stand, uint8_t control);

/* Passes each whole message that the client has heard to `visit`, unless that is NULL. Anything
 * but a reply or a notification is a failure. */
void client_read(struct client *client, void (*visit)(void *context, const msgpack_object *parts),
                 void *context);

/* Appends the start of a request. The caller packs `count` parameters. */
msgpack_packer begin_request(struct tl_buf *out, const char *method, size_t count);
void put_sql(struct tl_buf *out, struct tl_str statement);

/* Requests that take a lease and make one object of each kind. */
void put_furniture(struct tl_buf *out);

#endif
