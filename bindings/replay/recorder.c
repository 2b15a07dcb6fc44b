/* Records a host to a file: its entities on each tick, its policy, and its clients' joins, inputs and events. The
 * encoding is in core/recording. If the disk falls behind, ticks are left out rather than delayed. */
#include <inttypes.h>

#include "host/plugin.h"
#include "recording/reader.h"
#include "recording/writer.h"
#include "replay/file_writer.h"
#include "server/animation/animator.h"
#include "uv/file.h"

#define FLUSH_SECONDS 0.25

enum {
  FLUSH_BYTES = 1 << 16,
  BACKLOG_BYTES = 32 << 20,
  BACKLOG_FLUSHES = 4 /* times the largest flush, if that is more, so that a huge world's full state fits */
};

typedef struct tl_recorder {
  tl_host *host;
  tl_recording_writer writer;
  tl_file_writer *file;
  tl_error failure;
  double flushed_at;
  size_t backlog_max;
  int64_t skipping_since; /* the first tick that is being left out, or 0 */
  int64_t skipped;        /* ticks in all */
  tl_map joined, avatars; /* by client id, as recorded so far */
  tl_unpacked sent;       /* scratch, for an event that the game sends */
  char path[];
} tl_recorder;

static const tl_observer_kind observer;

/* After a failure a recorder does nothing, but stays with the host so that stopping it can report the failure. */
static bool is_working(const tl_recorder *self) { return self && self->failure.status == TL_OK; }
static bool is_keeping_up(const tl_recorder *self) { return is_working(self) && !self->skipping_since; }

static void note_failure(tl_recorder *self, int failure) {
  if (failure && is_working(self))
    tl_describe(&self->failure, TL_IO, "%s: the recording has stopped: %s", self->path, strerror(-failure));
}

static void flush(tl_recorder *self) {
  tl_byte_writer *out = &self->writer.out;
  size_t room = (size_t)out->bytes.count * BACKLOG_FLUSHES;
  if (room > self->backlog_max) self->backlog_max = room;
  if (out->failed || !tl_file_writer_queue(self->file, &out->bytes)) note_failure(self, UV_ENOMEM);
  self->flushed_at = tl_now();
}

tl_status tl_host_stop_recording(tl_host *host, tl_error *error) {
  tl_recorder *self = tl_host_observer(host, &observer);
  if (!self) return TL_OK;
  if (is_working(self)) {
    tl_recording_writer_end(&self->writer);
    flush(self);
  }
  note_failure(self, tl_file_writer_close(self->file));
  if (self->skipped && is_working(self))
    tl_describe(&self->failure, TL_IO, "%s: the recording lacks %" PRId64 " ticks, as the disk was too slow",
                self->path, self->skipped);
  tl_status status = self->failure.status;
  if (status != TL_OK && error) *error = self->failure;
  tl_recording_writer_destroy(&self->writer);
  tl_map_destroy(&self->joined);
  tl_map_destroy(&self->avatars);
  tl_unpacked_destroy(&self->sent);
  tl_release(self);
  tl_host_set_observer(host, &observer, NULL);
  return status;
}

tl_status tl_host_record(tl_host *host, const char *path, tl_error *error) {
  if (!path) return tl_fail(error, TL_INVALID, "a recording needs a path");
  const tl_recorder *old = tl_host_observer(host, &observer);
  if (is_working(old)) return tl_fail(error, TL_INVALID, "the host is already recording, to %s", old->path);
  tl_recorder *self = tl_allocate(tl_host_memory(host), sizeof *self + strlen(path) + 1);
  if (!self) return tl_fail_memory(error);
  memcpy(self->path, path, strlen(path) + 1);
  self->backlog_max = BACKLOG_BYTES;
  int failure = tl_file_writer_open(tl_host_memory(host)->allocator, self->path, &self->file);
  if (failure) {
    tl_release(self);
    if (failure == UV_ENOMEM) return tl_fail_memory(error);
    return tl_fail(error, TL_IO, "%s: %s", path,
                   failure == UV_EEXIST ? "it exists, and a recording never overwrites a file" : strerror(-failure));
  }
  tl_host_stop_recording(host, NULL);
  self->host = host;
  tl_host_set_observer(host, &observer, self);
  const tl_host_options *settings = tl_host_settings(host);
  tl_recording_writer_begin(&self->writer, settings->tick_rate, tl_host_world(host)->schema, settings->inputs,
                            settings->events);
  flush(self);
  note_failure(self, tl_file_writer_wait(self->file, 0).failure); /* A full disk should fail this call. */
  if (is_working(self)) return TL_OK;
  TL_FS(unlink, path);
  return tl_host_stop_recording(host, error);
}

/* Clients and messages. */

/* Records a client's join, if it is not yet recorded, and any change of its avatar. It may have joined before the
 * recording began. */
