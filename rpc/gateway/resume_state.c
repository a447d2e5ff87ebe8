/* The gateway's copy of a session, and the `hello` that puts it back. */
#include "rpc/gateway/state.h"

struct tl_state_item {
    uint64_t key;
    UT_hash_handle hh;
    size_t size;
    char bytes[];
};

static void take_item(struct tl_kept_state *state, const struct tl_resume_item *change) {
    struct tl_state_item *item;
    HASH_FIND(hh, state->items, &change->key, sizeof change->key, item);
    if (item != NULL && (change->bytes.data == NULL || change->bytes.size != item->size)) {
        HASH_DEL(state->items, item);
        free(item);
        item = NULL;
    }
    if (change->bytes.data == NULL) {
        return;
    }
    if (item == NULL) {
        item = tl_resize(NULL, sizeof *item + change->bytes.size, 1);
        item->key = change->key;
        item->size = change->bytes.size;
        HASH_ADD(hh, state->items, key, sizeof item->key, item);
    }
    memcpy(item->bytes, change->bytes.data, item->size);
}

void tl_state_take_items(struct tl_kept_state *state, const struct tl_resume_item *items,
                         size_t count, uint64_t next_key) {
    for (size_t i = 0; i < count; i++) {
        take_item(state, &items[i]);
    }
    state->next_key = next_key > state->next_key ? next_key : state->next_key;
}

void tl_state_clear_items(struct tl_kept_state *state) {
    struct tl_state_item *item = state->items;
    HASH_CLEAR(hh, state->items);
    while (item != NULL) {
        struct tl_state_item *next = item->hh.next;
        free(item);
        item = next;
    }
}

void tl_state_take_hello(struct tl_kept_state *state, const struct tl_hello *hello) {
    if (hello->login.role.size > 0) {
        free(state->role);
        free(state->verifier);
        state->role = tl_copy(hello->login.role);
        state->verifier = tl_copy(hello->login.verifier);
    }
    if (hello->lease_ms != 0) {
        state->lease_ms = hello->lease_ms;
        state->attempt = hello->attempt;
    }
    state->process = hello->process;
    state->keeps_position |= hello->has_seen;
    /* The reply to a client's own resume leaves out the items that have not changed. */
    if (hello->session != 0) {
        tl_state_clear_items(state);
        tl_state_take_items(state, hello->resume_items, hello->resume_item_count, 0);
    }
}

void tl_state_free(struct tl_kept_state *state) {
    tl_state_clear_items(state);
    free(state->role);
    free(state->verifier);
    *state = (struct tl_kept_state){0};
}

static bool ends_again(const struct tl_gateway_session *session) {
    bool any = false;
    for (size_t at = 0; at < session->pending.size;
         at += tl_pending_at(&session->pending, at)->size) {
        any |= tl_pending_may_have_ended_hold(tl_pending_at(&session->pending, at));
    }
    return any && !session->lost_an_end;
}

void tl_session_queue_resume(struct tl_gateway_session *session) {
    const struct tl_kept_state *state = &session->state;
    struct tl_resume_item *items = tl_alloc(HASH_COUNT(state->items) + 1, sizeof *items);
    struct tl_hello hello = {.lease_ms = state->lease_ms,
                             .has_seen = state->keeps_position,
                             .session = session->status.id,
                             .attempt = state->attempt,
                             .resume_items = items,
                             .process = state->process,
                             .carry = session->gateway->carry,
                             .next_key = state->next_key,
                             .ends_again = ends_again(session)};
    if (state->role != NULL) {
        hello.login = (struct tl_login){tl_str_of(state->role), tl_str_of(state->verifier)};
    }
    for (const struct tl_state_item *item = state->items; item != NULL; item = item->hh.next) {
        items[hello.resume_item_count++] =
            (struct tl_resume_item){item->key, {item->bytes, item->size}};
    }
    struct tl_request request = {.ticket.kind = TL_REQUEST_HELLO, .hello = &hello};
    struct tl_buf source = {0};
    struct tl_buf queue = {0};
    tl_source_of_request(&source, &request);
    tl_pending_add(&queue, (struct tl_pending){request.ticket, .calls = 1, .resumes = true},
                   tl_buf_str(&source), TL_STR(""));
    tl_buf_append(&queue, session->pending.data, session->pending.size);
    tl_buf_free(&session->pending);
    session->pending = queue;
    tl_pending_count(session);
    tl_buf_free(&source);
    free(items);
}
