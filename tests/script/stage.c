#include "stage.h"

#include <stdio.h>

#include "base/number.h"
#include "sql/rows.h"

static const struct tl_engine_limits limits = {.read_zone = tl_zoneinfo_read,
                                               .collections_per_call = 8,
                                               .session_objects = 8,
                                               .hold_grace_ns = 120 * TL_SECOND_NS,
                                               .session_hold_ns = 3600 * TL_SECOND_NS};

static void print_table(const struct tl_table *table, struct tl_buf *out) {
    TL_ASSERT(table->column_count > 0);
    for (size_t i = 0; i < table->column_count; i++) {
        tl_buf_printf(out, "%s%s", table->columns[i].name,
                      i + 1 < table->column_count ? " | " : "\n");
    }
    for (size_t i = 0; i < table->cell_count; i++) {
        const struct tl_cell *cell = &table->cells[i];
        if (cell->type == TL_CELL_INT) {
            tl_buf_printf(out, "%lld", (long long)cell->number);
        } else if (cell->type == TL_CELL_BOOL) {
            tl_buf_printf(out, "%s", cell->number ? "true" : "false");
        } else {
            tl_buf_printf(out, "%s", cell->type == TL_CELL_TEXT ? cell->text : "-");
        }
        tl_buf_printf(out, "%s", (i + 1) % table->column_count > 0 ? " | " : "\n");
    }
}

static void print_fault(const struct tl_fault *fault, struct tl_buf *out) {
    tl_buf_printf(out, "ERROR %s: %s\n", tl_fault_name(fault->code), fault->message);
}

static void print_rows(const struct tl_reply *reply, struct tl_buf *out) {
    struct tl_arena arena = {0};
    struct tl_rows rows;
    tl_sql_rows(reply, &arena, &rows);
    for (size_t i = 0; i < rows.notice_count; i++) {
        tl_buf_printf(out, "NOTICE %s\n", rows.notices[i]);
    }
    if (rows.table.column_count > 0) {
        print_table(&rows.table, out);
    } else {
        tl_buf_printf(out, "%s\n", reply->ticket.statement ? rows.tag : "ok");
    }
    if (reply->ticket.kind == TL_REQUEST_ACQUIRE) {
        tl_buf_printf(out, "hold %llu\n", (unsigned long long)reply->number);
    }
    tl_arena_free(&arena);
}

static void keep_item(struct actor *actor, const struct tl_resume_item *item) {
    for (size_t i = 0; i < actor->resume_item_count; i++) {
        if (actor->resume_items[i].key == item->key) {
            free((void *)actor->resume_items[i].bytes.data);
            actor->resume_items[i] = actor->resume_items[--actor->resume_item_count];
            break;
        }
    }
    if (item->bytes.data != NULL) {
        TL_ASSERT(actor->resume_item_count < ITEMS_MAX);
        actor->resume_items[actor->resume_item_count++] =
            (struct tl_resume_item){item->key, {tl_copy(item->bytes), item->bytes.size}};
    }
}

static void hold_reply(struct actor *actor, const struct tl_reply *reply) {
    struct tl_buf text = {0};
    struct tl_buf items = {0};
    for (size_t i = 0; i < reply->resume_item_count; i++) {
        struct tl_resume_item item = reply->resume_items[i];
        item.bytes.data = item.bytes.data != NULL ? tl_copy(item.bytes) : NULL;
        tl_buf_append(&items, &item, sizeof item);
    }
    if (reply->shape == TL_SHAPE_FAULT) {
        print_fault(reply->fault, &text);
    } else if (reply->shape == TL_SHAPE_PROGRESS) {
        tl_buf_printf(&text, "PROGRESS %s\n", reply->notice);
    } else if (reply->shape == TL_SHAPE_WELCOME) {
        actor->session_id = reply->number;
        tl_buf_printf(&text, "session %llu\n", (unsigned long long)reply->number);
    } else {
        print_rows(reply, &text);
    }
    TL_ASSERT(actor->held_count < HELD_MAX && !reply->partial);
    actor->held[actor->held_count++] =
        (struct held){reply->needs, tl_copy(tl_buf_str(&text)), items};
    tl_buf_free(&text);
}

static void say(struct stage *stage, const struct actor *actor, const char *text) {
    for (const char *end; (end = strchr(text, '\n')) != NULL; text = end + 1) {
        if (actor != stage->speaker) {
            tl_buf_printf(&stage->transcript, "to %s: ", actor->name);
        }
        tl_buf_append(&stage->transcript, text, (size_t)(end - text) + 1);
    }
}

static void release_replies(struct stage *stage, struct actor *actor, bool lose) {
    while (actor->held_count > 0 && (lose || actor->held[0].needs <= stage->committed)) {
        say(stage, actor, lose ? "(a reply was never sent)\n" : actor->held[0].text);
        free(actor->held[0].text);
        for (struct tl_resume_item item; actor->held[0].resume_items.size > 0;) {
            tl_buf_take(&actor->held[0].resume_items, &item, sizeof item);
            if (!lose) {
                keep_item(actor, &item);
            }
            free((void *)item.bytes.data);
        }
        tl_buf_free(&actor->held[0].resume_items);
        memmove(actor->held, actor->held + 1, --actor->held_count * sizeof actor->held[0]);
    }
}

