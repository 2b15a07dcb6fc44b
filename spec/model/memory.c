/* The model's own arena, and a count of the heap that the library holds. */
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "../support/wrap.h"
#include "model.h"

static _Alignas(16) char arena[512 << 20];
static size_t used;
static atomic_llong held;

void *take(size_t size) {
  size = (size + 15) / 16 * 16;
  if (size > sizeof arena - used) fputs("the model's arena is full\n", stderr), abort();
  used += size;
  return memset(arena + used - size, 0, size);
}

void rewind_arena(void) { used = 0; }
int64_t heap_bytes(void) { return held; }

static void *note(void *block) {
  held += (long long)malloc_usable_size(block);
  return block;
}

WRAP(void *, malloc, size_t size) { return note(REAL(malloc)(size)); }
WRAP(void *, calloc, size_t count, size_t size) { return note(REAL(calloc)(count, size)); }
WRAP(char *, strdup, const char *text) { return note(REAL(strdup)(text)); }

WRAP(void *, realloc, void *block, size_t size) {
  held -= (long long)malloc_usable_size(block);
  return note(REAL(realloc)(block, size));
}

WRAP(void, free, void *block) {
  held -= (long long)malloc_usable_size(block);
  REAL(free)(block);
}
