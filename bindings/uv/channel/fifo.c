#include "uv/channel/fifo.h"

#include <string.h>

/* A larger buffer is freed once it is empty, so that one large message does not cost that much memory for life. */
enum { KEPT_BYTES = 1 << 16 };

uint8_t *tl_fifo_extend(tl_fifo *fifo, size_t size) {
  TL_ASSERT(fifo->start + fifo->size <= fifo->capacity);
  size_t needed = fifo->size + size;
  if (!fifo->memory || fifo->start + needed > fifo->capacity) {
    /* With half as much again to spare, moves stay rare. */
    size_t capacity = needed + needed / 2 + 256;
    if (fifo->memory && fifo->start) memmove(fifo->memory, tl_fifo_front(fifo), fifo->size);
    fifo->start = 0;
    if (!fifo->memory || capacity > fifo->capacity) {
      uint8_t *memory = tl_resize(fifo->allocator, fifo->memory, fifo->capacity, capacity);
      if (!memory) return NULL;
      fifo->memory = memory;
      fifo->capacity = capacity;
    }
  }
  fifo->size = needed;
  return tl_fifo_front(fifo) + needed - size;
}

bool tl_fifo_add(tl_fifo *fifo, const void *bytes, size_t size) {
  uint8_t *room = tl_fifo_extend(fifo, size);
  if (room && size) memcpy(room, bytes, size);
  return room;
}

void tl_fifo_drop(tl_fifo *fifo, size_t size) {
  TL_ASSERT(size <= fifo->size);
  fifo->size -= size;
  fifo->start = fifo->size ? fifo->start + size : 0;
  if (!fifo->size && fifo->capacity > KEPT_BYTES) tl_fifo_release(fifo);
}

void tl_fifo_release(tl_fifo *fifo) {
  tl_resize(fifo->allocator, fifo->memory, fifo->capacity, 0);
  *fifo = (tl_fifo){.allocator = fifo->allocator};
}
