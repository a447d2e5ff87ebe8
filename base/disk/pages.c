#include "base/disk/pages.h"

#include <endian.h>
#include <lmdb.h>
#include <stdint.h>

enum { META_PAGES = 2, DEPTH_MAX = 32, TABLE_FLAGS = 0x7F };
enum { FREE_TABLE, MAIN_TABLE, TABLES };
enum { BRANCH_PAGE = 1, LEAF_PAGE = 2, OVERFLOW_PAGE = 4 };
enum { NODE_OVERFLOWS = 1 };

/* These four are laid out as in the file. */

struct page {
    size_t number;
    uint16_t unused;
    uint16_t kind;
    union {
        struct {
            uint16_t lower; /* the end of the nodes' offsets, which follow this head */
            uint16_t upper; /* the start of the nodes */
        };
        uint32_t span; /* of an overflow, in pages */
    };
};

struct node {
    uint32_t size;  /* of the value; in a branch, the low half of the child's number */
    uint16_t flags; /* in a branch, the rest of that number */
    uint16_t key_size;
};

struct table {
    uint32_t page_size; /* in the free table only */
    uint16_t flags;
    uint16_t depth;
    size_t branches, leaves, overflows, records;
    size_t root;
};

struct meta {
    struct page head;
    uint32_t magic, version;
    size_t address, map_size;
    struct table tables[TABLES];
    size_t last_page;
    size_t commit;
};

struct walk {
    struct tl_str file;
    struct meta meta;
    size_t page_size;
    bool *claimed; /* by page */

    /* Of the table in hand. */
    bool lists_free_pages;
    uint64_t least_key;
    size_t records;
};

