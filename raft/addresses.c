#include "raft/addresses.h"

static size_t find(const struct tl_address_book *book, uint64_t id) {
    size_t place = 0;
    while (place < TL_COUNT(book->introduced) && book->introduced[place].id != id) {
        place++;
    }
    return place;
}

void tl_address_note(struct tl_address_book *book, const struct tl_member *node) {
    size_t place = find(book, node->id);
    if (place == TL_COUNT(book->introduced)) {
        place = book->introductions++ % TL_COUNT(book->introduced);
    }
    book->introduced[place] = *node;
}

/* A node's own word comes first, because a cluster of one may have moved before it grew. */
const char *tl_address_of(const struct tl_address_book *book, const struct raft *raft,
                          uint64_t id) {
    size_t place = find(book, id);
    if (id != 0 && place < TL_COUNT(book->introduced)) {
        return book->introduced[place].address;
    }
    const struct raft_server *member = tl_library_member(raft, id);
    if (member != NULL) {
        return member->address;
    }
    place = tl_roster_find_id(book->founders, id);
    return place < book->founders->count ? book->founders->members[place].address : NULL;
}
