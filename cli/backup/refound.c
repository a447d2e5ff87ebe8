#include "cli/backup/refound.h"

#include <signal.h>
#include <stdio.h>

#include "base/host.h"
#include "base/thread.h"
#include "cli/backup/floors.h"
#include "cli/text.h"
#include "timeline/restore.h"

bool tl_refounding_parse(struct tl_refounding *refounding, struct tl_usage usage, int argc,
                         char **argv, int *status) {
    const struct tl_flag flags[] = {
        {.name = "data", .value = "DIR", .help = "the data directory", .text = &refounding->data},
        {.name = "floor",
         .value = "DOMAIN=T",
         .help = "the domain never issued more than T; every counter and LSN domain needs one",
         .list = &refounding->floors},
        {.name = "floors-from",
         .value = "FILE",
         .help = "more floors, one on each line",
         .text = &refounding->floors_file},
        {.name = "dry-run",
         .help = "check and report, but write nothing",
         .on = &refounding->dry_run},
    };
    usage.flags = flags;
    usage.flag_count = TL_COUNT(flags);
    refounding->command = usage.command;
    if (!tl_flags_parse(&usage, argc, argv, status)) {
        return false;
    }
    if (refounding->data == NULL || refounding->data[0] == '\0') {
        *status = tl_cli_fail(usage.command, TL_EXIT_USAGE, "--data DIR is required");
        return false;
    }
    return true;
}

static bool restore(const struct tl_refounding *refounding, struct tl_image *image,
                    int64_t taken_ns, struct tl_buf *report, struct tl_fault *fault) {
    const char *path = refounding->floors_file;
    struct tl_floors floors = {0};
    for (size_t i = 0; i < refounding->floors.count; i++) {
        tl_floors_add_flag(&floors, refounding->floors.items[i]);
    }
    bool done = (path == NULL || tl_floors_add_file(&floors, path, fault)) &&
                tl_restore(image,
                           &(struct tl_restore_options){.now_ns = tl_wall_ns(),
                                                        .taken_ns = taken_ns,
                                                        .floors = floors.items,
                                                        .floor_count = floors.count,
                                                        .read_zone = tl_zoneinfo_read},
                           report, fault);
    size_t number = done ? 0 : fault->position; /* of the floor that was refused */
    size_t line = number > 0 && number <= floors.count ? floors.lines[number - 1] : 0;
    if (line > 0) {
        struct tl_fault cause = *fault;
        tl_fault_set(fault, cause.code, "%s:%zu: %s", path, line, cause.message);
    }
    tl_arena_free(&floors.arena);
    return done;
}

static bool found(const char *data, const struct tl_image *image, struct tl_offline *offline,
                  struct tl_fault *fault) {
    struct tl_offline empty;
    if (offline == NULL && !tl_offline_open_empty(&empty, data, fault)) {
        return false;
    }
    struct tl_buf state = {0};
    tl_image_write(image, &state);
    bool done = tl_offline_bootstrap(offline != NULL ? offline : &empty, tl_buf_str(&state), fault);
    tl_buf_free(&state);
    if (offline == NULL) {
        tl_offline_close(&empty);
    }
    return done;
}

/* The lines hold users' names. */
static void print_lines(FILE *stream, struct tl_str lines) {
    struct tl_buf escaped = {0};
    while (lines.size > 0) {
        size_t size = strcspn(lines.data, "\n");
        tl_text_escape(&escaped, (struct tl_str){lines.data, size});
        tl_buf_printf(&escaped, "\n");
        lines = tl_str_after(lines, size + 1);
    }
    if (escaped.size > 0) {
        fputs(escaped.data, stream);
    }
    tl_buf_free(&escaped);
}

static void advise(const struct tl_refounding *refounding, const struct tl_offline *offline,
                   struct tl_buf *report) {
    if (refounding->dry_run) {
        tl_buf_printf(report, "This was a dry run: nothing was written.\n");
        return;
    }
    if (offline != NULL) {
        tl_buf_printf(report, "The old files are kept in %s/%s.\n", refounding->data,
                      offline->kept);
    }
    tl_buf_printf(report,
                  "%s now holds a new cluster of one. Keep every node of the old cluster down for "
                  "good,\nand let the writes that it began end. Then start this one without "
                  "--peers:\n  tideline serve --data %s --listen ADDR\nOther nodes join it with "
                  "empty directories and --join ADDR.\n",
                  refounding->data, refounding->data);
}

/* A signal waits until the directory is whole or as it was, and the user has been told which. */
static int found_and_report(const struct tl_refounding *refounding, const struct tl_image *image,
                            struct tl_offline *offline, struct tl_buf *report) {
    sigset_t before = tl_block_signals();
    signal(SIGXFSZ, SIG_IGN);
    struct tl_fault fault;
    int status = TL_EXIT_DONE;
    if (refounding->dry_run || found(refounding->data, image, offline, &fault)) {
        advise(refounding, offline, report);
        print_lines(stdout, tl_buf_str(report));
        fflush(stdout);
    } else {
        status = tl_cli_fail(refounding->command, TL_EXIT_FAILED, "%s", fault.message);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

int tl_refound(const struct tl_refounding *refounding, struct tl_image *image, int64_t taken_ns,
               struct tl_offline *offline) {
    struct tl_buf report = {0};
    struct tl_fault fault;
    int status;
    if (restore(refounding, image, taken_ns, &report, &fault)) {
        status = found_and_report(refounding, image, offline, &report);
    } else {
        status = tl_cli_fail(refounding->command, TL_EXIT_FAILED, "%s", fault.message);
        print_lines(stderr, tl_buf_str(&report));
    }
    tl_buf_free(&report);
    return status;
}
