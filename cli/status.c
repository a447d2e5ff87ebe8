/* `tideline status`: asks the given addresses, and then the other members of their cluster. */
#include <event2/event.h>
#include <stdio.h>

#include "cli/connect.h"
#include "cli/output.h"

enum { ANSWER_TIMEOUT_MS = 2000 };

enum {
    ADDRESS,
    ROLE,
    LEADER,
    TERM,
    APPLIED,
    SNAPSHOT,
    CLOCK_LEAD,
    WAITING,
    CLOCK_STEP,
    CLUSTER,
    VERSION,
    COLUMNS
};

static const char *const columns[COLUMNS] = {
    "address",       "role",    "leader",        "term",    "applied_index", "snapshot_index",
    "clock_lead_ms", "waiting", "clock_step_ms", "cluster", "version",
};

/* What was found at one address. */
struct node {
    struct inquiry *inquiry;
    const char *dialled;
    const char *failure; /* NULL if it answered */
    struct tl_datum row[COLUMNS];
    struct tl_addresses members, displaced, ancestors;
    bool shown;
};

struct inquiry {
    struct tl_arena arena;
    struct event_base *base;
    struct tl_async *async;
    struct node **nodes;
    size_t count;
    size_t unanswered;
    char named[TL_CLUSTER_ID_SIZE]; /* by the user; or empty */
};

static const char *copy(struct tl_arena *arena, const char *value) {
    return tl_arena_copy(arena, tl_str_of(value)).data;
}

static struct tl_addresses copy_all(struct tl_arena *arena, const char *const *items,
                                    size_t count) {
    struct tl_addresses all = {tl_arena_alloc(arena, count, sizeof *all.items), count};
    for (size_t i = 0; i < count; i++) {
        all.items[i] = copy(arena, items[i]);
    }
    return all;
}

static bool contains(struct tl_addresses all, const char *item) {
    for (size_t i = 0; i < all.count; i++) {
        if (strcmp(all.items[i], item) == 0) {
            return true;
        }
    }
    return false;
}

static struct tl_datum text(struct tl_arena *arena, const char *value) {
    if (value == NULL) {
        return (struct tl_datum){.type = TL_DATUM_NIL};
    }
    return (struct tl_datum){
        .type = TL_DATUM_TEXT, .text = copy(arena, value), .text_size = strlen(value)};
}

static struct tl_datum integer(int64_t value) {
    return (struct tl_datum){.type = TL_DATUM_INT, .integer = value};
}

static void on_answer(void *context, const struct tl_error *error, const struct tl_result *result) {
    struct node *node = context;
    struct tl_arena *arena = &node->inquiry->arena;
    struct tl_datum *row = node->row;
    node->inquiry->unanswered--;
    if (result == NULL) {
        node->failure = copy(arena, error->message);
        row[ADDRESS] = text(arena, node->dialled);
        row[ROLE] = text(arena, "unreachable");
        return;
    }
    const struct tl_member_status *status = result->status;
    row[ADDRESS] = text(arena, status->address);
    row[ROLE] = text(arena, status->role);
    row[LEADER] = text(arena, status->leader);
    row[TERM] = integer(status->term);
    row[APPLIED] = integer(status->applied_index);
    row[SNAPSHOT] = integer(status->snapshot_index);
    if (status->has_clock_lead) {
        row[CLOCK_LEAD] = integer(status->clock_lead_ms);
    }
    row[WAITING] = text(arena, status->waiting);
    row[CLOCK_STEP] = integer(status->clock_step_ms);
    row[CLUSTER] = text(arena, status->cluster);
    row[VERSION] = text(arena, status->version);
    node->members = status->member_count > 0
                        ? copy_all(arena, status->members, status->member_count)
                        : copy_all(arena, &status->address, 1);
    node->displaced = copy_all(arena, status->displaced, status->displaced_count);
    node->ancestors = copy_all(arena, status->ancestors, status->ancestor_count);
}

/* The node that was dialled there, or that gives this as its own address; or NULL. */
static struct node *node_at(const struct inquiry *inquiry, const char *address) {
    for (size_t i = 0; i < inquiry->count; i++) {
        const char *own = inquiry->nodes[i]->row[ADDRESS].text;
        if (strcmp(inquiry->nodes[i]->dialled, address) == 0 ||
            (own != NULL && strcmp(own, address) == 0)) {
            return inquiry->nodes[i];
        }
    }
    return NULL;
}

