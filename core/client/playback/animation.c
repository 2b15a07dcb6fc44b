/* Logged states are shown from their messages, so that each comes once and in order; others from the keyframes. */
#include "client/client.h"

/* Each logged start gets a frame of its own, unless that would hold up the next for longer than this. */
#define BACKLOG_SECONDS 0.5
/* A keyframe's logged state is shown anyway if its message has not come by then: a full queue drops them. */
#define PATIENCE_SECONDS 1.0

static const tl_clip *clip_of(const tl_client *client, const tl_replica *replica, uint8_t state) {
  return tl_clip_of(&client->clip_library, replica->kind, state);
}

static void tell(tl_client *client, const tl_replica *replica, uint8_t state) {
  const char *name = clip_of(client, replica, state)->name;
  tl_client_push_event(
      client, (tl_event){.type = TL_EVENT_ANIMATION, .id = replica->id, .kind = replica->kind->name, .text = name});
}

static void show(const tl_client *client, tl_playback *playback, tl_cue cue) {
  playback->previous = playback->shown.state;
  playback->shown = cue;
  /* One that comes late still blends in from the start. */
  playback->blends_from = fmax((double)cue.tick, client->drawn_tick - 1);
}

static int64_t lane_of(const tl_replica *replica, const tl_node *node) {
  return tl_node_keyframe(node)->lanes[replica->kind->fields.items[replica->kind->animation].lane].number;
}

static bool is_visible(const tl_replica *replica, const tl_node *node) {
  return replica->kind->visible[tl_node_keyframe(node)->audience] >> replica->kind->animation & 1;
}

static void begin(tl_playback *playback, tl_cue cue) {
  playback->has_begun = true;
  playback->shown = cue;
  playback->previous = cue.state;
  playback->blends_from = (double)TL_NEVER;
  playback->first_tick = cue.tick;
}

typedef struct outlook {
  bool has_more;       /* a keyframe's state is yet to be shown */
  bool awaits_message; /* and is due, but logged */
} outlook;

static outlook follow_keyframes(tl_client *client, tl_replica *replica, double until) {
  tl_playback *playback = &replica->playback;
  outlook ahead = {0};
  for (const tl_node *node = replica->oldest; node; node = node->newer) {
    if (node->sequence < playback->passed_sequence || !is_visible(replica, node)) continue;
    int64_t lane = lane_of(replica, node);
    tl_cue cue = {.tick = tl_animation_began(lane), .ends = INT64_MAX, .state = tl_animation_state(lane)};
    if (!playback->has_begun) begin(playback, cue);
    if ((double)cue.tick > until) return ahead.has_more = true, ahead;
    playback->passed_sequence = node->sequence;
    bool is_logged = tl_animation_is_logged(lane);
    bool corrects = cue.tick == playback->shown.tick && cue.state != playback->shown.state && !is_logged;
    if (cue.tick <= playback->shown.tick && !corrects) continue;
    ahead.has_more = ahead.awaits_message =
        is_logged && client->drawn_tick - (double)cue.tick < PATIENCE_SECONDS * client->tick_rate;
    if (ahead.awaits_message) continue;
    if (!is_logged && cue.state != playback->shown.state) tell(client, replica, cue.state);
    show(client, playback, cue);
  }
  return ahead;
}

static const tl_cue *due_cue(const tl_client *client, const tl_playback *playback) {
  if (playback->cues.head == playback->cues.tail) return NULL;
  const tl_cue *cue = tl_ring_at(&playback->cues, tl_cue, playback->cues.head);
  return (double)cue->tick <= client->drawn_tick ? cue : NULL;
}

static void play_cues(tl_client *client, tl_replica *replica) {
  tl_playback *playback = &replica->playback;
  bool is_over = (double)replica->ended <= client->drawn_tick;
  for (const tl_cue *cue = due_cue(client, playback); cue;) {
    follow_keyframes(client, replica, (double)cue->tick - 1);
    tell(client, replica, cue->state);
    if (cue->tick == playback->shown.tick && cue->state == playback->shown.state)
      playback->shown = *cue;
    else if (cue->tick >= playback->first_tick)
      show(client, playback, *cue);
    playback->cues.head++;
    cue = due_cue(client, playback);
    if (cue && !is_over && client->drawn_tick - cue->ready < BACKLOG_SECONDS * client->tick_rate) return;
  }
}

bool tl_playback_advance(tl_client *client, tl_replica *replica) {
  if (replica->kind->animation == TL_NO_FIELD) return false;
  tl_playback *playback = &replica->playback;
  if (due_cue(client, playback)) return play_cues(client, replica), true;
  outlook ahead = follow_keyframes(client, replica, client->drawn_tick);
  tl_cue shown = playback->shown;
  if ((double)shown.ends <= client->drawn_tick && playback->has_begun && !ahead.awaits_message) {
    tell(client, replica, shown.after);
    show(client, playback, (tl_cue){.tick = shown.ends, .ends = INT64_MAX, .state = shown.after});
  }
  return ahead.has_more || playback->cues.head != playback->cues.tail ||
         (playback->has_begun && playback->shown.ends != INT64_MAX);
}

static double seconds_since(const tl_client *client, double tick) {
  return client->drawn_tick > tick ? (client->drawn_tick - tick) / client->tick_rate : 0;
}

const tl_animation *tl_playback_read(tl_client *client, const tl_replica *replica, const tl_node *node,
                                     const double velocity[3]) {
  const tl_kind *kind = replica->kind;
  const tl_playback *playback = &replica->playback;
  if (!playback->has_begun || !is_visible(replica, node)) return NULL;
  const tl_clip *clip = clip_of(client, replica, playback->shown.state);
  double time = seconds_since(client, (double)playback->shown.tick);
  double last_frame = UINT32_MAX;
  if (clip->length > 0) {
    time = clip->loop ? fmod(time, clip->length) : fmin(time, clip->length);
    last_frame = tl_bound(ceil(clip->length * clip->fps - 1e-9) - 1, 0, last_frame);
  }
  double blended = seconds_since(client, playback->blends_from);
  client->state_buffer.animation = (tl_animation){
      .field = kind->fields.items[kind->animation].name,
      .state = clip->name,
      .previous = clip_of(client, replica, playback->previous)->name,
      .time = time,
      .blend = blended < clip->blend ? blended / clip->blend : 1,
      .rate = clip->speed > 0 ? sqrt(velocity[0] * velocity[0] + velocity[1] * velocity[1]) / clip->speed : 1,
      .frame = (uint32_t)tl_bound(time * clip->fps, 0, last_frame),
      .loop = clip->loop};
  return &client->state_buffer.animation;
}
