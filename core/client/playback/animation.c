/* Plays each of a replica's animation layers. A logged cue is one that the host sends a play message for. It is shown
 * from that message, so that each comes once and in order. Other cues are shown from the keyframes. */
#include "client/state.h"

/* Each logged start gets a frame of its own, unless that would hold up the next for longer than this. */
#define BACKLOG_SECONDS 0.5
/* A keyframe's logged state is shown anyway if its message has not come by then: a full queue drops them. */
#define MESSAGE_WAIT_SECONDS 1.0

/* For one layer, on a client that does not draw. */
enum { ANIMATION_STARTS_MAX = 4096 };

/* The queue of starts of the layer that has this field, or of the main layer. NULL if the kind has no such layer. */
static tl_ring *starts_of(const tl_replica *replica, int field) {
  const tl_kind *kind = replica->kind;
  if (field == TL_NO_FIELD) field = kind->animation;
  if (field == TL_NO_FIELD || !(kind->animations >> field & 1)) return NULL;
  return &tl_replica_players(replica)[kind->fields.items[field].layer].starts;
}

/* The lifetime that an animation start belongs to. A replica whose end has yet to arrive may be given a later one's
 * start, and hands it over when it ends. */
static tl_replica *lifetime_at(const tl_client *client, tl_id id, int64_t tick, int field) {
  tl_replica *found = tl_replica_find(client, id);
  for (tl_replica *replica = found; replica && replica->earlier; replica = replica->earlier) {
    if (tick >= replica->began || tick >= replica->earlier->ended) break;
    if (replica->earlier->ended != INT64_MAX || starts_of(replica->earlier, field)) found = replica->earlier;
  }
  return found;
}

void tl_client_take_play(tl_client *client, const tl_play_message *play, bool is_foreseen) {
  int64_t tick = play->cue.tick;
  tl_replica *replica = lifetime_at(client, play->id, tick, play->field);
  /* The entity may have left while its message was under way. */
  tl_ring *starts = replica && tick >= replica->born ? starts_of(replica, play->field) : NULL;
  if (!starts) return;
  if (starts->tail - starts->head == ANIMATION_STARTS_MAX) starts->head++, client->stats.lost_events++;
  if (!tl_ring_reserve(&client->memory, starts, tl_animation_start, 1)) return tl_client_out_of_memory(client);
  *tl_ring_at(starts, tl_animation_start, starts->tail++) =
      (tl_animation_start){.cue = play->cue,
                           .ends = play->duration ? tick + play->duration : INT64_MAX,
                           .ready = fmax((double)tick, client->playback.tick),
                           .after_speed = play->after_speed,
                           .after = play->after,
                           .continues = play->continues,
                           .is_foreseen = is_foreseen};
  tl_replica_mark_dirty(client, replica);
}

static void hand_over(tl_client *client, tl_replica *ended, int field) {
  for (tl_ring *starts = starts_of(ended, field); starts->tail != starts->head; starts->tail--) {
    tl_animation_start start = *tl_ring_at(starts, tl_animation_start, starts->tail - 1);
    tl_replica *next = lifetime_at(client, ended->id, start.cue.tick, field);
    if (start.cue.tick < ended->ended || next == ended) return;
    tl_ring *later = starts_of(next, field);
    if (start.cue.tick < next->born || !later) continue;
    if (!tl_ring_reserve(&client->memory, later, tl_animation_start, 1)) return tl_client_out_of_memory(client);
    *tl_ring_at(later, tl_animation_start, --later->head) = start;
    tl_replica_mark_dirty(client, next);
  }
}

void tl_animation_hand_over(tl_client *client, tl_replica *ended) {
  for (unsigned layer = 0; layer < ended->kind->animation_count; layer++)
    hand_over(client, ended, layer ? ended->kind->animation_fields[layer] : TL_NO_FIELD);
}

/* ---- Following the host ---- */

/* While the prediction draws a layer, it decides what the game is told. */
static void announce(const tl_replica_layer *layer, uint8_t state) {
  layer->player->announced = state;
  if (!tl_drawn_layer(layer->replica, layer->number)) tl_animation_announce(layer, state);
}