/* Asks, all at once, those that have not been asked. */
static void ask(struct inquiry *inquiry, struct tl_addresses addresses) {
    for (size_t i = 0; i < addresses.count; i++) {
        if (node_at(inquiry, addresses.items[i]) != NULL) {
            continue;
        }
        struct node *node = tl_arena_alloc(&inquiry->arena, 1, sizeof *node);
        *node = (struct node){.inquiry = inquiry, .dialled = addresses.items[i]};
        inquiry->nodes =
            tl_arena_grow(&inquiry->arena, inquiry->nodes, inquiry->count, sizeof *inquiry->nodes);
        inquiry->nodes[inquiry->count++] = node;
        inquiry->unanswered++;
        if (tl_async_status(inquiry->async, node->dialled,
                            TL_CALL_OPTIONS(.timeout_ms = ANSWER_TIMEOUT_MS), on_answer,
                            node) == 0) {
            on_answer(node, tl_last_error(), NULL);
        }
    }
    while (inquiry->unanswered > 0) {
        TL_ASSERT(event_base_loop(inquiry->base, EVLOOP_ONCE) == 0);
    }
}

/* NULL if it did not answer, or does not know. */
static const char *cluster_of(const struct node *node) {
    return node->row[CLUSTER].text;
}

static bool is_of(const struct node *node, const char *cluster) {
    return cluster_of(node) != NULL && strcmp(cluster_of(node), cluster) == 0;
}

/* Whether a client that keeps to this cluster, or with "" to none yet, would use the node. */
static bool suits(const struct node *node, const char *cluster) {
    return cluster_of(node) != NULL &&
           (cluster[0] == '\0' || is_of(node, cluster) || contains(node->ancestors, cluster));
}

/* The node whose list of members is shown: one that suits, or else any that answered; or NULL. */
static const struct node *choose(const struct inquiry *inquiry) {
    const struct node *answered = NULL;
    const struct node *proxy = NULL;
    for (size_t i = 0; i < inquiry->count; i++) {
        const struct node *node = inquiry->nodes[i];
        if (suits(node, inquiry->named) && strcmp(node->row[ROLE].text, "proxy") == 0) {
            proxy = node; /* it names no members */
        } else if (suits(node, inquiry->named)) {
            return node;
        }
        answered = answered == NULL && node->failure == NULL ? node : answered;
    }
    return proxy != NULL ? proxy : answered;
}

static void add_row(struct tl_rowset *rows, struct tl_datum *values, struct node *node) {
    if (!node->shown) {
        node->shown = true;
        memcpy(&values[rows->row_count++ * COLUMNS], node->row, sizeof node->row);
    }
}

/* The leader knows best which of two members at one address is there. */
static struct tl_addresses find_displaced(const struct inquiry *inquiry,
                                          const struct node *chosen) {
    const char *address = chosen->row[LEADER].text;
    const struct node *leader = address != NULL ? node_at(inquiry, address) : NULL;
    return (leader != NULL && leader->failure == NULL ? leader : chosen)->displaced;
}

/* The members, and then whatever else answered: a proxy, a removed node, another cluster's. */
static void print_nodes(struct inquiry *inquiry, const struct node *chosen, unsigned format) {
    struct tl_arena *arena = &inquiry->arena;
    struct tl_addresses displaced = find_displaced(inquiry, chosen);
    struct tl_datum *values =
        tl_arena_alloc(arena, inquiry->count + displaced.count, sizeof chosen->row);
    struct tl_rowset rows = {.column_count = COLUMNS, .columns = columns, .values = values};
    for (size_t i = 0; i < chosen->members.count; i++) {
        add_row(&rows, values, node_at(inquiry, chosen->members.items[i]));
    }
    for (size_t i = 0; i < displaced.count; i++) {
        struct node absent = {
            .row = {[ADDRESS] = text(arena, displaced.items[i]),
                    [ROLE] = text(arena, "unreachable"),
                    [WAITING] = text(arena, "another member has taken its address")}};
        add_row(&rows, values, &absent);
    }
    for (size_t i = 0; i < inquiry->count; i++) {
        const struct node *node = inquiry->nodes[i];
        if (node->failure == NULL &&
            (node_at(inquiry, node->row[ADDRESS].text) == node ||
             (cluster_of(node) != NULL && !is_of(chosen, cluster_of(node))))) {
            add_row(&rows, values, inquiry->nodes[i]);
        }
    }
    struct tl_output output = {.format = format};
    tl_output_rows(&output, &rows);
    tl_output_free(&output);
    fflush(stdout);
}

