/* Encodes and decodes animation packets and their batches, and tracks which entities changed state. */
#include "formats/size_checks.h"

const char *tl_anim_state_name(unsigned state) {
  static const char *const names[TL_ANIM_STATES] = {"idle", "walk",  "run",  "attack", "cast",
                                                    "hit",  "death", "jump", "crouch", "use"};
  return state < TL_ANIM_STATES ? names[state] : NULL;
}

TL_INLINE tl_status check_state(const tl_anim_packet *packet, tl_error *error) {
  if (packet->state < TL_ANIM_STATES) return TL_OK;
  return tl_fail(error, TL_INVALID, "state %u is not from 0 to %d", packet->state, TL_ANIM_STATES - 1);
}

TL_INLINE void store_packet(uint8_t *at, tl_anim_packet packet) {
  tl_store_le(at, packet.entity_id, 8);
  at[8] = packet.state;
  tl_store_le(at + 9, packet.frame, 2);
  tl_store_le(at + 11, (uint64_t)packet.timestamp, 8);
  at[19] = packet.loop;
}

TL_INLINE tl_anim_packet load_packet(const uint8_t *at) {
  return (tl_anim_packet){.entity_id = tl_load_le(at, 8),
                          .state = at[8] < TL_ANIM_STATES ? at[8] : 0,
                          .frame = (uint16_t)tl_load_le(at + 9, 2),
                          .timestamp = (int64_t)tl_load_le(at + 11, 8),
                          .loop = at[19] == 1};
}

tl_status tl_anim_packet_encode(const tl_anim_packet *packet, uint8_t *bytes, size_t room, size_t *size,
                                tl_error *error) {
  TL_TRY(check_state(packet, error));
  TL_TRY(tl_check_room("an animation packet", TL_ANIM_PACKET_BYTES, room, size, error));
  store_packet(bytes, *packet);
  return TL_OK;
}

tl_status tl_anim_packet_decode(const uint8_t *bytes, size_t size, tl_anim_packet *packet, tl_error *error) {
  TL_TRY(tl_check_present("an animation packet", TL_ANIM_PACKET_BYTES, size, error));
  *packet = load_packet(bytes);
  return TL_OK;
}

static size_t packet_offset(size_t index) { return TL_ANIM_BATCH_HEADER_BYTES + index * TL_ANIM_PACKET_BYTES; }

tl_status tl_anim_batch_encode(const tl_anim_batch *batch, uint8_t *bytes, size_t room, size_t *size, tl_error *error) {
  TL_TRY(tl_check_count("packets", batch->count, UINT16_MAX, error));
  for (size_t i = 0; i < batch->count; i++) TL_TRY(check_state(&batch->packets[i], error));
  TL_TRY(tl_check_room("the batch", packet_offset(batch->count), room, size, error));
  tl_store_le(bytes, batch->count, 2);
  tl_store_le(bytes + 2, (uint64_t)batch->timestamp, 8);
  for (size_t i = 0; i < batch->count; i++) store_packet(bytes + packet_offset(i), batch->packets[i]);
  return TL_OK;
}

tl_status tl_anim_batch_decode(const uint8_t *bytes, size_t size, tl_anim_batch *batch, tl_anim_packet *packets,
                               size_t capacity, tl_error *error) {
  TL_TRY(tl_check_present("a batch's header", TL_ANIM_BATCH_HEADER_BYTES, size, error));
  size_t count = (size_t)tl_load_le(bytes, 2);
  TL_TRY(tl_check_present("a batch of this count", packet_offset(count), size, error));
  TL_TRY(tl_check_count("packets", count, capacity, error));
  for (size_t i = 0; i < count; i++) packets[i] = load_packet(bytes + packet_offset(i));
  *batch = (tl_anim_batch){(int64_t)tl_load_le(bytes + 2, 8), packets, count};
  return TL_OK;
}

/* The tracker remembers each entity's last state. A probing map mispredicts a branch at each collision, which costs
 * more than the rest of a check. So this is a cuckoo table: an entity has two positions, and a check reads both. */
enum { FIRST_BITS = 4, MOVES_MAX = 64 };

