/* The inspector serves a web page that shows what a host sends and why, and /metrics for Prometheus. See
 * docs/inspector.md. */
#ifndef TIDELOCK_INSPECTOR_H
#define TIDELOCK_INSPECTOR_H

#include "tidelock/host.h"

/* Zero is the default of every member but size. */
typedef struct tl_inspect_options {
  size_t size;
  const char *address; /* on loopback; "127.0.0.1:0" by default, which picks a free port */
} tl_inspect_options;

/* `options` may be NULL. `url` receives the page's address with its random token, and lasts as long as the host. */
TL_API tl_status tl_host_inspect(tl_host *host, const tl_inspect_options *options, const char **url, tl_error *error);

#endif