/* For a state that has no play message of its own, and so may be learnt of in several ways. */
static void announce_if_new(const tl_replica_layer *layer, uint8_t state) {
  if (state != layer->player->announced) announce(layer, state);
}

/* A start that comes late still blends in from the start. */
static void show(const tl_replica_layer *layer, tl_animation_start start) {
  tl_animation_show(layer->player, start, fmax((double)start.cue.tick, layer->client->playback.tick - 1));
}

static bool is_visible(const tl_kind *kind, unsigned layer, const tl_node *node) {
  return kind->visible[tl_node_keyframe(node)->audience] >> kind->animation_fields[layer] & 1;
}

static void begin(tl_animation_player *player, tl_animation_start start) {
  player->has_begun = true;
  player->shown = start;
  player->previous = player->announced = start.cue.number;
  player->blends_from = (double)TL_NEVER;
  player->first_tick = start.cue.tick;
}

typedef struct keyframes_ahead {
  bool has_more;       /* a keyframe's cue is yet to be shown */
  bool awaits_message; /* that cue is due, but its play message has yet to come */
} keyframes_ahead;

static keyframes_ahead follow_keyframes(const tl_replica_layer *layer, double until) {
  const tl_client *client = layer->client;
  const tl_kind *kind = layer->replica->kind;
  tl_animation_player *player = layer->player;
  const tl_cue *shown = &player->shown.cue;
  keyframes_ahead ahead = {0};
  for (const tl_node *node = layer->replica->oldest; node; node = node->newer) {
    if (node->sequence < player->passed_sequence || !is_visible(kind, layer->number, node)) continue;
    const tl_keyframe *keyframe = tl_node_keyframe(node);
    tl_cue cue = tl_cue_of(keyframe->lanes[tl_layer_field(kind, layer->number)->lane].number, keyframe->tick);
    tl_animation_start start = {.cue = cue, .ends = INT64_MAX, .continues = cue.phase};
    if (!player->has_begun) begin(player, start);
    if ((double)cue.tick > until) return ahead.has_more = true, ahead;
    player->passed_sequence = node->sequence;
    bool corrects =
        cue.tick == shown->tick && !cue.is_logged && (cue.number != shown->number || cue.speed != shown->speed);
    if (cue.tick <= shown->tick && !corrects) continue;
    ahead.has_more = ahead.awaits_message =
        cue.is_logged && client->playback.tick - (double)cue.tick < MESSAGE_WAIT_SECONDS * client->host.tick_rate;
    if (ahead.awaits_message) continue;
    if (!cue.is_logged && cue.number != shown->number) announce_if_new(layer, cue.number);
    show(layer, start);
  }
  return ahead;
}

static tl_animation_start *due_start(const tl_replica_layer *layer) {
  const tl_ring *starts = &layer->player->starts;
  if (starts->head == starts->tail) return NULL;
  tl_animation_start *start = tl_ring_at(starts, tl_animation_start, starts->head);
  return (double)start->cue.tick <= layer->client->playback.tick ? start : NULL;
}

static void play_start(const tl_replica_layer *layer, tl_animation_start *start) {
  tl_animation_player *player = layer->player;
  const tl_animation_start *shown = &player->shown;
  if (start->continues) {
    start->is_foreseen = shown->is_foreseen;
  } else {
    player->announced = start->cue.number;
    if (tl_drawn_layer(layer->replica, layer->number))
      tl_layer_take_start(layer, start);
    else if (!start->is_foreseen)
      tl_animation_announce(layer, start->cue.number);
  }
  /* A change of speed that comes late undoes an end that was only assumed, and nothing else. */
  int64_t earliest = start->continues && !shown->is_assumed ? shown->cue.tick : player->first_tick;
  /* No keyframe may have had a looping state before its speed changed. */
  if (start->continues && start->cue.tick >= earliest && tl_numbered_clip(layer, start->cue.number)->loop)
    announce_if_new(layer, start->cue.number);
  if (start->cue.tick == shown->cue.tick && start->cue.number == shown->cue.number)
    player->shown = *start;
  else if (start->cue.tick >= earliest)
    show(layer, *start);
}

