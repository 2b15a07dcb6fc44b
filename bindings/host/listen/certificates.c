/* Keeps the listeners' certificates fresh, and says so in the log. */
#include "host/host.h"
#include "host/listen/listener.h"

static void tell(const tl_listener *listener, tl_renewal renewal, const tl_error *error) {
  if (renewal == TL_RENEWAL_DONE)
    tl_host_log(listener->host, TL_LOG_INFO, "reloaded the certificate for %s", listener->bound);
  else if (renewal == TL_RENEWAL_FAILED)
    tl_host_log(listener->host, TL_LOG_ERROR, "%s (the old certificate stays for %s)", error->message, listener->bound);
}

void tl_listener_follow_certificate(tl_listener *listener, double now) {
  tl_error error;
  if (listener->certificate) tell(listener, tl_certificate_update(listener->certificate, now, &error), &error);
}

void tl_host_reread_certificates(tl_host *host) {
  tl_error error;
  for (const tl_listener *listener = host->listeners; listener; listener = listener->next)
    if (listener->certificate) tell(listener, tl_certificate_reread(listener->certificate, tl_now(), &error), &error);
}
