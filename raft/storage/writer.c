#include "raft/storage/writer.h"

#include <errno.h>
#include <event2/event.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/thread.h"

struct tl_writer {
    struct tl_database *database;
    const struct tl_env_listener *listener;
    pthread_t thread;
    int done_descriptor;
    struct event *done;

    pthread_mutex_t mutex; /* guards what follows, and is not held during a write */
    pthread_cond_t changed;
    bool busy;
    bool closing;
    struct tl_batch batch;
    const char *error;
};

static bool await_batch(struct tl_writer *writer) {
    pthread_mutex_lock(&writer->mutex);
    while (!writer->busy && !writer->closing) {
        pthread_cond_wait(&writer->changed, &writer->mutex);
    }
    bool busy = writer->busy;
    pthread_mutex_unlock(&writer->mutex);
    return busy;
}

static void *write_batches(void *context) {
    struct tl_writer *writer = context;
    while (await_batch(writer)) {
        const char *error = tl_database_write(writer->database, &writer->batch);
        tl_batch_free(&writer->batch);
        pthread_mutex_lock(&writer->mutex);
        writer->error = error;
        writer->busy = false;
        pthread_mutex_unlock(&writer->mutex);
        pthread_cond_broadcast(&writer->changed);
        TL_ASSERT(eventfd_write(writer->done_descriptor, 1) == 0);
    }
    return NULL;
}

static void on_done(evutil_socket_t descriptor, short what, void *context) {
    struct tl_writer *writer = context;
    (void)what;
    eventfd_t count;
    if (eventfd_read(descriptor, &count) != 0) {
        return;
    }
    pthread_mutex_lock(&writer->mutex);
    const char *error = writer->error;
    pthread_mutex_unlock(&writer->mutex);
    if (writer->listener->written != NULL) {
        writer->listener->written(writer->listener->context, error);
    }
}

static void release(struct tl_writer *writer) {
    if (writer->done_descriptor >= 0) {
        close(writer->done_descriptor);
    }
    pthread_cond_destroy(&writer->changed);
    pthread_mutex_destroy(&writer->mutex);
    free(writer);
}

struct tl_writer *tl_writer_open(struct event_base *loop, struct tl_database *database,
                                 const struct tl_env_listener *listener, struct tl_fault *fault) {
    struct tl_writer *writer = TL_NEW(struct tl_writer);
    writer->database = database;
    writer->listener = listener;
    pthread_mutex_init(&writer->mutex, NULL);
    pthread_cond_init(&writer->changed, NULL);
    writer->done_descriptor = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    int cause = writer->done_descriptor < 0
                    ? errno
                    : tl_thread_start(&writer->thread, write_batches, writer);
    if (cause != 0) {
        tl_fault_set(fault, TL_FAULT_UNAVAILABLE,
                     "cannot start the disk's thread: %s. Raise the limits on files and processes",
                     strerror(cause));
        release(writer);
        return NULL;
    }
    writer->done = event_new(loop, writer->done_descriptor, EV_READ | EV_PERSIST, on_done, writer);
    TL_ASSERT(writer->done != NULL && event_add(writer->done, NULL) == 0);
    return writer;
}

void tl_writer_close(struct tl_writer *writer) {
    pthread_mutex_lock(&writer->mutex);
    writer->closing = true;
    pthread_mutex_unlock(&writer->mutex);
    pthread_cond_broadcast(&writer->changed);
    pthread_join(writer->thread, NULL);
    event_free(writer->done);
    release(writer);
}

void tl_writer_start(struct tl_writer *writer, struct tl_batch batch) {
    pthread_mutex_lock(&writer->mutex);
    TL_ASSERT(!writer->busy);
    writer->batch = batch;
    writer->busy = true;
    pthread_mutex_unlock(&writer->mutex);
    pthread_cond_broadcast(&writer->changed);
}

void tl_writer_wait(struct tl_writer *writer) {
    pthread_mutex_lock(&writer->mutex);
    while (writer->busy) {
        pthread_cond_wait(&writer->changed, &writer->mutex);
    }
    pthread_mutex_unlock(&writer->mutex);
}
