#include "link/wire.h"

#include <math.h>

#include "base/series.h"

/* A router with a deep buffer: it drops what would wait longer than this. */
#define QUEUE_SECONDS_MAX 1.0

typedef union word {
  struct {
    uint32_t size, copies;
  } head;
  uint8_t bytes[8];
} word;

static double uniform(tl_wire *wire) { return (double)(tl_mix(wire->random += 0x9E3779B97F4A7C15U) >> 11) * 0x1p-53; }

static size_t words_for(size_t size) { return 1 + (size + sizeof(word) - 1) / sizeof(word); }

/* A link with bursts is up or out, and stays so for a time that has no memory. Only the chance of its state at each
 * datagram is needed, which fades from the last state to the share of loss. So a burst lasts as long at any rate. */
static bool is_lost(tl_wire *wire, double now) {
  const tl_conditions *link = &wire->conditions;
  double kept =
      link->burst > 0 && link->loss < 1 ? tl_decay(fabs(now - wire->sent_at) / link->burst / (1 - link->loss)) : 0;
  wire->sent_at = now;
  return wire->is_out = uniform(wire) < link->loss + (wire->is_out - link->loss) * kept && link->loss > 0;
}

void tl_wire_send(tl_memory *memory, tl_wire *wire, const uint8_t *bytes, size_t size, double now) {
  const tl_conditions *link = &wire->conditions;
  if (link->bandwidth > 0) {
    if (tl_wire_queue_delay(wire, now) > QUEUE_SECONDS_MAX) return;
    now = wire->busy_until = fmax(wire->busy_until, now) + (double)tl_wire_size(size, 256) / link->bandwidth;
  }
  uint32_t copies = is_lost(wire, now) ? 0 : uniform(wire) < link->duplicate ? 2 : 1;
  if (!copies || !tl_ring_reserve(memory, &wire->queue, word, words_for(size)) ||
      !tl_reserve(memory, &wire->arrivals, wire->arrivals.count + 2))
    return;
  for (uint32_t copy = 0; copy < copies; copy++) {
    double delay = fmax(link->latency + link->jitter * (2 * uniform(wire) - 1), 0);
    tl_heap_push(memory, &wire->arrivals, llround((now + delay) * 1e6), wire->queue.tail);
  }
  *tl_ring_at(&wire->queue, word, wire->queue.tail++) = (word){.head = {(uint32_t)size, copies}};
  for (size_t at = 0; at < size; at += sizeof(word))
    memcpy(tl_ring_at(&wire->queue, word, wire->queue.tail++), bytes + at,
           size - at < sizeof(word) ? size - at : sizeof(word));
}

bool tl_wire_receive(tl_wire *wire, double now, uint8_t bytes[TL_PAYLOAD_MAX], size_t *size, double *arrived) {
  if (!wire->arrivals.count || wire->arrivals.items[0].rank > llround(now * 1e6) + 1) return false;
  tl_ranked next = tl_heap_pop(&wire->arrivals);
  tl_ring *queue = &wire->queue;
  word *first = tl_ring_at(queue, word, next.item);
  *size = first->head.size;
  *arrived = (double)next.rank / 1e6;
  for (size_t i = 1; i < words_for(*size); i++)
    memcpy(bytes + (i - 1) * sizeof(word), tl_ring_at(queue, word, next.item + i), sizeof(word));
  first->head.copies--;
  while (queue->head != queue->tail && !(first = tl_ring_at(queue, word, queue->head))->head.copies)
    queue->head += words_for(first->head.size);
  return true;
}

void tl_wire_destroy(tl_wire *wire) {
  tl_release(wire->arrivals.items);
  tl_release(wire->queue.items);
}
