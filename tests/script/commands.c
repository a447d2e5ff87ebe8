/* What a line of a script can say. docs/testing.md lists the commands. */
#include "base/number.h"
#include "oracle/time/duration.h"
#include "sql/parse.h"
#include "stage.h"

static void run_statement(struct stage *stage, struct actor *actor, struct tl_str text,
                          bool acquire, bool progress) {
    struct tl_arena arena = {0};
    struct tl_request request = {.progress = progress};
    struct tl_fault fault;
    if (tl_sql_parse(text, 100, &arena, &request, &fault)) {
        request.ticket.statement = true;
        request.ticket.kind = acquire ? TL_REQUEST_ACQUIRE : request.ticket.kind;
        stage_request(stage, actor, request);
    } else {
        stage_tell_fault(stage, &fault);
    }
    tl_arena_free(&arena);
}

static void say_hello(struct stage *stage, struct actor *actor, struct tl_hello hello) {
    hello.application = tl_str_of(actor->name);
    hello.lease_ms = actor->lease_ms;
    stage_request(stage, actor,
                  (struct tl_request){.ticket.kind = TL_REQUEST_HELLO, .hello = &hello});
}

/* `client` sends the state that `keeper` has, which is another's to imitate a delayed message. */
static void resume(struct stage *stage, struct actor *client, struct actor *keeper,
                   uint64_t attempt, bool abandon_holds) {
    stage_disconnect(stage, client);
    client->lease_ms = keeper->lease_ms;
    say_hello(stage, client,
              (struct tl_hello){.session = keeper->session_id,
                                .attempt = attempt,
                                .abandon_holds = abandon_holds,
                                .resume_items = keeper->resume_items,
                                .resume_item_count = keeper->resume_item_count});
}

static bool run_timed(struct stage *stage, struct actor *actor, struct tl_str name,
                      struct tl_str argument) {
    struct tl_fault fault;
    int64_t duration_ns;
    if (!tl_duration_parse(argument, &duration_ns, &fault)) {
        return false;
    }
    if (tl_str_is(name, "sleep")) {
        stage_sleep(stage, duration_ns);
    } else if (tl_str_is(name, "clock_forward") || tl_str_is(name, "clock_back")) {
        stage->moment.majority_ns += tl_str_is(name, "clock_back") ? -duration_ns : duration_ns;
    } else if (tl_str_is(name, "hello")) {
        actor->lease_ms = duration_ns / TL_MILLISECOND_NS;
        say_hello(stage, actor, (struct tl_hello){0});
    } else {
        return false;
    }
    return true;
}

static bool run_call(struct stage *stage, struct actor *actor, struct tl_str name,
                     struct tl_str argument) {
    static const struct {
        const char *name;
        enum tl_request_kind kind;
    } calls[] = {{"ping", TL_REQUEST_PING},
                 {"bye", TL_REQUEST_BYE},
                 {"release", TL_REQUEST_RELEASE},
                 {"cancel", TL_REQUEST_CANCEL}};
    for (size_t i = 0; i < TL_COUNT(calls); i++) {
        if (tl_str_is(name, calls[i].name)) {
            int64_t number = strtoll(argument.data, NULL, 10);
            stage_request(stage, actor,
                          (struct tl_request){.ticket.kind = calls[i].kind, .integer = number});
            return true;
        }
    }
    return false;
}

static bool run_command(struct stage *stage, struct actor *actor, struct tl_str name,
                        struct tl_str argument) {
    if (tl_str_is(name, "acquire") || tl_str_is(name, "progress")) {
        run_statement(stage, actor, argument, tl_str_is(name, "acquire"),
                      tl_str_is(name, "progress"));
    } else if (tl_str_is(name, "resume")) {
        resume(stage, actor, actor, ++actor->attempt, tl_str_is(argument, "abandon"));
    } else if (tl_str_is(name, "replay_resume_of")) {
        resume(stage, actor, stage_actor(stage, argument), stage_actor(stage, argument)->attempt,
               false);
    } else if (tl_str_is(name, "disconnect")) {
        stage_disconnect(stage, actor);
    } else if (tl_str_is(name, "failover")) {
        stage_fail_over(stage);
    } else if (tl_str_is(name, "stall") || tl_str_is(name, "commit")) {
        stage->stalled = tl_str_is(name, "stall");
    } else {
        return run_call(stage, actor, name, argument) || run_timed(stage, actor, name, argument);
    }
    return true;
}

bool stage_command(struct stage *stage, struct actor *actor, struct tl_str line) {
    stage->speaker = actor;
    if (line.size == 0 || line.data[0] != '\\') {
        run_statement(stage, actor, line, false, false);
        return true;
    }
    const char *space = memchr(line.data, ' ', line.size);
    size_t size = space != NULL ? (size_t)(space - line.data) : line.size;
    struct tl_str argument =
        space != NULL ? (struct tl_str){space + 1, line.size - size - 1} : TL_STR("");
    bool known = run_command(stage, actor, (struct tl_str){line.data + 1, size - 1}, argument);
    stage_settle(stage);
    return known;
}
