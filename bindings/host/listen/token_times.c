/* The clock by which a listener judges tokens, and what it tells the operator of those that come at the wrong time. */
#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "host/host.h"
#include "host/listen/listener.h"

#define LIFETIME_SECONDS 30.0
#define ROUNDING_SECONDS 0.001
/* Clocks that are kept in step differ by less, and a wait so short is not worth a line. */
#define SKEW_SECONDS 0.1
#define WARNING_SECONDS 10.0

/* As a token's time of issue is read, so that the two compare exactly. */
double tl_token_now(void) {
  int64_t microseconds = tl_unix_nanoseconds() / 1000;
  return (double)microseconds / 1e6;
}

/* If listeners dated one token differently, it could be good at one before a restart and at the other after it. */
tl_status tl_listener_take_lifetime(tl_listener *listener, tl_error *error) {
  double *lifetime = &listener->options.token_lifetime;
  if (!(*lifetime >= 0 && *lifetime <= 1e10))
    return tl_fail(error, TL_INVALID, "token_lifetime must be from 0 to 1e10");
  const tl_listener *earlier = tl_host_token_listener(listener->host);
  if (*lifetime == 0) *lifetime = earlier ? earlier->options.token_lifetime : LIFETIME_SECONDS;
  if (!earlier || *lifetime == earlier->options.token_lifetime) return TL_OK;
  return tl_fail(error, TL_INVALID, "token_lifetime is %g at this host's first listener, and must be the same at all",
                 earlier->options.token_lifetime);
}

void tl_listener_start_clock(tl_listener *listener) {
  listener->running_since = tl_now();
  listener->bound_at = tl_token_now();
}

/* The wall clock may have been set since the binding, as just after a boot. The monotonic one shows by how much. */
tl_token_clock tl_listener_clock(const tl_listener *listener) {
  double now = tl_token_now();
  double started = now - (tl_now() - listener->running_since);
  return (tl_token_clock){now, tl_bound(listener->bound_at, started - ROUNDING_SECONDS, started + TL_SET_BACK_SECONDS)};
}

void tl_listener_explain_token(const tl_listener *listener, tl_netcode_result result, const tl_token_stamp *stamp,
                               char cause[TL_TOKEN_CAUSE_MAX]) {
  tl_token_clock clock = tl_listener_clock(listener);
  double lifetime = listener->options.token_lifetime;
  if (result == TL_EARLY && stamp->is_dated)
    snprintf(cause, TL_TOKEN_CAUSE_MAX,
             "its token is dated %.1f s ahead: the clocks of this host and the login service differ",
             stamp->issued - clock.now);
  else if (result == TL_EARLY)
    snprintf(cause, TL_TOKEN_CAUSE_MAX,
             "its token has %.1f s to live, and token_lifetime is %g: set that to the login service's, or else the "
             "clocks differ",
             stamp->expires - clock.now, lifetime);
  else if (stamp->is_dated)
    snprintf(cause, TL_TOKEN_CAUSE_MAX, "its token was issued %.3f s before the host began to listen",
             clock.bound_at - stamp->issued);
  else
    snprintf(cause, TL_TOKEN_CAUSE_MAX,
             "its token was issued before the host began to listen, going by a token_lifetime of %g", lifetime);
}

void tl_listener_warn_of_token(tl_listener *listener, const tl_address *remote, tl_netcode_result result,
                               const tl_token_stamp *stamp) {
  bool is_early = result == TL_EARLY;
  double now = tl_now(), *quiet_until = is_early ? &listener->quiet_on_early : &listener->quiet_on_stale;
  if (now < *quiet_until || (is_early && stamp->issued - tl_token_now() < SKEW_SECONDS)) return;
  *quiet_until = now + WARNING_SECONDS;
  char address[TL_ADDRESS_TEXT_MAX], cause[TL_TOKEN_CAUSE_MAX];
  tl_address_format(remote, address);
  tl_listener_explain_token(listener, result, stamp, cause);
  tl_host_log(listener->host, TL_LOG_WARNING, "%s a connection from %s: %s", is_early ? "holding" : "refused", address,
              cause);
}
