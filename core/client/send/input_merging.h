/* Merges the inputs of a game that gives one on every frame, to the one a tick that the host applies. */
#pragma once

#include "protocol/message_fields.h"

struct tl_client;

typedef struct tl_waiting_input {
  uint64_t discrete; /* a hash of its fields that are not smooth */
  uint8_t size;
  uint8_t bytes[TL_INPUT_BYTES_MAX];
} tl_waiting_input;

/* Of one name. Times are in ticks. */
typedef struct tl_input_rate {
  double due;      /* from the last frame until another may go */
  double merged;   /* how many may be made up for on a long frame */
  double given_at; /* the frame's time, in seconds */
  uint64_t sent;   /* the last one's `discrete` */
  bool is_merging;
  uint8_t count;
  tl_waiting_input waiting[2];
} tl_input_rate;

typedef struct tl_input_rates {
  tl_input_rate *by_kind;
  tl_unpacked unpacked;
} tl_input_rates;

/* Queues a packed input, or keeps it for the next tick and sets `waits`. False when out of memory. */
bool tl_client_offer_input(struct tl_client *client, const uint8_t *bytes, size_t size, bool *waits);

/* Queues those that have come due in a frame of that many ticks. */
void tl_client_release_inputs(struct tl_client *client, double ticks);

void tl_input_rates_destroy(tl_input_rates *rates);
