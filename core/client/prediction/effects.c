/* An event or a play from a step reaches the game once: when it is first predicted. A correction may move it by a few
 * ticks, or change its fields, so a later sending is matched with it by its name and its entity alone. */
#include "client/state.h"

/* A sending that is further off than this is another event. */
#define SHIFT_SECONDS 0.25
/* The host's copy is reliable, and may be held up behind other events for as long as the link is bad. */
#define ANSWER_SECONDS 60.0

enum { EFFECTS_MAX = 4096 };

static int64_t ticks_in(const tl_client *client, double seconds) {
  return (int64_t)ceil(seconds * client->host.tick_rate);
}

static uint32_t kind_of(const tl_client *client, tl_reader fields) {
  return tl_packed_kind(client->host.event_types, &fields)->index;
}

/* A play goes by its layer, and by its state or else its new speed. */
enum { SPEEDS_FROM = TL_STATES_MAX, PLAYS_A_LAYER = 4096, PLAYS_FROM = 1 << 16 };

static uint32_t name_play(unsigned layer, tl_cue cue, bool continues) {
  return PLAYS_FROM + layer * PLAYS_A_LAYER + (continues ? SPEEDS_FROM + cue.speed : cue.number);
}

static bool is_speed(uint32_t what) { return what % PLAYS_A_LAYER >= SPEEDS_FROM; }

/* Only a replay can move an event to after the snapshot that seemed to confirm it. */
static tl_effect *find_unclaimed(const tl_client *client, tl_id about, uint32_t what) {
  const tl_prediction *prediction = &client->prediction;
  tl_effect *found = NULL;
  int64_t tick = prediction->steps.tick, least = ticks_in(client, SHIFT_SECONDS) + 1;
  for (uint32_t i = 0; i < prediction->effects.count; i++) {
    tl_effect *effect = &prediction->effects.items[i];
    if (effect->is_claimed || effect->about != about || effect->what != what) continue;
    if (effect->sequence && effect->sequence == prediction->steps.sequence) return effect;
    bool is_past = effect->confirmed != INT64_MAX;
    if (is_past && (effect->sequence || effect->is_answered || !prediction->is_replaying)) continue;
    if (tl_abs(effect->tick - tick) < least) found = effect, least = tl_abs(effect->tick - tick);
  }
  return found;
}

/* Takes over the fields. Without a note of it, the game gets the host's copy instead. */
static void note(tl_client *client, tl_effect *effect, tl_effect sent) {
  tl_prediction *prediction = &client->prediction;
  if (!effect) {
    if (prediction->effects.count == EFFECTS_MAX || !tl_push(&client->memory, &prediction->effects, sent))
      return tl_blob_release(sent.fields);
    effect = &prediction->effects.items[prediction->effects.count - 1];
  }
  effect->sequence = prediction->steps.sequence;
  effect->tick = prediction->steps.tick;
  effect->hash = sent.hash;
  effect->pending = prediction->progress[TL_CONFIRMED].tick;
  effect->confirmed = INT64_MAX;
  effect->is_claimed = true;
}

void tl_effects_send(tl_client *client, tl_id about, const tl_bytes *packed, bool is_withheld) {
  tl_effect sent = {.about = about,
                    .what = kind_of(client, (tl_reader){.bytes = packed->items, .size = packed->count}),
                    .hash = tl_hash_bytes(packed->items, packed->count),
                    .is_withheld = is_withheld};
  tl_effect *effect = find_unclaimed(client, about, sent.what);
  if (effect || is_withheld || tl_blob_create(&client->memory, packed->items, packed->count, &sent.fields))
    note(client, effect, sent);
}

void tl_effects_play(tl_client *client, tl_id about, unsigned layer, tl_cue cue, bool continues) {
  tl_effect played = {.about = about, .what = name_play(layer, cue, continues), .play = cue};
  note(client, find_unclaimed(client, about, played.what), played);
}

/* A play that cannot be shown is left to the host's copy. */
static void deliver_play(tl_client *client, tl_effect *effect) {
  const tl_replica *replica = tl_replica_find(client, effect->about);
  unsigned layer = (effect->what - PLAYS_FROM) / PLAYS_A_LAYER;
  effect->is_answered = !replica || !tl_drawn_layer(replica, layer) ||
                        !tl_layer_play(&(tl_replica_layer){client, replica, &tl_replica_players(replica)[layer], layer},
                                       effect->play, is_speed(effect->what));
}

void tl_effects_deliver(tl_client *client) {
  for (uint32_t i = 0; i < client->prediction.effects.count; i++) {
    tl_effect *effect = &client->prediction.effects.items[i];
    if (effect->fields)
      tl_client_queue_event(client, (tl_event){.type = TL_EVENT_MESSAGE, .id = effect->about}, effect->fields);
    if (effect->play.is_logged) deliver_play(client, effect);
    effect->fields = NULL;
    effect->play.is_logged = false;
  }
}

