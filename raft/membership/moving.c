#include "raft/membership/moving.h"

#include "base/log.h"
#include "base/number.h"
#include "base/sabotage.h"

enum { QUESTION_INTERVAL_MS = 100 };

#define ADVICE_DELAY_NS (5 * TL_SECOND_NS)

static uint64_t generation_of(const struct tl_self *self, uint64_t id) {
    return tl_locations_generation(&self->locations, id);
}

static bool has_moved(const struct tl_self *self) {
    return tl_generation_moves(generation_of(self, self->id)) != 0;
}

static bool store(struct tl_moving *moving, struct tl_location location) {
    moving->has_news = true;
    return tl_roster_store(moving->roster, moving->bootstrap->store, location);
}

static void explain_silence(struct tl_moving *moving) {
    struct tl_configuration members;
    struct tl_configuration_text known;
    struct tl_configuration_text named;
    tl_roster_holders(moving->roster, &members);
    const char *address = moving->roster->self->address;
    tl_fault_set(
        &moving->waiting, TL_FAULT_UNAVAILABLE,
        "this node %shas heard no other member at %s. If they run, they do not reach it at "
        "that address: check --advertise and --listen. Otherwise start them, or restart it "
        "with --peers that names them where they are now. It knows of members at %s, and "
        "was told of %s",
        strcmp(moving->former, address) != 0 ? "has moved, and " : "", address,
        members.count > 0 ? tl_configuration_show(&members, &known) : "no address",
        moving->bootstrap->seeds.count > 0
            ? tl_configuration_show(&moving->bootstrap->seeds, &named)
            : "no other");
}

/* The generation is durable before any message has it. */
static void arrive(struct tl_moving *moving) {
    struct tl_self *self = moving->roster->self;
    if (store(moving, tl_location_of(self->id, generation_of(self, self->id) + 1, self->address))) {
        self->arriving = false;
        explain_silence(moving);
    }
}

void tl_moving_load(struct tl_moving *moving, const struct tl_roster *roster,
                    struct tl_bootstrap *bootstrap) {
    *moving = (struct tl_moving){.roster = roster, .bootstrap = bootstrap};
    roster->self->arriving = true; /* a sole voter would speak as it starts */
    tl_storage_read_locations(bootstrap->store, &roster->self->locations);
}

/* Empty for a node that joined, and stopped before it had stored where. */
static const char *find_former(const struct tl_moving *moving) {
    const struct tl_self *self = moving->roster->self;
    const struct tl_location *own = tl_locations_find(&self->locations, self->id);
    if (own != NULL && own->address[0] != '\0') {
        return own->address;
    }
    const char *label = tl_io_find(moving->roster->io, self->id).address;
    size_t place = tl_configuration_find_id(self->initial, self->id);
    if (label == NULL && place < self->initial->count) {
        label = self->initial->members[place].address;
    }
    return label != NULL ? tl_label_address(label) : "";
}

void tl_moving_start(struct tl_moving *moving) {
    struct tl_self *self = moving->roster->self;
    struct tl_bootstrap *bootstrap = moving->bootstrap;
    bool alone = tl_io_state(moving->roster->io).members == 1 && self->joined_index == 0;
    if (!tl_bootstrap_check_peers(bootstrap, alone)) {
        return;
    }
    snprintf(moving->former, sizeof moving->former, "%s", find_former(moving));
    if (strcmp(moving->former, self->address) == 0) {
        self->arriving = false;
        explain_silence(moving);
    } else if (alone) {
        arrive(moving);
    } else {
        moving->question = self->env->random(self->env) | (TL_ANY_QUESTION + 1);
        moving->questions_left = TL_CLAIM_WAIT_MS / QUESTION_INTERVAL_MS;
        tl_fault_set(&moving->waiting, TL_FAULT_UNAVAILABLE,
                     "this member has moved here from %s, and checks that it runs there no more",
                     moving->former[0] != '\0' ? moving->former : "where it joined");
        tl_log(TL_LOG_INFO, "%s: %s", self->address, moving->waiting.message);
    }
    bootstrap->moved = !alone && (self->arriving || has_moved(self));
}

