/* Opens a recording's file, and plays it into a host. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "replay/recording.h"

/* Speeds such as 0.1 do not add up to whole ticks. */
#define NEAR_TICK 1e-6

/* What a lost policy hid is not known, so its stand-in hides everything. */
#define STAND_IN_SOURCE "return { classify = function() return false end }"
#define STAND_IN_OFFSET UINT64_MAX

struct tl_recording {
  tl_recording_reader reader;
  int file;
  const tl_host *host; /* whose world stands at `position`, or NULL */
  double position;
  uint64_t policy_offset; /* of the one that the host has */
  tl_match *matches;
};

static bool fetch(void *context, uint64_t offset, size_t size, uint8_t *into) {
  const tl_recording *self = context;
  for (size_t done = 0; done < size;) {
    ssize_t got = pread(self->file, into + done, size - done, (off_t)(offset + done));
    if (!got || (got < 0 && errno != EINTR)) return false;
    if (got > 0) done += (size_t)got;
  }
  return true;
}

static tl_status open_file(tl_recording *self, const char *path, tl_error *error) {
  struct stat status;
  self->file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC); /* A pipe must not make it wait. */
  if (self->file < 0 || fstat(self->file, &status)) return tl_fail(error, TL_IO, "%s", strerror(errno));
  if (!S_ISREG(status.st_mode)) return tl_fail(error, TL_IO, "not a regular file");
  return tl_recording_reader_open(&self->reader, fetch, self, (uint64_t)status.st_size, error);
}

tl_status tl_recording_open(const char *path, tl_recording **recording, tl_error *error) {
  if (!path) return tl_fail(error, TL_INVALID, "a recording needs a path");
  if (!(*recording = tl_allocate_from(NULL, sizeof **recording))) return tl_fail_memory(error);
  tl_status status = open_file(*recording, path, error);
  if (status != TL_OK) {
    tl_error_prefix(error, "%s: ", path);
    tl_recording_close(*recording);
    *recording = NULL;
  }
  return status;
}

void tl_recording_close(tl_recording *self) {
  if (!self) return;
  if (self->file >= 0) close(self->file);
  tl_release(self->matches);
  tl_recording_reader_close(&self->reader);
  tl_release(self);
}

const tl_recording_info *tl_recording_about(const tl_recording *self) { return &self->reader.info; }
double tl_recording_position(const tl_recording *self) { return self->position; }

tl_status tl_recording_scan(tl_recording *self, bool (*visit)(void *context, const tl_note *note), void *context,
                            tl_error *error) {
  tl_recording_reader *reader = &self->reader;
  self->host = NULL;
  TL_TRY(tl_recording_reader_seek(reader, 0, error));
  while (reader->tick < reader->info.ticks) {
    TL_TRY(tl_recording_reader_next(reader, error));
    for (tl_note note; tl_recording_reader_note(reader, &note);)
      if (!visit(context, &note)) return TL_OK;
    if (reader->notes.failed) return tl_fail_memory(error); /* They were all read once, when the file was opened. */
  }
  return TL_OK;
}

static bool are_alike(const tl_field *a, const tl_field *b) {
  return a->type == b->type && a->scalar == b->scalar && a->width == b->width && a->per_unit == b->per_unit &&
         a->low == b->low && a->high == b->high;
}

static tl_status match_kinds(tl_recording *self, const tl_host *host, tl_error *error) {
  const tl_schema *schema = self->reader.info.schema;
  if (!schema) return tl_fail(error, TL_INVALID, "the recording has nothing to play");
  if (!self->matches) self->matches = tl_allocate(&self->reader.memory, schema->kinds.count * sizeof *self->matches);
  if (!self->matches) return tl_fail_memory(error);
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    const tl_kind *recorded = &schema->kinds.items[k],
                  *kind = tl_schema_find(tl_host_world(host)->schema, recorded->name);
    if (!kind) return tl_fail(error, TL_INVALID, "the host lacks the recorded kind \"%s\"", recorded->name);
    self->matches[k].kind = kind;
    for (uint32_t f = 0; f < recorded->fields.count; f++) {
      const tl_field *field = &recorded->fields.items[f];
      int found = tl_kind_find(kind, field->name);
      if (found == TL_NO_FIELD || !are_alike(field, &kind->fields.items[found]))
        return tl_fail(error, TL_INVALID, "the host lacks %s.%s as it was recorded", kind->name, field->name);
      self->matches[k].fields[f] = (uint8_t)found;
    }
  }
  return TL_OK;
}