void tl_effects_confirm(tl_client *client) {
  tl_prediction *prediction = &client->prediction;
  const tl_progress *confirmed = &prediction->progress[TL_CONFIRMED];
  uint32_t kept = 0;
  for (uint32_t i = 0; i < prediction->effects.count; i++) {
    tl_effect effect = prediction->effects.items[i];
    /* One that the last replay did not send may have been put off. */
    bool is_put_off = !effect.is_claimed && !effect.is_answered && effect.confirmed == INT64_MAX;
    int64_t last_tick = effect.tick + (is_put_off ? ticks_in(client, SHIFT_SECONDS) : 0);
    bool is_past = effect.sequence ? effect.sequence <= confirmed->inputs : last_tick <= confirmed->tick;
    if (!is_past) effect.pending = confirmed->tick;
    if (is_past && effect.confirmed == INT64_MAX) effect.confirmed = confirmed->tick;
    if (!is_past || (!effect.is_answered && confirmed->tick - effect.confirmed < ticks_in(client, ANSWER_SECONDS)))
      prediction->effects.items[kept++] = effect;
  }
  prediction->effects.count = kept;
}

/* A snapshot that was mispredicted does not show that the events it has passed were sent. */
void tl_effects_unclaim(tl_client *client) {
  const tl_prediction *prediction = &client->prediction;
  for (uint32_t i = 0; i < prediction->effects.count; i++) {
    tl_effect *effect = &prediction->effects.items[i];
    if (effect->is_claimed && !effect->sequence && effect->confirmed == prediction->progress[TL_CONFIRMED].tick)
      effect->confirmed = INT64_MAX;
    effect->is_claimed = false;
  }
}

static bool may_answer(const tl_client *client, const tl_effect *effect, int64_t tick) {
  /* The host applied the input between those two snapshots, and an event has the tick on which it did. */
  if (effect->sequence && effect->what < PLAYS_FROM) return tick > effect->pending && tick <= effect->confirmed;
  int64_t shift = ticks_in(client, SHIFT_SECONDS);
  /* Without ticks, a step's tick is only a guess. */
  return (!client->prediction.settings.has_ticks || tick >= effect->tick - shift) && tick - shift <= effect->confirmed;
}

/* The host may have skipped an input, so an event with the same fields comes before an older one. */
static tl_effect *answer(const tl_client *client, tl_id about, uint32_t what, int64_t tick, uint64_t hash) {
  const tl_prediction *prediction = &client->prediction;
  tl_effect *found = NULL;
  for (uint32_t i = 0; i < prediction->effects.count && !(found && found->hash == hash); i++) {
    tl_effect *effect = &prediction->effects.items[i];
    if (!effect->is_answered && effect->about == about && effect->what == what && may_answer(client, effect, tick) &&
        (!found || effect->hash == hash))
      found = effect;
  }
  if (found) found->is_answered = true;
  return found;
}

/* After a long frame the host's copy comes before the prediction has reached its tick. */
static void note_early_answer(tl_client *client, tl_event_head head, uint32_t what) {
  tl_prediction *prediction = &client->prediction;
  const tl_replica *replica = tl_replica_find(client, head.about);
  tl_effect early = {.about = head.about, .what = what, .tick = head.tick, .confirmed = INT64_MAX, .is_answered = true};
  if (prediction->settings.has_ticks && replica && replica->predicted &&
      head.tick > prediction->progress[TL_CONFIRMED].tick && prediction->effects.count < EFFECTS_MAX)
    (void)tl_push(&client->memory, &prediction->effects, early);
}

bool tl_effects_answer(tl_client *client, tl_event_head head, tl_reader fields) {
  const tl_prediction *prediction = &client->prediction;
  if (!client->host.event_types || (!prediction->entities.count && !prediction->effects.count)) return false;
  uint32_t what = kind_of(client, fields);
  const tl_effect *effect = answer(client, head.about, what, head.tick, tl_hash_bytes(fields.bytes, fields.size));
  if (!effect) note_early_answer(client, head, what);
  return effect && !effect->is_withheld;
}

bool tl_effects_answer_play(tl_client *client, const tl_replica *replica, unsigned layer, tl_cue cue, bool continues) {
  const tl_effect *effect = answer(client, replica->id, name_play(layer, cue, continues), cue.tick, 0);
  if (!effect || continues || !replica->predicted) return effect;
  const tl_effect *end = client->prediction.effects.items + client->prediction.effects.count;
  tl_predicted_layer *own = &replica->predicted->layers[layer];
  for (const tl_effect *later = effect; later < end; later++)
    if (!later->is_answered && later->about == effect->about && later->what == effect->what) return true;
  if (own->played == INT64_MAX && cue.number == own->last_played) own->played = cue.tick;
  return true;
}
