#include "link/inbox.h"

#include <math.h>

#define ACK_REPEAT_SECONDS 0.25
#define REPORT_SECONDS 0.03
/* The reorder wait is at most this much more than a third of the round trip. */
#define REORDER_WAIT_ALLOWED 0.1
#define REORDER_WAIT_MAX 2.5
/* The wait until a first packet is delivered. The jitter is not known yet, and the hello must not be given up. */
#define FIRST_REORDER_WAIT 0.3
#define LOSS_GAIN (1.0 / 256)

static void record_result(tl_inbox *inbox, int64_t sequence, bool was_received) {
  (was_received ? tl_bit_set : tl_bit_clear)(inbox->ack.received, (uint64_t)sequence % TL_WINDOW);
  double gain = tl_bound(1 / (double)sequence, LOSS_GAIN, 1);
  inbox->loss += (!was_received - inbox->loss) * gain;
}

static void deliver_packet(tl_inbox *inbox, int64_t sequence, const uint8_t *bytes, size_t size, double arrived) {
  TL_ASSERT(sequence > inbox->passed);
  if (!inbox->deliver(inbox->context, bytes, size, arrived)) return;
  if (!inbox->has_delivered) inbox->first_arrived = arrived;
  inbox->has_delivered = true;
  inbox->arrival_sum_ms += (arrived - inbox->first_arrived) * 1000;
  inbox->arrival_sum_ms -= floor(inbox->arrival_sum_ms / 65536) * 65536;
  inbox->reorder_wait *= 0.997;
  TL_ASSERT(inbox->ack.newest < sequence);
  while (++inbox->ack.newest < sequence) record_result(inbox, inbox->ack.newest, false);
  record_result(inbox, sequence, true);
  if (inbox->follows_old_path) inbox->loss = 0, inbox->follows_old_path = false;
  inbox->passed = sequence;
  inbox->newest_arrived = arrived;
  inbox->ack_is_due = true;
}

static void release_first(tl_inbox *inbox) {
  TL_ASSERT(inbox->held.count > 0);
  tl_held_packet first = inbox->held.items[0];
  if (!first.fragments_missing)
    deliver_packet(inbox, first.sequence, first.bytes.items, first.bytes.count, first.arrived);
  memmove(inbox->held.items, inbox->held.items + 1, --inbox->held.count * sizeof first);
  inbox->held.items[inbox->held.count] = first;
}

void tl_inbox_release(tl_inbox *inbox, double now) {
  int64_t overdue = inbox->passed;
  for (uint32_t i = 0; i < inbox->held.count; i++) {
    const tl_held_packet *held = &inbox->held.items[i];
    if (held->deadline <= now) overdue = held->sequence - (held->fragments_missing != 0);
  }
  while (inbox->held.count) {
    const tl_held_packet *first = inbox->held.items;
    if (first->sequence > overdue && (first->sequence != inbox->passed + 1 || first->fragments_missing)) break;
    release_first(inbox);
  }
}

/* The entry for a sequence, which is made if need be. */
static tl_held_packet *hold(tl_inbox *inbox, int64_t sequence, uint32_t fragments, double deadline) {
  TL_ASSERT(inbox->held.count < TL_HELD_MAX && fragments <= TL_FRAGMENTS_MAX);
  uint32_t at = inbox->held.count;
  while (at && inbox->held.items[at - 1].sequence > sequence) at--;
  if (at && inbox->held.items[at - 1].sequence == sequence) return &inbox->held.items[at - 1];
  if (!tl_reserve(inbox->memory, &inbox->held, inbox->held.count + 1)) return NULL;
  tl_held_packet *held = &inbox->held.items[at];
  tl_bytes spare = inbox->held.items[inbox->held.count].bytes;
  memmove(held + 1, held, (inbox->held.count++ - at) * sizeof *held);
  spare.count = 0;
  *held = (tl_held_packet){
      .sequence = sequence, .deadline = deadline, .fragments_missing = (1U << fragments) - 1, .bytes = spare};
  return held;
}

static tl_arrival store(tl_inbox *inbox, tl_held_packet *held, unsigned index, const uint8_t *bytes, size_t size,
                        double now) {
  size_t start = (size_t)index * TL_FRAGMENT_BYTES;
  if (!held || !tl_reserve(inbox->memory, &held->bytes, start + size)) return TL_ARRIVAL_LATE;
  if (!(held->fragments_missing >> index & 1)) return TL_ARRIVAL_REPEATED;
  memcpy(held->bytes.items + start, bytes, size);
  held->bytes.count = (uint32_t)tl_max(held->bytes.count, (int64_t)(start + size));
  held->fragments_missing &= ~(1U << index);
  held->arrived = now;
  return TL_ARRIVAL_TAKEN;
}

