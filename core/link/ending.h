/* Why a host refuses or ends a connection. The numbers go on the wire. */
#pragma once

typedef enum tl_ending {
  TL_ENDING_HOST_CLOSED,
  TL_ENDING_SERVER_FULL,
  TL_ENDING_WRONG_VERSION,
  TL_ENDING_TOKEN_EXPIRED,
  TL_ENDING_TOKEN_REFUSED,
  TL_ENDING_KICKED,
  TL_ENDING_TIMED_OUT,
  TL_ENDING_RATE_LIMITED,
  TL_ENDING_MALFORMED_MESSAGE,
  TL_ENDING_REPLACED,
  TL_ENDING_COUNT
} tl_ending;

/* One that a later host adds reads as the first. */
static inline const char *tl_ending_code(unsigned ending) {
  static const char *const codes[TL_ENDING_COUNT] = {
      "HOST_CLOSED", "SERVER_FULL", "WRONG_VERSION", "TOKEN_EXPIRED",     "TOKEN_REFUSED",
      "KICKED",      "TIMED_OUT",   "RATE_LIMITED",  "MALFORMED_MESSAGE", "REPLACED"};
  return codes[ending < TL_ENDING_COUNT ? ending : 0];
}