static size_t word_at(const char *bytes) {
    size_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* No page may have two uses. */
static bool claim(struct walk *walk, size_t number) {
    if (number < META_PAGES || number > walk->meta.last_page || walk->claimed[number]) {
        return false;
    }
    walk->claimed[number] = true;
    return true;
}

/* Returns its bytes, or NULL. */
static const char *claim_page(struct walk *walk, size_t number, unsigned kind, struct page *head) {
    if (!claim(walk, number)) {
        return NULL;
    }
    const char *bytes = walk->file.data + number * walk->page_size;
    memcpy(head, bytes, sizeof *head);
    return head->number == number && head->kind == kind ? bytes : NULL;
}

/* Returns the value, or NULL. */
static const char *claim_overflow(struct walk *walk, size_t number, size_t size) {
    struct page head;
    const char *bytes = claim_page(walk, number, OVERFLOW_PAGE, &head);
    bool sound = bytes != NULL && sizeof head + size <= head.span * walk->page_size;
    for (size_t i = 1; sound && i < head.span; i++) {
        sound = claim(walk, number + i);
        if (sound) {
            /* A page that the disk cannot read must fault now, in the trial. */
            (void)*(const volatile char *)&bytes[i * walk->page_size];
        }
    }
    return sound ? bytes + sizeof head : NULL;
}

/* A count, then that many page numbers, the highest first. */
static bool claim_free_pages(struct walk *walk, struct tl_str list) {
    size_t words = list.size / sizeof(size_t);
    bool sound = words > 0 && word_at(list.data) < words;
    size_t above = SIZE_MAX;
    for (size_t i = 1; sound && i <= word_at(list.data); i++) {
        size_t number = word_at(list.data + i * sizeof(size_t));
        sound = number < above && claim(walk, number);
        above = number;
    }
    return sound;
}

/* Keys rise, and a branch's key is at most the first beneath it. The free table's are commits. */
static bool check_key(struct walk *walk, struct tl_str bytes, bool in_leaf) {
    uint64_t key;
    if (bytes.size != (walk->lists_free_pages ? sizeof(size_t) : sizeof key)) {
        return false;
    }
    if (walk->lists_free_pages) {
        key = word_at(bytes.data);
    } else {
        memcpy(&key, bytes.data, sizeof key);
        key = be64toh(key);
    }
    bool sound = key >= walk->least_key && (!walk->lists_free_pages || key <= walk->meta.commit);
    walk->least_key = key + (in_leaf && key < UINT64_MAX);
    return sound;
}

static bool check_record(struct walk *walk, struct node node, const char *key) {
    const char *value = key + node.key_size;
    if (node.flags == NODE_OVERFLOWS) {
        value = claim_overflow(walk, word_at(value), node.size);
    }
    walk->records++;
    return node.flags <= NODE_OVERFLOWS && value != NULL &&
           check_key(walk, (struct tl_str){key, node.key_size}, true) &&
           (!walk->lists_free_pages || claim_free_pages(walk, (struct tl_str){value, node.size}));
}

static size_t node_bytes(struct node node, bool in_leaf) {
    size_t size = sizeof node + node.key_size;
    if (in_leaf) {
        size += node.flags == NODE_OVERFLOWS ? sizeof(size_t) : node.size;
    }
    return size + size % 2;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most DEPTH_MAX deep */
static bool check_tree(struct walk *walk, size_t number, unsigned depth) {
    bool is_leaf = depth == 1;
    struct page head;
    const char *bytes = claim_page(walk, number, is_leaf ? LEAF_PAGE : BRANCH_PAGE, &head);
    if (bytes == NULL || head.lower <= sizeof head || head.lower % 2 != 0 ||
        head.lower > head.upper || head.upper > walk->page_size) {
        return false;
    }
    size_t filled = 0;
    for (size_t at = sizeof head; at < head.lower; at += sizeof(uint16_t)) {
        uint16_t offset;
        struct node node;
        memcpy(&offset, bytes + at, sizeof offset);
        if (offset < head.upper || offset + sizeof node > walk->page_size) {
            return false;
        }
        memcpy(&node, bytes + offset, sizeof node);
        if (offset + node_bytes(node, is_leaf) > walk->page_size) {
            return false;
        }
        filled += node_bytes(node, is_leaf);
        struct tl_str key = {bytes + offset + sizeof node, node.key_size};
        size_t child = (size_t)((uint64_t)node.flags << 32 | node.size);
        /* A branch's first key means nothing. */
        bool sound = is_leaf ? check_record(walk, node, key.data)
                             : (at == sizeof head || check_key(walk, key, false)) &&
                                   check_tree(walk, child, depth - 1);
        if (!sound) {
            return false;
        }
    }
    return head.upper + filled == walk->page_size;
}

static bool check_table(struct walk *walk, size_t which) {
    const struct table *table = &walk->meta.tables[which];
    walk->lists_free_pages = which == FREE_TABLE;
    walk->least_key = 0;
    walk->records = 0;
    bool sound = table->depth == 0
                     ? table->root == SIZE_MAX
                     : table->depth <= DEPTH_MAX && check_tree(walk, table->root, table->depth);
    return sound && walk->records == table->records &&
           (table->flags & TABLE_FLAGS) == (walk->lists_free_pages ? MDB_INTEGERKEY : 0);
}

/* The two take turns, and LMDB starts from the one with the later commit. */
static bool read_meta(struct walk *walk) {
    struct meta metas[META_PAGES];
    memcpy(&metas[0], walk->file.data, sizeof metas[0]);
    walk->page_size = metas[0].tables[FREE_TABLE].page_size;
    if (walk->page_size < sizeof metas[0] || walk->page_size > walk->file.size / META_PAGES) {
        return false;
    }
    memcpy(&metas[1], walk->file.data + walk->page_size, sizeof metas[1]);
    size_t newest = metas[1].commit > metas[0].commit;
    walk->meta = metas[newest];
    return walk->meta.commit % META_PAGES == newest &&
           walk->meta.tables[FREE_TABLE].page_size == walk->page_size &&
           walk->meta.last_page >= META_PAGES - 1 &&
           walk->meta.last_page < walk->file.size / walk->page_size;
}

size_t tl_pages_count_max(size_t file_size) {
    return file_size / sizeof(struct meta);
}

bool tl_pages_are_sound(struct tl_str file, bool *claimed) {
    struct walk walk = {.file = file};
    walk.claimed = claimed;
    return file.size >= sizeof walk.meta && read_meta(&walk) && check_table(&walk, FREE_TABLE) &&
           check_table(&walk, MAIN_TABLE);
}
