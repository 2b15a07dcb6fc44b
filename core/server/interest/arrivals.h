/* The entities that may have gained viewers on this tick, chained by place and by owner, so that a client meets only
 * those that may concern it. */
#pragma once

#include "base/memory.h"

struct tl_server;
struct tl_session;
struct tl_worker;

enum { TL_BY_PLACE, TL_BY_OWNER, TL_CHAINS };

typedef struct tl_newcomer {
  double at[3];
  uint32_t entity, layer;
  uint32_t next[TL_CHAINS]; /* + 1, as are the heads */
} tl_newcomer;

typedef struct tl_arrivals {
  tl_indexes entities; /* all that arrived or altered */
  TL_ARRAY(tl_newcomer) chained;
  tl_indexes heads; /* two hash tables of `mask` + 1: by place, and by owner */
  uint32_t mask;
  uint32_t everywhere; /* a head */
  uint32_t levels;     /* a bit for each that has any */
} tl_arrivals;

bool tl_arrivals_reserve(tl_memory *memory, tl_arrivals *arrivals, uint32_t entity_count);
void tl_arrivals_destroy(tl_arrivals *arrivals);

/* Once `entities` is filled. It adds their descendants. */
void tl_arrivals_gather(struct tl_server *server);

/* Makes candidates of those that the client may see, in the levels whose bits are given. */
void tl_arrivals_search(struct tl_worker *worker, struct tl_session *session, uint32_t levels);
