/* Tracks which entities have refs to which. A ref is cleared when its target despawns, so that it cannot come to mean a
 * later entity with the same id. */
#include "world/world.h"

/* A cursor over the refs in some of a kind's fields. Set the first three members to begin. */
typedef struct ref_cursor {
  const tl_kind *kind;
  uint64_t fields; /* those that are left */
  const tl_lane *lanes;
  tl_element element;
  tl_id target;
} ref_cursor;

/* Steps to the next ref that is not empty, be it a field or an element of one. */
static bool next_target(ref_cursor *at) {
  for (; at->fields; at->fields &= at->fields - 1, at->element.end = 0) {
    const tl_field *field = &at->kind->fields.items[tl_lowest_bit(at->fields)];
    TL_ASSERT(field->scalar_class == TL_CLASS_REF);
    tl_lane lane = at->lanes[field->lane];
    if (!tl_is_collection(field->type) && !at->element.end++ && (at->target = (tl_id)lane.number)) return true;
    while (tl_is_collection(field->type) && tl_next_element(field, lane.blob, &at->element))
      if ((at->target = (tl_id)at->element.lanes[0].number)) return true;
  }
  return false;
}

/* A referral's value in the map: the holder's position in the target's `referrers` in the high 32 bits, and the number
 * of the holder's refs to that target in the low 32. */
static uint64_t referral_key(uint32_t target, uint32_t holder) { return (uint64_t)target << 32 | holder; }

static bool add_referral(tl_world *world, uint32_t target, uint32_t holder) {
  TL_ASSERT(target != 0);
  tl_indexes *referrers = &world->entities.items[target].referrers;
  uint64_t key = referral_key(target, holder), referral = tl_map_get(&world->referrals, key);
  if (!referral) {
    referral = (uint64_t)referrers->count << 32;
    if (!tl_map_reserve(world->memory, &world->referrals, 1) || !tl_push(world->memory, referrers, holder))
      return false;
  }
  return tl_map_put(world->memory, &world->referrals, key, referral + 1);
}

static void drop_referral(tl_world *world, uint32_t target, uint32_t holder) {
  tl_indexes *referrers = &world->entities.items[target].referrers;
  uint64_t key = referral_key(target, holder), referral = tl_map_get(&world->referrals, key);
  if ((uint32_t)referral > 1) tl_map_put(world->memory, &world->referrals, key, referral - 1);
  if ((uint32_t)referral != 1) return;
  TL_ASSERT(referral >> 32 < referrers->count && referrers->items[referral >> 32] == holder);
  uint32_t last = referrers->items[referral >> 32] = referrers->items[--referrers->count];
  tl_map_entry *moved = tl_map_probe(&world->referrals, referral_key(target, last));
  moved->value = referral >> 32 << 32 | (uint32_t)moved->value;
  tl_map_remove(&world->referrals, key);
}

tl_status tl_world_check_refs(tl_world *world, const tl_kind *kind, uint64_t fields, const tl_lane *lanes,
                              tl_error *error) {
  uint32_t index;
  for (ref_cursor at = {kind, fields, .lanes = lanes}; next_target(&at);)
    TL_TRY(tl_world_require(world, at.target, &index, error));
  return TL_OK;
}

/* Unregisters the first `count` refs in these fields. */
static void drop_first(tl_world *world, uint32_t holder, uint64_t fields, const tl_lane *lanes, size_t count) {
  ref_cursor at = {tl_kind_of(world, &world->entities.items[holder]), fields, .lanes = lanes};
  for (; count && next_target(&at); count--) drop_referral(world, tl_world_find(world, at.target), holder);
}

void tl_world_drop_refs(tl_world *world, uint32_t holder, uint64_t fields, const tl_lane *lanes) {
  drop_first(world, holder, fields, lanes, SIZE_MAX);
}

bool tl_world_hold_refs(tl_world *world, uint32_t holder, uint64_t fields, const tl_lane *lanes) {
  ref_cursor at = {tl_kind_of(world, &world->entities.items[holder]), fields, .lanes = lanes};
  for (size_t held = 0; next_target(&at); held++)
    if (!add_referral(world, tl_world_find(world, at.target), holder))
      return drop_first(world, holder, fields, lanes, held), false;
  return true;
}

static bool points_at(const tl_kind *kind, uint64_t fields, const tl_lane *lanes, tl_id id) {
  for (ref_cursor at = {kind, fields, .lanes = lanes}; next_target(&at);)
    if (at.target == id) return true;
  return false;
}

bool tl_any_ref(const tl_kind *kind, const tl_lane *lanes, tl_ref_test *test, void *context) {
  for (ref_cursor at = {kind, kind->refs, .lanes = lanes}; next_target(&at);)
    if (test(context, at.target)) return true;
  return false;
}

bool tl_id_is_reused(const tl_world *world, tl_id id, const tl_map *births) {
  int64_t born = (int64_t)tl_map_get(births, id);
  uint32_t index = born ? tl_world_find(world, id) : 0;
  return born && (!index || world->entities.items[index].born != born);
}

bool tl_refs_reused_id(const tl_world *world, const tl_kind *kind, const tl_lane *lanes, const tl_map *births) {
  for (ref_cursor at = {kind, kind->refs, .lanes = lanes}; next_target(&at);)
    if (tl_id_is_reused(world, at.target, births)) return true;
  return false;
}

static bool is_id(void *wanted, tl_id id) { return id == *(const tl_id *)wanted; }

bool tl_world_clear_refs_to(tl_world *world, uint32_t target) {
  tl_id id = world->entities.items[target].id;
  for (tl_indexes *referrers = &world->entities.items[target].referrers; referrers->count; referrers->count--) {
    uint32_t index = referrers->items[referrers->count - 1];
    tl_entity *holder = &world->entities.items[index];
    const tl_kind *kind = tl_kind_of(world, holder);
    TL_EACH_BIT (f, kind->refs) {
      const tl_field *field = &kind->fields.items[f];
      tl_lane *lane = &holder->lanes[field->lane], cleared = {0};
      if (!points_at(kind, TL_BIT(f), holder->lanes, id)) continue;
      if (tl_is_collection(field->type)) {
        if (!tl_blob_without_refs(world->memory, field, lane->blob, is_id, &id, &cleared.blob)) return false;
        tl_blob_release(lane->blob);
      }
      *lane = cleared;
      if (holder->flags & TL_DESPAWNED) continue;
      holder->changed |= TL_BIT(f);
      tl_world_mark(world, index, 0);
    }
    tl_map_remove(&world->referrals, referral_key(target, index));
  }
  return true;
}
