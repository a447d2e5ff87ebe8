/* A deterministic world for several nodes in one process: hosts with a disk and two clocks, and a
 * network between them. Each host is a `struct tl_env`. One seed replays a whole run.
 *
 * Time passes only in tl_sim_step() and tl_sim_run(). Between those calls a test may change any
 * field that is not marked private. A zeroed fault is no fault. */
#ifndef TL_TESTS_SIM_H
#define TL_TESTS_SIM_H

#include <sys/queue.h>

#include "base/heap.h"
#include "base/number.h"
#include "raft/core/env.h"

enum { TL_SIM_HOSTS_MAX = 20, TL_SIM_NAME_SIZE = 48 };

struct tl_sim_range {
    int64_t least_ns;
    int64_t most_ns;
};

struct tl_sim_record {
    uint64_t key;
    struct tl_buf value;
};

struct tl_sim_disk {
    struct tl_sim_range sync; /* the time that a write takes, */
    int64_t byte_ns;          /* and this for each byte */
    bool hung;                /* no write completes until this is cleared */
    bool copied;              /* the records count as a copy, until the next write */
    uint64_t full_at;         /* writes fail once `writes` has reached this, unless it is 0 */
    uint64_t writes;          /* how many have been tried */

    struct tl_sim_record *records; /* what is durable, in the order of the keys */
    size_t count;
};

/* What runs on a host. `run` is called after events and when due, and returns when it is next
 * due by the host's monotonic clock. */
struct tl_sim_process {
    void *context;
    int64_t (*run)(void *context);
};

struct tl_sim_clock {
    int64_t drift_ppm;
    int64_t set_ns; /* when it read `shown_ns` */
    int64_t shown_ns;
};

struct tl_sim_host {
    struct tl_env env;
    size_t number;
    char address[TL_SIM_NAME_SIZE];
    struct tl_sim_disk disk;
    int64_t wall_offset_ns; /* from the monotonic clock; change it to step the wall clock */

    /* Private. */
    struct tl_sim *sim;
    char store_name[TL_SIM_NAME_SIZE];
    struct tl_sim_process process;
    int64_t due_ns;
    int64_t busy_until_ns; /* paused, or inside a blocking write */
    bool blocked;          /* inside a blocking write to a hung disk */
    bool writing;
    struct tl_batch batch;
    int64_t written_ns;
    struct tl_sim_clock monotonic, boot;
    STAILQ_HEAD(, tl_sim_packet) mailbox;
};

struct tl_sim_network {
    struct tl_sim_range delay;
    int64_t byte_ns; /* a message holds up its lane for this long per byte */
    unsigned loss_percent;
    unsigned repeat_percent;
    unsigned straggle_percent; /* these take up to `straggle_ns` longer, and are overtaken */
    int64_t straggle_ns;
    bool cut[TL_SIM_HOSTS_MAX][TL_SIM_HOSTS_MAX]; /* from, to */
    bool shunned[TL_SIM_HOSTS_MAX]; /* no message passes between these and the others */

    /* If set, sees every message as it is sent, and drops it by returning false. */
    bool (*tap)(void *context, size_t from, size_t to, struct tl_str message);
    void *tap_context;

    /* Private. */
    struct tl_heap packets;
    int64_t lane_free_ns[TL_SIM_HOSTS_MAX][TL_SIM_HOSTS_MAX][TL_LANE_COUNT];
};

struct tl_sim {
    int64_t now_ns; /* true time; read only */
    struct tl_sim_network network;
    struct tl_sim_host hosts[TL_SIM_HOSTS_MAX];
    size_t host_count;
    uint64_t random_state; /* private */
};

/* Host i has the address "host<i>:6880". Disks and network start out fast and sound, and the wall
 * clocks agree while the monotonic ones do not. */
struct tl_sim *tl_sim_open(uint64_t seed, size_t host_count);
void tl_sim_close(struct tl_sim *sim);

/* Moves to the next event and handles it. Returns false, at `until_ns`, if none is due by then. */
bool tl_sim_step(struct tl_sim *sim, int64_t until_ns);
void tl_sim_run(struct tl_sim *sim, int64_t duration_ns);

/* Below `bound`, from the seed. */
uint64_t tl_sim_random(struct tl_sim *sim, uint64_t bound);
bool tl_sim_chance(struct tl_sim *sim, unsigned percent);
int64_t tl_sim_between(struct tl_sim *sim, struct tl_sim_range range);

/* Hosts. */

void tl_sim_boot(struct tl_sim_host *host, struct tl_sim_process process);

/* Runs the process soon. Call it after giving the process work from outside. */
void tl_sim_wake(struct tl_sim_host *host);
void tl_sim_wake_at(struct tl_sim_host *host, int64_t true_ns);

/* Cuts the power: waiting messages are lost, and a write in progress may be. The caller then
 * releases whatever the process had. */
void tl_sim_crash(struct tl_sim_host *host);

/* Stops the process for a while. Its clocks go on and its messages wait. */
void tl_sim_pause(struct tl_sim_host *host, int64_t duration_ns);

/* Both clocks run fast from now on, or slow if `ppm` is negative. */
void tl_sim_drift(struct tl_sim_host *host, int64_t ppm);

/* The same for the boot clock alone, on which a leader lease runs. */
void tl_sim_drift_boot(struct tl_sim_host *host, int64_t ppm);

/* Network. */

/* Makes a message arrive now, whatever is cut. */
void tl_sim_inject(struct tl_sim_host *host, struct tl_str message);

void tl_sim_isolate(struct tl_sim_host *host); /* in both directions */
void tl_sim_heal(struct tl_sim *sim);          /* every cut, and all shunning */

/* Disk. These are instant, for a test that damages or inspects one. */

struct tl_buf *tl_sim_disk_find(struct tl_sim_disk *disk, uint64_t key); /* or NULL */
void tl_sim_disk_erase(struct tl_sim_disk *disk, uint64_t key, uint64_t last_key);
size_t tl_sim_disk_bytes(const struct tl_sim_disk *disk);

/* Gives `to` the records of `from`, as a copy. To keep some, use a zeroed disk and free it. Clear
 * `copied` afterwards for `tideline adopt`, or for a whole disk that was rolled back. */
void tl_sim_disk_copy(struct tl_sim_disk *to, const struct tl_sim_disk *from);
void tl_sim_disk_free(struct tl_sim_disk *disk);

#endif