/* Returns whether a state has started, and so has this frame to itself. */
static bool play_starts(const tl_replica_layer *layer) {
  const tl_client *client = layer->client;
  bool is_over = (double)layer->replica->ended <= client->playback.tick, has_started = false;
  for (tl_animation_start *start; (start = due_start(layer)); layer->player->starts.head++) {
    if (has_started && !start->continues && !is_over &&
        client->playback.tick - start->ready < BACKLOG_SECONDS * client->host.tick_rate)
      break;
    follow_keyframes(layer, (double)start->cue.tick - 1);
    play_start(layer, start);
    has_started |= !start->continues;
  }
  return has_started;
}

static bool advance(const tl_replica_layer *layer) {
  if (play_starts(layer)) return true;
  tl_animation_player *player = layer->player;
  double tick = layer->client->playback.tick;
  keyframes_ahead ahead = follow_keyframes(layer, tick);
  const tl_animation_start *shown = &player->shown;
  if ((double)shown->ends <= tick && player->has_begun && !ahead.awaits_message) {
    tl_cue after = {.tick = shown->ends, .speed = shown->after_speed, .number = shown->after};
    announce_if_new(layer, after.number);
    show(layer, (tl_animation_start){.cue = after, .ends = INT64_MAX, .is_assumed = true});
  }
  return ahead.has_more || player->starts.head != player->starts.tail ||
         (player->has_begun && shown->ends != INT64_MAX);
}

bool tl_animation_advance(tl_client *client, tl_replica *replica) {
  bool has_more = false;
  for (unsigned layer = 0; layer < replica->kind->animation_count; layer++)
    has_more |= advance(&(tl_replica_layer){client, replica, &tl_replica_players(replica)[layer], layer});
  return has_more;
}

static bool is_named(const tl_clip_library *library, const tl_kind *kind, unsigned layer, uint8_t number) {
  return tl_find_clip(library, kind, layer, tl_numbered_state(library, kind, layer, number));
}

void tl_animation_learn_names(tl_client *client, const tl_clip_library *old) {
  const tl_clip_library *new = &client->host.clips;
  for (uint32_t i = 0; i < client->replicas.all.count; i++) {
    const tl_replica *replica = client->replicas.all.items[i];
    for (unsigned layer = 0; layer < replica->kind->animation_count; layer++) {
      tl_predicted_layer *predicted = tl_drawn_layer(replica, layer);
      tl_animation_player *player = predicted ? &predicted->drawn : &tl_replica_players(replica)[layer];
      uint8_t number = player->shown.cue.number;
      if (player->has_begun && number == player->announced && !is_named(old, replica->kind, layer, number) &&
          is_named(new, replica->kind, layer, number))
        tl_animation_announce(&(tl_replica_layer){client, replica, player, layer}, number);
    }
  }
}

void tl_animation_read(const tl_client *client, const tl_replica *replica, const tl_node *node,
                       tl_state_buffer *buffer) {
  tl_state *state = &buffer->state;
  for (unsigned layer = replica->kind->animation_count; layer--;) {
    const tl_animation_player *player = &tl_replica_players(replica)[layer];
    const tl_predicted_layer *predicted = tl_drawn_layer(replica, layer);
    if (!predicted && (!player->has_begun || !is_visible(replica->kind, layer, node))) continue;
    double tick = predicted ? tl_layer_ticks(client, predicted) : client->playback.tick;
    double ground_speed = sqrt(tl_square(state->velocity[0]) + tl_square(state->velocity[1]));
    tl_animation *animation = &buffer->animations[layer];
    *animation =
        tl_animation_at(client, replica->kind, layer, predicted ? &predicted->drawn : player, tick, ground_speed);
    animation->next = state->animations;
    state->animations = animation;
    if (!layer) state->animation = animation;
  }
}
