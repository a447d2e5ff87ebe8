/* The blocking client: a thread that runs the asynchronous one, and the jobs handed to it. */
#include "rpc/client/job.h"

#include <errno.h>
#include <event2/event.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/number.h"
#include "base/thread.h"
#include "rpc/client/async.h"
#include "rpc/client/canceller.h"
#include "rpc/client/failure.h"
#include "rpc/client/result.h"

enum { BACKLOG_MAX_MIB = 64 };

/* An update or a `waiting` message, on its way to the calling thread. */
struct notification {
    STAILQ_ENTRY(notification) entry;
    struct tl_result *update;
    char *message;
    size_t weight;
};

/* It lives on the calling thread's stack. The client's lock guards all that changes. */
struct job {
    TAILQ_ENTRY(job) entry;
    struct tl_client *client;
    struct tl_core_order order;
    void (*look_up)(struct job *job); /* of a job that makes no call; or NULL */
    bool wants_whole;
    sem_t *wake;

    bool in_inbox; /* to be started; or to be cancelled, if it has a call */
    bool stopping;
    uint64_t call;
    STAILQ_HEAD(, notification) notification;
    size_t backlog;
    bool overrun;

    bool finished;
    enum tl_code code;
    struct tl_failure *failure;
    struct tl_result plain;
    struct tl_result *whole;
    int64_t trusted_until_ns;
    char cluster[TL_CLUSTER_ID_SIZE];
};

struct tl_client {
    struct event_base *base;
    struct tl_async *async;
    int bell; /* an eventfd, rung when the inbox stops being empty */
    struct event *rung;
    pthread_t thread;

    pthread_mutex_t lock;
    TAILQ_HEAD(, job) inbox;
    bool closing;
};

/* ---- On the client's thread ---- */

/* With the lock, which keeps the job and its semaphore alive. */
static void finish(struct job *job, const struct tl_error *error) {
    if (job->in_inbox) {
        TAILQ_REMOVE(&job->client->inbox, job, entry);
        job->in_inbox = false;
    }
    job->code = error != NULL ? tl_failure_copy(job->failure, error) : TL_OK;
    job->finished = true;
    sem_post(job->wake);
}

static void on_done(void *context, const struct tl_error *error, const struct tl_result *result) {
    struct job *job = context;
    struct tl_client *client = job->client;
    pthread_mutex_lock(&client->lock);
    if (result != NULL) {
        job->plain = (struct tl_result){.ts = result->ts,
                                        .ready = result->ready,
                                        .hold = result->hold,
                                        .epoch = result->epoch,
                                        .write_state = result->write_state};
        /* A subscription has given everything to its callback. */
        bool has_more = result->frontiers != NULL || result->rows != NULL;
        job->whole = job->wants_whole && has_more ? tl_result_keep(result) : NULL;
    }
    finish(job, error);
    pthread_mutex_unlock(&client->lock);
}

static bool pass_on(struct job *job, const struct tl_result *update, const char *message) {
    pthread_mutex_lock(&job->client->lock);
    job->overrun |= job->backlog > (size_t)BACKLOG_MAX_MIB << 20;
    bool fits = !job->overrun;
    if (fits) {
        struct notification *notification = TL_NEW(struct notification);
        notification->update = update != NULL ? tl_result_keep(update) : NULL;
        notification->message = message != NULL ? tl_copy(tl_str_of(message)) : NULL;
        notification->weight =
            update != NULL ? tl_result_weight(update) : sizeof *notification + strlen(message);
        job->backlog += notification->weight;
        STAILQ_INSERT_TAIL(&job->notification, notification, entry);
        sem_post(job->wake);
    }
    pthread_mutex_unlock(&job->client->lock);
    return fits;
}

static bool on_update(void *job, const struct tl_result *update) {
    TL_ASSERT(update != NULL);
    return pass_on(job, update, NULL);
}

static void on_waiting(void *job, const char *message) {
    TL_ASSERT(message != NULL);
    pass_on(job, NULL, message);
}

static void look_up_trust(struct job *job) {
    job->trusted_until_ns = tl_async_trusted_until_ns(job->client->async, job->order.number);
}

