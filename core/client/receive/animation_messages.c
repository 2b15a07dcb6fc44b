/* The host's messages about animation, as a client takes them. */
#include "client/client.h"

/* For one entity, on a client that does not draw. */
enum { CUES_MAX = 4096 };

/* Events that wait for the game must not point into the old names. */
static void rename_events(tl_client *client, const tl_clip_library *clip_library) {
  for (uint64_t at = client->events.head; at != client->events.tail; at++) {
    tl_event *event = &tl_ring_at(&client->events, tl_queued_event, at)->event;
    if (event->type != TL_EVENT_ANIMATION) continue;
    const tl_kind *kind = tl_schema_find(client->schema, event->kind);
    int state = tl_state_named(clip_library, kind, event->text);
    event->text = state < 0 ? "idle" : tl_clip_of(clip_library, kind, (uint8_t)state)->name;
  }
}

static bool take_clip_library(tl_client *client, tl_reader *message) {
  tl_clip_library clip_library = {0};
  tl_clip_library_read(&client->memory, &clip_library, client->schema, message);
  if (message->failed) return tl_clip_library_destroy(&clip_library), false;
  rename_events(client, &clip_library);
  tl_clip_library_destroy(&client->clip_library);
  client->clip_library = clip_library;
  tl_clip_library_name_fields(&client->clip_library, client->schema);
  return true;
}

/* A stay whose end has yet to be heard of may keep a cue that is not its own, until tl_animation_hand_over. */
static tl_replica *stay_at(const tl_client *client, tl_id id, int64_t tick) {
  tl_replica *found = tl_replica_find(client, id);
  for (tl_replica *stay = found; stay && stay->earlier; stay = stay->earlier) {
    if (tick >= stay->began || tick >= stay->earlier->ended) break;
    if (stay->earlier->ended != INT64_MAX || stay->earlier->kind->animation != TL_NO_FIELD) found = stay->earlier;
  }
  return found;
}

static bool take_play(tl_client *client, tl_reader *message) {
  tl_play_message play = {0};
  tl_code_play(TL_READING(message), &play);
  tl_cue cue = {.tick = play.tick,
                .ends = play.duration ? play.tick + play.duration : INT64_MAX,
                .state = play.state,
                .after = play.after};
  cue.ready = fmax((double)cue.tick, client->drawn_tick);
  if (message->failed) return false;

  tl_replica *replica = stay_at(client, play.id, cue.tick);
  /* The entity left while its message was under way. */
  if (!replica || cue.tick < replica->born) return true;
  if (replica->kind->animation == TL_NO_FIELD) return true;
  tl_ring *cues = &replica->playback.cues;
  if (cues->tail - cues->head == CUES_MAX) cues->head++, client->stats.lost_events++;
  if (!tl_ring_reserve(&client->memory, cues, tl_cue, 1)) return tl_client_disconnect(client, "OUT_OF_MEMORY"), true;
  *tl_ring_at(cues, tl_cue, cues->tail++) = cue;
  tl_client_note(client, replica);
  return true;
}

void tl_animation_hand_over(tl_client *client, tl_replica *ended) {
  for (tl_ring *cues = &ended->playback.cues; cues->tail != cues->head; cues->tail--) {
    tl_cue cue = *tl_ring_at(cues, tl_cue, cues->tail - 1);
    tl_replica *heir = stay_at(client, ended->id, cue.tick);
    if (cue.tick < ended->ended || heir == ended) return;
    if (cue.tick < heir->born || heir->kind->animation == TL_NO_FIELD) continue;
    tl_ring *later = &heir->playback.cues;
    if (!tl_ring_reserve(&client->memory, later, tl_cue, 1)) {
      tl_client_disconnect(client, "OUT_OF_MEMORY");
      return;
    }
    *tl_ring_at(later, tl_cue, --later->head) = cue;
    tl_client_note(client, heir);
  }
}

bool tl_animation_take_message(tl_client *client, tl_message type, tl_reader *message) {
  return type == TL_MESSAGE_PLAY ? take_play(client, message) : take_clip_library(client, message);
}
