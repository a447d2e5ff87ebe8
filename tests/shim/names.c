/* Preloaded, it answers every look-up of a name, so no real name service is asked.
 *
 * A name is a file in the folder TIDELINE_TEST_NAMES that lists its numeric addresses. A look-up
 * waits for as long as the file says "wait", and appends a byte to NAME.asked when it begins. */
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_SIZE = 512, POLL_US = 10000 };

static FILE *open_file(const char *name, const char *suffix, const char *mode) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s%s", getenv("TIDELINE_TEST_NAMES"), name, suffix);
    return fopen(path, mode);
}

static void read_answer(const char *name, char text[TEXT_SIZE]) {
    FILE *file = open_file(name, ".asked", "ae");
    if (file != NULL) {
        fputc('.', file);
        fclose(file);
    }
    do {
        memset(text, 0, TEXT_SIZE);
        file = open_file(name, "", "re");
        if (file != NULL) {
            text[fread(text, 1, TEXT_SIZE - 1, file)] = '\0';
            fclose(file);
        }
    } while (strcmp(text, "wait") == 0 && usleep(POLL_US) == 0);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int getaddrinfo(const char *name, const char *port,
                                                       const struct addrinfo *hints,
                                                       struct addrinfo **found) {
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST;
    int status = real(name, port, &numeric, found);
    if (status == 0 || (hints->ai_flags & AI_NUMERICHOST) != 0) {
        return status;
    }
    char text[TEXT_SIZE];
    read_answer(name, text);
    char *rest = text;
    for (const char *host; (host = strtok_r(rest, " ", &rest)) != NULL;) {
        if (real(host, port, &numeric, found) == 0) {
            status = 0;
            found = &(*found)->ai_next;
        }
    }
    return status;
}