static void look_up_cluster(struct job *job) {
    tl_async_cluster_id(job->client->async, job->cluster);
}

static void attend(struct tl_client *client, struct job *job) {
    if (job->look_up != NULL) {
        job->look_up(job);
        finish(job, NULL);
    } else if (job->call != 0) {
        tl_async_cancel(client->async, job->call);
    } else {
        job->call = tl_async_submit(client->async, &job->order, on_done, job);
        if (job->call == 0) {
            finish(job, tl_last_error());
        } else if (job->stopping) {
            tl_async_cancel(client->async, job->call);
        }
    }
}

static void on_rung(evutil_socket_t bell, short events, void *argument) {
    (void)events;
    struct tl_client *client = argument;
    eventfd_t rings;
    eventfd_read(bell, &rings);
    pthread_mutex_lock(&client->lock);
    struct job *job;
    while ((job = TAILQ_FIRST(&client->inbox)) != NULL) {
        TAILQ_REMOVE(&client->inbox, job, entry);
        job->in_inbox = false;
        attend(client, job);
    }
    if (client->closing) {
        event_base_loopbreak(client->base);
    }
    pthread_mutex_unlock(&client->lock);
}

static void *run_loop(void *argument) {
    struct tl_client *client = argument;
    TL_ASSERT(event_base_dispatch(client->base) == 0);
    return NULL;
}

/* ---- On the calling threads ---- */

/* With the lock. */
static void post(struct job *job) {
    struct tl_client *client = job->client;
    if (job->in_inbox) {
        return;
    }
    if (TAILQ_EMPTY(&client->inbox)) {
        eventfd_write(client->bell, 1);
    }
    TAILQ_INSERT_TAIL(&client->inbox, job, entry);
    job->in_inbox = true;
}

/* Returns false if the callback wants no more. */
static bool tell(const struct tl_call_options *options, const struct notification *notification) {
    if (notification->update != NULL) {
        TL_ASSERT(options->on_update != NULL);
        return options->on_update(options->context, notification->update);
    }
    TL_ASSERT(options->on_waiting != NULL);
    options->on_waiting(options->context, notification->message);
    return true;
}

static bool is_cancelled(const struct tl_canceller *canceller) {
    return canceller != NULL && atomic_load(&canceller->cancelled);
}

/* Returns whether `on_update` ended the job. */
static bool see_through(struct job *job, const struct tl_call_options *options) {
    pthread_mutex_t *lock = &job->client->lock;
    sem_t own;
    sem_init(&own, 0, 0);
    job->wake = options->canceller != NULL ? &options->canceller->wake : &own;
    STAILQ_INIT(&job->notification);
    bool satisfied = false;

    pthread_mutex_lock(lock);
    post(job);
    while (!job->finished || !STAILQ_EMPTY(&job->notification)) {
        if (!job->stopping && (satisfied || is_cancelled(options->canceller))) {
            job->stopping = true;
            if (!job->finished) {
                post(job);
            }
        }
        struct notification *notification = STAILQ_FIRST(&job->notification);
        if (notification != NULL) {
            STAILQ_REMOVE_HEAD(&job->notification, entry);
            job->backlog -= notification->weight;
        }
        pthread_mutex_unlock(lock);
        if (notification == NULL) {
            sem_wait(job->wake); /* an interruption is as good as any other early wake */
        } else {
            satisfied |= !job->stopping && !tell(options, notification);
            tl_result_free(notification->update);
            free(notification->message);
            free(notification);
        }
        pthread_mutex_lock(lock);
    }
    pthread_mutex_unlock(lock);
    job->wake = NULL;
    sem_destroy(&own);
    return satisfied;
}

static enum tl_code perform(struct job *job) {
    if (job->client == NULL) {
        return TL_REFUSE(INVALID_ARGUMENT, "the client is NULL");
    }
    struct tl_call_options options;
    if (!tl_core_widen_options(&options, sizeof options, job->order.options)) {
        return TL_ERR_INVALID_ARGUMENT;
    }
    if (is_cancelled(options.canceller)) {
        return TL_REFUSE(CANCELLED, "the call was cancelled");
    }
    struct tl_call_options relayed = options;
    relayed.size = sizeof relayed;
    relayed.on_update = options.on_update != NULL ? on_update : NULL;
    relayed.on_waiting = options.on_waiting != NULL ? on_waiting : NULL;
    relayed.context = job;
    struct tl_failure failure;
    job->order.options = &relayed;
    job->failure = &failure;

