/* What Tidelock keeps in the user data of a netcode token: the client's identity and role, and the time of issue. */
#pragma once

#include "base/little_endian.h"

enum {
  TL_IDENTITY_MAX = 127,
  TL_ROLE_MAX = 63,
  TL_USER_DATA_ROLE_AT = 128,
  TL_USER_DATA_DATE_AT = 240,
  TL_USER_DATA_BYTES = 256
};

/* The marker keeps what another token service has in the date's bytes from being read as a time. */
#define TL_DATE_MARKER "TLISSUED"

/* The user data is zeroed, and the texts are within their limits. Either may be NULL. */
static inline void tl_user_data_write(uint8_t *user_data, const char *identity, const char *role) {
  if (identity) memcpy(user_data, identity, strlen(identity) + 1);
  if (role) memcpy(user_data + TL_USER_DATA_ROLE_AT, role, strlen(role) + 1);
}

static inline void tl_user_data_read(const uint8_t *user_data, char identity[TL_IDENTITY_MAX + 1],
                                     char role[TL_ROLE_MAX + 1]) {
  static const char default_role[TL_ROLE_MAX] = "player";
  const void *given_role = user_data + TL_USER_DATA_ROLE_AT;
  memcpy(identity, user_data, TL_IDENTITY_MAX);
  memcpy(role, user_data[TL_USER_DATA_ROLE_AT] ? given_role : default_role, TL_ROLE_MAX);
  identity[TL_IDENTITY_MAX] = role[TL_ROLE_MAX] = 0;
}

static inline void tl_issue_date_write(uint8_t *user_data, uint64_t unix_microseconds) {
  tl_store_le(user_data + TL_USER_DATA_DATE_AT, tl_load_le((const uint8_t *)TL_DATE_MARKER, 8), 8);
  tl_store_le(user_data + TL_USER_DATA_DATE_AT + 8, unix_microseconds, 8);
}

/* False if the token has no date. */
static inline bool tl_issue_date_read(const uint8_t *user_data, uint64_t *unix_microseconds) {
  *unix_microseconds = tl_load_le(user_data + TL_USER_DATA_DATE_AT + 8, 8);
  return !memcmp(user_data + TL_USER_DATA_DATE_AT, TL_DATE_MARKER, 8);
}
