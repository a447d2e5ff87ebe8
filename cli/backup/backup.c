#include <openssl/evp.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/backup/archive.h"
#include "cli/connect.h"
#include "cli/text.h"
#include "node/backup_file.h"

enum { ATTEMPTS_MAX = 20, CONNECT_TIMEOUT_MS = 2000, PROGRESS_STEPS = 10 };

/* The columns of BACKUP FROM. */
enum { SIZE, OFFSET, DATA, COLUMNS };

struct download {
    struct tl_client *client;
    struct tl_buf bytes;
    size_t size; /* of the whole; 0 before the first chunk */
};

/* Returns false unless the rows are the next chunk. */
static bool take_chunk(struct download *download, const struct tl_rowset *rows) {
    if (rows == NULL || rows->row_count != 1 || rows->column_count < COLUMNS) {
        return false;
    }
    struct tl_buf *bytes = &download->bytes;
    const struct tl_datum *data = &rows->values[DATA];
    size_t size = (size_t)rows->values[SIZE].integer;
    if (size <= bytes->size || size > TL_BACKUP_SIZE_MAX ||
        (bytes->size > 0 && size != download->size) ||
        (size_t)rows->values[OFFSET].integer != bytes->size || data->text_size == 0 ||
        data->text_size > INT32_MAX) {
        return false;
    }
    int decoded = EVP_DecodeBlock((unsigned char *)tl_buf_reserve(bytes, data->text_size),
                                  (const unsigned char *)data->text, (int)data->text_size);
    if (decoded <= 0) {
        return false;
    }
    /* It counts padding as bytes, and only the last chunk has any. */
    bytes->size = bytes->size + (size_t)decoded < size ? bytes->size + (size_t)decoded : size;
    download->size = size;
    return true;
}

/* Leaves the cause of a failure in tl_last_error(), unless it is TL_ERR_PROTOCOL. */
static enum tl_code fetch(struct download *download) {
    size_t steps_shown = SIZE_MAX;
    download->bytes.size = 0;
    do {
        char statement[sizeof "BACKUP FROM " + 20];
        snprintf(statement, sizeof statement, "BACKUP FROM %zu", download->bytes.size);
        struct tl_result *result;
        enum tl_code code = tl_sql(download->client, statement, NULL, &result);
        if (code == TL_OK && !take_chunk(download, result->rows)) {
            code = TL_ERR_PROTOCOL;
        }
        tl_result_free(result);
        if (code != TL_OK) {
            return code;
        }
        size_t steps = download->bytes.size * PROGRESS_STEPS / download->size;
        if (steps != steps_shown) {
            steps_shown = steps;
            tl_tell("received %zu of %zu bytes", download->bytes.size, download->size);
        }
    } while (download->bytes.size < download->size);
    return TL_OK;
}

/* The copy ends with its connection or its leader epoch, and a node keeps only a few. With
 * no chunk at all, the library has already waited for a leader. */
static bool is_worth_repeating(const struct download *download, enum tl_code code) {
    return code == TL_ERR_UNKNOWN_OBJECT || code == TL_ERR_LIMIT_EXCEEDED ||
           (download->bytes.size > 0 && (code == TL_ERR_UNAVAILABLE || code == TL_ERR_TIMEOUT));
}

static int fetch_whole(struct download *download, const char *addresses) {
    int status =
        tl_cli_open("backup", addresses, TL_CLIENT_OPTIONS(.application = "tideline backup"),
                    &download->client);
    if (status != TL_EXIT_DONE) {
        return status;
    }
    enum tl_code code =
        tl_ping(download->client, TL_CALL_OPTIONS(.timeout_ms = CONNECT_TIMEOUT_MS));
    if (code != TL_ERR_UNREACHABLE) {
        code = fetch(download);
    }
    for (int attempt = 1; attempt < ATTEMPTS_MAX && is_worth_repeating(download, code); attempt++) {
        bool busy = code == TL_ERR_LIMIT_EXCEEDED;
        tl_tell("starting again: %s",
                busy ? "other backups are under way" : "the leader or the connection changed");
        sleep(busy ? 1 : 0);
        code = fetch(download);
    }
    if (code == TL_ERR_PROTOCOL) {
        return tl_cli_fail("backup", TL_EXIT_FAILED,
                           "the leader's reply is not a chunk of a backup");
    }
    return code == TL_OK ? TL_EXIT_DONE : tl_cli_fail_call("backup");
}

static int save(const char *path, struct tl_str bytes) {
    struct tl_archive archive = {0};
    struct tl_fault fault;
    bool saved = tl_archive_write(path, bytes, &archive, &fault);
    if (saved) {
        printf("Wrote and verified %zu bytes.\n", bytes.size);
        tl_archive_describe(&archive);
    }
    tl_image_free(&archive.image);
    return saved ? TL_EXIT_DONE : tl_cli_fail("backup", TL_EXIT_FAILED, "%s", fault.message);
}

int tl_cli_backup(int argc, char **argv) {
    const char *addresses;
    const char *path = NULL;
    const struct tl_flag flags[] = {tl_flag_connect(&addresses)};
    const struct tl_argument file = {
        .name = "FILE", .help = "where to write it; an older backup is replaced", .text = &path};
    const struct tl_usage usage = {
        .command = "backup",
        .description =
            "Copies a running cluster's state to a file, and verifies the file. It holds\n"
            "everything that was acknowledged before the command began.",
        .flags = flags,
        .flag_count = TL_COUNT(flags),
        .arguments = &file,
        .argument_count = 1};
    int status;
    if (!tl_flags_parse(&usage, argc, argv, &status)) {
        return status;
    }
    struct tl_fault fault;
    if (!tl_archive_check_target(path, &fault)) {
        return tl_cli_fail("backup", TL_EXIT_FAILED, "%s", fault.message);
    }
    struct download download = {0};
    status = fetch_whole(&download, addresses);
    tl_client_close(download.client);
    if (status == TL_EXIT_DONE) {
        status = save(path, tl_buf_str(&download.bytes));
    }
    tl_buf_free(&download.bytes);
    return status;
}
