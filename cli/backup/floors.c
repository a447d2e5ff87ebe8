#include "cli/backup/floors.h"

#include "cli/small_file.h"

enum { FILE_KIB_MAX = 64 * 1024 };

static bool starts_with_quote(struct tl_str text) {
    return text.size > 0 && (text.data[0] == '"' || text.data[0] == '\'');
}

static struct tl_str unwrap(struct tl_str text) {
    text = tl_text_trim(text);
    bool quoted =
        text.size > 1 && starts_with_quote(text) && text.data[text.size - 1] == *text.data;
    return quoted ? (struct tl_str){text.data + 1, text.size - 2} : text;
}

/* Only a name can hold a # or a ;, so only its quotes matter. */
static struct tl_str without_comment(struct tl_str line) {
    line = tl_text_trim(line);
    const char *closing =
        starts_with_quote(line) ? memchr(line.data + 1, line.data[0], line.size - 1) : NULL;
    line.size = tl_comment_start(line, closing != NULL ? (size_t)(closing - line.data) : 0);
    return tl_text_trim(line);
}

/* A name may hold "=", and a timestamp cannot. */
static void add(struct tl_floors *floors, struct tl_str text, size_t line) {
    struct tl_arena *arena = &floors->arena;
    const char *sign = memrchr(text.data, '=', text.size);
    if (sign != NULL) {
        size_t name_size = (size_t)(sign - text.data);
        struct tl_str name = unwrap((struct tl_str){text.data, name_size});
        struct tl_str time = unwrap(tl_str_after(text, name_size + 1));
        text = tl_arena_printf(arena, "%.*s=%.*s", (int)name.size, name.data, (int)time.size,
                               time.data);
    }
    floors->items = tl_arena_grow(arena, floors->items, floors->count, sizeof *floors->items);
    floors->lines = tl_arena_grow(arena, floors->lines, floors->count, sizeof *floors->lines);
    floors->items[floors->count] = tl_arena_copy(arena, text).data;
    floors->lines[floors->count++] = line;
}

void tl_floors_add_flag(struct tl_floors *floors, const char *text) {
    add(floors, tl_str_of(text), 0);
}

bool tl_floors_add_file(struct tl_floors *floors, const char *path, struct tl_fault *fault) {
    char *rest;
    if (!tl_text_file_read(path, "floors file", FILE_KIB_MAX, &floors->arena, &rest, fault)) {
        return false;
    }
    for (size_t line = 1; rest != NULL; line++) {
        struct tl_str text = without_comment(tl_str_of(strsep(&rest, "\n")));
        if (text.size > 0) {
            add(floors, text, line);
        }
    }
    return true;
}
