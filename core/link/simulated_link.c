#include "link/simulated_link.h"

#include <math.h>

#include "base/series.h"

/* A router with a deep buffer: it drops what would wait longer than this. */
#define QUEUE_SECONDS_MAX 1.0

typedef union queue_word {
  struct {
    uint32_t size, copies;
  } head;
  uint8_t bytes[8];
} queue_word;

static double uniform(tl_simulated_link *link) {
  return (double)(tl_mix(link->random += 0x9E3779B97F4A7C15U) >> 11) * 0x1p-53;
}

static size_t words_for(size_t size) { return 1 + (size + sizeof(queue_word) - 1) / sizeof(queue_word); }

/* With bursts, the link is up or out for exponentially distributed times. So the chance that it is out decays from its
 * last state toward the share of loss, and a burst lasts as long at any packet rate. */
static bool is_lost(tl_simulated_link *link, double now) {
  const tl_conditions *conditions = &link->conditions;
  double kept = conditions->burst > 0 && conditions->loss < 1
                    ? tl_decay(fabs(now - link->sent_at) / conditions->burst / (1 - conditions->loss))
                    : 0;
  link->sent_at = now;
  return link->is_out =
             uniform(link) < conditions->loss + (link->is_out - conditions->loss) * kept && conditions->loss > 0;
}

void tl_simulated_link_send(tl_memory *memory, tl_simulated_link *link, const uint8_t *bytes, size_t size, double now) {
  const tl_conditions *conditions = &link->conditions;
  if (conditions->bandwidth > 0) {
    if (tl_simulated_link_queue_delay(link, now) > QUEUE_SECONDS_MAX) return;
    now = link->busy_until = fmax(link->busy_until, now) + (double)tl_wire_size(size, 256) / conditions->bandwidth;
  }
  uint32_t copies = is_lost(link, now) ? 0 : uniform(link) < conditions->duplicate ? 2 : 1;
  tl_ring_trim(memory, &link->queue, sizeof(queue_word));
  if (!copies || !tl_ring_reserve(memory, &link->queue, queue_word, words_for(size)) ||
      !tl_reserve(memory, &link->arrivals, link->arrivals.count + 2))
    return;
  for (uint32_t copy = 0; copy < copies; copy++) {
    double delay = fmax(conditions->latency + conditions->jitter * (2 * uniform(link) - 1), 0);
    tl_heap_push(memory, &link->arrivals, llround((now + delay) * 1e6), link->queue.tail);
  }
  *tl_ring_at(&link->queue, queue_word, link->queue.tail++) = (queue_word){.head = {(uint32_t)size, copies}};
  for (size_t at = 0; at < size; at += sizeof(queue_word))
    memcpy(tl_ring_at(&link->queue, queue_word, link->queue.tail++), bytes + at,
           size - at < sizeof(queue_word) ? size - at : sizeof(queue_word));
}

bool tl_simulated_link_receive(tl_simulated_link *link, double now, uint8_t bytes[TL_PAYLOAD_MAX], size_t *size,
                               double *arrived) {
  TL_ASSERT(link->arrivals.count == 0 || link->queue.head != link->queue.tail);
  if (!link->arrivals.count || link->arrivals.items[0].rank > llround(now * 1e6) + 1) return false;
  tl_ranked next = tl_heap_pop(&link->arrivals);
  tl_ring *queue = &link->queue;
  queue_word *first = tl_ring_at(queue, queue_word, next.item);
  *size = first->head.size;
  *arrived = (double)next.rank / 1e6;
  for (size_t i = 1; i < words_for(*size); i++)
    memcpy(bytes + (i - 1) * sizeof(queue_word), tl_ring_at(queue, queue_word, next.item + i), sizeof(queue_word));
  TL_ASSERT(first->head.copies > 0);
  first->head.copies--;
  while (queue->head != queue->tail && !(first = tl_ring_at(queue, queue_word, queue->head))->head.copies)
    queue->head += words_for(first->head.size);
  return true;
}

void tl_simulated_link_destroy(tl_simulated_link *link) { tl_release_all(link->arrivals.items, link->queue.items); }

void tl_simulated_link_empty(tl_simulated_link *link) {
  tl_simulated_link_destroy(link);
  *link = (tl_simulated_link){.conditions = link->conditions, .random = link->random};
}
