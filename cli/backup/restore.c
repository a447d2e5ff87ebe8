#include "cli/backup/archive.h"
#include "cli/backup/refound.h"

int tl_cli_restore(int argc, char **argv) {
    const char *path = NULL;
    const struct tl_argument file = {
        .name = "FILE", .help = "what `tideline backup` wrote", .text = &path};
    const struct tl_usage usage = {
        .command = "restore",
        .description =
            "Makes an empty directory the first node of a new cluster, with a backup's state.\n"
            "Stop every node of the old cluster first. Clock domains resume above the present,\n"
            "and every other domain at its --floor.",
        .arguments = &file,
        .argument_count = 1};
    struct tl_refounding refounding = {0};
    int status;
    if (!tl_refounding_parse(&refounding, usage, argc, argv, &status)) {
        return status;
    }
    struct tl_archive archive = {0};
    struct tl_fault fault;
    if (tl_archive_read(path, &archive, &fault)) {
        tl_archive_describe(&archive);
        status = tl_refound(&refounding, &archive.image, archive.taken_ns, NULL);
    } else {
        status = tl_cli_fail("restore", TL_EXIT_FAILED, "%s", fault.message);
    }
    tl_image_free(&archive.image);
    return status;
}
