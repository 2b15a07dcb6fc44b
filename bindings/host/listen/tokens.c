/* Connect tokens at the host: issuing them, and the addresses and clock by which a listener judges them. */
#include <stdio.h>

#include "base/crypto.h"
#include "host/host.h"

#define SECONDS_MAX 1e9
#define ROUNDING_SECONDS 0.001
/* Synchronized clocks differ by less than this, and a token that is so little early is not worth a warning. */
#define SKEW_SECONDS 0.1
#define WARNING_SECONDS 10.0

/* ---- Issuing ---- */

tl_status tl_key_generate(uint8_t key[TL_KEY_BYTES], tl_error *error) {
  TL_TRY(tl_crypto_start(error));
  randombytes_buf(key, TL_KEY_BYTES);
  return TL_OK;
}

static tl_status check_length(const char *text, size_t most, const char *name, tl_error *error) {
  if (!text || strlen(text) <= most) return TL_OK;
  return tl_fail(error, TL_INVALID, "%s has %zu bytes, over the limit of %zu", name, strlen(text), most);
}

static tl_status whole_seconds(double *seconds, double fallback, const char *name, tl_error *error) {
  if (!(*seconds >= 0 && *seconds <= SECONDS_MAX))
    return tl_fail(error, TL_INVALID, "%s must be from 0 to %g seconds", name, SECONDS_MAX);
  *seconds = *seconds > 0 ? ceil(*seconds) : fallback;
  return TL_OK;
}

tl_status tl_token_issue(const tl_token_options *given, uint8_t bytes[TL_TOKEN_BYTES], tl_error *error) {
  tl_token_options options;
  tl_private_token token = {0};
  TL_TRY(tl_options_read(&options, sizeof options, given, error));
  if (!options.key) return tl_fail(error, TL_INVALID, "a token needs a key");
  TL_TRY(tl_crypto_start(error));
  TL_TRY(tl_address_parse_list(options.address, token.info.addresses, TL_TOKEN_ADDRESSES_MAX, &token.info.address_count,
                               error));
  TL_TRY(check_length(options.identity, TL_IDENTITY_MAX, "identity", error));
  TL_TRY(check_length(options.role, TL_ROLE_MAX, "role", error));
  TL_TRY(whole_seconds(&options.expires_in, 30, "expires_in", error));
  TL_TRY(whole_seconds(&options.timeout, 10, "timeout", error));
  token.info.timeout = (int32_t)options.timeout;
  uint64_t microseconds = (uint64_t)tl_unix_nanoseconds() / 1000, now = microseconds / 1000000;
  tl_user_data_write(token.user_data, options.identity, options.role);
  tl_issue_date_write(token.user_data, microseconds);
  tl_token_write(&token, options.key, now, now + (uint64_t)options.expires_in, bytes);
  sodium_memzero(&token, sizeof token);
  return TL_OK;
}

/* ---- Judging ---- */

bool tl_host_is_named(const tl_host *host, const tl_connect_info *info) {
  for (const tl_listener *listener = host->listeners.first; listener; listener = listener->next)
    for (uint32_t i = 0; i < info->address_count; i++)
      if (tl_address_is_among(&info->addresses[i], listener->public, listener->public_count)) return true;
  return false;
}

/* In whole microseconds, like a token's time of issue, so that the two compare exactly. */
double tl_token_now(void) {
  int64_t microseconds = tl_unix_nanoseconds() / 1000;
  return (double)microseconds / 1e6;
}

/* The wall clock may have been set since the listener was bound, as happens just after a boot. The monotonic clock
 * shows by how much. */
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

void tl_listener_warn_of_token(void *context, const tl_address *remote, tl_netcode_result result,
                               const tl_token_stamp *stamp) {
  tl_listener *listener = context;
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