static tl_status follow_policy(tl_recording *self, tl_host *host, tl_error *error) {
  const tl_recording_reader *reader = &self->reader;
  static const tl_policy_file stand_in = {"lost.lua", STAND_IN_SOURCE, sizeof STAND_IN_SOURCE - 1};
  bool is_lost = !reader->policy_place.offset;
  uint64_t offset = is_lost ? STAND_IN_OFFSET : reader->policy_place.offset;
  if (tl_host_settings(host)->policy || !reader->tick || self->policy_offset == offset) return TL_OK;
  tl_policy *policy;
  tl_error failure;
  tl_status status = tl_policy_load_given(is_lost ? &stand_in : reader->files, is_lost ? 1 : reader->policy.file_count,
                                          tl_host_world(host)->schema, tl_host_settings(host)->tick_rate,
                                          tl_host_policy_limits(host), &policy, &failure);
  status = tl_host_adopt_policy(host, policy, status, &failure);
  if (status != TL_OK) return tl_fail(error, status, "the recorded policy does not load: %s", failure.message);
  self->policy_offset = offset;
  return TL_OK;
}

static tl_showing showing_of(tl_recording *self, tl_host *host, bool is_cut) {
  return (tl_showing){host, &self->reader.world, self->matches, (int64_t)self->reader.tick, is_cut};
}

static tl_status show(tl_recording *self, tl_host *host, bool is_cut, double share, tl_error *error) {
  bool had_stand_in = self->policy_offset == STAND_IN_OFFSET;
  TL_TRY(follow_policy(self, host, error));
  is_cut |= had_stand_in && self->policy_offset != STAND_IN_OFFSET; /* It lacked the animation states. */
  tl_showing showing = showing_of(self, host, is_cut);
  tl_status status = tl_mirror_show(&showing, share, error);
  if (status != TL_OK) tl_error_prefix(error, "tick %" PRIu64 " of the recording: ", self->reader.tick);
  return status;
}

static bool is_playing_in(const tl_recording *self, const tl_host *host) {
  return self->host == host && tl_host_driver(host) == self;
}

tl_status tl_recording_seek(tl_recording *self, tl_host *host, uint64_t tick, tl_error *error) {
  if (tick > self->reader.info.ticks)
    return tl_fail(error, TL_INVALID, "the recording has %" PRIu64 " ticks", self->reader.info.ticks);
  if (!is_playing_in(self, host)) self->policy_offset = 0;
  self->host = NULL;
  TL_TRY(match_kinds(self, host, error));
  tl_host_set_driver(host, self);
  /* No client to come may pass for a recorded owner. */
  tl_server_skip_client_ids(tl_host_server(host), self->reader.world.last_client);
  TL_TRY(tl_recording_reader_seek(&self->reader, tick, error));
  TL_TRY(show(self, host, true, 1, error));
  self->host = host;
  self->position = (double)self->reader.tick;
  return TL_OK;
}

/* What went to one client stays private. An event that cannot be sent, as for a full queue, is no cause to stop. */
static void send_events(tl_recording_reader *reader, tl_host *host) {
  for (tl_note note; tl_recording_reader_note(reader, &note);) {
    if (note.type != TL_NOTE_SEND || note.client) continue;
    tl_send_options options = {.size = sizeof options, .about = note.entity, .unreliable = note.unreliable};
    tl_host_send(host, note.message->kind, note.message->fields, note.message->field_count, &options, NULL);
  }
}

/* Plays toward `goal`, as far as the next whole tick. Lost ticks take no time, so they move the goal. */
static tl_status step(tl_recording *self, tl_host *host, double *goal, tl_error *error) {
  tl_recording_reader *reader = &self->reader;
  bool is_new = self->position == (double)reader->tick;
  if (is_new) {
    TL_TRY(tl_recording_reader_next(reader, error));
    double lost = (double)reader->tick - 1 - self->position;
    self->position += lost;
    *goal = fmin(*goal + lost, (double)reader->info.ticks);
  }
  double tick = (double)reader->tick, reached = fmin(*goal, tick);
  double share = (reached - self->position) / (tick - self->position);
  self->position = reached;
  tl_showing showing = showing_of(self, host, false);
  if (!is_new) return tl_mirror_glide(&showing, share, error);
  TL_TRY(show(self, host, reader->has_jumped, reader->has_jumped ? 1 : share, error));
  send_events(reader, host);
  return TL_OK;
}

tl_status tl_recording_advance(tl_recording *self, tl_host *host, double ticks, tl_error *error) {
  if (!(ticks >= 0)) return tl_fail(error, TL_INVALID, "a recording plays only forward; seek to go back");
  if (!is_playing_in(self, host)) TL_TRY(tl_recording_seek(self, host, (uint64_t)self->position, error));
  double goal = fmin(self->position + ticks, (double)self->reader.info.ticks);
  if (fabs(goal - round(goal)) < NEAR_TICK) goal = round(goal);
  tl_status status = TL_OK;
  while (status == TL_OK && self->position < goal) status = step(self, host, &goal, error);
  if (status != TL_OK) self->host = NULL;
  return status;
}
