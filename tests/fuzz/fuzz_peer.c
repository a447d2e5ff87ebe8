/* Peer messages into a new cluster of three and a node that joins it, at any moment from before the
 * bootstrap on. A node may stop with a message, since peers are trusted, but must not corrupt
 * memory. */
#include "input.h"
#include "raft/core/message.h"
#include "stand.h"
#include "timeline/catalog/image.h"

/* A step's control byte names the receiver, and how many of these pass before the message. */
#define PAUSE_NS (2 * TL_MILLISECOND_NS)
#define RUN_MAX_NS (400 * TL_MILLISECOND_NS)

static struct stand *open_cluster(void) {
    struct stand *stand = stand_open(STAND_NODES_MAX);
    for (size_t i = 0; i < STAND_NODES_MAX; i++) {
        TL_ASSERT(stand_restart(stand, i));
    }
    return stand;
}

void fuzz(struct tl_str input) {
    struct stand *stand = open_cluster();
    struct tl_sim *sim = stand->sim;
    for (struct step step = {0}; next_step(&input, &step);) {
        tl_sim_run(sim,
                   tl_min(step.control / STAND_NODES_MAX * PAUSE_NS, RUN_MAX_NS - sim->now_ns));
        tl_sim_inject(&sim->hosts[step.control % STAND_NODES_MAX], step.bytes);
    }
    tl_sim_run(sim, 10 * PAUSE_NS);
    for (size_t i = 0; i < STAND_NODES_MAX; i++) {
        stand_restart(stand, i);
    }
    stand_close(stand);
}

/* Seeds: the first few messages of each kind that real members send. */

struct recorder {
    const struct tl_sim *sim;
    unsigned counts[TL_MESSAGE_LAST + 1];
    struct tl_buf greeting; /* to the first host */
};

/* Two later leaders write at the index after this append, so the second truncates the log. */
static void put_rivals(struct tl_buf *seed, size_t to, struct tl_message append) {
    append.append.previous_index += append.append.count;
    append.append.previous_term = append.term;
    append.append.count = 1;
    append.payload = TL_STR("");
    for (int i = 0; i < 2; i++) {
        char empty_entry = TL_IMAGE_FORMAT;
        struct tl_buf bytes = {0};
        append.term++;
        tl_message_encode(&bytes, &append);
        tl_put_entry(&bytes, (struct tl_entry_view){.term = append.term,
                                                    .type = TL_ENTRY_COMMAND,
                                                    .data = {&empty_entry, 1}});
        put_step(seed, (uint8_t)(STAND_NODES_MAX + to), tl_buf_str(&bytes));
        tl_buf_free(&bytes);
    }
}

static bool record(void *context, size_t from, size_t to, struct tl_str bytes) {
    enum { SEEDS_PER_KIND = 4, PAUSES_MAX = UINT8_MAX / STAND_NODES_MAX - 1 };
    (void)from;
    struct recorder *recorder = context;
    struct tl_message message;
    TL_ASSERT(tl_message_decode(bytes, &message) == NULL);
    if (message.kind == TL_MESSAGE_HELLO && to == 0 && recorder->greeting.size == 0) {
        tl_buf_append(&recorder->greeting, bytes.data, bytes.size);
    }
    if (recorder->counts[message.kind]++ < SEEDS_PER_KIND) {
        size_t pauses = (size_t)tl_min(recorder->sim->now_ns / PAUSE_NS, PAUSES_MAX);
        struct tl_buf seed = {0};
        put_step(&seed, (uint8_t)(pauses * STAND_NODES_MAX + to), bytes);
        if (message.kind == TL_MESSAGE_APPEND) {
            put_rivals(&seed, to, message);
        }
        save_seed(&seed);
    }
    return true;
}

static size_t await_leader(struct stand *stand) {
    for (size_t turn = 0;; turn++) {
        TL_ASSERT(turn < 1000);
        tl_sim_run(stand->sim, PAUSE_NS);
        if (tl_replica_leader_epoch(tl_node_replica(stand->nodes[turn % STAND_NODES_MAX])) != 0) {
            return turn % STAND_NODES_MAX;
        }
    }
}

static void hand_to(struct stand *stand, size_t successor) {
    struct tl_fault fault;
    size_t leader = await_leader(stand);
    TL_ASSERT(leader == successor ||
              tl_replica_transfer(tl_node_replica(stand->nodes[leader]),
                                  stand->sim->hosts[successor].address, &fault));
    tl_sim_run(stand->sim, RUN_MAX_NS);
}

/* A first member is removed while it leads. Then the joined node loses its data, and is refused. */
static void change_members(struct stand *stand) {
    struct tl_sim_host *joined = &stand->sim->hosts[STAND_FOUNDERS_MAX];
    const char *leaving = stand->sim->hosts[1].address;
    struct tl_fault fault;
    hand_to(stand, 1);
    struct tl_replica *replica = tl_node_replica(stand->nodes[1]);
    TL_ASSERT(tl_replica_remove(replica, leaving, &fault) &&
              tl_replica_transfer(replica, NULL, &fault));
    tl_sim_run(stand->sim, RUN_MAX_NS);
    tl_sim_crash(joined);
    tl_sim_disk_erase(&joined->disk, 0, UINT64_MAX);
    TL_ASSERT(stand_restart(stand, joined->number));
    tl_sim_run(stand->sim, RUN_MAX_NS);
}

/* The third member is cut off while leadership goes to and fro, and then needs the snapshot of
 * `sender`. */
static void lag_behind(struct stand *stand, size_t sender) {
    hand_to(stand, sender);
    tl_sim_isolate(&stand->sim->hosts[2]);
    for (size_t turn = 1; turn <= 6; turn++) {
        hand_to(stand, (sender + turn) % 2);
    }
    tl_sim_heal(stand->sim);
    tl_sim_run(stand->sim, 2 * RUN_MAX_NS);
}

/* A greeting that comes late is told of the bootstrap. */
void make_seeds(void) {
    struct stand *stand = open_cluster();
    struct recorder recorder = {.sim = stand->sim};
    stand->sim->network.tap = record;
    stand->sim->network.tap_context = &recorder;
    lag_behind(stand, 0);
    lag_behind(stand, 1);
    tl_sim_inject(&stand->sim->hosts[0], tl_buf_str(&recorder.greeting));
    tl_buf_free(&recorder.greeting);
    tl_sim_run(stand->sim, RUN_MAX_NS);
    change_members(stand);
    for (enum tl_message_kind kind = TL_MESSAGE_APPEND; kind <= TL_MESSAGE_LAST; kind++) {
        TL_ASSERT(recorder.counts[kind] > 0);
    }
    stand_close(stand);
}
