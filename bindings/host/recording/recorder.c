/* Writes a host's ticks to a file. */
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "host/recording/recording.h"

#define FLUSH_SECONDS 0.25

enum { FLUSH_BYTES = 1 << 16 };

typedef struct tl_recorder {
  tl_scribe scribe;
  int file; /* -1 once it has failed */
  tl_error failure;
  uint64_t size, policy_version;
  double flushed_at;
  tl_map joined, avatars; /* by client, as the file has them */
  tl_unpacked sent;
  char path[];
} tl_recorder;

static tl_recorder *active(const tl_host *host) {
  return host->recorder && host->recorder->file >= 0 ? host->recorder : NULL;
}

/* Gives 0 or an errno. A write at the process's limit on file size would raise a signal that ends the game. */
static int write_out(tl_recorder *self) {
  const tl_out *out = &self->scribe.out;
  struct rlimit limit;
  if (out->failed) return ENOMEM;
  for (size_t done = 0; done < out->bytes.count;) {
    if (!getrlimit(RLIMIT_FSIZE, &limit) && self->size >= limit.rlim_cur) return EFBIG;
    ssize_t wrote = write(self->file, out->bytes.items + done, out->bytes.count - done);
    if (wrote < 0 && errno != EINTR) return errno;
    if (wrote > 0) done += (size_t)wrote, self->size += (size_t)wrote;
  }
  return 0;
}

static bool flush(tl_recorder *self, bool is_last) {
  int cause = write_out(self);
  self->scribe.out.bytes.count = 0;
  self->flushed_at = tl_now();
  if (!cause && !is_last) return true;
  if (close(self->file) && !cause) cause = errno;
  self->file = -1;
  if (cause) tl_describe(&self->failure, TL_IO, "%s: the recording has stopped: %s", self->path, strerror(cause));
  return !cause;
}

tl_status tl_host_stop_recording(tl_host *host, tl_error *error) {
  tl_recorder *self = host->recorder;
  if (!self) return TL_OK;
  if (active(host)) tl_scribe_end(&self->scribe), flush(self, true);
  tl_status status = self->failure.status;
  if (status != TL_OK && error) *error = self->failure;
  tl_scribe_destroy(&self->scribe);
  tl_map_destroy(&self->joined);
  tl_map_destroy(&self->avatars);
  tl_unpacked_destroy(&self->sent);
  tl_release(self);
  host->recorder = NULL;
  return status;
}

tl_status tl_host_record(tl_host *host, const char *path, tl_error *error) {
  if (!path) return tl_fail(error, TL_INVALID, "a recording needs a path");
  if (active(host)) return tl_fail(error, TL_INVALID, "the host is already recording, to %s", host->recorder->path);
  tl_recorder *self = tl_allocate(&host->memory, sizeof *self + strlen(path) + 1);
  if (!self) return tl_fail_memory(error);
  memcpy(self->path, path, strlen(path) + 1);
  self->file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (self->file < 0) {
    const char *cause = errno == EEXIST ? "it exists, and a recording never overwrites a file" : strerror(errno);
    tl_release(self);
    return tl_fail(error, TL_IO, "%s: %s", path, cause);
  }
  tl_host_stop_recording(host, NULL);
  host->recorder = self;
  tl_scribe_begin(&self->scribe, host->options.tick_rate, host->world.schema, host->input_types, host->event_types);
  if (flush(self, false)) return TL_OK;
  unlink(path);
  return tl_host_stop_recording(host, error);
}

/* Brings the file up to date with a client, which may have joined before the recording began. */
static void follow_client(tl_host *host, tl_recorder *self, const tl_session *session) {
  tl_client_info client = tl_host_client_info(host, session);
  tl_note note = {.client = client.id, .entity = client.avatar, .identity = client.identity, .role = client.role};
  if (!tl_map_get(&self->joined, client.id)) {
    self->scribe.out.failed |= !tl_map_put(&host->memory, &self->joined, client.id, true);
    note.type = TL_NOTE_JOIN;
    tl_scribe_note(&self->scribe, &note, NULL, NULL);
  }
  if (tl_map_get(&self->avatars, client.id) == client.avatar) return;
  tl_map_remove(&self->avatars, client.id);
  if (client.avatar) self->scribe.out.failed |= !tl_map_put(&host->memory, &self->avatars, client.id, client.avatar);
  note.type = TL_NOTE_AVATAR;
  tl_scribe_note(&self->scribe, &note, NULL, NULL);
}

void tl_recorder_leave(tl_host *host, const tl_session *session) {
  tl_recorder *self = active(host);
  if (!self) return;
  follow_client(host, self, session);
  tl_scribe_note(&self->scribe, &(tl_note){.type = TL_NOTE_LEAVE, .client = session->id}, NULL, NULL);
  tl_map_remove(&self->joined, session->id);
  tl_map_remove(&self->avatars, session->id);
}

void tl_recorder_take(tl_host *host, const tl_session *session, tl_note_type type, const tl_unpacked *message) {
  tl_recorder *self = active(host);
  if (!self) return;
  follow_client(host, self, session);
  tl_scribe_note(&self->scribe, &(tl_note){.type = type, .client = session->id}, message->kind, message->lanes);
}

void tl_recorder_send(tl_host *host, const tl_send_options *options, const uint8_t *packed, size_t size) {
  tl_recorder *self = active(host);
  if (!self) return;
  if (options->to) follow_client(host, self, tl_session_find(&host->replicator, options->to));
  tl_note note = {
      .type = TL_NOTE_SEND, .client = options->to, .entity = options->about, .unreliable = options->unreliable};
  if (tl_message_unpack(&host->memory, host->event_types, packed, size, &self->sent))
    tl_scribe_note(&self->scribe, &note, self->sent.kind, self->sent.lanes);
}

static void record_policy(tl_recorder *self, const tl_policy *policy) {
  tl_policy_file files[TL_POLICY_FILES_MAX];
  size_t count = 0;
  while (policy->sandbox && count < TL_COUNT(files) && tl_sandbox_source(policy->sandbox, count, &files[count]))
    count++;
  tl_scribe_policy(&self->scribe, self->policy_version = policy->version, files, count);
}

void tl_recorder_tick(tl_host *host) {
  tl_recorder *self = active(host);
  if (!self) return;
  if (self->policy_version != host->policies[0]->version) record_policy(self, host->policies[0]);
  for (uint32_t i = 0; i < host->replicator.sessions.count; i++)
    follow_client(host, self, host->replicator.sessions.items[i]);
  tl_mirror_record(&host->world, &self->scribe, host->options.tick_rate);
  const tl_out *out = &self->scribe.out;
  if (out->failed || out->bytes.count >= FLUSH_BYTES || tl_now() - self->flushed_at >= FLUSH_SECONDS)
    flush(self, false);
  if (self->file < 0) tl_host_log(host, TL_LOG_ERROR, "%s", self->failure.message);
}
