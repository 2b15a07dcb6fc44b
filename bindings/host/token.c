/* Keys, and the tokens that let a client in. */
#include <math.h>

#include "base/crypto.h"
#include "base/error.h"
#include "host/host.h"
#include "uv/address.h"

#define SECONDS_MAX 1e9

tl_status tl_key_generate(uint8_t key[TL_KEY_BYTES], tl_error *error) {
  TL_TRY(tl_crypto_start(error));
  randombytes_buf(key, TL_KEY_BYTES);
  return TL_OK;
}

static tl_status put_text(uint8_t *place, size_t most, const char *name, const char *text, tl_error *error) {
  size_t length = text ? strlen(text) : 0;
  if (length > most) return tl_fail(error, TL_INVALID, "%s has %zu bytes, over the limit of %zu", name, length, most);
  if (text) memcpy(place, text, length + 1);
  return TL_OK;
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
  TL_TRY(put_text(token.user_data, TL_IDENTITY_MAX, "identity", options.identity, error));
  TL_TRY(put_text(token.user_data + TL_USER_DATA_ROLE_AT, TL_ROLE_MAX, "role", options.role, error));
  TL_TRY(whole_seconds(&options.expires_in, 30, "expires_in", error));
  TL_TRY(whole_seconds(&options.timeout, 10, "timeout", error));
  token.info.timeout = (int32_t)options.timeout;
  uint64_t microseconds = (uint64_t)tl_unix_nanoseconds() / 1000, now = microseconds / 1000000;
  tl_issue_date_write(token.user_data, microseconds);
  tl_token_write(&token, options.key, now, now + (uint64_t)options.expires_in, bytes);
  sodium_memzero(&token, sizeof token);
  return TL_OK;
}
