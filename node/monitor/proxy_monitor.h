/* A proxy's HTTP port: metrics and a health check. */
#ifndef TL_NODE_MONITOR_PROXY_MONITOR_H
#define TL_NODE_MONITOR_PROXY_MONITOR_H

#include "node/proxy/proxy.h"
#include "rpc/http/http.h"

struct tl_proxy_monitor;

/* It fills in the handler of `setup`. `tls` has the proxy's certificate, or is NULL. Returns NULL
 * with `fault` if it cannot listen. */
struct tl_proxy_monitor *tl_proxy_monitor_open(struct tl_proxy *proxy, const struct tl_tls *tls,
                                               struct tl_http_setup setup, struct tl_fault *fault);
void tl_proxy_monitor_close(struct tl_proxy_monitor *monitor);

#endif
