/* SHOW WRITES. Its pattern applies to a write's collections. */
#include "timeline/catalog/job.h"
#include "timeline/catalog/named_write.h"
#include "timeline/catalog/write.h"
#include "timeline/handlers/handlers.h"
#include "timeline/session/lease.h"

void tl_show_write(struct tl_call *call, struct tl_table *table, void *object) {
    const struct tl_write *write = object;
    tl_spend(call->engine, write->item_count * 4);
    const struct tl_write_record *record = &write->record;
    const struct tl_domain *domain = tl_domain_find_id(call->engine, (uint32_t)record->domain_id);
    struct tl_buf names = {0};
    int64_t timeout_ns = 0;
    bool wanted = false;
    for (size_t i = 0; i < write->item_count; i++) {
        const struct tl_collection *collection = write->items[i].collection;
        if (collection != NULL) {
            tl_buf_printf(&names, "%s%s", names.size > 0 ? ", " : "", collection->target.name);
            timeout_ns = tl_max(timeout_ns, collection->extras->tracker->timeout_ns);
            wanted |= tl_like(collection->target.name, call->request->name);
        }
    }
    if (wanted) {
        tl_table_int(table, record->first);
        tl_table_text(table, domain->label.name);
        tl_table_time_if(table, true, domain->label.type, record->first);
        tl_table_int(table, record->count);
        tl_table_text(table, names.data);
        tl_table_text(table, tl_session_has_ended(call->engine, write->record.session) ? "orphaned"
                                                                                       : "open");
        tl_table_text(table, record->holder);
        tl_table_instant(table, record->opened_ns);
        tl_table_instant(
            table,
            timeout_ns == TL_NO_BOUND
                ? TL_NEVER
                : tl_clock_at_served(call->engine, tl_add_clamped(record->served_ns, timeout_ns)));
        tl_table_text(table, write->named != NULL ? write->named->text : NULL);
    }
    tl_buf_free(&names);
}
