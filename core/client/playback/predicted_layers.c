/* Draws the animation layers of predicted entities. The replica's own player goes on following the host, unseen and
 * about a round trip behind. It brings the states that only the host plays, and has the last word on an aspect of the
 * layer once it has passed the prediction's last change to that. */
#include "client/state.h"

double tl_layer_ticks(const tl_client *client, const tl_predicted_layer *own) {
  return (client->playback.now - own->since) * client->host.tick_rate;
}

static double drawn_time(const tl_replica_layer *layer) {
  const tl_predicted_layer *own = tl_own_layer(layer);
  return tl_player_time(layer->client, &own->drawn, tl_layer_ticks(layer->client, own));
}

static double hosts_time(const tl_replica_layer *layer) {
  return tl_player_time(layer->client, layer->player, layer->client->playback.tick);
}

/* Goes on from that time in the clip. */
static void show(const tl_replica_layer *layer, uint8_t number, uint16_t speed, double time, bool continues) {
  tl_predicted_layer *own = tl_own_layer(layer);
  own->drawn.blends_from -= tl_layer_ticks(layer->client, own);
  own->since = layer->client->playback.now;
  tl_animation_show(&own->drawn,
                    (tl_animation_start){.cue = {.speed = speed, .number = number}, .continues = continues}, 0);
  own->drawn.shift = time;
  own->drawn.announced = number;
}

static void set_speed(const tl_replica_layer *layer, uint16_t speed) {
  tl_predicted_layer *own = tl_own_layer(layer);
  show(layer, own->drawn.shown.cue.number, speed, drawn_time(layer), true);
  if (!own->shot) own->base_speed = speed;
}

/* Under a one-shot, only the state that it returns to is known. */
static void take_hosts_base(const tl_replica_layer *layer) {
  tl_predicted_layer *own = tl_own_layer(layer);
  const tl_animation_start *hosts = &layer->player->shown;
  if (tl_numbered_clip(layer, hosts->cue.number)->loop)
    tl_layer_set_base(own, hosts->cue.number);
  else if (hosts->ends != INT64_MAX)
    own->base = hosts->after, own->base_speed = hosts->after_speed;
}

void tl_layer_take_over(const tl_replica_layer *layer) {
  tl_predicted_layer *own = tl_own_layer(layer);
  const tl_animation_player *player = layer->player;
  if (own->changes[TL_BASE_ASPECT].confirmed != INT64_MAX) {
    own->base = tl_state_number(&layer->client->host.clips, layer->replica->kind, layer->number, 0);
    own->base_speed = TL_USUAL_SPEED;
    if (player->has_begun) take_hosts_base(layer);
  }
  tl_cue cue = player->has_begun ? player->shown.cue : (tl_cue){.speed = TL_USUAL_SPEED, .number = own->base};
  if (cue.number == own->base) own->base_speed = cue.speed;
  own->shot = cue.number == own->base || tl_numbered_clip(layer, cue.number)->loop ? TL_NO_SHOT : TL_HOSTS_SHOT;
  show(layer, cue.number, cue.speed, player->has_begun ? hosts_time(layer) : 0, false);
  own->drawn.previous = player->has_begun ? player->previous : cue.number;
  own->drawn.blends_from = player->has_begun ? player->blends_from - layer->client->playback.tick : (double)TL_NEVER;
  own->is_drawn = own->drawn.has_begun = true;
}

/* Whether a start of the host's would refuse that state on that tick. */
static bool refuses(const tl_replica_layer *layer, const tl_animation_start *start, uint8_t number, int64_t tick) {
  const tl_clip *clip = tl_numbered_clip(layer, number), *rival = tl_numbered_clip(layer, start->cue.number);
  return !clip->loop && !rival->loop && start->ends > tick && rival->priority > clip->priority;
}

bool tl_layer_play(const tl_replica_layer *layer, tl_cue cue, bool continues) {
  tl_predicted_layer *own = tl_own_layer(layer);
  if (continues) return set_speed(layer, cue.speed), true;
  if (own->shot == TL_HOSTS_SHOT && refuses(layer, &layer->player->shown, cue.number, cue.tick)) return false;
  own->shot = tl_numbered_clip(layer, cue.number)->loop ? TL_NO_SHOT : TL_OWN_SHOT;
  if (!own->shot) own->base = cue.number, own->base_speed = cue.speed;
  own->played = INT64_MAX;
  own->last_played = cue.number;
  show(layer, cue.number, cue.speed, 0, false);
  tl_animation_announce(layer, cue.number);
  return true;
}

void tl_layer_take_start(const tl_replica_layer *layer, tl_animation_start *start) {
  tl_predicted_layer *own = tl_own_layer(layer);
  tl_cue cue = start->cue;
  const tl_clip *clip = tl_numbered_clip(layer, cue.number);
  if (start->is_foreseen) {
    if (cue.tick == own->played && cue.number == own->last_played) own->played = TL_NEVER;
    return;
  }
  /* A base state that does not loop gets a message too, and the rules have chosen it here already. */
  if (!clip->loop && cue.number == own->base && start->ends == INT64_MAX) {
    start->is_foreseen = true;
    if (own->shot == TL_HOSTS_SHOT) own->shot = TL_NO_SHOT;
    return;
  }
  tl_animation_announce(layer, cue.number);
  if (clip->loop && own->changes[TL_BASE_ASPECT].confirmed <= cue.tick)
    own->base = cue.number, own->base_speed = cue.speed;
  /* On the host, the predicted one-shot comes later and replaces this. */
  bool is_replaced = own->shot == TL_OWN_SHOT && own->played >= cue.tick &&
                     !refuses(layer, start, own->last_played, own->changes[TL_SHOT_ASPECT].tick);
  if (is_replaced) return;
  own->shot = clip->loop ? TL_NO_SHOT : TL_HOSTS_SHOT;
  if (!own->shot) own->base = cue.number, own->base_speed = cue.speed;
  double time = tl_cue_time(cue, layer->client->playback.tick, layer->client->host.tick_rate);
  /* The first keyframe may have shown it already. */
  show(layer, cue.number, cue.speed, time,
       cue.tick == layer->player->shown.cue.tick && cue.number == own->drawn.shown.cue.number);
}