static int fail_for_two(const struct node *a, const struct node *b) {
    if (suits(a, cluster_of(b))) {
        const struct node *restored = a;
        a = b;
        b = restored;
    }
    return tl_cli_fail(
        "status", TL_EXIT_FAILED, "there are two clusters: %s is of %s, and %s is of %s%s",
        a->dialled, cluster_of(a), b->dialled, cluster_of(b),
        suits(b, cluster_of(a)) ? ", which was restored from it. Stop the old cluster's nodes"
                                : ". Stop the one that does not belong, or mend --connect");
}

static int check_clusters(const struct inquiry *inquiry) {
    const struct node *first = NULL;
    for (size_t i = 0; i < inquiry->count; i++) {
        const struct node *node = inquiry->nodes[i];
        if (cluster_of(node) == NULL) {
            continue;
        }
        if (first == NULL) {
            first = node;
        } else if (!is_of(node, cluster_of(first))) {
            return fail_for_two(first, node);
        }
    }
    if (first != NULL && !suits(first, inquiry->named)) {
        return tl_cli_fail("status", TL_EXIT_FAILED,
                           "%s is of cluster %s, and not of %s: check --connect and --cluster",
                           first->dialled, cluster_of(first), inquiry->named);
    }
    return TL_EXIT_DONE;
}

static int fail_for_none(struct inquiry *inquiry) {
    const char *reasons = "";
    for (size_t i = 0; i < inquiry->count; i++) {
        reasons = tl_arena_format(&inquiry->arena, "%s%s%s", reasons, i > 0 ? "; " : "",
                                  inquiry->nodes[i]->failure);
    }
    return tl_cli_fail(
        "status", TL_EXIT_UNREACHED,
        "no node answered (%s): check --connect, and that `tideline serve` is running", reasons);
}

static int show_status(struct inquiry *inquiry, struct tl_addresses seeds, unsigned format) {
    if (seeds.count == 0) {
        return tl_cli_fail("status", TL_EXIT_USAGE, "--connect is empty: give HOST:PORT");
    }
    const char *list = seeds.items[0];
    for (size_t i = 1; i < seeds.count; i++) {
        list = tl_arena_format(&inquiry->arena, "%s,%s", list, seeds.items[i]);
    }
    enum tl_code code = tl_async_open(inquiry->base, list, NULL, &inquiry->async);
    if (code != TL_OK) {
        return tl_cli_fail("status",
                           code == TL_ERR_INVALID_ARGUMENT ? TL_EXIT_USAGE : TL_EXIT_FAILED, "%s",
                           tl_last_error()->message);
    }
    tl_async_cluster_id(inquiry->async, inquiry->named);
    ask(inquiry, seeds);
    const struct node *chosen = choose(inquiry);
    if (chosen == NULL) {
        return fail_for_none(inquiry);
    }
    ask(inquiry, chosen->members);
    print_nodes(inquiry, chosen, format);
    return check_clusters(inquiry);
}

int tl_cli_status(int argc, char **argv) {
    const char *addresses;
    unsigned format = TL_FORMAT_TABLE;
    const struct tl_flag flags[] = {tl_flag_connect(&addresses), tl_flag_format(&format)};
    const struct tl_usage usage = {
        "status",
        "Shows what each member says of itself. Any one node's address finds them all.\n"
        "It fails if the addresses show two clusters.",
        .flags = flags, .flag_count = TL_COUNT(flags)};
    int status;
    if (!tl_flags_parse(&usage, argc, argv, &status)) {
        return status;
    }
    struct inquiry inquiry = {.base = event_base_new()};
    TL_ASSERT(inquiry.base != NULL);
    status = show_status(&inquiry, tl_addresses_split(addresses, &inquiry.arena), format);
    tl_async_close(inquiry.async);
    event_base_free(inquiry.base);
    tl_arena_free(&inquiry.arena);
    return status;
}
