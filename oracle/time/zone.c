#include "oracle/time/zone.h"

#include "base/mem.h"

#define DAMAGED "its file is damaged"

enum { HEADER_SIZE = 44, TYPE_SIZE = 6, TYPES_MAX = 256 };

struct transition {
    int64_t utc_s;
    int offset_s;
};

struct tl_zone_data {
    bool has_rule;
    struct tl_zone_rule rule;
    int first_offset_s;
    size_t offset_count;
    int offsets_s[TYPES_MAX + 2]; /* each that it ever has, once */
    size_t transition_count;
    struct transition transitions[];
};

struct block {
    bool has_successor; /* the file's version is 2 or later */
    size_t time_size;
    size_t leap_count;
    struct tl_str times, type_indexes, types;
};

/* Big-endian and signed. */
static int64_t number_at(const char *bytes, size_t size) {
    uint64_t value = (uint8_t)bytes[0] > INT8_MAX ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++) {
        value = value << 8 | (uint8_t)bytes[i];
    }
    return (int64_t)value;
}

static bool take_block(struct tl_str *rest, size_t time_size, struct block *block) {
    enum { UT_FLAGS, STANDARD_FLAGS, LEAPS, TIMES, TYPES, CHARACTERS, COUNTS };
    if (rest->size < HEADER_SIZE || memcmp(rest->data, "TZif", 4) != 0) {
        return false;
    }
    const char *header = tl_take(rest, HEADER_SIZE).data;
    uint64_t counts[COUNTS];
    for (size_t i = 0; i < COUNTS; i++) {
        counts[i] = (uint32_t)number_at(header + HEADER_SIZE - 4 * (COUNTS - i), 4);
    }
    uint64_t unused = counts[CHARACTERS] + counts[LEAPS] * (time_size + 4) +
                      counts[STANDARD_FLAGS] + counts[UT_FLAGS];
    if (counts[TYPES] == 0 || counts[TYPES] > TYPES_MAX ||
        counts[TIMES] * (time_size + 1) + counts[TYPES] * TYPE_SIZE + unused > rest->size) {
        return false;
    }
    *block = (struct block){
        .has_successor = header[4] != '\0', .time_size = time_size, .leap_count = counts[LEAPS]};
    block->times = tl_take(rest, counts[TIMES] * time_size);
    block->type_indexes = tl_take(rest, counts[TIMES]);
    block->types = tl_take(rest, counts[TYPES] * TYPE_SIZE);
    tl_take(rest, unused);
    return true;
}

static void note_offset(struct tl_zone_data *data, int offset_s) {
    for (size_t i = 0; i < data->offset_count; i++) {
        if (data->offsets_s[i] == offset_s) {
            return;
        }
    }
    data->offsets_s[data->offset_count++] = offset_s;
}

static bool read_type(struct tl_zone_data *data, struct tl_str types, size_t index, int *offset_s) {
    if (index * TYPE_SIZE >= types.size) {
        return false;
    }
    *offset_s = (int)number_at(types.data + index * TYPE_SIZE, 4);
    note_offset(data, *offset_s);
    return *offset_s >= -TL_OFFSET_MAX_S && *offset_s <= TL_OFFSET_MAX_S;
}

static bool read_transitions(struct tl_zone_data *data, const struct block *block) {
    data->transition_count = block->type_indexes.size;
    for (size_t i = 0; i < data->transition_count; i++) {
        struct transition *transition = &data->transitions[i];
        transition->utc_s = number_at(block->times.data + i * block->time_size, block->time_size);
        if ((i > 0 && transition->utc_s <= transition[-1].utc_s) ||
            !read_type(data, block->types, (uint8_t)block->type_indexes.data[i],
                       &transition->offset_s)) {
            return false;
        }
    }
    return read_type(data, block->types, 0, &data->first_offset_s);
}

/* A line between two newlines, which may be empty. Later versions may add more after it. */
static bool read_footer(struct tl_zone_data *data, struct tl_str rest) {
    const char *end = tl_take_one(&rest, "\n") ? memchr(rest.data, '\n', rest.size) : NULL;
    if (end == NULL || end == rest.data) {
        return end != NULL;
    }
    data->has_rule = tl_zone_rule_parse(tl_take(&rest, (size_t)(end - rest.data)), &data->rule);
    note_offset(data, data->rule.standard_s);
    note_offset(data, data->rule.summer_s);
    return data->has_rule;
}

const char *tl_zone_decode(struct tl_str bytes, struct tl_zone_data **data) {
    struct block block;
    if (!take_block(&bytes, 4, &block)) {
        return "its file is damaged, or is not TZif data";
    }
    bool is_wide = block.has_successor;
    if (is_wide && !take_block(&bytes, 8, &block)) {
        return DAMAGED;
    }
    if (block.leap_count > 0) {
        return "it counts leap seconds, which timestamps leave out";
    }
    struct tl_zone_data *made =
        tl_alloc(1, sizeof *made + block.type_indexes.size * sizeof(struct transition));
    if (!read_transitions(made, &block) || (is_wide && !read_footer(made, bytes))) {
        free(made);
        return DAMAGED;
    }
    *data = made;
    return NULL;
}

int tl_zone_offset_s(const struct tl_zone_data *data, tl_wide utc_s) {
    size_t passed = 0;
    size_t ahead = data->transition_count;
    while (passed < ahead) {
        size_t middle = passed + (ahead - passed) / 2;
        if (data->transitions[middle].utc_s <= utc_s) {
            passed = middle + 1;
        } else {
            ahead = middle;
        }
    }
    if (passed == data->transition_count && data->has_rule) {
        return tl_zone_rule_offset_s(&data->rule, utc_s);
    }
    return passed == 0 ? data->first_offset_s : data->transitions[passed - 1].offset_s;
}

struct tl_zone_readings tl_zone_readings(const struct tl_zone_data *data, tl_wide local_s) {
    struct tl_zone_readings readings = {0, -TL_OFFSET_MAX_S, TL_OFFSET_MAX_S};
    for (size_t i = 0; i < data->offset_count; i++) {
        int offset_s = data->offsets_s[i];
        if (tl_zone_offset_s(data, local_s - offset_s) == offset_s) {
            readings.count++;
            readings.first_s = offset_s > readings.first_s ? offset_s : readings.first_s;
            readings.last_s = offset_s < readings.last_s ? offset_s : readings.last_s;
        }
    }
    return readings;
}
