/* The cluster's members, as an operator sees and changes them. */
#include <inttypes.h>

#include "node/backend.h"
#include "raft/core/member_name.h"

static const char *role_of(const struct tl_member_state *member) {
    if (member->votes) {
        return member->leads ? "leader" : "follower";
    }
    return member->invited ? "invited" : "learner";
}

static void show(const struct tl_node *node, const struct tl_member_list *list,
                 struct tl_admin_command *command) {
    for (size_t i = 0; i < list->count; i++) {
        const struct tl_member_state *member = &list->members[i];
        if (tl_like(member->address, command->request->name)) {
            tl_table_text(command->table, member->address);
            tl_table_text(command->table, role_of(member));
            tl_table_bool(command->table, member->votes);
            tl_table_bool(command->table, member->reachable);
            tl_table_int_if(command->table, !member->invited, (int64_t)member->lag);
            tl_table_text(command->table, member->release[0] != '\0' ? member->release : NULL);
            uint32_t priority;
            bool known = tl_priority_of(node, member, &priority);
            tl_table_int_if(command->table, known, priority);
            tl_table_text(command->table,
                          tl_arena_format(command->table->arena, "%016" PRIx64, member->id));
        }
    }
    tl_table_sort(command->table);
}

static bool add(struct tl_node *node, const struct tl_member_state *member,
                struct tl_admin_command *command) {
    if (member == NULL || member->invited) {
        command->notice = "it becomes a member once it runs `tideline serve --join`";
    } else if (member->reachable) {
        command->notice = "it is a member already";
    } else {
        command->notice = "it is a member already, and is not reachable. If it has lost its data, "
                          "drop it first";
    }
    const char *address = tl_arena_copy(command->table->arena, command->request->name).data;
    return tl_replica_invite(node->replica, address, command->fault);
}

static bool transfer(struct tl_node *node, const char *address, struct tl_fault *fault) {
    if (!tl_handover_begin(node, address, fault)) {
        return false;
    }
    tl_priority_note_order(node);
    return true;
}

static bool fail_for_stranger(struct tl_admin_command *command) {
    return TL_FAIL(command->fault, UNKNOWN_OBJECT,
                   "\"%.*s\" is not a member: spell the address as SHOW MEMBERS does",
                   TL_SHOWN(command->request->name));
}

/* ADDRESS/ID means the member with that id, wherever it is by now. An address must be only one's.
 */
static bool drop(struct tl_node *node, const struct tl_member_list *list,
                 struct tl_admin_command *command) {
    struct tl_arena *arena = command->table->arena;
    const char *name = tl_arena_copy(arena, command->request->name).data;
    const struct tl_member_state *meant = NULL;
    const char *meant_name = NULL;
    for (size_t i = 0; i < list->count; i++) {
        const struct tl_member_state *member = &list->members[i];
        const char *id = tl_arena_format(arena, "%016" PRIx64, member->id);
        if (strlen(name) != command->request->name.size ||
            !tl_member_name_fits(name, member->address, id)) {
            continue;
        }
        struct tl_str address = tl_member_name_address(member->address, id);
        const char *full = tl_arena_format(arena, "%.*s/%s", (int)address.size, address.data, id);
        if (meant != NULL) {
            return TL_FAIL(command->fault, INVALID_ARGUMENT,
                           "%s is ambiguous: name %s, which is %sreachable, or %s, which is "
                           "%sreachable",
                           name, meant_name, meant->reachable ? "" : "not ", full,
                           member->reachable ? "" : "not ");
        }
        meant = member;
        meant_name = full;
    }
    if (meant == NULL) {
        return fail_for_stranger(command);
    }
    return tl_replica_remove_id(node->replica, meant->id, command->fault) &&
           (!meant->leads || tl_handover_begin(node, NULL, command->fault));
}

bool tl_members_run(struct tl_node *node, struct tl_admin_command *command) {
    const struct tl_request *request = command->request;
    struct tl_member_list list;
    tl_replica_members(node->replica, &list);
    if (request->ticket.kind == TL_REQUEST_SHOW) {
        show(node, &list, command);
        return true;
    }
    if (request->ticket.kind == TL_REQUEST_TRANSFER_LEADER && request->name.data == NULL) {
        return transfer(node, NULL, command->fault);
    }
    const struct tl_member_state *member = tl_member_list_find(&list, request->name);
    if (request->ticket.kind == TL_REQUEST_ADD_MEMBER) {
        return add(node, member, command);
    }
    if (request->ticket.kind == TL_REQUEST_DROP_MEMBER) {
        return drop(node, &list, command);
    }
    if (member == NULL) {
        return fail_for_stranger(command);
    }
    if (member->leads) {
        command->notice = "it leads already";
        return true;
    }
    return transfer(node, member->address, command->fault);
}
