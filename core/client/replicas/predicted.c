#include "client/state.h"

static uint32_t place_of(const tl_predicted_list *list, tl_id id) {
  uint32_t place = list->count;
  while (place && (int64_t)list->items[place - 1]->id >= (int64_t)id) place--;
  return place;
}

tl_predicted *tl_predicted_create(tl_client *client, tl_replica *replica) {
  tl_predicted_list *list = &client->prediction.entities;
  size_t lane_count = replica->kind->lane_count;
  TL_ASSERT(!replica->predicted);
  if (!tl_reserve(&client->memory, list, list->count + 1)) return NULL;
  size_t size = sizeof(tl_predicted) + TL_PASSES * lane_count * sizeof(tl_lane);
  tl_predicted *predicted =
      tl_allocate(&client->memory, size + replica->kind->animation_count * sizeof(tl_predicted_layer));
  if (!predicted) return NULL;
  predicted->id = replica->id;
  predicted->replica = replica;
  predicted->alive_tick = client->host.tick;
  predicted->despawned = INT64_MAX;
  predicted->bulk_changed = TL_NEVER;
  predicted->layers = (tl_predicted_layer *)((char *)predicted + size);
  predicted->ground_speed = -1;
  predicted->moved_at = client->playback.now;
  for (size_t pass = 0; pass < TL_PASSES; pass++)
    predicted->states[pass].lanes = (tl_lane *)(predicted + 1) + pass * lane_count;
  uint32_t place = place_of(list, replica->id);
  memmove(list->items + place + 1, list->items + place, (list->count++ - place) * sizeof(tl_predicted *));
  return list->items[place] = replica->predicted = predicted;
}

void tl_predicted_destroy(tl_client *client, tl_predicted *predicted) {
  if (!predicted) return;
  tl_predicted_list *list = &client->prediction.entities;
  uint32_t place = place_of(list, predicted->id);
  while (list->items[place] != predicted) place++;
  memmove(list->items + place, list->items + place + 1, (--list->count - place) * sizeof(tl_predicted *));
  for (size_t pass = 0; pass < TL_PASSES; pass++)
    tl_fields_release(predicted->replica->kind, predicted->states[pass].lanes);
  predicted->replica->predicted = NULL;
  tl_release_all(predicted->smoothing, predicted);
}

/* The host may change an animation by itself, and that is no reason to replay. */
void tl_predicted_see(tl_predicted *predicted, unsigned audience) {
  const tl_kind *kind = predicted->replica->kind;
  predicted->visible = kind->visible[audience];
  predicted->compared = predicted->visible & ~(kind->unknown | kind->animations);
}

void tl_predicted_copy(tl_predicted *predicted, tl_pass to, tl_pass from) {
  const tl_kind *kind = predicted->replica->kind;
  tl_lane *lanes = predicted->states[to].lanes;
  const tl_lane *source = predicted->states[from].lanes;
  TL_EACH_BIT (f, kind->bulk)
    tl_blob_assign(&lanes[kind->fields.items[f].lane].blob, source[kind->fields.items[f].lane].blob);
  predicted->states[to] = predicted->states[from];
  predicted->states[to].lanes = memcpy(lanes, source, kind->lane_count * sizeof *lanes);
}
