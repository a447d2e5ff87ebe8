/* A link's beginning and end, and its place on the node's lists. */
#include "node/link.h"

#include "base/log.h"
#include "base/slack.h"
#include "node/host.h"
#include "node/scans.h"

/* Output that clients have left unread, all together. */
enum { UNREAD_MAX = 128 * 1024 * 1024 };

/* The room that a buffer keeps for its next use: much among a few links, and little in a crowd. */
enum { FEW_LINKS = 256, KEPT_AMONG_FEW = 256 * 1024, KEPT_IN_CROWD = 4096 };

void tl_link_enlist(struct tl_link *link, enum tl_link_list list) {
    struct tl_link_entry *entry = &link->entries[list];
    if (entry->link == NULL) {
        entry->link = link;
        TAILQ_INSERT_TAIL(&link->node->lists[list], entry, next);
    }
}

void tl_link_delist(struct tl_link *link, enum tl_link_list list) {
    struct tl_link_entry *entry = &link->entries[list];
    if (entry->link != NULL) {
        entry->link = NULL;
        TAILQ_REMOVE(&link->node->lists[list], entry, next);
    }
}

struct tl_link *tl_link_take_first(struct tl_node *node, enum tl_link_list list) {
    const struct tl_link_entry *entry = TAILQ_FIRST(&node->lists[list]);
    struct tl_link *link = entry != NULL ? entry->link : NULL;
    if (link != NULL) {
        tl_link_delist(link, list);
    }
    return link;
}

void tl_link_trim(const struct tl_link *link, struct tl_buf *buf) {
    tl_buf_trim(buf, link->node->link_count <= FEW_LINKS ? KEPT_AMONG_FEW : KEPT_IN_CROWD);
}

void *tl_node_next_stirred(struct tl_node *node) {
    struct tl_link *link = tl_link_take_first(node, TL_LINKS_STIRRED);
    if (link == NULL) {
        return NULL;
    }
    tl_link_trim(link, &link->input);
    tl_link_trim(link, &link->outbox.held);
    return link->owner;
}

void tl_link_begin_closing(struct tl_link *link) {
    tl_link_drop_queries(link, NULL);
    if (link->session != NULL) {
        tl_engine_leave(link->node->engine, link->session);
        link->session = NULL;
    }
    link->closing = true;
    tl_link_enlist(link, TL_LINKS_STIRRED);
}

void tl_link_refuse(struct tl_link *link, const struct tl_fault *fault) {
    link->protocol->refuse(link, fault);
    tl_link_begin_closing(link);
}

static bool has_work(const struct tl_link *link) {
    return !link->closing && (!link->hungry || link->has_news ||
                              (link->session != NULL && tl_engine_is_paused(link->session)));
}

void tl_link_handle_event(const struct tl_engine_event *event) {
    struct tl_link *link = event->owner;
    switch (event->kind) {
    case TL_ENGINE_REPLY:
        link->protocol->post(link, event->reply);
        break;
    case TL_ENGINE_NEWS:
        link->has_news = true;
        break;
    case TL_ENGINE_ENDED:
        if (link->protocol->tell_ended != NULL) {
            link->protocol->tell_ended(link);
        }
        tl_link_begin_closing(link);
        break;
    }
    if (has_work(link) || link->input_ended) {
        tl_link_enlist(link, TL_LINKS_RUNNABLE);
    }
}

bool tl_link_wants_input(const struct tl_link *link) {
    return !link->closing && !link->input_ended &&
           (link->hungry || link->input.size < TL_BACKLOG_MAX);
}

struct tl_str tl_link_output(const struct tl_link *link) {
    return (struct tl_str){link->outbox.bytes.data, link->outbox.released};
}

static void count_unread(struct tl_link *link) {
    size_t unread = link->outbox.released > 0 ? link->outbox.bytes.size : 0;
    link->node->unread_bytes += unread - link->unread_bytes;
    link->unread_bytes = unread;
    if (unread > 0) {
        tl_link_enlist(link, TL_LINKS_CLOGGED);
    } else {
        tl_link_delist(link, TL_LINKS_CLOGGED);
    }
}

/* Ends the link, and drops all that it has yet to run or send. */
static void abandon(struct tl_link *link) {
    tl_link_begin_closing(link);
    tl_link_drop_input(link);
    tl_link_delist(link, TL_LINKS_HOLDING);
    tl_outbox_free(&link->outbox);
    link->outbox = (struct tl_outbox){0};
    count_unread(link);
}

/* Makes room at the cost of the clients that have longest read nothing. The last one stays, so a
 * reply of any size can be read. */
static void limit_unread_output(struct tl_node *node) {
    while (node->unread_bytes > UNREAD_MAX) {
        struct tl_link *link = TAILQ_FIRST(&node->lists[TL_LINKS_CLOGGED])->link;
        if (link->unread_bytes == node->unread_bytes) {
            return;
        }
        tl_log(TL_LOG_WARNING,
               "closed the connection of %s: too many replies are unread, and it has gone longest "
               "without reading its own",
               link->address);
        abandon(link);
    }
}

void tl_link_sent(struct tl_link *link, size_t size) {
    tl_outbox_sent(&link->outbox, size);
    if (tl_link_is_backed_up(link)) {
        tl_buf_discard_consumed(&link->outbox.bytes, size);
    } else {
        tl_link_trim(link, &link->outbox.bytes);
    }
    if (size > 0) {
        tl_link_delist(link, TL_LINKS_CLOGGED);
    }
    count_unread(link);
    limit_unread_output(link->node);
    if (size > 0 && has_work(link) && !tl_link_is_backed_up(link)) {
        tl_link_enlist(link, TL_LINKS_RUNNABLE);
    }
}

bool tl_link_is_finished(const struct tl_link *link) {
    return link->closing && link->outbox.bytes.size == 0;
}

static struct tl_link *open_link(struct tl_node *node, void *owner, const char *address,
                                 const struct tl_link_protocol *protocol) {
    struct tl_link *link = TL_NEW(struct tl_link);
    link->node = node;
    link->protocol = protocol;
    link->owner = owner;
    link->address = tl_copy(tl_str_of(address));
    link->hungry = true;
    tl_link_enlist(link, TL_LINKS_ALL);
    node->link_count++;
    if (protocol->open != NULL) {
        protocol->open(link);
    }
    return link;
}

struct tl_link *tl_link_open(struct tl_node *node, void *owner, const char *address) {
    return open_link(node, owner, address, &tl_link_rpc);
}

struct tl_link *tl_link_open_pg(struct tl_node *node, void *owner, const char *address) {
    return open_link(node, owner, address, &tl_link_pg);
}

void tl_link_close(struct tl_link *link) {
    abandon(link);
    for (enum tl_link_list list = 0; list < TL_LINK_LISTS; list++) {
        tl_link_delist(link, list);
    }
    if (link->protocol->close != NULL) {
        link->protocol->close(link);
    }
    tl_backup_forget(link);
    tl_link_leave_place(link);
    link->node->link_count--;
    free(link->claim.role);
    free(link->address);
    free(link);
}
