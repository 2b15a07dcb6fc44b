/* Writes a host's ticks to a file. */
#include <inttypes.h>

#include "base/error.h"
#include "replay/recording.h"
#include "replay/spool.h"
#include "uv/file.h"

#define FLUSH_SECONDS 0.25

enum {
  FLUSH_BYTES = 1 << 16,
  BACKLOG_BYTES = 32 << 20,
  BACKLOG_FLUSHES = 4 /* of the largest so far, if that is more: a huge world must have room for its full state */
};

typedef struct tl_recorder {
  tl_host *host;
  tl_recording_writer writer;
  tl_spool *spool;
  tl_error failure;
  double flushed_at;
  size_t backlog_max;
  int64_t skipping_since; /* the first tick that is being left out, or 0 */
  int64_t skipped;        /* ticks in all */
  tl_map joined, avatars; /* by client, as the file has them */
  tl_unpacked sent;
  char path[];
} tl_recorder;

static const tl_observer_kind observer;

static tl_recorder *active(const tl_host *host) {
  tl_recorder *self = tl_host_observer(host, &observer);
  return self && self->failure.status == TL_OK ? self : NULL;
}

static tl_recorder *keeping_up(const tl_host *host) {
  return active(host) && !active(host)->skipping_since ? active(host) : NULL;
}

static void note_failure(tl_recorder *self, int failure) {
  if (failure && self->failure.status == TL_OK)
    tl_describe(&self->failure, TL_IO, "%s: the recording has stopped: %s", self->path, strerror(-failure));
}

static void flush(tl_recorder *self) {
  tl_byte_writer *out = &self->writer.out;
  size_t room = (size_t)out->bytes.count * BACKLOG_FLUSHES;
  if (room > self->backlog_max) self->backlog_max = room;
  if (out->failed || !tl_spool_give(self->spool, &out->bytes)) note_failure(self, UV_ENOMEM);
  self->flushed_at = tl_now();
}

tl_status tl_host_stop_recording(tl_host *host, tl_error *error) {
  tl_recorder *self = tl_host_observer(host, &observer);
  if (!self) return TL_OK;
  if (active(host)) tl_recording_writer_end(&self->writer), flush(self);
  note_failure(self, tl_spool_close(self->spool));
  if (self->skipped && self->failure.status == TL_OK)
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
  if (active(host)) return tl_fail(error, TL_INVALID, "the host is already recording, to %s", active(host)->path);
  tl_recorder *self = tl_allocate(tl_host_memory(host), sizeof *self + strlen(path) + 1);
  if (!self) return tl_fail_memory(error);
  memcpy(self->path, path, strlen(path) + 1);
  self->backlog_max = BACKLOG_BYTES;
  int failure = tl_spool_open(tl_host_memory(host)->allocator, self->path, &self->spool);
  if (failure) {
    tl_release(self);
    if (failure == UV_ENOMEM) return tl_fail_memory(error);
    return tl_fail(error, TL_IO, "%s: %s", path,
                   failure == UV_EEXIST ? "it exists, and a recording never overwrites a file" : strerror(-failure));
  }
  tl_host_stop_recording(host, NULL);
  self->host = host;
  tl_host_set_observer(host, &observer, self);
  tl_recording_writer_begin(&self->writer, tl_host_settings(host)->tick_rate, tl_host_world(host)->schema,
                            tl_host_settings(host)->inputs, tl_host_settings(host)->events);
  flush(self);
  note_failure(self, tl_spool_await(self->spool, 0).failure); /* A full disk should fail this call. */
  if (active(host)) return TL_OK;
  TL_FS(unlink, path);
  return tl_host_stop_recording(host, error);
}

/* Brings the file up to date with a client, which may have joined before the recording began. */
static void follow_client(tl_host *host, tl_recorder *self, const tl_session *session) {
  tl_client_info client = tl_session_info(tl_host_server(host), session);
  tl_note note = {.client = client.id, .entity = client.avatar, .identity = client.identity, .role = client.role};
  if (!tl_map_get(&self->joined, client.id)) {
    self->writer.out.failed |= !tl_map_put(tl_host_memory(host), &self->joined, client.id, true);
    note.type = TL_NOTE_JOIN;
    tl_recording_writer_note(&self->writer, &note, NULL, NULL);
  }
  if (tl_map_get(&self->avatars, client.id) == client.avatar) return;
  tl_map_remove(&self->avatars, client.id);
  if (client.avatar)
    self->writer.out.failed |= !tl_map_put(tl_host_memory(host), &self->avatars, client.id, client.avatar);
  note.type = TL_NOTE_AVATAR;
  tl_recording_writer_note(&self->writer, &note, NULL, NULL);
}

