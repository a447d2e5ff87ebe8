/* The cluster's members, as an operator sees and changes them. */
#include "node/backend.h"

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
    if (member == NULL) {
        return TL_FAIL(command->fault, UNKNOWN_OBJECT,
                       "\"%.*s\" is not a member: spell the address as SHOW MEMBERS does",
                       TL_SHOWN(request->name));
    }
    if (request->ticket.kind == TL_REQUEST_DROP_MEMBER) {
        return tl_replica_remove(node->replica, member->address, command->fault) &&
               (!member->leads || tl_handover_begin(node, NULL, command->fault));
    }
    if (member->leads) {
        command->notice = "it leads already";
        return true;
    }
    return transfer(node, member->address, command->fault);
}
