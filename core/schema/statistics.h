/* Describes the members of the public statistics structs, one table for each struct. Lua's and JavaScript's `stats()`
 * and the Prometheus metrics are all made from these tables, so a new statistic needs only its member and a row. */
#pragma once

#include "tidelock/types.h"

typedef enum tl_statistic_type {
  TL_STATISTIC_UINT64,
  TL_STATISTIC_UINT32,
  TL_STATISTIC_DOUBLE,
  TL_STATISTIC_ID,         /* a tl_id, absent if 0 */
  TL_STATISTIC_TEXT,       /* a pointer to a string, absent if NULL */
  TL_STATISTIC_CHARS,      /* a string in an array of char */
  TL_STATISTIC_CONNECTION, /* a tl_connection, shown as its name */
} tl_statistic_type;

typedef struct tl_statistic {
  const char *name; /* of the member, and its key in Lua. JavaScript's key is this in camelCase. */
  uint16_t offset;
  uint8_t type; /* a tl_statistic_type */
  /* The Prometheus name after "tidelock_", or NULL if it is not exported. A name that ends in "_total" is a counter. */
  const char *metric;
  const char *help;
} tl_statistic;

/* Each table ends with a row whose name is NULL. */
extern const tl_statistic tl_host_statistic_table[], tl_tier_statistic_table[], tl_client_statistic_table[];
extern const tl_statistic tl_peer_statistic_table[], tl_animation_buffer_statistic_table[];

/* Reads a member from `stats`, the struct that the row's table describes. An absent one is nil. */
tl_value tl_statistic_read(const tl_statistic *row, const void *stats);