static void record_client(tl_recorder *self, const tl_session *session) {
  tl_memory *memory = tl_host_memory(self->host);
  tl_client_info client = tl_session_info(tl_host_server(self->host), session);
  tl_note note = {.type = TL_NOTE_JOIN,
                  .client = client.id,
                  .entity = client.avatar,
                  .identity = client.identity,
                  .role = client.role};
  if (!tl_map_get(&self->joined, client.id)) {
    self->writer.out.failed |= !tl_map_put(memory, &self->joined, client.id, true);
    tl_recording_writer_note(&self->writer, &note, NULL, NULL);
  }
  if (tl_map_get(&self->avatars, client.id) == client.avatar) return;
  tl_map_remove(&self->avatars, client.id);
  if (client.avatar) self->writer.out.failed |= !tl_map_put(memory, &self->avatars, client.id, client.avatar);
  note.type = TL_NOTE_AVATAR;
  tl_recording_writer_note(&self->writer, &note, NULL, NULL);
}

static void record_leave(void *context, const tl_session *session) {
  tl_recorder *self = context;
  tl_client_id client = tl_player_of(session)->id;
  if (is_keeping_up(self)) record_client(self, session);
  if (!is_working(self) || !tl_map_get(&self->joined, client)) return;
  tl_recording_writer_note(&self->writer, &(tl_note){.type = TL_NOTE_LEAVE, .client = client}, NULL, NULL);
  tl_map_remove(&self->joined, client);
  tl_map_remove(&self->avatars, client);
}

static void record_message(tl_recorder *self, const tl_session *from, tl_note_type type, const tl_unpacked *message) {
  if (!is_keeping_up(self)) return;
  record_client(self, from);
  tl_note note = {.type = type, .client = tl_player_of(from)->id};
  tl_recording_writer_note(&self->writer, &note, message->kind, message->lanes);
}

static void record_input(void *self, const tl_session *session, const tl_unpacked *input) {
  record_message(self, session, TL_NOTE_INPUT, input);
}

static void record_event(void *self, const tl_session *session, const tl_unpacked *event) {
  record_message(self, session, TL_NOTE_EVENT, event);
}

static void record_send(void *context, const tl_send_options *send, const uint8_t *packed, size_t size) {
  tl_recorder *self = context;
  if (!is_keeping_up(self)) return;
  if (send->to) record_client(self, tl_session_find(tl_host_server(self->host), send->to));
  tl_note note = {.type = TL_NOTE_SEND, .client = send->to, .entity = send->about, .unreliable = send->unreliable};
  if (tl_message_unpack(tl_host_memory(self->host), tl_host_settings(self->host)->events, packed, size, &self->sent))
    tl_recording_writer_note(&self->writer, &note, self->sent.kind, self->sent.lanes);
}

/* Entities and ticks. */

static void copy_state_name(const tl_field *field, uint8_t state, char name[TL_NAME_MAX + 1]) {
  const char *known = tl_value_name(field, state);
  snprintf(name, TL_NAME_MAX + 1, "%s", known ? known : "");
}

static void capture_layer(const tl_world *world, uint32_t index, const tl_field *field, int64_t tick,
                          tl_recorded_animation *animation) {
  const tl_animator *animator = tl_animator_of(world, index, field->layer);
  tl_cue cue = tl_cue_of(*tl_cue_place(&world->entities.items[index], field), world->tick);
  copy_state_name(field, animator->shown, animation->state);
  copy_state_name(field, animator->base, animation->base);
  animation->lasts = animator->has_shot && animator->shot_ends != INT64_MAX ? animator->shot_ends - cue.tick : 0;
  animation->base_speed = tl_base_speed(animator);
  animation->continues = animator->continues;
  cue.tick = tick - (world->tick + 1 - cue.tick);
  animation->cue = cue;
}

/* The result points into the world and to `animations`. A layer is filled in only if it has changed, or `is_whole`. */
static tl_recorded_entity capture(const tl_world *world, uint32_t index, bool is_whole, int64_t tick,
                                  tl_recorded_animation animations[TL_ANIMATION_LAYERS_MAX]) {
  const tl_entity *entity = &world->entities.items[index];
  const tl_kind *kind = tl_kind_of(world, entity);
  tl_recorded_entity recorded = {.id = entity->id,
                                 .parent = world->entities.items[entity->parent].id,
                                 .owner = entity->owner,
                                 .number = index,
                                 .kind = kind,
                                 .lanes = entity->lanes,
                                 .animations = animations,
                                 .animated = kind->animations & (is_whole ? UINT64_MAX : entity->changed),
                                 .layer = world->grid.places.items[index].layer};
  recorded.changes =
      (entity->flags & TL_JUMPED ? TL_CHANGE_JUMP : 0U) | (entity->id_was_chosen ? TL_CHANGE_CHOSEN_ID : 0U);
  TL_EACH_BIT (f, recorded.animated) {
    const tl_field *field = &kind->fields.items[f];
    capture_layer(world, index, field, tick, &animations[field->layer]);
    recorded.changes |= TL_CHANGE_ANIMATION;
  }
  return recorded;
}

/* Records either the living entities or the despawned ones. Any change wakes an entity, so it is enough to visit those
 * that are awake, unless `of_all` asks for the rest too. */
