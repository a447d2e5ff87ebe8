/* One function for each kind of request. See `struct tl_call` for what they have in common. */
#ifndef TL_TIMELINE_HANDLERS_H
#define TL_TIMELINE_HANDLERS_H

#include "timeline/state.h"

typedef bool tl_handler(struct tl_call *call);

tl_handler tl_run_hello, tl_run_bye, tl_run_drop_session;              /* hello.c */
tl_handler tl_run_ts, tl_run_next, tl_run_finalize;                    /* stamp.c */
tl_handler tl_run_finish;                                              /* finish_write.c */
tl_handler tl_run_bind, tl_run_reclock;                                /* reclock.c */
tl_handler tl_run_read;                                                /* read.c */
tl_handler tl_run_release;                                             /* acquired.c */
tl_handler tl_run_begin, tl_run_commit, tl_run_rollback;               /* transaction.c */
tl_handler tl_run_advance, tl_run_frontiers;                           /* advance.c */
tl_handler tl_run_watch;                                               /* watch.c */
tl_handler tl_run_create_domain, tl_run_alter_domain;                  /* define_domain.c */
tl_handler tl_run_create_timeline, tl_run_alter_timeline;              /* define_timeline.c */
tl_handler tl_run_create_collection, tl_run_alter_collection;          /* define_collection.c */
tl_handler tl_run_create_hold, tl_run_alter_hold, tl_run_advance_hold; /* named_hold.c */
tl_handler tl_run_drop_domain, tl_run_drop_timeline;                   /* define_drop.c */
tl_handler tl_run_drop_collection, tl_run_drop_hold;                   /* define_drop.c */
tl_handler tl_run_set, tl_run_reset, tl_run_show_setting;              /* settings.c */
tl_handler tl_run_show;                                                /* show.c */
tl_handler tl_run_errand;                                              /* errand.c */
tl_handler tl_run_explain_timestamp;                                   /* explain_timestamp.c */
tl_handler tl_run_explain_compaction;                                  /* explain_compaction.c */
tl_handler tl_run_echo, tl_run_evaluate, tl_run_compare;               /* evaluate.c */

/* define_role.c */
tl_handler tl_run_create_role, tl_run_alter_role, tl_run_drop_role, tl_run_grant;

/* Rows of tl_run_show() that are made in other files. */
void tl_show_role(struct tl_call *call, struct tl_table *table, void *account); /* define_role.c */
void tl_show_write(struct tl_call *call, struct tl_table *table, void *write);  /* show_writes.c */

#endif