static void ask_around(struct tl_moving *moving) {
    struct tl_self *self = moving->roster->self;
    struct tl_configuration nodes;
    tl_roster_holders(moving->roster, &nodes);
    struct tl_message question = {.kind = TL_MESSAGE_INTRODUCTION,
                                  .introduction.question = moving->question};
    for (size_t i = 0; i < nodes.count; i++) {
        if (nodes.members[i].id != self->id && nodes.members[i].role != TL_MEMBER_INVITED) {
            tl_self_present(self, nodes.members[i].address, question);
        }
    }
    if (moving->former[0] != '\0') {
        tl_self_present(self, moving->former, question);
    }
}

/* A list that is wrong does no harm, and one that was right must go on starting the node. */
static void advise(const struct tl_moving *moving) {
    const struct tl_self *self = moving->roster->self;
    const struct tl_bootstrap *bootstrap = moving->bootstrap;
    struct tl_configuration members;
    struct tl_configuration strays = {0};
    tl_roster_holders(moving->roster, &members);
    for (size_t i = 0; bootstrap->has_peers && i < bootstrap->seeds.count; i++) {
        struct tl_str address = tl_str_of(bootstrap->seeds.members[i].address);
        if (tl_configuration_find_address(&members, address) == members.count &&
            tl_configuration_find_address(self->initial, address) == self->initial->count) {
            tl_configuration_add(&strays, 0, TL_MEMBER_VOTER, address);
        }
    }
    if (tl_moving_waiting(moving) != NULL) {
        tl_log(TL_LOG_WARNING, "%s: %s", self->address, moving->waiting.message);
    } else if (strays.count > 0 && members.count > 0) {
        struct tl_configuration_text named;
        struct tl_configuration_text known;
        tl_log(TL_LOG_WARNING,
               "%s: --peers names %s, where this node knows of no member: the members are at %s. "
               "The list adds no member; a new node takes an empty directory and --join",
               self->address, tl_configuration_show(&strays, &named),
               tl_configuration_show(&members, &known));
    }
}

int64_t tl_moving_run(struct tl_moving *moving, int64_t now_ns) {
    struct tl_self *self = moving->roster->self;
    if (self->arriving && now_ns >= moving->next_question_ns) {
        moving->next_question_ns = now_ns + QUESTION_INTERVAL_MS * TL_MILLISECOND_NS;
        if (moving->questions_left-- > 0) {
            ask_around(moving);
        } else {
            arrive(moving);
        }
    }
    if (moving->next_advice_ns == 0) {
        moving->next_advice_ns = now_ns + ADVICE_DELAY_NS;
    } else if (now_ns >= moving->next_advice_ns) {
        moving->next_advice_ns = TL_NEVER;
        advise(moving);
    }
    return self->arriving ? moving->next_question_ns : moving->next_advice_ns;
}

bool tl_moving_answer(const struct tl_moving *moving, const struct tl_message *message) {
    if (message->kind != TL_MESSAGE_INTRODUCTION || message->introduction.question == 0) {
        return false;
    }
    struct tl_configuration asker;
    tl_message_configuration(message, &asker);
    tl_roster_introduce(moving->roster, asker.members[0].address,
                        (struct tl_message){.introduction.answer = message->introduction.question});
    return true;
}

/* Two directories have one id, and this one must never speak under it again. */
static void yield_to(struct tl_moving *moving, const char *address) {
    struct tl_self *self = moving->roster->self;
    if (TL_SABOTAGED("generation")) {
        return;
    }
    const char *error = tl_storage_disown(moving->bootstrap->store);
    tl_self_stop(self,
                 "%s is out of date: this member has run at %s with another copy of its data "
                 "directory. %s%s. Delete it. To add a member here, start a node with an empty "
                 "directory and --join",
                 self->env->store_name, address,
                 error == NULL ? "From now on this one counts as a copy" : "Marking it failed: ",
                 error == NULL ? "" : error);
}

