#include "script.h"

#include "base/mem.h"
#include "raft/storage/storage.h"
#include "unit.h"

static bool record(void *context, size_t from, size_t to, struct tl_str bytes) {
    struct script *script = context;
    (void)from;
    struct tl_message message;
    assert_null(tl_message_decode(bytes, &message));
    message.payload = (struct tl_str){0};
    script->sent[to][message.kind] = message;
    return true;
}

static void learn_ids(struct script *script) {
    struct tl_self self = {.env = &script->a->host->env};
    struct tl_storage store = {.self = &self};
    struct tl_identity identity;
    assert_true(tl_storage_read_identity(&store, &identity));
    assert_int_equal(identity.initial.count, TL_COUNT(script->ids));
    script->cluster_id = tl_configuration_digest(&identity.initial);
    for (size_t i = 0; i < TL_COUNT(script->ids); i++) {
        script->ids[i] = identity.initial.members[i].id;
    }
}

struct script *script_open(const char *sabotage) {
    struct script *script = TL_NEW(struct script);
    struct cluster *cluster = cluster_new(1, TL_COUNT(script->ids));
    *script = (struct script){.cluster = cluster,
                              .a = &cluster->members[0],
                              .b = &cluster->members[1],
                              .c = &cluster->members[2]};
    tl_sabotage(sabotage);
    for (size_t i = 0; i < cluster->size; i++) {
        assert_true(member_start(&cluster->members[i]));
    }
    cluster_run(cluster, 20 * MS);
    member_crash(script->b);
    member_crash(script->c);
    learn_ids(script);
    cluster->sim->network.tap = record;
    cluster->sim->network.tap_context = script;
    return script;
}

void script_close(struct script *script) {
    struct cluster *cluster = script->cluster;
    free(script);
    cluster_free(cluster);
}

struct tl_message script_take(struct script *script, const struct member *to,
                              enum tl_message_kind kind) {
    struct tl_message message = script->sent[to->host->number][kind];
    script->sent[to->host->number][kind] = (struct tl_message){0};
    return message;
}

void script_say(struct script *script, const struct member *from, struct member *to,
                struct tl_message message) {
    message.cluster_id = message.cluster_id != 0 ? message.cluster_id : script->cluster_id;
    message.from = message.from != 0 ? message.from : script->ids[from->host->number];
    message.to = message.to != 0 ? message.to : script->ids[to->host->number];
    struct tl_buf bytes = {0};
    tl_message_encode(&bytes, &message);
    tl_sim_inject(to->host, tl_buf_str(&bytes));
    tl_buf_free(&bytes);
    /* A blocking write may hold it up. */
    while (!STAILQ_EMPTY(&to->host->mailbox)) {
        assert_true(tl_sim_step(script->cluster->sim, script->cluster->sim->now_ns + SECOND));
    }
}

void script_settle(struct script *script) {
    cluster_run(script->cluster, 10 * MS);
}

void script_append(struct script *script, const struct member *from, struct member *to,
                   struct append append) {
    struct tl_buf entries = {0};
    for (uint64_t i = 1; i <= append.count; i++) {
        uint64_t command[] = {append.term, append.previous_index + i};
        tl_put_entry(&entries, (struct tl_entry_view){append.term,
                                                      TL_ENTRY_COMMAND,
                                                      {(char *)command, sizeof command}});
    }
    struct tl_message message = {
        .kind = TL_MESSAGE_APPEND,
        .term = append.term,
        .append = {append.previous_index, append.previous_term, append.commit_index, append.count},
        .payload = tl_buf_str(&entries),
    };
    script_say(script, from, to, message);
    tl_buf_free(&entries);
}

void script_acknowledge(struct script *script, uint64_t index) {
    struct tl_message result = {.kind = TL_MESSAGE_APPEND_RESULT,
                                .term = member_status(script->a).term,
                                .result.last_index = index};
    script_say(script, script->b, script->a, result);
}

struct tl_message script_answer(struct script *script) {
    struct tl_message probe = script_take(script, script->b, TL_MESSAGE_PROBE);
    assert_int_equal(probe.kind, TL_MESSAGE_PROBE);
    return (struct tl_message){.kind = TL_MESSAGE_ACK, .term = probe.term, .probe = probe.probe};
}

static uint64_t grant_next_request(struct script *script) {
    struct tl_sim *sim = script->cluster->sim;
    int64_t until_ns = sim->now_ns + SECOND;
    struct tl_message request;
    while ((request = script_take(script, script->b, TL_MESSAGE_VOTE)).kind == 0) {
        assert_true(tl_sim_step(sim, until_ns));
    }
    struct tl_message result = {.kind = TL_MESSAGE_VOTE_RESULT,
                                .term = request.term,
                                .ballot = {true, request.campaign.pre_vote}};
    script_say(script, script->b, script->a, result);
    return request.term;
}

uint64_t script_elect(struct script *script) {
    grant_next_request(script);
    uint64_t term = grant_next_request(script);
    assert_int_equal(member_status(script->a).role, TL_ROLE_LEADER);
    return term;
}

uint64_t script_crown(struct script *script) {
    uint64_t term = script_elect(script);
    script_settle(script);
    script_acknowledge(script, TL_INDEX_MAX);
    script_say(script, script->b, script->a, script_answer(script));
    assert_int_not_equal(member_epoch(script->a), 0);
    return term;
}
