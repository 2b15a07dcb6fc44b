/* The change check of animation packets. A probing map mispredicts a branch at each collision, which costs more than
 * the rest of a check. So this is a cuckoo table: an entity is in one of two slots, and a check reads both. */
#include "base/error.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "tidelock/formats.h"

enum { FIRST_BITS = 4, MOVES_MAX = 64 };

typedef struct slot {
  uint64_t entity_id, mark; /* the state plus 1; 0 if empty */
} slot;

typedef struct table {
  slot *slots;
  uint64_t multipliers[2];
  unsigned shift;
} table;

struct tl_anim_tracker {
  table table;
  size_t count;
  uint64_t draws;
  tl_memory memory;
};

static size_t capacity(const table *of) { return of->slots ? (size_t)1 << (64 - of->shift) : 0; }

TL_INLINE slot *home(const table *in, uint64_t entity_id, int which) {
  return &in->slots[entity_id * in->multipliers[which] >> in->shift];
}

static slot *find(const table *in, uint64_t entity_id) {
  for (int which = 0; which < 2; which++) {
    slot *at = home(in, entity_id, which);
    if (at->mark && at->entity_id == entity_id) return at;
  }
  return NULL;
}

static slot exchange(slot *at, slot entry) {
  slot displaced = *at;
  *at = entry;
  return displaced;
}

/* Each displaced entry moves to its other slot. If that does not end, all move back. */
static bool place(const table *in, slot entry) {
  slot *path[MOVES_MAX], *at = home(in, entry.entity_id, 0);
  for (int move = 0; move < MOVES_MAX; move++) {
    entry = exchange(path[move] = at, entry);
    if (!entry.mark) return true;
    at = home(in, entry.entity_id, home(in, entry.entity_id, 0) == at);
  }
  for (int move = MOVES_MAX; move--;) entry = exchange(path[move], entry);
  return false;
}

/* With new multipliers, and at most two fifths full. Every few failures add room, so that any set of ids fits. */
static bool rebuild(tl_anim_tracker *tracker) {
  unsigned bits = (unsigned)tl_max(FIRST_BITS, tl_bit_length((tracker->count + 1) * 5 / 2));
  for (unsigned attempt = 0;; attempt++) {
    table built = {.shift = 64 - bits - attempt / 8};
    for (int which = 0; which < 2; which++) built.multipliers[which] = tl_mix(++tracker->draws) | 1;
    if (!(built.slots = tl_allocate(&tracker->memory, sizeof(slot) << (64 - built.shift)))) return false;
    bool fits = true;
    for (size_t i = 0; fits && i < capacity(&tracker->table); i++)
      fits = !tracker->table.slots[i].mark || place(&built, tracker->table.slots[i]);
    tl_release(fits ? tracker->table.slots : built.slots);
    if (fits) return tracker->table = built, true;
  }
}

tl_status tl_anim_tracker_create(tl_anim_tracker **tracker, tl_error *error) {
  tl_anim_tracker *created = tl_allocate_from(NULL, sizeof *created);
  if (!created) return tl_fail_memory(error);
  if (!rebuild(created)) return tl_anim_tracker_destroy(created), tl_fail_memory(error);
  *tracker = created;
  return TL_OK;
}

void tl_anim_tracker_destroy(tl_anim_tracker *tracker) {
  if (!tracker) return;
  tl_release(tracker->table.slots);
  tl_release(tracker);
}

bool tl_anim_tracker_changed(const tl_anim_tracker *tracker, uint64_t entity_id, uint8_t state) {
  const slot *first = home(&tracker->table, entity_id, 0), *second = home(&tracker->table, entity_id, 1);
  uint64_t mark = state + 1U;
  return (((first->entity_id ^ entity_id) | (first->mark ^ mark)) != 0) &
         (((second->entity_id ^ entity_id) | (second->mark ^ mark)) != 0);
}

tl_status tl_anim_tracker_record(tl_anim_tracker *tracker, uint64_t entity_id, uint8_t state, tl_error *error) {
  slot entry = {entity_id, state + 1U}, *known = find(&tracker->table, entity_id);
  if (known) return *known = entry, TL_OK;
  while ((tracker->count + 1) * 5 / 2 >= capacity(&tracker->table) || !place(&tracker->table, entry))
    if (!rebuild(tracker)) return tl_fail_memory(error);
  tracker->count++;
  return TL_OK;
}

void tl_anim_tracker_forget(tl_anim_tracker *tracker, uint64_t entity_id) {
  slot *known = find(&tracker->table, entity_id);
  if (known) known->mark = 0, tracker->count--;
}
