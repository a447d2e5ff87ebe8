/* A program of the first release: it is built against that header, and runs on today's library. */
#include <string.h>

#include "must.h"

_Static_assert(sizeof(struct tl_client_options) ==
                   offsetof(struct tl_client_options, tls_ca) + sizeof(char *),
               "the header is the kept one");

static void check(bool condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "%s\n", what);
        exit(1);
    }
}

int main(int argc, char **argv) {
    check(argc == 2, "give a leader's address");
    /* On the heap, so that a read beyond them is caught. */
    struct tl_client_options *options = malloc(sizeof *options);
    check(options != NULL, "out of memory");
    *options = *TL_CLIENT_OPTIONS(.application = "elder", .lease_ms = 5000);
    struct tl_client *client;
    MUST(tl_client_open(argv[1], options, &client));
    free(options);

    struct tl_timestamp ts;
    MUST(tl_sql(client, "CREATE TIME DOMAIN n (TYPE COUNTER)", NULL, NULL));
    MUST(tl_next(client, "n", 1, TL_CALL_OPTIONS(.timeout_ms = 30000), &ts));
    check(ts.ticks == 1, "next is wrong");
    check(tl_ts(client, "missing", NULL, &ts) == TL_ERR_UNKNOWN_OBJECT &&
              strcmp(tl_last_error()->name, "unknown_object") == 0,
          "the error is wrong");
    check(strcmp(tl_code_name(TL_ERR_WENT_BACK), "went_back") == 0, "a code has moved");
    tl_client_close(client);

    struct tl_result *result;
    MUST(tl_status(argv[1], NULL, &result));
    const struct tl_member_status *status = result->status;
    check(strcmp(status->leader, argv[1]) == 0 && status->member_count == 1 &&
              status->applied_index > 0 && status->has_clock_lead,
          "the status is wrong");
    tl_result_free(result);
    return 0;
}
