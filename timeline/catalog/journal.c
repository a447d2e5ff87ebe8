#include "timeline/catalog/journal.h"

#include "base/codec.h"
#include "timeline/catalog/image.h"

void tl_journal_init(struct tl_journal *journal, uint32_t slot_count) {
    *journal = (struct tl_journal){.open = 1, .slot_count = slot_count};
}

void tl_journal_free(struct tl_journal *journal) {
    tl_buf_free(&journal->changed);
    tl_buf_free(&journal->emptied);
    tl_buf_free(&journal->vacant);
}

void tl_journal_add_vacant(struct tl_journal *journal, uint32_t slot) {
    tl_buf_append(&journal->vacant, &slot, sizeof slot);
}

static uint32_t take_slot(struct tl_journal *journal) {
    uint32_t slot;
    if (journal->vacant.size == 0) {
        return journal->slot_count++;
    }
    tl_buf_take(&journal->vacant, &slot, sizeof slot);
    return slot;
}

static struct tl_row **changed_rows(const struct tl_journal *journal) {
    return (struct tl_row **)(void *)journal->changed.data;
}

static size_t changed_count(const struct tl_journal *journal) {
    return journal->changed.size / sizeof(struct tl_row *);
}

void tl_journal_renew(struct tl_journal *journal, struct tl_row *row) {
    if (row->batch != journal->open) {
        row->batch = journal->open;
        size_t position = changed_count(journal);
        row->in_batch = position & ((1U << TL_BATCH_ROW_BITS) - 1);
        TL_ASSERT(row->in_batch == position);
        tl_buf_append(&journal->changed, &row, sizeof row);
    }
}

void tl_journal_write(struct tl_journal *journal, struct tl_row *row) {
    tl_journal_renew(journal, row);
    journal->needs = journal->open;
}

void tl_journal_delete(struct tl_journal *journal, struct tl_row *row) {
    tl_journal_write(journal, row);
    changed_rows(journal)[row->in_batch] = NULL;
    /* Replies may wait for this batch, so even a row that was never sealed leaves a mark in it. */
    uint32_t slot = row->place > 0 ? row->place - 1 : take_slot(journal);
    tl_put_uint(&journal->emptied, slot);
    tl_put_bytes(&journal->emptied, TL_STR(""));
    tl_journal_add_vacant(journal, slot);
}

void tl_journal_seal(struct tl_journal *journal, void (*encode)(struct tl_row *, struct tl_buf *),
                     struct tl_buf *entry) {
    tl_put_uint(entry, TL_IMAGE_FORMAT);
    tl_buf_append(entry, journal->emptied.data, journal->emptied.size);
    tl_buf_consume(&journal->emptied, journal->emptied.size);

    struct tl_buf bytes = {0};
    for (size_t i = 0; i < changed_count(journal); i++) {
        struct tl_row *row = changed_rows(journal)[i];
        if (row == NULL) {
            continue;
        }
        if (row->place == 0) {
            row->place = take_slot(journal) + 1;
        }
        bytes.size = 0;
        encode(row, &bytes);
        tl_put_uint(entry, row->place - 1);
        tl_put_bytes(entry, tl_buf_str(&bytes));
        if (row->kind == TL_ROW_HISTORY) {
            tl_put_uint(entry, row->place - 1);
            tl_put_bytes(entry, TL_STR(""));
            tl_journal_add_vacant(journal, row->place - 1);
            row->place = 0;
        }
    }
    tl_buf_free(&bytes);
    tl_buf_consume(&journal->changed, journal->changed.size);
    journal->open++;
}
