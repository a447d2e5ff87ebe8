/* The calls of raft/adapter/io.h that read and change the library's configuration. */
#include "raft/adapter/io_private.h"

static struct tl_io_member describe(const struct tl_io *io, const struct raft_server *member) {
    return (struct tl_io_member){member->id, member->role, member->address,
                                 tl_library_match_index(&io->raft, member->id)};
}

struct tl_io_member tl_io_member(const struct tl_io *io, size_t place) {
    return describe(io, &io->raft.configuration.servers[place]);
}

struct tl_io_member tl_io_find(const struct tl_io *io, uint64_t id) {
    const struct raft_server *member = tl_library_member(&io->raft, id);
    return member != NULL ? describe(io, member) : (struct tl_io_member){0};
}

struct tl_io_member tl_io_find_address(const struct tl_io *io, const char *address) {
    for (size_t i = 0; i < tl_library_members(&io->raft); i++) {
        if (strcmp(io->raft.configuration.servers[i].address, address) == 0) {
            return tl_io_member(io, i);
        }
    }
    return (struct tl_io_member){0};
}

void tl_io_configuration(const struct tl_io *io, struct tl_configuration *conf) {
    tl_library_configuration(&io->raft, conf);
}

const char *tl_io_address(const struct tl_io *io, uint64_t id) {
    const struct raft_server *member = tl_library_member(&io->raft, id);
    return tl_self_address_of(io->self, id, member != NULL ? member->address : NULL);
}

static bool invite(const struct tl_self *self, struct tl_configuration *conf, const char *address) {
    /* A data directory's id is odd. */
    uint64_t id = (self->env->random(self->env) | 2) & ~UINT64_C(1);
    return tl_configuration_add(conf, id, TL_MEMBER_INVITED, tl_str_of(address));
}

/* One entry removes the invitation or the former member and admits the node, so no change of leader
 * comes between. */
static bool admit(struct tl_configuration *conf, const struct tl_member *node, uint64_t former,
                  bool replaces) {
    size_t place = tl_configuration_find_id(conf, former);
    if (place == conf->count || tl_configuration_find_id(conf, node->id) < conf->count ||
        (conf->members[place].role != TL_MEMBER_INVITED && !replaces)) {
        return false;
    }
    conf->members[place] = *node;
    conf->members[place].role = TL_MEMBER_LEARNER;
    return true;
}

static bool promote(struct tl_configuration *conf, uint64_t id) {
    size_t place = tl_configuration_find_id(conf, id);
    if (place == conf->count || conf->members[place].role != TL_MEMBER_LEARNER) {
        return false;
    }
    conf->members[place].role = TL_MEMBER_VOTER;
    return true;
}

static bool expel(struct tl_configuration *conf, uint64_t id) {
    size_t place = tl_configuration_find_id(conf, id);
    if (place == conf->count) {
        return false;
    }
    conf->count--;
    memmove(&conf->members[place], &conf->members[place + 1],
            (conf->count - place) * sizeof conf->members[0]);
    return true;
}

static void append_configuration(struct tl_io *io, const struct tl_configuration *conf) {
    size_t own = tl_configuration_find_id(conf, io->self->id);
    TL_ASSERT(own < conf->count && conf->members[own].role == TL_MEMBER_VOTER);
    struct tl_buf data = {0};
    tl_configuration_to_entry(&data, conf);
    struct raft_buffer shown = tl_configuration_guards_show(io, conf);
    tl_io_submit(io, TL_ENTRY_CONFIGURATION, tl_buf_str(&data),
                 (struct tl_str){shown.base, shown.len});
    raft_free(shown.base);
    tl_buf_free(&data);
    tl_io_settle(io);
}

bool tl_io_reconfigure(struct tl_io *io, enum tl_step_kind kind, const struct tl_member *member,
                       uint64_t former) {
    struct tl_configuration conf;
    tl_io_configuration(io, &conf);
    bool taken = kind == TL_STEP_INVITE    ? invite(io->self, &conf, member->address)
                 : kind == TL_STEP_ADMIT   ? admit(&conf, member, former, false)
                 : kind == TL_STEP_REPLACE ? admit(&conf, member, former, true)
                 : kind == TL_STEP_PROMOTE ? promote(&conf, member->id)
                                           : expel(&conf, member->id);
    if (taken) {
        append_configuration(io, &conf);
    }
    return taken;
}