/* The tick through which the replica's own player has shown all that the host did. */
static double followed_through(const tl_replica_layer *layer) {
  const tl_replica *replica = layer->replica;
  const tl_animation_player *player = layer->player;
  double tick = layer->client->playback.tick;
  if (!player->has_begun || replica->is_provisional || tick < (double)replica->began) return -HUGE_VAL;
  const tl_keyframe *keyframe = tl_node_keyframe(tl_replica_node_at(replica, tick));
  tl_cue cue = tl_cue_of(keyframe->lanes[tl_layer_field(replica->kind, layer->number)->lane].number, keyframe->tick);
  bool is_behind = player->shown.cue.tick < cue.tick ||
                   (player->shown.is_assumed && player->shown.cue.number != cue.number) ||
                   (player->starts.head != player->starts.tail &&
                    (double)tl_ring_at(&player->starts, tl_animation_start, player->starts.head)->cue.tick <= tick);
  return is_behind ? -HUGE_VAL : tick;
}

/* Ends the one-shot that is drawn if it is over, or was never made. Goes back to the host's if that goes on. */
static void settle_shot(const tl_replica_layer *layer, const bool *is_settled) {
  tl_predicted_layer *own = tl_own_layer(layer);
  tl_animation_start *hosts = &layer->player->shown;
  const tl_cue *drawn = &own->drawn.shown.cue;
  const tl_clip *clip = tl_numbered_clip(layer, drawn->number),
                *hosts_clip = tl_numbered_clip(layer, hosts->cue.number);
  int least = tl_numbered_clip(layer, own->base)->priority;
  bool is_same = hosts->cue.number == drawn->number;
  /* No message need tell of the state that a predicted spawn is first seen in. */
  if (own->played == INT64_MAX && layer->player->has_begun && hosts->cue.number == own->last_played &&
      hosts->cue.tick == layer->player->first_tick && hosts->cue.tick >= own->changes[TL_SHOT_ASPECT].tick)
    hosts->is_foreseen = true, own->played = TL_NEVER;
  bool is_over = tl_clip_ends(clip, drawn->speed) && drawn_time(layer) >= clip->length - 1e-9;
  bool is_denied =
      is_settled[TL_SHOT_ASPECT] && (own->played == INT64_MAX || (!is_same && is_settled[TL_SPEED_ASPECT]));
  if ((own->shot == TL_HOSTS_SHOT ? !is_same : is_over || is_denied) || clip->priority < least) own->shot = TL_NO_SHOT;
  if (own->shot || !is_settled[TL_SHOT_ASPECT] || hosts_clip->loop || hosts->cue.number == own->base ||
      hosts_clip->priority < least)
    return;
  /* One that was predicted has ended here before it does there. */
  if (hosts->is_foreseen &&
      (tl_clip_ends(hosts_clip, hosts->cue.speed) || !is_settled[TL_BASE_ASPECT] || !is_settled[TL_SPEED_ASPECT]))
    return;
  own->shot = TL_HOSTS_SHOT;
  if (!is_same) show(layer, hosts->cue.number, hosts->cue.speed, hosts_time(layer), false);
}

static void hand_back(const tl_replica_layer *layer) {
  tl_predicted_layer *own = tl_own_layer(layer);
  tl_animation_player *player = layer->player;
  double tick = layer->client->playback.tick;
  player->shift = drawn_time(layer) - tl_cue_time(player->shown.cue, tick, layer->client->host.tick_rate);
  player->previous = own->drawn.previous;
  player->blends_from = own->drawn.blends_from - tl_layer_ticks(layer->client, own) + tick;
  own->is_drawn = false;
}

void tl_layer_draw(const tl_replica_layer *layer, bool has_rules) {
  tl_predicted_layer *own = tl_own_layer(layer);
  const tl_cue *hosts = &layer->player->shown.cue, *drawn = &own->drawn.shown.cue;
  double through = followed_through(layer);
  bool is_settled[TL_ASPECTS], is_all_settled = true;
  for (size_t i = 0; i < TL_ASPECTS; i++)
    is_all_settled &= is_settled[i] = (double)own->changes[i].confirmed <= through;
  bool follows_host = !has_rules && is_settled[TL_BASE_ASPECT];
  if (follows_host) take_hosts_base(layer);
  settle_shot(layer, is_settled);
  if (!own->shot && drawn->number != own->base) {
    show(layer, own->base, own->base_speed, follows_host && hosts->number == own->base ? hosts_time(layer) : 0, false);
    tl_animation_announce(layer, own->base);
  }
  if (!is_all_settled || drawn->number != hosts->number) return;
  if (drawn->speed != hosts->speed) set_speed(layer, hosts->speed);
  bool ends_early = own->shot == TL_OWN_SHOT && tl_clip_ends(tl_numbered_clip(layer, drawn->number), drawn->speed);
  if (layer->replica->predicted->is_leaving && !ends_early) hand_back(layer);
}