    bool satisfied = see_through(job, &options);
    job->order.options = NULL;
    job->failure = NULL;
    if (satisfied) {
        return TL_OK;
    }
    if (job->code != TL_OK) {
        return tl_failure_copy(tl_failure_last(), &failure.error);
    }
    if (job->overrun && job->whole == NULL && options.on_update != NULL) {
        return TL_REFUSE(LIMIT_EXCEEDED,
                         "on_update fell %d MiB behind: do less in it, and subscribe again",
                         BACKLOG_MAX_MIB);
    }
    return TL_OK;
}

enum tl_code tl_client_perform(struct tl_client *client, const struct tl_core_order *order,
                               struct tl_result *plain, struct tl_result **whole) {
    struct job job = {.client = client, .order = *order, .wants_whole = whole != NULL};
    enum tl_code code = perform(&job);
    if (plain != NULL) {
        *plain = job.plain;
    }
    if (whole != NULL) {
        *whole = job.whole;
    }
    return code;
}

int64_t tl_trusted_ms(struct tl_client *client, uint64_t hold) {
    struct job job = {.client = client, .order.number = hold, .look_up = look_up_trust};
    see_through(&job, &(struct tl_call_options){0});
    return tl_async_ms_until(job.trusted_until_ns);
}

bool tl_cluster_id(struct tl_client *client, char id[TL_CLUSTER_ID_SIZE]) {
    struct job job = {.client = client, .look_up = look_up_cluster};
    see_through(&job, &(struct tl_call_options){0});
    memcpy(id, job.cluster, sizeof job.cluster);
    return id[0] != '\0';
}

static void free_client(struct tl_client *client) {
    if (client->rung != NULL) {
        event_free(client->rung);
    }
    if (client->async != NULL) {
        tl_async_close_and_wait(client->async, TL_SECOND_NS);
    }
    if (client->base != NULL) {
        event_base_free(client->base);
    }
    if (client->bell >= 0) {
        close(client->bell);
    }
    pthread_mutex_destroy(&client->lock);
    free(client);
}

static enum tl_code system_error(const char *what, int error) {
    char room[128];
    return TL_REFUSE(SYSTEM, "cannot create the client's %s: %s", what,
                     strerror_r(error, room, sizeof room));
}

static enum tl_code start_thread(struct tl_client *client) {
    int error = tl_thread_start(&client->thread, run_loop, client);
    return error == 0 ? TL_OK : system_error("thread", error);
}

static enum tl_code start(struct tl_client *client, const char *addresses,
                          const struct tl_client_options *options) {
    client->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (client->bell < 0) {
        return system_error("descriptor", errno);
    }
    client->base = event_base_new();
    if (client->base == NULL) {
        return system_error("event loop", errno);
    }
    client->rung = event_new(client->base, client->bell, EV_READ | EV_PERSIST, on_rung, client);
    if (client->rung == NULL || event_add(client->rung, NULL) != 0) {
        return system_error("event", errno);
    }
    enum tl_code code = tl_async_open(client->base, addresses, options, &client->async);
    return code == TL_OK ? start_thread(client) : code;
}

enum tl_code tl_client_open(const char *addresses, const struct tl_client_options *options,
                            struct tl_client **opened) {
    struct tl_client *client = TL_NEW(struct tl_client);
    pthread_mutex_init(&client->lock, NULL);
    TAILQ_INIT(&client->inbox);
    enum tl_code code = start(client, addresses, options);
    if (code != TL_OK) {
        free_client(client);
        client = NULL;
    }
    *opened = client;
    return code;
}

void tl_client_close(struct tl_client *client) {
    if (client == NULL) {
        return;
    }
    pthread_mutex_lock(&client->lock);
    client->closing = true;
    eventfd_write(client->bell, 1);
    pthread_mutex_unlock(&client->lock);
    pthread_join(client->thread, NULL);
    free_client(client);
}
