/* A snapshot that is written in parts, while the image changes. */
#include <stdlib.h>

#include "base/codec.h"
#include "base/mem.h"
#include "timeline/catalog/image.h"
#include "unit.h"

/* Puts a row of up to 20 bytes, or none, in any slot or in a new one. */
static void change(struct tl_image *image, unsigned *seed) {
    char row[20];
    memset(row, 'a' + rand_r(seed) % 26, sizeof row);
    struct tl_buf entry = {0};
    tl_put_uint(&entry, TL_IMAGE_FORMAT);
    tl_put_uint(&entry,
                rand_r(seed) % 4 == 0 ? image->count : (uint32_t)rand_r(seed) % (image->count + 1));
    tl_put_bytes(&entry, (struct tl_str){row, (size_t)rand_r(seed) % sizeof row});
    assert_true(tl_image_apply(image, tl_buf_str(&entry)));
    tl_buf_free(&entry);
}

static void assert_restores(const struct tl_buf *snapshot, const struct tl_image *image) {
    struct tl_image restored = {0};
    assert_true(tl_image_apply(&restored, tl_buf_str(snapshot)));
    assert_int_equal(restored.count, image->count);
    for (uint32_t slot = 0; slot < image->count; slot++) {
        assert_true(tl_str_equal(tl_image_row(&restored, slot), tl_image_row(image, slot)));
    }
    tl_image_free(&restored);
}

TEST(the_parts_together_give_the_image_as_it_is_at_the_last) {
    struct tl_image image = {0};
    unsigned seed = 1;
    for (int round = 0; round < 300; round++) {
        struct tl_buf snapshot = {0};
        for (int parts = rand_r(&seed) % 12; parts >= 0; parts--) {
            for (int changes = rand_r(&seed) % 8; changes >= 0; changes--) {
                change(&image, &seed);
            }
            tl_image_write_part(&image, &image.draft, &snapshot,
                                parts > 0 ? (size_t)rand_r(&seed) % 4000 : SIZE_MAX);
        }
        assert_restores(&snapshot, &image);
        tl_buf_free(&snapshot);
    }
    tl_image_free(&image);
}

TEST(parts_keep_to_their_size_and_leave_nothing_for_the_last) {
    struct tl_image image = {0};
    struct tl_buf snapshot = {0};
    unsigned seed = 1;
    while (image.count < 1000) {
        change(&image, &seed);
    }
    while (tl_image_unwritten_bytes(&image, &image.draft) > 0) {
        size_t before = snapshot.size;
        change(&image, &seed);
        tl_image_write_part(&image, &image.draft, &snapshot, 100);
        assert_in_range(snapshot.size - before, 1, 125);
    }
    size_t before = snapshot.size;
    tl_image_write_part(&image, &image.draft, &snapshot, SIZE_MAX);
    assert_int_equal(snapshot.size, before);
    assert_restores(&snapshot, &image);
    tl_buf_free(&snapshot);
    tl_image_free(&image);
}

static void fill(struct tl_image *image, uint32_t first, uint32_t count, size_t size) {
    struct tl_buf entry = {0};
    char *row = memset(tl_alloc(size, 1), 'a', size);
    tl_put_uint(&entry, TL_IMAGE_FORMAT);
    for (uint32_t slot = first; slot < first + count; slot++) {
        tl_put_uint(&entry, slot);
        tl_put_bytes(&entry, (struct tl_str){row, size});
    }
    assert_true(tl_image_apply(image, tl_buf_str(&entry)));
    tl_buf_free(&entry);
    free(row);
}

/* Too high a figure keeps the snapshot from ever ending, and too low a one makes its end long. */
static void assert_estimates_the_rest(struct tl_image *image) {
    struct tl_buf part = {0};
    size_t estimate = tl_image_unwritten_bytes(image, &image->draft);
    tl_image_write_part(image, &image->draft, &part, SIZE_MAX - 1);
    assert_in_range(estimate, part.size * 3 / 4, part.size * 5 / 4);
    assert_int_equal(tl_image_unwritten_bytes(image, &image->draft), 0);
    tl_buf_free(&part);
}

TEST(what_is_left_is_known_however_the_rows_differ_in_size) {
    struct tl_image image = {0};
    fill(&image, 0, 1000, 20);
    fill(&image, 1000, 10, 100000);
    assert_estimates_the_rest(&image);
    fill(&image, 0, 1000, 20);
    assert_estimates_the_rest(&image);
    fill(&image, 1000, 5, 50000);
    fill(&image, 1000, 1, 30);
    assert_estimates_the_rest(&image);
    tl_image_free(&image);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_parts_together_give_the_image_as_it_is_at_the_last),
        cmocka_unit_test(parts_keep_to_their_size_and_leave_nothing_for_the_last),
        cmocka_unit_test(what_is_left_is_known_however_the_rows_differ_in_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
