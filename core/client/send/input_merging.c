/* The host skips inputs beyond one a tick, and no prediction could follow that. */
#include "client/client.h"

/* A game that steps once a tick, whenever its frames come, is never more than one tick ahead. */
#define AHEAD_TICKS 1.5
/* The host lets this much come at once. */
#define MAKE_UP_SECONDS 0.1

static uint64_t hash_discrete(const tl_unpacked *input) {
  const tl_kind *kind = input->kind;
  uint64_t hash = 0;
  for (uint32_t f = kind->smooth_count; f < kind->fields.count; f++) {
    tl_lane lane = input->lanes[kind->fields.items[f].lane];
    uint64_t value = (uint64_t)lane.number;
    if (kind->bulk >> f & 1) value = lane.blob ? tl_hash_bytes(lane.blob->bytes, lane.blob->size) : 0;
    hash = tl_mix(hash + 1 + value);
  }
  return hash;
}

static bool send(tl_client *client, tl_input_rate *rate, const tl_waiting_input *input) {
  rate->due++;
  rate->sent = input->discrete;
  return tl_client_queue_input(client, input->bytes, input->size);
}

static bool send_oldest(tl_client *client, tl_input_rate *rate) {
  tl_waiting_input oldest = rate->waiting[0];
  if (--rate->count) rate->waiting[0] = rate->waiting[1];
  return send(client, rate, &oldest);
}

/* The newest wins, but not over a change of a discrete field: a button may be down for just one frame. */
static void merge(const tl_client *client, tl_input_rate *rate, const tl_waiting_input *input) {
  uint64_t oldest = rate->waiting[0].discrete;
  if (!rate->count || (rate->count == 1 && oldest != rate->sent && oldest != input->discrete))
    rate->count++;
  else
    rate->merged = fmin(rate->merged + 1, MAKE_UP_SECONDS * client->tick_rate);
  rate->waiting[rate->count - 1] = *input;
}

bool tl_client_offer_input(tl_client *client, const uint8_t *bytes, size_t size, bool *waits) {
  tl_input_rates *rates = &client->input_rates;
  const tl_schema *types = client->messages.input_types;
  if (!rates->by_kind) rates->by_kind = tl_allocate(&client->memory, types->kinds.count * sizeof *rates->by_kind);
  if (!rates->by_kind || !tl_message_unpack(&client->memory, types, bytes, size, &rates->unpacked)) return false;
  tl_input_rate *rate = &rates->by_kind[rates->unpacked.kind->index];
  tl_waiting_input input = {.discrete = hash_discrete(&rates->unpacked), .size = (uint8_t)size};
  memcpy(input.bytes, bytes, size);

  double now = client->messages.now, since_last = (now - rate->given_at) * client->tick_rate;
  rate->given_at = now;
  /* Several in one frame are steps that the game has counted out itself. */
  bool is_counted = !(since_last > 0);
  if (is_counted) {
    rate->is_merging = false;
  } else if (!rate->is_merging && rate->due > AHEAD_TICKS && since_last < 1) {
    rate->is_merging = true;
    rate->due = 1 - since_last;
  }
  if ((*waits = rate->is_merging)) return merge(client, rate, &input), true;
  bool is_queued = true;
  while (rate->count) is_queued &= send_oldest(client, rate);
  is_queued &= send(client, rate, &input);
  if (is_counted) rate->due = 0;
  return is_queued;
}

static bool release(tl_client *client, tl_input_rate *rate, double ticks) {
  rate->due = fmax(rate->due, 0) - ticks;
  if (rate->due > 0) return true;
  if (!rate->count) rate->is_merging = false;
  while (rate->count && rate->due <= 0) {
    bool repeats = rate->count == 1 && rate->due <= -1 && rate->merged >= 1 && rate->waiting[0].discrete == rate->sent;
    rate->merged -= repeats;
    if (!(repeats ? send(client, rate, rate->waiting) : send_oldest(client, rate))) return false;
  }
  /* Frames have become slower than ticks. */
  if (rate->due < 0 && rate->merged < 1) rate->is_merging = false;
  return true;
}

void tl_client_release_inputs(tl_client *client, double ticks) {
  tl_input_rate *rates = client->input_rates.by_kind;
  for (uint32_t k = 0; rates && k < client->messages.input_types->kinds.count; k++)
    if (client->stats.connection == TL_CONNECTED && !release(client, &rates[k], ticks))
      tl_client_disconnect(client, "OUT_OF_MEMORY");
}

void tl_input_rates_destroy(tl_input_rates *rates) {
  tl_release(rates->by_kind);
  tl_unpacked_destroy(&rates->unpacked);
}
