#include "node/monitor.h"

struct tl_monitor *tl_monitor_open(struct tl_monitor_setup setup, struct tl_fault *fault) {
    tl_fault_set(fault, TL_FAULT_INVALID_ARGUMENT, "this version cannot serve HTTP on %s",
                 setup.address);
    return NULL;
}

void tl_monitor_close(struct tl_monitor *monitor) {
    (void)monitor;
}
