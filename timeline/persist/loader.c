#include "timeline/persist/loader.h"

#include "timeline/catalog/reclock_map.h"
#include "timeline/persist/rows.h"

/* Inputs may be in any slot, so they are linked after all the kinds of row. */
enum { INPUTS = TL_ROW_KINDS, STAGES };

struct tl_loader {
    const struct tl_image *image;
    uint32_t sorted;             /* slots */
    struct tl_buf slots[STAGES]; /* still to load, as uint32_t */
    size_t stage;
};

struct tl_loader *tl_loader_new(const struct tl_image *image) {
    struct tl_loader *loader = TL_NEW(struct tl_loader);
    loader->image = image;
    return loader;
}

void tl_loader_free(struct tl_loader *loader) {
    for (size_t stage = 0; loader != NULL && stage < STAGES; stage++) {
        tl_buf_free(&loader->slots[stage]);
    }
    free(loader);
}

static bool sort_next(struct tl_loader *loader, struct tl_engine *engine) {
    uint32_t slot = loader->sorted++;
    struct tl_reader in = {.rest = tl_image_row(loader->image, slot)};
    if (in.rest.size == 0) {
        tl_journal_add_vacant(&engine->journal, slot);
        return true;
    }
    uint64_t kind = tl_get_bounded(&in, TL_ROW_KINDS - 1);
    if (kind != TL_ROW_HISTORY) {
        tl_buf_append(&loader->slots[kind], &slot, sizeof slot);
    }
    return kind != 0;
}

static bool load_next(struct tl_loader *loader, struct tl_engine *engine) {
    uint32_t slot;
    tl_buf_take(&loader->slots[loader->stage], &slot, sizeof slot);
    struct tl_reader in = {.rest = tl_image_row(loader->image, slot)};
    enum tl_row_kind kind = (enum tl_row_kind)tl_get_uint(&in);
    if (kind == TL_ROW_COLLECTION && loader->stage != INPUTS && tl_row_has_inputs(engine, in)) {
        tl_buf_append(&loader->slots[INPUTS], &slot, sizeof slot);
    }
    struct tl_row *row =
        loader->stage == INPUTS ? tl_row_load_inputs(engine, &in) : tl_row_load(engine, kind, &in);
    tl_arena_reset(&engine->arena);
    if (row == NULL || !tl_reader_done(&in)) {
        return false;
    }
    row->place = slot + 1;
    return true;
}

enum tl_loading tl_loader_step(struct tl_loader *loader, struct tl_engine *engine, size_t rows) {
    while (loader->stage < STAGES) {
        bool sorting = loader->sorted < loader->image->count;
        if (!sorting && loader->slots[loader->stage].size == 0) {
            loader->stage++;
        } else if (rows-- == 0) {
            return TL_LOADING;
        } else if (!(sorting ? sort_next : load_next)(loader, engine)) {
            return TL_UNREADABLE;
        }
    }
    return tl_reclock_maps_sort(engine) ? TL_LOADED : TL_UNREADABLE;
}
