#include "input.h"

#include <stdio.h>

#include "base/log.h"
#include "base/mem.h"

#define MARK TL_STR("\n@@")
#define SEEDS_FLAG "--seeds="

static const char *seed_folder;

char *exact_copy(struct tl_str bytes) {
    char *copy = tl_alloc(bytes.size, 1);
    return bytes.size > 0 ? memcpy(copy, bytes.data, bytes.size) : copy;
}

bool next_step(struct tl_str *input, struct step *step) {
    free((char *)step->bytes.data);
    *step = (struct step){0};
    if (input->size == 0) {
        return false;
    }
    struct tl_str rest = {input->data + 1, input->size - 1};
    const char *mark = memmem(rest.data, rest.size, MARK.data, MARK.size);
    size_t size = mark != NULL ? (size_t)(mark - rest.data) : rest.size;
    size_t used = mark != NULL ? size + MARK.size : size;
    step->control = (uint8_t)input->data[0];
    step->bytes = (struct tl_str){exact_copy((struct tl_str){rest.data, size}), size};
    *input = (struct tl_str){rest.data + used, rest.size - used};
    return true;
}

void put_step(struct tl_buf *seed, uint8_t control, struct tl_str bytes) {
    tl_buf_append(seed, &control, 1);
    tl_buf_append(seed, bytes.data, bytes.size);
    tl_buf_append(seed, MARK.data, MARK.size);
}

void save_seed(struct tl_buf *seed) {
    static unsigned count;
    struct tl_buf path = {0};
    tl_buf_printf(&path, "%s/seed-%u", seed_folder, count++);
    FILE *file = fopen(path.data, "wb");
    TL_ASSERT(file != NULL && fwrite(seed->data, 1, seed->size, file) == seed->size);
    TL_ASSERT(fclose(file) == 0);
    tl_buf_free(&path);
    tl_buf_free(seed);
}

void save_text_seed(const char *text) {
    struct tl_buf seed = {0};
    tl_buf_append(&seed, text, strlen(text));
    save_seed(&seed);
}

/* libFuzzer calls these two. */
int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(const int *count, char ***arguments) {
    tl_log_set_level(TL_LOG_NOTHING);
    for (int i = 1; i < *count; i++) {
        if (strncmp((*arguments)[i], SEEDS_FLAG, strlen(SEEDS_FLAG)) == 0) {
            seed_folder = (*arguments)[i] + strlen(SEEDS_FLAG);
            make_seeds();
        }
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz((struct tl_str){(const char *)data, size});
    return 0;
}
