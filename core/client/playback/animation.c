/* Plays each replica's animation. A logged state is one that the host sends a play message for. It is shown from that
 * message, so that each comes once and in order. Other states are shown from the keyframes. */
#include "client/state.h"

/* Each logged start gets a frame of its own, unless that would hold up the next for longer than this. */
#define BACKLOG_SECONDS 0.5
/* A keyframe's logged state is shown anyway if its message has not come by then: a full queue drops them. */
#define MESSAGE_WAIT_SECONDS 1.0

/* For one entity, on a client that does not draw. */
enum { ANIMATION_STARTS_MAX = 4096 };

/* The lifetime that an animation start belongs to. A replica whose end has yet to arrive may be given a later one's
 * start, and hands it over when it ends. */
static tl_replica *lifetime_at(const tl_client *client, tl_id id, int64_t tick) {
  tl_replica *found = tl_replica_find(client, id);
  for (tl_replica *replica = found; replica && replica->earlier; replica = replica->earlier) {
    if (tick >= replica->began || tick >= replica->earlier->ended) break;
    if (replica->earlier->ended != INT64_MAX || replica->earlier->kind->animation != TL_NO_FIELD)
      found = replica->earlier;
  }
  return found;
}

void tl_client_take_play(tl_client *client, const tl_play_message *play) {
  tl_replica *replica = lifetime_at(client, play->id, play->tick);
  /* The entity may have left while its message was under way. */
  if (!replica || play->tick < replica->born || replica->kind->animation == TL_NO_FIELD) return;
  tl_ring *starts = &replica->animation.starts;
  if (starts->tail - starts->head == ANIMATION_STARTS_MAX) starts->head++, client->stats.lost_events++;
  if (!tl_ring_reserve(&client->memory, starts, tl_animation_start, 1)) return tl_client_out_of_memory(client);
  int64_t ends = play->duration ? play->tick + play->duration : INT64_MAX;
  *tl_ring_at(starts, tl_animation_start, starts->tail++) =
      (tl_animation_start){play->tick, ends, fmax((double)play->tick, client->playback.tick), play->state, play->after};
  tl_replica_mark_dirty(client, replica);
}

void tl_animation_hand_over(tl_client *client, tl_replica *ended) {
  for (tl_ring *starts = &ended->animation.starts; starts->tail != starts->head; starts->tail--) {
    tl_animation_start start = *tl_ring_at(starts, tl_animation_start, starts->tail - 1);
    tl_replica *next = lifetime_at(client, ended->id, start.tick);
    if (start.tick < ended->ended || next == ended) return;
    if (start.tick < next->born || next->kind->animation == TL_NO_FIELD) continue;
    tl_ring *later = &next->animation.starts;
    if (!tl_ring_reserve(&client->memory, later, tl_animation_start, 1)) return tl_client_out_of_memory(client);
    *tl_ring_at(later, tl_animation_start, --later->head) = start;
    tl_replica_mark_dirty(client, next);
  }
}

static const tl_clip *clip_of(const tl_client *client, const tl_replica *replica, uint8_t state) {
  return tl_clip_of(&client->host.clips, replica->kind, state);
}

static void announce(tl_client *client, const tl_replica *replica, uint8_t state) {
  const char *name = clip_of(client, replica, state)->name;
  tl_client_push_event(
      client, (tl_event){.type = TL_EVENT_ANIMATION, .id = replica->id, .kind = replica->kind->name, .text = name});
}

static void show(const tl_client *client, tl_animation_player *player, tl_animation_start start) {
  player->previous = player->shown.state;
  player->shown = start;
  /* A start that comes late still blends in from the start. */
  player->blends_from = fmax((double)start.tick, client->playback.tick - 1);
}

static int64_t lane_of(const tl_replica *replica, const tl_node *node) {
  return tl_node_keyframe(node)->lanes[replica->kind->fields.items[replica->kind->animation].lane].number;
}

static bool is_visible(const tl_replica *replica, const tl_node *node) {
  return replica->kind->visible[tl_node_keyframe(node)->audience] >> replica->kind->animation & 1;
}

static void begin(tl_animation_player *player, tl_animation_start start) {
  player->has_begun = true;
  player->shown = start;
  player->previous = start.state;
  player->blends_from = (double)TL_NEVER;
  player->first_tick = start.tick;
}

typedef struct keyframes_ahead {
  bool has_more;       /* a keyframe's state is yet to be shown */
  bool awaits_message; /* that state is due, but its play message has yet to come */
} keyframes_ahead;

