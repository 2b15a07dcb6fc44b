/* Why a host refuses or ends a connection. The numbers go on the wire. */
#pragma once

typedef enum tl_disconnect_reason {
  TL_REASON_HOST_CLOSED,
  TL_REASON_SERVER_FULL,
  TL_REASON_WRONG_VERSION,
  TL_REASON_TOKEN_EXPIRED,
  TL_REASON_TOKEN_REFUSED,
  TL_REASON_KICKED,
  TL_REASON_TIMED_OUT,
  TL_REASON_RATE_LIMITED,
  TL_REASON_MALFORMED_MESSAGE,
  TL_REASON_REPLACED,
  TL_DISCONNECT_REASONS
} tl_disconnect_reason;

/* A reason that a later host adds reads as HOST_CLOSED. */
static inline const char *tl_disconnect_code(unsigned reason) {
  static const char *const codes[TL_DISCONNECT_REASONS] = {
      "HOST_CLOSED", "SERVER_FULL", "WRONG_VERSION", "TOKEN_EXPIRED",     "TOKEN_REFUSED",
      "KICKED",      "TIMED_OUT",   "RATE_LIMITED",  "MALFORMED_MESSAGE", "REPLACED"};
  return codes[reason < TL_DISCONNECT_REASONS ? reason : 0];
}
