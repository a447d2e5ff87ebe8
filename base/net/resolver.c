#include "base/net/resolver.h"

#include <event2/event.h>
#include <netdb.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/number.h"
#include "base/thread.h"

#define FRESH_NS TL_SECOND_NS

enum { NAMES_MAX = 64, THREADS_MAX = 128 };

static const char overloaded[] = "too many look-ups are under way, or too many files are open";

/* In the whole process, since threads outlive their resolvers. */
static atomic_int thread_count;

/* Shared by a thread and a name. The last to let go frees it. */
struct job {
    atomic_int users;
    atomic_bool done;
    int bell;
    struct tl_address_parts parts;
    int status;
    struct tl_endpoints endpoints;
};

struct name {
    struct tl_address_parts parts;
    struct tl_endpoints endpoints;
    const char *failure;
    int64_t stale_ns;
    size_t turn;     /* which endpoint goes first, so that a bad one does not hide the rest */
    struct job *job; /* or NULL */
    struct event *rung;
    LIST_HEAD(, tl_lookup) lookups;
};

struct tl_resolver {
    struct event_base *loop;
    size_t count;
    struct name *names[NAMES_MAX];
};

static void let_go(struct job *job) {
    if (atomic_fetch_sub(&job->users, 1) == 1) {
        close(job->bell);
        free(job);
    }
}

static void *look_up(void *argument) {
    struct job *job = argument;
    job->status = tl_endpoints_find(&job->parts, false, &job->endpoints);
    atomic_store(&job->done, true);
    eventfd_write(job->bell, 1);
    let_go(job);
    atomic_fetch_sub(&thread_count, 1);
    return NULL;
}

static void leave_job(struct name *name) {
    if (name->job != NULL) {
        event_free(name->rung);
        let_go(name->job);
        name->job = NULL;
    }
}

static void tell(const struct name *name, struct tl_lookup *lookup) {
    size_t count = name->endpoints.count;
    for (size_t i = 0; i < count; i++) {
        lookup->endpoints.items[i] = name->endpoints.items[(name->turn + i) % count];
    }
    lookup->endpoints.count = count;
    lookup->failure = name->failure;
}

static void on_rung(evutil_socket_t bell, short events, void *argument) {
    (void)bell;
    (void)events;
    struct name *name = argument;
    const struct job *job = name->job;
    TL_ASSERT(atomic_load(&job->done));
    if (job->status == 0 || job->status == EAI_NONAME) {
        name->endpoints = job->endpoints;
    }
    name->failure = job->status != 0 ? gai_strerror(job->status) : NULL;
    name->stale_ns = tl_monotonic_ns() + FRESH_NS;
    struct tl_lookup *lookup;
    while ((lookup = LIST_FIRST(&name->lookups)) != NULL) {
        tl_lookup_stop(lookup);
        tell(name, lookup);
        lookup->answered(lookup);
    }
    leave_job(name);
}

static bool start_job(struct event_base *loop, struct name *name) {
    struct job *job = TL_NEW(struct job);
    atomic_init(&job->users, 2);
    job->parts = name->parts;
    job->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_t thread;
    if (atomic_fetch_add(&thread_count, 1) >= THREADS_MAX || job->bell < 0 ||
        tl_thread_start(&thread, look_up, job) != 0) {
        atomic_fetch_sub(&thread_count, 1);
        if (job->bell >= 0) {
            close(job->bell);
        }
        free(job);
        return false;
    }
    pthread_detach(thread);
    name->job = job;
    name->rung = event_new(loop, job->bell, EV_READ, on_rung, name);
    TL_ASSERT(name->rung != NULL);
    event_add(name->rung, NULL);
    return true;
}

/* When the table is full, the stalest name that is not being looked up makes room; or none does. */
static struct name *name_of(struct tl_resolver *resolver, const struct tl_address_parts *parts) {
    struct name *spare = NULL;
    for (size_t i = 0; i < resolver->count; i++) {
        struct name *name = resolver->names[i];
        if (strcmp(name->parts.host, parts->host) == 0 &&
            strcmp(name->parts.port, parts->port) == 0) {
            name->turn++;
            return name;
        }
        if (name->job == NULL && (spare == NULL || name->stale_ns < spare->stale_ns)) {
            spare = name;
        }
    }
    if (resolver->count < NAMES_MAX) {
        spare = resolver->names[resolver->count++] = TL_NEW(struct name);
    }
    if (spare != NULL) {
        *spare = (struct name){.parts = *parts};
    }
    return spare;
}

bool tl_resolver_ask(struct tl_resolver *resolver, const struct tl_address_parts *parts,
                     struct tl_lookup *lookup) {
    if (tl_endpoints_find(parts, true, &lookup->endpoints) == 0) {
        return true;
    }
    struct name *name = name_of(resolver, parts);
    if (name != NULL) {
        tell(name, lookup);
        if (tl_monotonic_ns() < name->stale_ns) {
            return true;
        }
    }
    if (name == NULL || (name->job == NULL && !start_job(resolver->loop, name))) {
        lookup->failure = overloaded;
        return true;
    }
    lookup->waiting = true;
    LIST_INSERT_HEAD(&name->lookups, lookup, entry);
    return false;
}

void tl_lookup_stop(struct tl_lookup *lookup) {
    if (lookup->waiting) {
        LIST_REMOVE(lookup, entry);
        lookup->waiting = false;
    }
}

struct tl_resolver *tl_resolver_open(struct event_base *loop) {
    struct tl_resolver *resolver = TL_NEW(struct tl_resolver);
    resolver->loop = loop;
    return resolver;
}

void tl_resolver_close(struct tl_resolver *resolver) {
    for (size_t i = 0; i < resolver->count; i++) {
        TL_ASSERT(LIST_EMPTY(&resolver->names[i]->lookups));
        leave_job(resolver->names[i]);
        free(resolver->names[i]);
    }
    free(resolver);
}