static void record_changes(const tl_world *world, tl_recording_writer *writer, bool of_living, bool of_all) {
  uint32_t count = world->entities.count, words = (uint32_t)tl_min((count + 63) / 64, world->awake.capacity);
  for (uint32_t word = 0; word < words; word++)
    TL_EACH_BIT (bit, of_all ? UINT64_MAX : world->awake.items[word]) {
      uint32_t index = word * 64 + (uint32_t)bit;
      if (index >= count || tl_is_live(&world->entities.items[index]) != of_living) continue;
      if (!of_living) {
        tl_recording_writer_despawn(writer, index);
        continue;
      }
      tl_recorded_animation animations[TL_ANIMATION_LAYERS_MAX];
      tl_recorded_entity recorded =
          capture(world, index, !tl_recording_writer_knows(writer, index), writer->tick, animations);
      tl_recording_writer_update(writer, &recorded);
    }
}

static void record_full(const tl_world *world, tl_recording_writer *writer) {
  tl_recording_writer_begin_full(writer, world->schema);
  for (uint32_t index = 1; index < world->entities.count; index++) {
    if (!tl_is_live(&world->entities.items[index])) continue;
    tl_recorded_animation animations[TL_ANIMATION_LAYERS_MAX];
    tl_recorded_entity recorded = capture(world, index, true, writer->tick - 1, animations);
    tl_recording_writer_add_to_full(writer, &recorded);
  }
  tl_recording_writer_end_full(writer);
}

static void record_world(const tl_world *world, tl_recording_writer *writer, double tick_rate) {
  /* Despawns go first, since an id may be used again within the tick. */
  record_changes(world, writer, false, false);
  record_changes(world, writer, true, writer->tick == 1);
  tl_recording_writer_end_tick(writer);
  if (tl_recording_writer_wants_full(writer, tick_rate)) record_full(world, writer);
}

/* After skipped ticks, a full state takes the place of this tick's changes. */
static void record_world_after_gap(const tl_world *world, tl_recording_writer *writer) {
  tl_recording_writer_forget(writer);
  record_changes(world, writer, true, true);
  tl_recording_writer_skip_tick(writer);
  record_full(world, writer);
}

static void record_policy(tl_recorder *self, const tl_policy *policy) {
  tl_policy_file files[TL_POLICY_FILES_MAX];
  size_t count = 0;
  while (policy->sandbox && count < TL_COUNT(files) && tl_sandbox_source(policy->sandbox, count, &files[count]))
    count++;
  tl_recording_writer_policy(&self->writer, policy->version, files, count);
}

static void record_tick(tl_recorder *self, const tl_host *host) {
  const tl_server *server = tl_host_server(host);
  tl_recording_writer *writer = &self->writer;
  if (writer->policy_version != tl_host_policy(host)->version) record_policy(self, tl_host_policy(host));
  for (uint32_t i = 0; i < tl_server_session_count(server); i++) record_client(self, tl_server_session(server, i));
  if (self->skipping_since)
    record_world_after_gap(tl_host_world(host), writer);
  else
    record_world(tl_host_world(host), writer, tl_host_settings(host)->tick_rate);
  if (writer->out.failed || writer->out.bytes.count >= FLUSH_BYTES || tl_now() - self->flushed_at >= FLUSH_SECONDS)
    flush(self);
}

/* Records the tick, or skips it while the disk is behind. A simulated host has no deadline, so it waits for the disk
 * instead. Logging comes last, since the log's callback may stop the recording. */
static void record_or_skip(void *context) {
  tl_recorder *self = context;
  tl_host *host = self->host;
  if (!is_working(self)) return;
  int64_t tick = self->writer.tick, since = self->skipping_since;
  size_t most = since ? self->backlog_max / 2 : self->backlog_max;
  tl_disk_status disk = tl_file_writer_wait(self->file, tl_host_is_simulated(host) ? most : SIZE_MAX);
  bool is_behind = disk.backlog > most;
  note_failure(self, disk.failure);
  if (is_behind)
    tl_recording_writer_skip_tick(&self->writer);
  else if (is_working(self))
    record_tick(self, host);
  self->skipped += is_behind || since;
  self->skipping_since = is_behind ? (since ? since : tick) : 0;
  if (!is_working(self))
    tl_host_log(host, TL_LOG_ERROR, "%s", self->failure.message);
  else if (is_behind && !since)
    tl_host_log(host, TL_LOG_WARNING, "%s: the disk is %zu MB behind, so ticks are left out until it catches up",
                self->path, disk.backlog >> 20);
  else if (since && !is_behind)
    tl_host_log(host, TL_LOG_WARNING, "%s: the recording goes on, without its ticks %" PRId64 " to %" PRId64,
                self->path, since, tick);
}

static void stop(void *self) { tl_host_stop_recording(((tl_recorder *)self)->host, NULL); }

static const tl_observer_kind observer = {.before_send = record_or_skip,
                                          .input = record_input,
                                          .event = record_event,
                                          .send = record_send,
                                          .leave = record_leave,
                                          .close = stop,
                                          .destroy = stop};
