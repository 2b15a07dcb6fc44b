#include "uv/channel/queue.h"

#include <string.h>

/* One large message must not cost a channel that much for life. */
enum { KEPT_BYTES = 1 << 16 };

uint8_t *tl_queue_extend(tl_queue *queue, size_t size) {
  size_t needed = queue->size + size;
  if (!queue->memory || queue->start + needed > queue->capacity) {
    /* With half as much again to spare, moves stay rare. */
    size_t capacity = needed + needed / 2 + 256;
    if (queue->memory && queue->start) memmove(queue->memory, tl_queue_front(queue), queue->size);
    queue->start = 0;
    if (!queue->memory || capacity > queue->capacity) {
      uint8_t *memory = tl_resize(queue->allocator, queue->memory, queue->capacity, capacity);
      if (!memory) return NULL;
      queue->memory = memory;
      queue->capacity = capacity;
    }
  }
  queue->size = needed;
  return tl_queue_front(queue) + needed - size;
}

bool tl_queue_add(tl_queue *queue, const void *bytes, size_t size) {
  uint8_t *room = tl_queue_extend(queue, size);
  if (room && size) memcpy(room, bytes, size);
  return room;
}

void tl_queue_drop(tl_queue *queue, size_t size) {
  queue->size -= size;
  queue->start = queue->size ? queue->start + size : 0;
  if (!queue->size && queue->capacity > KEPT_BYTES) tl_queue_release(queue);
}

void tl_queue_release(tl_queue *queue) {
  tl_resize(queue->allocator, queue->memory, queue->capacity, 0);
  *queue = (tl_queue){.allocator = queue->allocator};
}
