#include "base/auth/saslprep.h"

#include <stringprep.h>

/* NFKC makes at most this many characters of one. */
enum { EXPANSION_MAX = 18, UTF8_CHAR_SIZE_MAX = 6 };

/* stringprep_profile() starts again for every 50 bytes of growth, which can take seconds. So this
 * gives the library all the room at once. */
struct tl_str tl_saslprep(struct tl_arena *arena, struct tl_str password) {
    if (!tl_utf8_valid(password)) {
        return password;
    }
    size_t room = password.size * EXPANSION_MAX + 1;
    uint32_t *characters = tl_arena_alloc(arena, room, sizeof *characters);
    size_t count = 0;
    for (struct tl_str rest = password; rest.size > 0;
         rest = tl_str_after(rest, tl_utf8_char_size(rest))) {
        characters[count] = stringprep_utf8_to_unichar(rest.data);
        if (characters[count++] == 0) {
            return password; /* prohibited, but the library would take it for the end */
        }
    }
    if (stringprep_4i(characters, &count, room, STRINGPREP_NO_UNASSIGNED, stringprep_saslprep) !=
            STRINGPREP_OK ||
        count == 0) {
        return password;
    }
    char *prepared = tl_arena_alloc(arena, count, UTF8_CHAR_SIZE_MAX);
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        size += (size_t)stringprep_unichar_to_utf8(characters[i], prepared + size);
    }
    return (struct tl_str){prepared, size};
}
