/* Starts libsodium. Any thread may do so, any number of times. */
#pragma once

#include <sodium.h>

#include "base/error.h"

static inline tl_status tl_crypto_start(tl_error *error) {
  return sodium_init() < 0 ? tl_fail(error, TL_IO, "libsodium cannot start") : TL_OK;
}