static keyframes_ahead follow_keyframes(tl_client *client, tl_replica *replica, double until) {
  tl_animation_player *player = &replica->animation;
  keyframes_ahead ahead = {0};
  for (const tl_node *node = replica->oldest; node; node = node->newer) {
    if (node->sequence < player->passed_sequence || !is_visible(replica, node)) continue;
    int64_t lane = lane_of(replica, node);
    tl_animation_start start = {.tick = tl_animation_began(lane), .ends = INT64_MAX, .state = tl_animation_state(lane)};
    if (!player->has_begun) begin(player, start);
    if ((double)start.tick > until) return ahead.has_more = true, ahead;
    player->passed_sequence = node->sequence;
    bool is_logged = tl_animation_is_logged(lane);
    bool corrects = start.tick == player->shown.tick && start.state != player->shown.state && !is_logged;
    if (start.tick <= player->shown.tick && !corrects) continue;
    ahead.has_more = ahead.awaits_message =
        is_logged && client->playback.tick - (double)start.tick < MESSAGE_WAIT_SECONDS * client->host.tick_rate;
    if (ahead.awaits_message) continue;
    if (!is_logged && start.state != player->shown.state) announce(client, replica, start.state);
    show(client, player, start);
  }
  return ahead;
}

static const tl_animation_start *due_start(const tl_client *client, const tl_animation_player *player) {
  if (player->starts.head == player->starts.tail) return NULL;
  const tl_animation_start *start = tl_ring_at(&player->starts, tl_animation_start, player->starts.head);
  return (double)start->tick <= client->playback.tick ? start : NULL;
}

static void play_starts(tl_client *client, tl_replica *replica) {
  tl_animation_player *player = &replica->animation;
  bool is_over = (double)replica->ended <= client->playback.tick;
  for (const tl_animation_start *start = due_start(client, player); start;) {
    follow_keyframes(client, replica, (double)start->tick - 1);
    announce(client, replica, start->state);
    if (start->tick == player->shown.tick && start->state == player->shown.state)
      player->shown = *start;
    else if (start->tick >= player->first_tick)
      show(client, player, *start);
    player->starts.head++;
    start = due_start(client, player);
    if (start && !is_over && client->playback.tick - start->ready < BACKLOG_SECONDS * client->host.tick_rate) return;
  }
}

bool tl_animation_advance(tl_client *client, tl_replica *replica) {
  if (replica->kind->animation == TL_NO_FIELD) return false;
  tl_animation_player *player = &replica->animation;
  if (due_start(client, player)) return play_starts(client, replica), true;
  keyframes_ahead ahead = follow_keyframes(client, replica, client->playback.tick);
  tl_animation_start shown = player->shown;
  if ((double)shown.ends <= client->playback.tick && player->has_begun && !ahead.awaits_message) {
    announce(client, replica, shown.after);
    show(client, player, (tl_animation_start){.tick = shown.ends, .ends = INT64_MAX, .state = shown.after});
  }
  return ahead.has_more || player->starts.head != player->starts.tail ||
         (player->has_begun && player->shown.ends != INT64_MAX);
}

static double seconds_since(const tl_client *client, double tick) {
  return client->playback.tick > tick ? (client->playback.tick - tick) / client->host.tick_rate : 0;
}

const tl_animation *tl_animation_read(tl_client *client, const tl_replica *replica, const tl_node *node,
                                      const double velocity[3], tl_animation *room) {
  const tl_kind *kind = replica->kind;
  const tl_animation_player *player = &replica->animation;
  if (!player->has_begun || !is_visible(replica, node)) return NULL;
  const tl_clip *clip = clip_of(client, replica, player->shown.state);
  double time = seconds_since(client, (double)player->shown.tick);
  double last_frame = UINT32_MAX;
  if (clip->length > 0) {
    time = clip->loop ? fmod(time, clip->length) : fmin(time, clip->length);
    last_frame = tl_bound(ceil(clip->length * clip->fps - 1e-9) - 1, 0, last_frame);
  }
  double blended = seconds_since(client, player->blends_from);
  *room = (tl_animation){
      .field = kind->fields.items[kind->animation].name,
      .state = clip->name,
      .previous = clip_of(client, replica, player->previous)->name,
      .time = time,
      .blend = blended < clip->blend ? blended / clip->blend : 1,
      .rate = clip->speed > 0 ? sqrt(velocity[0] * velocity[0] + velocity[1] * velocity[1]) / clip->speed : 1,
      .frame = (uint32_t)tl_bound(time * clip->fps, 0, last_frame),
      .loop = clip->loop};
  return room;
}
