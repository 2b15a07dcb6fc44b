#include "base/heap.h"

static bool precedes(tl_ranked a, tl_ranked b) { return a.rank != b.rank ? a.rank < b.rank : a.item < b.item; }

bool tl_heap_push(tl_memory *memory, tl_heap *heap, int64_t rank, uint64_t item) {
  if (!tl_reserve(memory, heap, heap->count + 1)) return false;
  tl_ranked added = {rank, item};
  uint32_t at = heap->count++;
  for (; at && precedes(added, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
    heap->items[at] = heap->items[(at - 1) / 2];
  heap->items[at] = added;
  return true;
}

tl_ranked tl_heap_pop(tl_heap *heap) {
  TL_ASSERT(heap->count > 0);
  tl_ranked top = heap->items[0], last = heap->items[--heap->count];
  uint32_t at = 0;
  for (uint32_t child = 1; child < heap->count; at = child, child = 2 * child + 1) {
    if (child + 1 < heap->count && precedes(heap->items[child + 1], heap->items[child])) child++;
    if (!precedes(heap->items[child], last)) break;
    heap->items[at] = heap->items[child];
  }
  heap->items[at] = last;
  return top;
}
