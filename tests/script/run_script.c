/* Runs the input lines of a transcript, and fails unless it comes out the same. In a Markdown file
 * the transcript is the `console` blocks. */
#include <stdio.h>

#include "stage.h"

/* An input line is "NAME> text", where NAME is a client's and may be empty. */
static bool play_line(struct stage *stage, struct tl_str line, size_t *inputs) {
    size_t name_size = strspn(line.data, "abcdefghijklmnopqrstuvwxyz");
    bool is_input = strncmp(line.data + name_size, "> ", 2) == 0;
    if (is_input || line.size == 0 || line.data[0] == '#') {
        tl_buf_printf(&stage->transcript, "%.*s\n", (int)line.size, line.data);
    }
    if (!is_input) {
        return true;
    }
    ++*inputs;
    struct tl_str name = name_size > 0 ? (struct tl_str){line.data, name_size} : TL_STR("main");
    return stage_command(stage, stage_actor(stage, name),
                         (struct tl_str){line.data + name_size + 2, line.size - name_size - 2});
}

static bool play(struct stage *stage, const char *path, const char *script) {
    size_t inputs = 0;
    bool is_markdown = strstr(path, ".md") == path + strlen(path) - 3;
    bool in_prose = is_markdown;
    for (size_t number = 1; *script != '\0'; number++) {
        struct tl_str line = {script, strcspn(script, "\n")};
        in_prose |= is_markdown && tl_str_is(line, "```");
        if (in_prose) {
            tl_buf_printf(&stage->transcript, "%.*s\n", (int)line.size, line.data);
            in_prose = !tl_str_is(line, "```console");
        } else if (!play_line(stage, line, &inputs)) {
            fprintf(stderr, "%s:%zu: unknown command\n", path, number);
            return false;
        }
        script += line.size + (script[line.size] == '\n');
    }
    printf("%s: ran %zu lines\n", path, inputs);
    return inputs > 0;
}

static bool compare(const char *path, const char *expected, const char *actual) {
    for (size_t number = 1; *expected != '\0' || *actual != '\0'; number++) {
        size_t expected_size = strcspn(expected, "\n");
        size_t actual_size = strcspn(actual, "\n");
        if (expected_size != actual_size || strncmp(expected, actual, actual_size + 1) != 0) {
            fprintf(stderr, "%s:%zu:\nexpected: %.*s\n  actual: %.*s\n", path, number,
                    (int)expected_size, expected, (int)actual_size, actual);
            return false;
        }
        expected += expected_size + 1;
        actual += actual_size + 1;
    }
    return true;
}

static char *read_file(const char *path) {
    char *text = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "re");
    if (file == NULL || getdelim(&text, &capacity, '\0', file) < 0) {
        perror(path);
        exit(2);
    }
    fclose(file);
    return text;
}

static bool write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    if (file == NULL) {
        return false;
    }
    bool written = fputs(text, file) >= 0;
    return fclose(file) == 0 && written;
}

int main(int argc, char **argv) {
    bool rewrite = argc == 3 && strcmp(argv[1], "--rewrite") == 0;
    if (argc != 2 && !rewrite) {
        fprintf(stderr, "usage: run_script [--rewrite] FILE\n");
        return 2;
    }
    const char *path = argv[argc - 1];
    char *script = read_file(path);
    static struct stage stage;
    stage_open(&stage);
    bool passed = play(&stage, path, script);
    char *actual = tl_copy(tl_buf_str(&stage.transcript));
    passed = passed && (rewrite ? write_file(path, actual) : compare(path, script, actual));
    stage_close(&stage);
    free(actual);
    free(script);
    return passed ? 0 : 1;
}