typedef struct tracker_entry {
  uint64_t entity_id, tag; /* the tag is the state plus 1, and 0 in an empty entry */
} tracker_entry;

typedef struct tracker_table {
  tracker_entry *entries;
  uint64_t multipliers[2];
  unsigned shift;
} tracker_table;

struct tl_anim_tracker {
  tracker_table table;
  size_t count;
  uint64_t seed;
  tl_memory memory;
};

static size_t capacity_of(const tracker_table *table) { return table->entries ? (size_t)1 << (64 - table->shift) : 0; }

TL_INLINE tracker_entry *candidate(const tracker_table *table, uint64_t entity_id, int which) {
  return &table->entries[entity_id * table->multipliers[which] >> table->shift];
}

static tracker_entry *find(const tracker_table *table, uint64_t entity_id) {
  for (int which = 0; which < 2; which++) {
    tracker_entry *at = candidate(table, entity_id, which);
    if (at->tag && at->entity_id == entity_id) return at;
  }
  return NULL;
}

static tracker_entry exchange(tracker_entry *at, tracker_entry entry) {
  tracker_entry displaced = *at;
  *at = entry;
  return displaced;
}

/* Each displaced entry moves to its other position. After MOVES_MAX moves, all are undone and the insertion fails. */
static bool insert(const tracker_table *table, tracker_entry entry) {
  tracker_entry *path[MOVES_MAX], *at = candidate(table, entry.entity_id, 0);
  for (int move = 0; move < MOVES_MAX; move++) {
    entry = exchange(path[move] = at, entry);
    if (!entry.tag) return true;
    at = candidate(table, entry.entity_id, candidate(table, entry.entity_id, 0) == at);
  }
  for (int move = MOVES_MAX; move--;) entry = exchange(path[move], entry);
  return false;
}

/* Rehashes with new multipliers, to at most two fifths full. Every 8 failures double the room, so any ids fit. */
static bool rebuild(tl_anim_tracker *tracker) {
  unsigned bits = (unsigned)tl_max(FIRST_BITS, tl_bit_length((tracker->count + 1) * 5 / 2));
  for (unsigned attempt = 0;; attempt++) {
    tracker_table built = {.shift = 64 - bits - attempt / 8};
    for (int which = 0; which < 2; which++) built.multipliers[which] = tl_mix(++tracker->seed) | 1;
    if (!(built.entries = tl_allocate(&tracker->memory, sizeof(tracker_entry) << (64 - built.shift)))) return false;
    bool fits = true;
    for (size_t i = 0; fits && i < capacity_of(&tracker->table); i++)
      fits = !tracker->table.entries[i].tag || insert(&built, tracker->table.entries[i]);
    tl_release(fits ? tracker->table.entries : built.entries);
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
  tl_release_all(tracker->table.entries, tracker);
}

bool tl_anim_tracker_changed(const tl_anim_tracker *tracker, uint64_t entity_id, uint8_t state) {
  const tracker_entry *first = candidate(&tracker->table, entity_id, 0),
                      *second = candidate(&tracker->table, entity_id, 1);
  uint64_t tag = state + 1U;
  return (((first->entity_id ^ entity_id) | (first->tag ^ tag)) != 0) &
         (((second->entity_id ^ entity_id) | (second->tag ^ tag)) != 0);
}

tl_status tl_anim_tracker_record(tl_anim_tracker *tracker, uint64_t entity_id, uint8_t state, tl_error *error) {
  tracker_entry entry = {entity_id, state + 1U}, *known = find(&tracker->table, entity_id);
  if (known) return *known = entry, TL_OK;
  while ((tracker->count + 1) * 5 / 2 >= capacity_of(&tracker->table) || !insert(&tracker->table, entry))
    if (!rebuild(tracker)) return tl_fail_memory(error);
  tracker->count++;
  return TL_OK;
}

void tl_anim_tracker_forget(tl_anim_tracker *tracker, uint64_t entity_id) {
  tracker_entry *known = find(&tracker->table, entity_id);
  if (known) known->tag = 0, tracker->count--;
}
