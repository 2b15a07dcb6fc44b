/* Divides a short allowance among the kinds of traffic on one connection. */
#pragma once

#include <stdint.h>

typedef struct tl_fair_queue {
  uint32_t chunks_owed; /* when bytes are short, the stream goes first now and then */
} tl_fair_queue;
