/* The history's thread, and the queues between it and the loop.
 *
 * That thread alone touches the store. It writes what is queued, takes one step of one scan, and
 * goes round again. So no reader stays open for long, and a long scan starves no short one. */
#include "history/history.h"

#include <sched.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/number.h"
#include "base/thread.h"
#include "history/search.h"

enum {
    UNWRITTEN_SIZE_MAX = 32 << 20,
    WRITE_SIZE = 1 << 20, /* batches are written together up to this */
    SCANS_MAX = 16,
    NICENESS = 10,
    CLOSE_PATIENCE_S = 2, /* for a disk that hangs */
};

struct tl_scan {
    struct tl_history *history;
    struct tl_search *search;
    void *owner;
    uint64_t sees; /* the batches that must be written first */
    enum { WAITING, STEPPING, FINISHED, HANDED_OUT } state;
    bool abandoned; /* freed while it was being stepped */
    TAILQ_ENTRY(tl_scan) next;
};

struct tl_history {
    struct tl_store *store;
    pthread_t thread;
    int descriptor;
    size_t scan_count; /* the loop's */

    pthread_mutex_t mutex; /* guards the rest, and each scan's state */
    pthread_cond_t ready;
    struct tl_buf unwritten;
    uint64_t queued, written; /* batches */
    TAILQ_HEAD(, tl_scan) waiting, finished;
    struct tl_history_status status;
    bool closing;
};

static void free_scan(struct tl_scan *scan) {
    tl_search_free(scan->search);
    free(scan);
}

/* These two are called with the mutex held, and let go of it for their work. */

static void write_some(struct tl_history *history) {
    struct tl_reader in = {.rest = tl_buf_str(&history->unwritten)};
    uint64_t count = 0;
    for (; in.rest.size > 0 && history->unwritten.size - in.rest.size < WRITE_SIZE; count++) {
        tl_get_bytes(&in);
    }
    struct tl_buf batches = {0};
    tl_buf_append(&batches, history->unwritten.data, history->unwritten.size - in.rest.size);
    tl_buf_consume(&history->unwritten, batches.size);
    pthread_mutex_unlock(&history->mutex);
    bool written = tl_store_write(history->store, tl_buf_str(&batches));
    tl_buf_free(&batches);
    pthread_mutex_lock(&history->mutex);
    history->written += count;
    history->status.healthy = written;
    history->status.dropped_batches += written ? 0 : count;
    history->status.size_bytes = history->store->used_bytes;
}

static void step(struct tl_history *history, struct tl_scan *scan) {
    TAILQ_REMOVE(&history->waiting, scan, next);
    scan->state = STEPPING;
    pthread_mutex_unlock(&history->mutex);
    bool goes_on = tl_search_step(scan->search, history->store);
    pthread_mutex_lock(&history->mutex);
    if (scan->abandoned) {
        /* It may have many rows to free, and the loop must not wait. */
        pthread_mutex_unlock(&history->mutex);
        free_scan(scan);
        pthread_mutex_lock(&history->mutex);
    } else if (goes_on) {
        scan->state = WAITING;
        TAILQ_INSERT_TAIL(&history->waiting, scan, next);
    } else {
        scan->state = FINISHED;
        TAILQ_INSERT_TAIL(&history->finished, scan, next);
        eventfd_write(history->descriptor, 1);
    }
}

static void *work(void *argument) {
    struct tl_history *history = argument;
    /* On Linux both apply to this thread alone. The loop then runs at once when it wakes. */
    pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, (id_t)gettid(), (int)tl_max(NICENESS, getpriority(PRIO_PROCESS, 0)));
    pthread_mutex_lock(&history->mutex);
    while (!history->closing || history->unwritten.size > 0) {
        if (history->unwritten.size > 0) {
            write_some(history);
        } else if (TAILQ_EMPTY(&history->waiting)) {
            pthread_cond_wait(&history->ready, &history->mutex);
        }
        struct tl_scan *scan = TAILQ_FIRST(&history->waiting);
        if (scan != NULL && scan->sees <= history->written) {
            step(history, scan);
        }
    }
    pthread_mutex_unlock(&history->mutex);
    return NULL;
}

