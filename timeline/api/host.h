/* What a node gives the engine that it runs: limits, and the calls by which the engine reaches
 * what only the node knows. */
#ifndef TL_TIMELINE_API_HOST_H
#define TL_TIMELINE_API_HOST_H

#include "oracle/clock.h"
#include "timeline/api/reply.h"

/* A request about the cluster itself, of which the engine knows nothing. */
struct tl_admin_command {
    const struct tl_request *request;
    struct tl_table *table; /* has the request's columns, and takes its rows */
    const char *notice;     /* may be set; static, or in the table's arena */
    struct tl_fault *fault;
    bool unfinished; /* set after a slice of the work, to be run again in a later pass */
    bool resumed;    /* this is such a later run */
};

/* What the engine asks of its node. `owner` is that of the session that asks. */
struct tl_engine_host {
    bool (*run_admin_command)(void *owner, struct tl_admin_command *admin_command);
    /* Salts and hashes a password, as text in `arena`. Returns NULL with `fault` if it cannot. */
    const char *(*make_verifier)(struct tl_str password, struct tl_arena *arena,
                                 struct tl_fault *fault);
};

struct tl_engine_limits {
    size_t collections_per_call;
    size_t session_objects;
    size_t sessions_bytes, role_bytes, catalog_bytes; /* budgets; 0 for none */
    size_t slice_work;           /* see timeline/catalog/job.h; 0 for its default */
    int64_t idle_transaction_ns; /* unless the session sets its own; 0 for none */
    int64_t session_hold_ns;
    int64_t hold_grace_ns;     /* how long holds outlast a connection without a lease */
    int64_t gateway_lease_ns;  /* how long a gateway out of touch lets its clients rely on holds */
    int64_t window_max_ns;     /* as in oracle/oracle.h */
    int64_t history_sample_ns; /* between samples of the frontiers; with 0 it records no history */
    tl_zone_reader *read_zone; /* its only way to time zone data; with NULL it knows only UTC */
    void (*warn)(const char *message); /* the operator; or NULL */
    const struct tl_engine_host *host; /* with NULL there is no cluster to ask about */
    bool has_admin_password;           /* with it, or with any role, every session must log in */
    uint64_t seed; /* its only source of randomness, so each engine needs its own */
};

#endif
