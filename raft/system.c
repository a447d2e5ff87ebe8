#include "raft/system.h"

#include <event2/event.h>
#include <sys/random.h>

#include "base/host.h"
#include "base/mem.h"
#include "raft/storage/directory.h"
#include "raft/storage/writer.h"
#include "raft/transport/dialer.h"
#include "raft/transport/wire.h"

struct tl_system {
    struct tl_env env;
    int lock;
    struct tl_database *database;
    struct tl_writer *writer;
    struct tl_dialer *dialer;
    struct tl_receiver *receiver;
    struct event *sweep;
};

static struct tl_system *system_of(struct tl_env *env) {
    return TL_OWNER(env, struct tl_system, env);
}

static void write_later(struct tl_env *env, struct tl_batch batch) {
    tl_writer_start(system_of(env)->writer, batch);
}

static const char *write_now(struct tl_env *env, struct tl_batch batch) {
    tl_writer_wait(system_of(env)->writer);
    const char *error = tl_database_write(system_of(env)->database, &batch);
    tl_batch_free(&batch);
    return error;
}

static bool is_copy(struct tl_env *env) {
    tl_writer_wait(system_of(env)->writer);
    return tl_database_is_copy(system_of(env)->database);
}

static const char *disown(struct tl_env *env) {
    tl_writer_wait(system_of(env)->writer);
    return tl_database_disown(system_of(env)->database);
}

static const char *scan(struct tl_env *env, uint64_t key, uint64_t last_key, tl_visitor *visit,
                        void *context) {
    tl_writer_wait(system_of(env)->writer);
    return tl_database_scan(system_of(env)->database, key, last_key, visit, context);
}

static void send_message(struct tl_env *env, const char *address, enum tl_lane lane,
                         struct tl_str message) {
    tl_dialer_send(system_of(env)->dialer, address, lane, message);
}

static int64_t monotonic_ns(struct tl_env *env) {
    (void)env;
    return tl_monotonic_ns();
}

static int64_t boot_ns(struct tl_env *env) {
    (void)env;
    return tl_boot_ns();
}

static int64_t wall_ns(struct tl_env *env) {
    (void)env;
    return tl_wall_ns();
}

static uint64_t random_number(struct tl_env *env) {
    (void)env;
    uint64_t number;
    TL_ASSERT(getentropy(&number, sizeof number) == 0);
    return number;
}

static void on_sweep(evutil_socket_t descriptor, short what, void *context) {
    struct tl_system *system = context;
    (void)descriptor;
    (void)what;
    tl_dialer_sweep(system->dialer);
    tl_receiver_sweep(system->receiver);
}

static bool open_disk(struct tl_system *system, struct event_base *loop, const char *directory,
                      struct tl_fault *fault) {
    system->lock = tl_directory_lock(directory, fault);
    if (system->lock < 0) {
        return false;
    }
    system->database = tl_database_open(directory, TL_DATABASE_USE, fault);
    if (system->database != NULL) {
        if (tl_database_is_copy(system->database) || tl_database_adopt(system->database, fault)) {
            system->writer = tl_writer_open(loop, system->database, &system->env.listener, fault);
        }
        if (system->writer != NULL) {
            return true;
        }
        tl_database_close(system->database);
    }
    tl_directory_unlock(system->lock);
    return false;
}

struct tl_system *tl_system_open(struct event_base *loop, const char *directory,
                                 struct tl_fault *fault) {
    struct tl_system *system = TL_NEW(struct tl_system);
    if (!open_disk(system, loop, directory, fault)) {
        free(system);
        return NULL;
    }
    system->env = (struct tl_env){
        .store_name = tl_database_path(system->database),
        .write = write_later,
        .write_now = write_now,
        .is_copy = is_copy,
        .disown = disown,
        .scan = scan,
        .send = send_message,
        .monotonic_ns = monotonic_ns,
        .boot_ns = boot_ns,
        .wall_ns = wall_ns,
        .random = random_number,
    };
    system->dialer = tl_dialer_open(loop);
    system->receiver = tl_receiver_open(loop, &system->env.listener);
    system->sweep = event_new(loop, -1, EV_PERSIST, on_sweep, system);
    struct timeval interval = {.tv_usec = (suseconds_t)TL_WIRE_SWEEP_MS * 1000};
    TL_ASSERT(system->sweep != NULL && event_add(system->sweep, &interval) == 0);
    return system;
}

struct tl_env *tl_system_env(struct tl_system *system) {
    return &system->env;
}

void tl_system_limit(struct tl_system *system, size_t message_bytes_max) {
    tl_receiver_limit(system->receiver, message_bytes_max);
}

void tl_system_secure(struct tl_system *system, struct tl_peer_trust trust) {
    tl_dialer_secure(system->dialer, trust.tls, trust.address);
    tl_receiver_secure(system->receiver, trust);
}

void tl_system_adopt_secure(struct tl_system *system, struct tl_stream stream) {
    tl_receiver_adopt(system->receiver, stream);
}

void tl_system_adopt(struct tl_system *system, int descriptor) {
    tl_receiver_adopt(system->receiver, (struct tl_stream){.descriptor = descriptor});
}

void tl_system_close(struct tl_system *system) {
    event_free(system->sweep);
    tl_receiver_close(system->receiver);
    tl_dialer_close(system->dialer);
    tl_writer_close(system->writer);
    tl_database_close(system->database);
    tl_directory_unlock(system->lock);
    free(system);
}