struct tl_history *tl_history_open(const char *directory, struct tl_history_limits limits) {
    struct tl_history *history = TL_NEW(struct tl_history);
    history->store = tl_store_open(directory, limits);
    history->descriptor = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    history->status.healthy = true;
    pthread_mutex_init(&history->mutex, NULL);
    pthread_cond_init(&history->ready, NULL);
    TAILQ_INIT(&history->waiting);
    TAILQ_INIT(&history->finished);
    int started = tl_thread_start(&history->thread, work, history);
    TL_ASSERT(started == 0 && history->descriptor >= 0);
    return history;
}

void tl_history_close(struct tl_history *history) {
    pthread_mutex_lock(&history->mutex);
    TL_ASSERT(history->scan_count == 0);
    history->closing = true;
    pthread_cond_signal(&history->ready);
    pthread_mutex_unlock(&history->mutex);
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += CLOSE_PATIENCE_S;
    if (pthread_clockjoin_np(history->thread, NULL, CLOCK_MONOTONIC, &deadline) != 0) {
        pthread_detach(history->thread); /* it keeps what it is using until the process ends */
        return;
    }
    tl_store_close(history->store);
    close(history->descriptor);
    tl_buf_free(&history->unwritten);
    pthread_cond_destroy(&history->ready);
    pthread_mutex_destroy(&history->mutex);
    free(history);
}

void tl_history_append(struct tl_history *history, struct tl_str batch) {
    pthread_mutex_lock(&history->mutex);
    if (history->unwritten.size + batch.size <= UNWRITTEN_SIZE_MAX) {
        tl_put_bytes(&history->unwritten, batch);
        history->queued++;
        pthread_cond_signal(&history->ready);
    } else {
        history->status.dropped_batches++;
        history->status.healthy = false;
    }
    pthread_mutex_unlock(&history->mutex);
}

struct tl_history_status tl_history_status(struct tl_history *history) {
    pthread_mutex_lock(&history->mutex);
    struct tl_history_status status = history->status;
    pthread_mutex_unlock(&history->mutex);
    return status;
}

struct tl_scan *tl_history_scan(struct tl_history *history, const struct tl_history_query *query,
                                int64_t now_ms, void *owner, struct tl_fault *fault) {
    if (history->scan_count == SCANS_MAX) {
        tl_fault_set(fault, TL_FAULT_LIMIT_EXCEEDED,
                     "%d queries of the history are under way on this node; ask again when one "
                     "has ended",
                     SCANS_MAX);
        return NULL;
    }
    history->scan_count++;
    struct tl_scan *scan = TL_NEW(struct tl_scan);
    *scan = (struct tl_scan){
        .history = history, .search = tl_search_new(query, now_ms), .owner = owner};
    pthread_mutex_lock(&history->mutex);
    scan->sees = history->queued;
    TAILQ_INSERT_TAIL(&history->waiting, scan, next);
    pthread_cond_signal(&history->ready);
    pthread_mutex_unlock(&history->mutex);
    return scan;
}

void tl_scan_free(struct tl_scan *scan) {
    struct tl_history *history = scan->history;
    history->scan_count--;
    pthread_mutex_lock(&history->mutex);
    bool in_use = scan->abandoned = scan->state == STEPPING;
    if (scan->state == WAITING) {
        TAILQ_REMOVE(&history->waiting, scan, next);
    } else if (scan->state == FINISHED) {
        TAILQ_REMOVE(&history->finished, scan, next);
    }
    pthread_mutex_unlock(&history->mutex);
    if (!in_use) {
        free_scan(scan);
    }
}

int tl_history_descriptor(const struct tl_history *history) {
    return history->descriptor;
}

struct tl_scan *tl_history_finished(struct tl_history *history) {
    pthread_mutex_lock(&history->mutex);
    struct tl_scan *scan = TAILQ_FIRST(&history->finished);
    if (scan != NULL) {
        TAILQ_REMOVE(&history->finished, scan, next);
        scan->state = HANDED_OUT;
    } else {
        eventfd_t rings;
        eventfd_read(history->descriptor, &rings);
    }
    pthread_mutex_unlock(&history->mutex);
    return scan;
}

struct tl_scan_outcome tl_scan_outcome(const struct tl_scan *scan) {
    const struct tl_search *search = scan->search;
    return (struct tl_scan_outcome){scan->owner, search->failed ? NULL : &search->table,
                                    search->failed ? &search->fault : NULL};
}
