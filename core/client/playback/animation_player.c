/* What one animation player draws, whether it follows the host or the prediction. */
#include "client/state.h"

static const tl_clip *clip_of(const tl_client *client, const tl_kind *kind, unsigned layer, uint8_t number) {
  return tl_clip_of(&client->host.clips, kind, layer, tl_numbered_state(&client->host.clips, kind, layer, number));
}

const tl_clip *tl_numbered_clip(const tl_replica_layer *layer, uint8_t number) {
  return clip_of(layer->client, layer->replica->kind, layer->number, number);
}

void tl_animation_announce(const tl_replica_layer *layer, uint8_t number) {
  const tl_kind *kind = layer->replica->kind;
  if (layer->replica->is_withdrawn) return;
  tl_client_push_event(layer->client, (tl_event){.type = TL_EVENT_ANIMATION,
                                                 .id = layer->replica->id,
                                                 .kind = kind->name,
                                                 .text = tl_numbered_clip(layer, number)->name,
                                                 .layer = tl_layer_field(kind, layer->number)->name});
}

double tl_player_time(const tl_client *client, const tl_animation_player *player, double tick) {
  return fmax(tl_cue_time(player->shown.cue, tick, client->host.tick_rate) + player->shift, 0);
}

void tl_animation_show(tl_animation_player *player, tl_animation_start start, double blends_from) {
  if (!start.continues || start.cue.number != player->shown.cue.number)
    player->previous = player->shown.cue.number, player->blends_from = blends_from;
  if (!start.continues) player->shift = 0;
  player->shown = start;
}

tl_animation tl_animation_at(const tl_client *client, const tl_kind *kind, unsigned layer,
                             const tl_animation_player *player, double tick, double ground_speed) {
  tl_cue cue = player->shown.cue;
  const tl_clip *clip = clip_of(client, kind, layer, cue.number);
  double time = tl_clip_time(clip, tl_player_time(client, player, tick));
  double last_frame =
      clip->length > 0 ? tl_bound(ceil(clip->length * clip->fps - 1e-9) - 1, 0, UINT32_MAX) : UINT32_MAX;
  double blended = tick > player->blends_from ? (tick - player->blends_from) / client->host.tick_rate : 0;
  double speed = (double)cue.speed / TL_USUAL_SPEED;
  return (tl_animation){.field = tl_layer_field(kind, layer)->name,
                        .state = clip->name,
                        .previous = clip_of(client, kind, layer, player->previous)->name,
                        .time = time,
                        .blend = blended < clip->blend ? blended / clip->blend : 1,
                        .rate = speed * (clip->speed > 0 ? ground_speed / clip->speed : 1),
                        .frame = (uint32_t)tl_bound(time * clip->fps, 0, last_frame),
                        .loop = clip->loop,
                        .speed = speed};
}