static void handle(struct stage *stage, const struct tl_engine_event *event) {
    struct actor *actor = event->owner;
    const struct tl_reply *notification;
    switch (event->kind) {
    case TL_ENGINE_REPLY:
        hold_reply(actor, event->reply);
        break;
    case TL_ENGINE_NOTIFICATION:
        while ((notification = tl_engine_notification(stage->engine, actor->session)) != NULL) {
            hold_reply(actor, notification);
        }
        break;
    case TL_ENGINE_ENDED:
        say(stage, actor, "(the session has ended)\n");
        stage_disconnect(stage, actor);
        break;
    }
}

void stage_settle(struct stage *stage) {
    struct tl_engine_event event;
    tl_engine_set_time(stage->engine, stage->moment);
    while (tl_engine_poll(stage->engine, &event)) {
        handle(stage, &event);
    }
    if (!stage->stalled && tl_engine_has_changes(stage->engine)) {
        struct tl_buf entry = {0};
        tl_engine_seal(stage->engine, &entry);
        bool applied = tl_image_apply(&stage->image, tl_buf_str(&entry));
        TL_ASSERT(applied);
        stage->committed++;
        tl_buf_free(&entry);
    }
    for (size_t i = 0; i < stage->actor_count; i++) {
        if (&stage->actors[i] == stage->speaker) {
            release_replies(stage, &stage->actors[i], false);
        }
    }
    for (size_t i = 0; i < stage->actor_count; i++) {
        release_replies(stage, &stage->actors[i], false);
        /* Otherwise the reply would wait for a batch that is never made. */
        TL_ASSERT(stage->stalled || stage->actors[i].held_count == 0);
    }
}

void stage_sleep(struct stage *stage, int64_t duration_ns) {
    int64_t end_ns = stage->moment.monotonic_ns + duration_ns;
    while (stage->moment.monotonic_ns < end_ns) {
        int64_t step_ns =
            tl_min(tl_engine_deadline_ns(stage->engine), end_ns) - stage->moment.monotonic_ns;
        stage->moment.monotonic_ns += step_ns;
        stage->moment.majority_ns += step_ns;
        stage_settle(stage);
    }
}

void stage_request(struct stage *stage, struct actor *actor, struct tl_request request) {
    if (actor->session == NULL) {
        actor->session = tl_engine_join(stage->engine, actor, actor->name);
    }
    /* As a node does for a `cancel` that is queued behind a `next`. */
    if (request.ticket.kind == TL_REQUEST_CANCEL && tl_engine_is_blocked(actor->session)) {
        tl_engine_cancel(stage->engine, actor->session, request.cancelled_id);
        stage_settle(stage);
    }
    request.ticket.id = ++actor->last_id;
    const struct tl_reply *reply = tl_engine_execute(stage->engine, actor->session, &request);
    if (reply != NULL) {
        hold_reply(actor, reply);
    } else {
        tl_buf_printf(&stage->transcript, "(request %llu waits)\n",
                      (unsigned long long)actor->last_id);
    }
    stage_settle(stage);
    if (reply != NULL && actor->held_count > 0) {
        say(stage, actor, "(the reply waits for a commit)\n");
    }
}

void stage_tell_fault(struct stage *stage, const struct tl_fault *fault) {
    print_fault(fault, &stage->transcript);
}

void stage_disconnect(struct stage *stage, struct actor *actor) {
    if (actor->session != NULL) {
        tl_engine_leave(stage->engine, actor->session);
        actor->session = NULL;
    }
}

static void activate(struct stage *stage) {
    stage->engine = tl_engine_open(&stage->image, limits, stage->moment);
    TL_ASSERT(stage->engine != NULL);
    stage->committed = 0;
    stage->stalled = false;
    stage_settle(stage);
}

static void step_down(struct stage *stage) {
    for (size_t i = 0; i < stage->actor_count; i++) {
        release_replies(stage, &stage->actors[i], true);
        stage->actors[i].session = NULL;
    }
    tl_engine_close(stage->engine);
}

void stage_fail_over(struct stage *stage) {
    struct tl_buf snapshot = {0};
    step_down(stage);
    tl_image_write(&stage->image, &snapshot);
    tl_image_free(&stage->image);
    bool restored = tl_image_apply(&stage->image, tl_buf_str(&snapshot));
    TL_ASSERT(restored);
    tl_buf_free(&snapshot);
    activate(stage);
}

struct actor *stage_actor(struct stage *stage, struct tl_str name) {
    for (size_t i = 0; i < stage->actor_count; i++) {
        if (tl_str_is(name, stage->actors[i].name)) {
            return &stage->actors[i];
        }
    }
    TL_ASSERT(stage->actor_count < ACTORS_MAX);
    struct actor *actor = &stage->actors[stage->actor_count++];
    snprintf(actor->name, sizeof actor->name, "%.*s", TL_SHOWN(name));
    return actor;
}

void stage_open(struct stage *stage) {
    *stage = (struct stage){.moment = {TL_SECOND_NS, 1893456000 * TL_SECOND_NS}};
    activate(stage);
}

void stage_close(struct stage *stage) {
    step_down(stage);
    for (size_t i = 0; i < stage->actor_count; i++) {
        for (size_t j = 0; j < stage->actors[i].resume_item_count; j++) {
            free((void *)stage->actors[i].resume_items[j].bytes.data);
        }
    }
    tl_image_free(&stage->image);
    tl_buf_free(&stage->transcript);
}
