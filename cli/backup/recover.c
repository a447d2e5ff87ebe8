#include <inttypes.h>
#include <stdio.h>

#include "cli/backup/refound.h"
#include "timeline/restore.h"

/* A snapshot has the form of an entry, and comes first. */
static bool apply(void *image, struct tl_str entry) {
    return tl_image_apply(image, entry);
}

static int recover(const struct tl_refounding *refounding, struct tl_offline *offline) {
    struct tl_image image = {0};
    struct tl_machine machine = {.context = &image, .apply = apply, .restore = apply};
    struct tl_log_end end;
    struct tl_fault fault;
    int status;
    if (tl_offline_replay(offline, machine, &end, &fault) &&
        (image.count > 0 ||
         TL_FAIL(&fault, INVALID_ARGUMENT,
                 "%s holds no state, because no leader had sent it any: recover another survivor, "
                 "or restore a backup",
                 offline->path))) {
        printf("This member's log ends at term %" PRIu64 ", index %" PRIu64 ". The best survivor "
               "has the highest term,\nand then the highest index; --dry-run shows them.\n",
               end.term, end.index);
        status = tl_refound(refounding, &image, TL_UNDATED, offline);
    } else {
        status = tl_cli_fail("recover", TL_EXIT_FAILED, "%s", fault.message);
    }
    tl_image_free(&image);
    return status;
}

int tl_cli_recover(int argc, char **argv) {
    const struct tl_usage usage = {
        .command = "recover",
        .description =
            "After a majority is lost for good, makes one stopped survivor a new cluster of one.\n"
            "Stop every survivor, and run this with --dry-run on each. Then recover only the one\n"
            "whose log ends at the highest term, and among those at the highest index.\n"
            "Clock domains resume above the present, and every other domain at its --floor."};
    struct tl_refounding refounding = {0};
    int status;
    if (!tl_refounding_parse(&refounding, usage, argc, argv, &status)) {
        return status;
    }
    struct tl_offline offline;
    struct tl_fault fault;
    if (!tl_offline_open_used(&offline, refounding.data, &fault)) {
        return tl_cli_fail("recover", TL_EXIT_FAILED, "%s", fault.message);
    }
    status = recover(&refounding, &offline);
    tl_offline_close(&offline);
    return status;
}
