#include "cli/connect.h"
#include "cli/output.h"

enum { ANSWER_TIMEOUT_MS = 2000 };

enum { ADDRESS, ROLE, LEADER, TERM, APPLIED, SNAPSHOT, CLOCK_LEAD, WAITING, COLUMNS };

static const char *const columns[COLUMNS] = {
    "address",       "role",           "leader",        "term",
    "applied_index", "snapshot_index", "clock_lead_ms", "waiting",
};

/* The answer, or NULL and tl_last_error(). */
static struct tl_result *ask(const char *address) {
    struct tl_result *result;
    tl_status(address, TL_CALL_OPTIONS(.timeout_ms = ANSWER_TIMEOUT_MS), &result);
    return result;
}

static struct tl_datum text(struct tl_arena *arena, const char *value) {
    if (value == NULL) {
        return (struct tl_datum){.type = TL_DATUM_NIL};
    }
    struct tl_str copy = tl_arena_copy(arena, tl_str_of(value));
    return (struct tl_datum){.type = TL_DATUM_TEXT, .text = copy.data, .text_size = copy.size};
}

static struct tl_datum integer(int64_t value) {
    return (struct tl_datum){.type = TL_DATUM_INT, .integer = value};
}

static void fill_row(struct tl_datum *row, const char *address, const struct tl_result *answer,
                     struct tl_arena *arena) {
    row[ADDRESS] = text(arena, address);
    if (answer == NULL) {
        row[ROLE] = text(arena, "unreachable");
        return;
    }
    const struct tl_member_status *status = answer->status;
    row[ROLE] = text(arena, status->role);
    row[LEADER] = text(arena, status->leader);
    row[TERM] = integer(status->term);
    row[APPLIED] = integer(status->applied_index);
    row[SNAPSHOT] = integer(status->snapshot_index);
    if (status->has_clock_lead) {
        row[CLOCK_LEAD] = integer(status->clock_lead_ms);
    }
    row[WAITING] = text(arena, status->waiting);
}

static void print_members(const struct tl_result *first, unsigned format, struct tl_arena *arena) {
    const struct tl_member_status *known = first->status;
    const char *const *members = known->member_count > 0 ? known->members : &known->address;
    size_t count = known->member_count > 0 ? known->member_count : 1;
    struct tl_datum *values = tl_arena_alloc(arena, count * COLUMNS, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        bool asked = strcmp(members[i], known->address) == 0;
        struct tl_result *answer = asked ? NULL : ask(members[i]);
        fill_row(&values[i * COLUMNS], members[i], asked ? first : answer, arena);
        tl_result_free(answer);
    }
    struct tl_output output = {.format = format};
    tl_output_rows(&output, &(struct tl_rowset){.column_count = COLUMNS,
                                                .columns = columns,
                                                .row_count = count,
                                                .values = values});
    tl_output_free(&output);
}

static int show_status(struct tl_addresses seeds, unsigned format, struct tl_arena *arena) {
    if (seeds.count == 0) {
        return tl_cli_fail("status", TL_EXIT_USAGE, "--connect is empty: give HOST:PORT");
    }
    const char *reasons = "";
    for (size_t i = 0; i < seeds.count; i++) {
        struct tl_result *first = ask(seeds.items[i]);
        if (first != NULL) {
            print_members(first, format, arena);
            tl_result_free(first);
            return TL_EXIT_DONE;
        }
        const struct tl_error *error = tl_last_error();
        if (error->code == TL_ERR_INVALID_ARGUMENT) {
            return tl_cli_fail("status", TL_EXIT_USAGE, "%s", error->message);
        }
        reasons = tl_arena_printf(arena, "%s%s%s", reasons, i > 0 ? "; " : "", error->message).data;
    }
    return tl_cli_fail(
        "status", TL_EXIT_UNREACHED,
        "no node answered (%s): check --connect, and that `tideline serve` is running", reasons);
}

int tl_cli_status(int argc, char **argv) {
    const char *addresses;
    unsigned format = TL_FORMAT_TABLE;
    const struct tl_flag flags[] = {tl_flag_connect(&addresses), tl_flag_format(&format)};
    const struct tl_usage usage = {
        "status", "Shows what each member says of itself. Any one node's address finds them all.",
        .flags = flags, .flag_count = TL_COUNT(flags)};
    int status;
    if (!tl_flags_parse(&usage, argc, argv, &status)) {
        return status;
    }
    struct tl_arena arena = {0};
    status = show_status(tl_addresses_split(addresses, &arena), format, &arena);
    tl_arena_free(&arena);
    return status;
}
