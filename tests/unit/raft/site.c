#include "site.h"

#include <event2/event.h>
#include <ftw.h>
#include <stdio.h>

#include "base/log.h"
#include "base/mem.h"
#include "unit.h"

enum { PASS_US = 2000, PASSES_MAX = 20000 };

int site_set_up(void **state) {
    tl_log_set_level(TL_LOG_NOTHING);
    struct site *site = TL_NEW(struct site);
    const char *temporary = getenv("TMPDIR");
    snprintf(site->root, sizeof site->root, "%s/tideline-XXXXXX",
             temporary != NULL ? temporary : "/tmp");
    assert_non_null(mkdtemp(site->root));
    snprintf(site->directory, sizeof site->directory, "%s/new/data", site->root);
    snprintf(site->file, sizeof site->file, "%s/raft.mdb", site->directory);
    site->loop = event_base_new();
    *state = site;
    return 0;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

int site_tear_down(void **state) {
    struct site *site = *state;
    site_close(site);
    event_base_free(site->loop);
    int status = nftw(site->root, remove_one, 4, FTW_DEPTH | FTW_PHYS);
    tl_buf_free(&site->received);
    free(site);
    return status;
}

static void on_received(void *context, struct tl_str message) {
    struct site *site = context;
    site->messages++;
    tl_buf_append(&site->received, message.data, message.size);
}

static void on_written(void *context, const char *error) {
    struct site *site = context;
    assert_null(error);
    site->writes++;
}

bool site_open(struct site *site) {
    site->system = tl_system_open(site->loop, site->directory, &site->fault);
    if (site->system != NULL) {
        site->env = tl_system_env(site->system);
        site->env->listener = (struct tl_env_listener){site, on_received, on_written};
    }
    return site->system != NULL;
}

void site_close(struct site *site) {
    if (site->system != NULL) {
        tl_system_close(site->system);
        site->system = NULL;
    }
}

void site_turn(struct site *site, int *passes) {
    assert_true(++*passes < PASSES_MAX);
    event_base_loopexit(site->loop, &(struct timeval){.tv_usec = PASS_US});
    event_base_dispatch(site->loop);
}
