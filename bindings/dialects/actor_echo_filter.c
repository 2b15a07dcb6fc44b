/* Remembers what a client has said of its actors. Told its own writes a round trip later, it would jump back. */
#include <sodium.h>

#include "dialects/actor.h"

tl_actor_rein *tl_actor_rein_of(const tl_dialect_client *self, tl_id id) {
  tl_actor_client *client = tl_actor_client_of(self);
  for (uint32_t i = 0; i < client->rein_count; i++)
    if (client->reins[i].id == id) return &client->reins[i];
  return NULL;
}

static tl_actor_rein *make_room(tl_dialect_client *self) {
  tl_actor_client *client = tl_actor_client_of(self);
  if (client->rein_count < TL_ACTOR_REINS_MAX) return &client->reins[client->rein_count++];
  tl_actor_rein *oldest = client->reins;
  for (uint32_t i = 1; i < client->rein_count; i++)
    if (client->reins[i].used_tick < oldest->used_tick) oldest = &client->reins[i];
  return oldest;
}

tl_actor_rein *tl_actor_take_rein(tl_dialect_client *self, tl_id id) {
  tl_actor_rein *rein = tl_actor_rein_of(self, id);
  if (!rein) *(rein = make_room(self)) = (tl_actor_rein){.id = id};
  rein->used_tick = tl_host_world(self->host)->tick;
  return rein;
}

static uint32_t print_of(const tl_world *world, uint32_t index, unsigned f) {
  static const uint8_t key[crypto_shorthash_KEYBYTES];
  const tl_entity *entity = &world->entities.items[index];
  const tl_field *field = &world->schema->kinds.items[entity->kind].fields.items[f];
  const tl_lane *lanes = entity->lanes + field->lane;
  uint32_t hash[crypto_shorthash_BYTES / sizeof(uint32_t)] = {0};
  if (!tl_is_bulk(field->type))
    crypto_shorthash((uint8_t *)hash, (const uint8_t *)lanes, field->width * sizeof *lanes, key);
  else if (lanes->blob)
    crypto_shorthash((uint8_t *)hash, lanes->blob->bytes, tl_blob_size(lanes->blob), key);
  return *hash;
}

void tl_actor_agree(tl_dialect_client *self, tl_actor_rein *rein, uint64_t fields) {
  uint32_t index = tl_world_find(tl_host_world(self->host), rein->id);
  rein->agreed |= fields;
  TL_EACH_BIT (f, fields) rein->prints[f] = print_of(tl_host_world(self->host), index, (unsigned)f);
}

void tl_actor_correct(tl_dialect_client *self, tl_actor_rein *rein) {
  rein->agreed = 0;
  tl_dialect_client_restate(self, rein->id);
}

/* The field may be back at what was last told, which is no news to the scheduler: hence the restatement. */
static void review(tl_dialect_client *self, tl_actor_rein *rein, uint32_t index) {
  TL_EACH_BIT (f, rein->agreed) {
    if (rein->prints[f] == print_of(tl_host_world(self->host), index, (unsigned)f)) continue;
    rein->agreed &= ~TL_BIT(f);
    tl_dialect_client_restate(self, rein->id);
  }
}

/* An actor that is gone, or has a new owner, is spawned anew for the client; so its sequence starts anew. */
void tl_actor_review_reins(tl_dialect_client *self) {
  tl_actor_client *client = tl_actor_client_of(self);
  const tl_world *world = tl_host_world(self->host);
  for (uint32_t i = client->rein_count; i--;) {
    tl_actor_rein *rein = &client->reins[i];
    uint32_t index = tl_world_find(world, rein->id);
    const tl_entity *entity = &world->entities.items[index];
    if (index && entity->born <= rein->used_tick && entity->owned_since <= rein->used_tick)
      review(self, rein, index);
    else
      *rein = client->reins[--client->rein_count];
  }
}