tl_arrival tl_inbox_receive(tl_inbox *inbox, const uint8_t *bytes, size_t size, double now, double deadline) {
  if (size <= TL_FRAGMENT_HEAD || size > TL_PAYLOAD_MAX) return TL_ARRIVAL_MALFORMED;
  tl_inbox_release(inbox, now);
  if (inbox->held.count == TL_HELD_MAX) release_first(inbox);
  tl_reader reader = {.bytes = bytes, .size = size};
  tl_payload_prefix prefix = {0};
  tl_code_prefix(TL_READING(&reader), &prefix, inbox->passed, 0);
  int64_t sequence = prefix.sequence;
  if (sequence > inbox->ack.newest + TL_WINDOW || sequence <= 0) return TL_ARRIVAL_MALFORMED;
  if (sequence <= inbox->passed) {
    if (tl_bit_test(inbox->ack.received, (uint64_t)sequence % TL_WINDOW)) return TL_ARRIVAL_REPEATED;
    /* Against the decay on each delivery, this settles where about one packet in a hundred is late. */
    inbox->reorder_wait = fmin(1.3 * inbox->reorder_wait + 0.01, REORDER_WAIT_MAX);
    return TL_ARRIVAL_LATE;
  }
  /* A change of route makes many late at once, and must not make every later loss a long freeze. */
  if (inbox->round_trip > 0)
    inbox->reorder_wait = fmin(inbox->reorder_wait, REORDER_WAIT_ALLOWED + inbox->round_trip / 3);
  deadline = fmax(deadline, now + (inbox->has_delivered ? inbox->reorder_wait : FIRST_REORDER_WAIT));
  if (inbox->follows_old_path) deadline = now;

  tl_arrival arrival = TL_ARRIVAL_TAKEN;
  if (prefix.is_fragment) {
    if (prefix.index > prefix.last || (prefix.index < prefix.last && size != TL_PAYLOAD_MAX))
      return TL_ARRIVAL_MALFORMED;
    arrival = store(inbox, hold(inbox, sequence, prefix.last + 1, deadline), prefix.index, bytes + TL_FRAGMENT_HEAD,
                    size - TL_FRAGMENT_HEAD, now);
  } else if (!inbox->held.count && sequence == inbox->passed + 1) {
    deliver_packet(inbox, sequence, bytes, size, now);
  } else {
    arrival = store(inbox, hold(inbox, sequence, 1, deadline), 0, bytes, size, now);
  }
  tl_inbox_release(inbox, now);
  return arrival;
}

bool tl_inbox_write_ack(tl_inbox *inbox, double now, bool more, tl_writer *writer) {
  if (!inbox->ack.newest || (!more && !inbox->ack_is_due && now < inbox->acked_at + ACK_REPEAT_SECONDS)) return false;
  if (now + 1e-6 < inbox->next_ack_at) return false;
  /* Frames seldom fall exactly on the interval, so a late acknowledgement lets the next go sooner. */
  inbox->next_ack_at = fmax(inbox->next_ack_at, now - inbox->ack_interval / 2) + inbox->ack_interval;
  inbox->acked_at = now;
  inbox->ack.held_ms = (uint32_t)tl_bound((now - inbox->newest_arrived) * 1000 + 0.5, 0, 1e9);
  inbox->ack.has_arrivals = now >= inbox->reported_at + REPORT_SECONDS && inbox->ack_is_due;
  if (inbox->ack.has_arrivals) inbox->reported_at = now;
  inbox->ack.arrival_sum_ms = (uint16_t)(uint32_t)(inbox->arrival_sum_ms + 0.4995);
  inbox->ack_is_due = false;
  tl_ack_write(&inbox->ack, writer);
  return true;
}

void tl_inbox_change_path(tl_inbox *inbox) {
  inbox->arrival_sum_ms = inbox->reorder_wait = 0;
  inbox->has_delivered = false;
  inbox->ack_is_due = inbox->follows_old_path = true;
}

void tl_inbox_destroy(tl_inbox *inbox) {
  for (uint32_t i = 0; i < inbox->held.capacity; i++) tl_release(inbox->held.items[i].bytes.items);
  tl_release(inbox->held.items);
}