/* Whether another directory has spoken under this node's id since the two parted. Until a node has
 * arrived, the others may well know it at its former address. */
static bool is_superseded_by(const struct tl_self *self, const struct tl_location *report) {
    uint64_t own = generation_of(self, self->id);
    if (self->arriving) {
        return report->generation > own ||
               tl_generation_moves(report->generation) > tl_generation_moves(own);
    }
    return report->generation > own ||
           (report->generation == own && own != 0 && strcmp(report->address, self->address) != 0);
}

static void learn(struct tl_moving *moving, const struct tl_location *report) {
    struct tl_self *self = moving->roster->self;
    if (report->id == self->id) {
        if (is_superseded_by(self, report)) {
            yield_to(moving, report->address);
        }
    } else if (report->generation > generation_of(self, report->id) && !self->stopped) {
        const char *known = tl_io_address(moving->roster->io, report->id);
        if (known != NULL && strcmp(known, report->address) != 0) {
            tl_log(TL_LOG_INFO, "%s: the member at %s has moved to %s", self->address, known,
                   report->address);
        }
        store(moving, *report);
    }
}

/* Returns whether the sender is where this node has it. */
static bool read_introduction(struct tl_moving *moving, const struct tl_message *message) {
    struct tl_self *self = moving->roster->self;
    struct tl_configuration alone;
    tl_message_configuration(message, &alone);
    struct tl_location sender =
        tl_location_of(message->from, message->generation, alone.members[0].address);
    if (sender.id == self->id) {
        /* Any other may be its own: from before it moved, or to a question that came back to it. */
        if (moving->question != 0 && message->introduction.answer == moving->question &&
            strcmp(sender.address, self->address) != 0) {
            yield_to(moving, sender.address);
        }
        return false;
    }
    struct tl_locations reports;
    tl_message_locations(message, &reports);
    learn(moving, &sender);
    for (size_t i = 0; i < reports.count; i++) {
        learn(moving, &reports.nodes[i]);
    }
    const struct tl_location *known = tl_locations_find(&self->locations, sender.id);
    bool current = known == NULL || (known->generation == sender.generation &&
                                     strcmp(known->address, sender.address) == 0);
    const struct tl_location *own = tl_locations_find(&reports, self->id);
    /* Only this was surely sent to the present address: the former may lead here too. */
    moving->is_reached |= message->to == self->id && own != NULL && !self->arriving &&
                          own->generation == generation_of(self, self->id);
    /* An original is to learn of its copy, and a sender that would not hear this node, of this. */
    if ((!current || (own != NULL && own->generation < generation_of(self, self->id))) &&
        message->introduction.answer == 0) {
        tl_roster_introduce(moving->roster, sender.address,
                            (struct tl_message){.introduction.answer = TL_ANY_QUESTION});
    }
    return current;
}

bool tl_moving_receive(struct tl_moving *moving, const struct tl_message *message) {
    struct tl_self *self = moving->roster->self;
    bool current = message->kind == TL_MESSAGE_INTRODUCTION
                       ? read_introduction(moving, message)
                       : message->generation == generation_of(self, message->from) ||
                             TL_SABOTAGED("generation");
    moving->has_heard |= current && message->cluster_id != 0 && !self->arriving;
    return current && !self->arriving && !self->stopped;
}

const char *tl_moving_waiting(const struct tl_moving *moving) {
    const struct tl_self *self = moving->roster->self;
    bool overdue = moving->next_advice_ns == TL_NEVER && !moving->is_reached && !self->retired;
    bool lost = has_moved(self) && (!moving->has_heard || overdue) &&
                tl_io_state(moving->roster->io).role != TL_ROLE_LEADER &&
                tl_io_state(moving->roster->io).members != 1;
    return self->arriving || lost ? moving->waiting.message : NULL;
}