static void note_leave(void *context, const tl_session *session) {
  tl_host *host = ((tl_recorder *)context)->host;
  tl_recorder *self = active(host);
  if (keeping_up(host)) follow_client(host, self, session);
  if (!self || !tl_map_get(&self->joined, tl_player_of(session)->id)) return;
  tl_recording_writer_note(&self->writer, &(tl_note){.type = TL_NOTE_LEAVE, .client = tl_player_of(session)->id}, NULL,
                           NULL);
  tl_map_remove(&self->joined, tl_player_of(session)->id);
  tl_map_remove(&self->avatars, tl_player_of(session)->id);
}

static void note_message(tl_host *host, const tl_session *session, tl_note_type type, const tl_unpacked *message) {
  tl_recorder *self = keeping_up(host);
  if (!self) return;
  follow_client(host, self, session);
  tl_recording_writer_note(&self->writer, &(tl_note){.type = type, .client = tl_player_of(session)->id}, message->kind,
                           message->lanes);
}

static void note_input(void *self, const tl_session *session, const tl_unpacked *input) {
  note_message(((tl_recorder *)self)->host, session, TL_NOTE_INPUT, input);
}

static void note_event(void *self, const tl_session *session, const tl_unpacked *event) {
  note_message(((tl_recorder *)self)->host, session, TL_NOTE_EVENT, event);
}

static void note_send(void *context, const tl_send_options *options, const uint8_t *packed, size_t size) {
  tl_host *host = ((tl_recorder *)context)->host;
  tl_recorder *self = keeping_up(host);
  if (!self) return;
  if (options->to) follow_client(host, self, tl_session_find(tl_host_server(host), options->to));
  tl_note note = {
      .type = TL_NOTE_SEND, .client = options->to, .entity = options->about, .unreliable = options->unreliable};
  if (tl_message_unpack(tl_host_memory(host), tl_host_settings(host)->events, packed, size, &self->sent))
    tl_recording_writer_note(&self->writer, &note, self->sent.kind, self->sent.lanes);
}

static void record_policy(tl_recorder *self, const tl_policy *policy) {
  tl_policy_file files[TL_POLICY_FILES_MAX];
  size_t count = 0;
  while (policy->sandbox && count < TL_COUNT(files) && tl_sandbox_source(policy->sandbox, count, &files[count]))
    count++;
  tl_recording_writer_policy(&self->writer, policy->version, files, count);
}

static void record_tick(tl_host *host, tl_recorder *self) {
  tl_recording_writer *writer = &self->writer;
  if (writer->policy_version != tl_host_policy(host)->version) record_policy(self, tl_host_policy(host));
  for (uint32_t i = 0; i < tl_server_session_count(tl_host_server(host)); i++)
    follow_client(host, self, tl_server_session(tl_host_server(host), i));
  if (self->skipping_since)
    tl_mirror_resume(tl_host_world(host), writer);
  else
    tl_mirror_record(tl_host_world(host), writer, tl_host_settings(host)->tick_rate);
  if (writer->out.failed || writer->out.bytes.count >= FLUSH_BYTES || tl_now() - self->flushed_at >= FLUSH_SECONDS)
    flush(self);
}

/* A simulation keeps no time, so it waits for the disk and loses nothing. The log comes last, since its callback may
 * stop the recording. */
static void note_tick(void *context) {
  tl_host *host = ((tl_recorder *)context)->host;
  tl_recorder *self = active(host);
  if (!self) return;
  int64_t tick = self->writer.tick, since = self->skipping_since;
  size_t most = since ? self->backlog_max / 2 : self->backlog_max;
  tl_spool_state disk = tl_spool_await(self->spool, !tl_host_is_simulated(host) ? SIZE_MAX : most);
  bool is_behind = disk.backlog > most;
  note_failure(self, disk.failure);
  if (is_behind)
    tl_recording_writer_skip_tick(&self->writer);
  else if (active(host))
    record_tick(host, self);
  self->skipped += is_behind || since;
  self->skipping_since = is_behind ? (since ? since : tick) : 0;
  if (!active(host))
    tl_host_log(host, TL_LOG_ERROR, "%s", self->failure.message);
  else if (is_behind && !since)
    tl_host_log(host, TL_LOG_WARNING, "%s: the disk is %zu MB behind, so ticks are left out until it catches up",
                self->path, disk.backlog >> 20);
  else if (since && !is_behind)
    tl_host_log(host, TL_LOG_WARNING, "%s: the recording goes on, without its ticks %" PRId64 " to %" PRId64,
                self->path, since, tick);
}

static void stop(void *self) { tl_host_stop_recording(((tl_recorder *)self)->host, NULL); }

static const tl_observer_kind observer = {.before_send = note_tick,
                                          .input = note_input,
                                          .event = note_event,
                                          .send = note_send,
                                          .leave = note_leave,
                                          .close = stop,
                                          .destroy = stop};
