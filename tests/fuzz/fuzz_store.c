/* A node starts from stored bytes whose checksums are right. It may refuse or stop with a message.
 * If it serves, it is put to use.
 *
 * The first byte says what the steps after it are: the records of the store, each under the
 * key in its own control byte, or the rows of the replicated state. */
#include "input.h"
#include "node/internal.h"
#include "raft/storage/record.h"
#include "stand.h"

enum { RECORDS, ROWS, MODES };
enum { ENVELOPE_SIZE = 9 }; /* the checksum and the version */

/* A control byte has a key's two highest bits, which name a bank, and its six lowest. */
static uint64_t key_of(uint8_t control) {
    return (uint64_t)(control >> 6) << 62 | (control & 63);
}

static uint8_t control_byte_of(uint64_t key) {
    return (uint8_t)(key >> 62 << 6 | (key & 63));
}

static void store_records(struct stand *stand, struct tl_str input) {
    struct tl_batch batch = {0};
    for (struct step step = {0}; next_step(&input, &step);) {
        tl_buf_append(tl_record_begin(&batch, key_of(step.control)), step.bytes.data,
                      step.bytes.size);
        tl_record_seal(&batch);
    }
    struct tl_env *env = &stand->sim->hosts[0].env;
    TL_ASSERT(env->write_now(env, batch) == NULL);
}

/* They go into the log behind the engine's back, so only the next engine sees them. */
static void store_rows(struct stand *stand, struct tl_str input) {
    struct tl_buf entry = {0};
    tl_put_uint(&entry, TL_IMAGE_FORMAT);
    uint64_t slot = 0;
    for (struct step step = {0}; next_step(&input, &step);) {
        tl_put_uint(&entry, slot++);
        tl_put_bytes(&entry, step.bytes);
    }
    TL_ASSERT(stand_restart(stand, 0));
    tl_sim_run(stand->sim, MOMENT_NS);
    tl_replica_propose(tl_node_replica(stand->nodes[0]), tl_buf_str(&entry));
    tl_sim_run(stand->sim, MOMENT_NS);
    tl_buf_free(&entry);
}

static void use(struct stand *stand) {
    static const char *const statements[] = {
        "SELECT next_ts()",
        "SELECT next_ts(3, 'n')",
        "SELECT ts('t')",
        "ADVANCE COLLECTION a TO 3",
        "SELECT ts() FROM v, k NOWAIT",
        "EXPLAIN TIMESTAMP FOR SELECT ts() FROM s.b",
        "EXPLAIN COMPACTION FOR a",
        "CREATE TIME DOMAIN fresh (TYPE COUNTER)",
        "SHOW TIME DOMAINS",
        "SHOW TIMELINES",
        "SHOW COLLECTIONS",
        "SHOW HOLDS",
        "SHOW SESSIONS",
        "SHOW WRITES",
        "SELECT next_ts() FOR w",
        "BIND '0/20'::wal TO 2::n",
    };
    struct client *client = &stand->clients[0];
    tl_sim_run(stand->sim, MOMENT_NS);
    for (size_t i = 0; i < TL_COUNT(statements); i++) {
        stand_sql(stand, client, tl_str_of(statements[i]));
    }
    stand_skip(stand, 100 * TL_SECOND_NS);
    stand_sql(stand, client, TL_STR("DROP TIME DOMAIN n CASCADE"));
    tl_sim_run(stand->sim, MOMENT_NS);
}

void fuzz(struct tl_str input) {
    if (input.size == 0) {
        return;
    }
    struct stand *stand = stand_open(1);
    struct tl_str steps = {input.data + 1, input.size - 1};
    if ((uint8_t)input.data[0] % MODES == RECORDS) {
        store_records(stand, steps);
    } else {
        store_rows(stand, steps);
    }
    if (stand_restart(stand, 0)) {
        use(stand);
    } else {
        TL_ASSERT(stand->refusal.message[0] != '\0');
    }
    stand_close(stand);
}

static void save_seeds(const struct stand *stand) {
    struct tl_buf seed = {0};
    const struct tl_sim_disk *disk = &stand->sim->hosts[0].disk;
    tl_buf_append(&seed, &(char){RECORDS}, 1);
    for (size_t i = 0; i < disk->count; i++) {
        const struct tl_buf *value = &disk->records[i].value;
        put_step(&seed, control_byte_of(disk->records[i].key),
                 (struct tl_str){value->data + ENVELOPE_SIZE, value->size - ENVELOPE_SIZE});
    }
    save_seed(&seed);

    const struct tl_image *image = &stand->nodes[0]->image;
    tl_buf_append(&seed, &(char){ROWS}, 1);
    for (uint32_t slot = 0; slot < image->count; slot++) {
        put_step(&seed, 0, tl_image_row(image, slot));
    }
    save_seed(&seed);
}

/* A new store, and a furnished one with a snapshot. */
void make_seeds(void) {
    struct stand *stand = stand_open_serving();
    save_seeds(stand);
    struct tl_buf furniture = {0};
    put_furniture(&furniture);
    stand_send(stand, &stand->clients[0], tl_buf_str(&furniture));
    tl_buf_free(&furniture);
    tl_sim_run(stand->sim, MOMENT_NS);
    for (int i = 0; tl_sim_disk_find(&stand->sim->hosts[0].disk, TL_KEY_SNAPSHOT) == NULL; i++) {
        TL_ASSERT(i < 40);
        stand_sql(stand, &stand->clients[0], TL_STR("SELECT next_ts(1, 'n')"));
        tl_sim_run(stand->sim, MOMENT_NS);
    }
    save_seeds(stand);
    stand_close(stand);
}
