/* Opens a recording and plays it into a host, whose clients then see it as they would a live game. core/recording
 * decodes the file; this copies each tick's entities, policy and events into the host. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/plugin.h"
#include "recording/reader.h"
#include "server/animation/animator.h"

/* A position this near to a whole tick is rounded to it, since speeds such as 0.1 do not add up exactly. */
#define NEAR_TICK 1e-6

/* Where damage has lost the policy, nobody knows what it hid, so a stand-in hides everything. */
#define STAND_IN_SOURCE "return { classify = function() return false end }"
#define STAND_IN_OFFSET UINT64_MAX

/* The host's kind for a recorded kind, and the host's index for each recorded field, as their order may differ. */
typedef struct kind_mapping {
  const tl_kind *kind;
  uint8_t fields[TL_FIELDS_MAX];
} kind_mapping;

struct tl_recording {
  tl_recording_reader reader;
  int file;
  const tl_host *host;    /* whose world is at `position`, or NULL */
  double position;        /* in ticks; between two in slow motion */
  uint64_t policy_offset; /* in the file, of the policy that the host runs */
  kind_mapping *kinds;    /* by recorded kind */
};

/* One copy of the recorded world into the host's. */
typedef struct replay_step {
  tl_host *host;
  tl_world *world;
  tl_recorded_world *recorded;
  const kind_mapping *kinds;
  int64_t tick;
  bool is_seek; /* every entity is copied, and not only those that changed on this tick */
  double share; /* how far smooth fields move toward their recorded values: below 1 in slow motion */
} replay_step;

/* The file. */

static bool read_at(void *context, uint64_t offset, size_t size, uint8_t *into) {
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
  self->file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC); /* Opening a pipe must not block. */
  if (self->file < 0 || fstat(self->file, &status)) return tl_fail(error, TL_IO, "%s", strerror(errno));
  if (!S_ISREG(status.st_mode)) return tl_fail(error, TL_IO, "not a regular file");
  return tl_recording_reader_open(&self->reader, read_at, self, (uint64_t)status.st_size, error);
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
  tl_recording_reader_close(&self->reader);
  tl_release_all(self->kinds, self);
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
    if (reader->notes.failed) return tl_fail_memory(error); /* Opening checked them, so they are not malformed. */
  }
  return TL_OK;
}

/* Copying entities. */

static bool mark_changed(const replay_step *step, uint32_t index) {
  return tl_push(&step->recorded->memory, &step->recorded->changed, step->world->entities.items[index].id);
}

/* A despawn clears the references and parent links to the entity. If the recording uses its id again, those links have
 * not changed in the recording, so their holders are marked to be set again. */
static tl_status remove_entity(const replay_step *step, uint32_t index, tl_error *error) {
  const tl_entity *entities = step->world->entities.items, *entity = &entities[index];
  bool has_room = true;
  for (uint32_t i = 0; i < entity->referrers.count; i++) has_room &= mark_changed(step, entity->referrers.items[i]);
  for (uint32_t child = entity->first_child; child; child = entities[child].next_sibling)
    has_room &= mark_changed(step, child);
  return has_room ? tl_host_despawn(step->host, entity->id, error) : tl_fail_memory(error);
}

static tl_status remove_gone(const replay_step *step, tl_error *error) {
  const tl_world *world = step->world;
  const tl_recorded_world *recorded = step->recorded;
  for (uint32_t i = 0; i < (step->is_seek ? world->entities.count : recorded->gone.count); i++) {
    uint32_t index = step->is_seek ? i : tl_world_find(world, recorded->gone.items[i]);
    const tl_entity *entity = &world->entities.items[index];
    if (tl_is_live(entity) && !(step->is_seek && tl_recorded_world_find(recorded, entity->id)))
      TL_TRY(remove_entity(step, index, error));
  }
  return TL_OK;
}

typedef tl_status entity_pass(const replay_step *step, const tl_recorded_entity *recorded, uint32_t index,
                              tl_error *error);

/* The first pass. It drops an old parent before the second pass sets any new one, or a parent and child that change
 * places would make a cycle. */
static tl_status spawn_or_detach(const replay_step *step, const tl_recorded_entity *recorded, uint32_t index,
                                 tl_error *error) {
  tl_world *world = step->world;
  const tl_kind *kind = step->kinds[recorded->kind->index].kind;
  const tl_entity *entity = &world->entities.items[index];
  if (index && entity->kind == kind->index) {
    if (world->entities.items[entity->parent].id != recorded->parent) tl_world_set_parent(world, index, 0);
    return TL_OK;
  }
  if (index) TL_TRY(remove_entity(step, index, error));
  return tl_world_spawn(world, kind->name, &(tl_field_value){"id", tl_int((int64_t)recorded->id)}, 1, NULL, error);
}

/* Replaces `lanes` by the point `share` of the way to them. A quaternion that has flipped sign is left as is. */
static void interpolate(const tl_field *field, const tl_lane *from, double share, tl_lane *lanes) {
  double alignment = 0;
  for (unsigned i = 0; field->type_class == TL_CLASS_ROTATION && i < 4; i++)
    alignment += (double)from[i].number * (double)lanes[i].number;
  int64_t circle = field->circle * TL_FINE;
  for (unsigned i = 0; alignment >= 0 && i < field->width; i++) {
    int64_t number = from[i].number + (int64_t)((double)tl_turn(lanes[i].number - from[i].number, circle) * share);
    lanes[i].number = circle ? tl_modulo(number, circle) : number;
  }
}

static tl_status set_fields(const replay_step *step, const tl_recorded_entity *recorded, uint32_t index,
                            tl_error *error) {
  tl_world *world = step->world;
  const kind_mapping *mapping = &step->kinds[recorded->kind->index];
  const tl_entity *entity = &world->entities.items[index];
  if (!index || entity->kind != mapping->kind->index) return TL_OK;
  bool interpolates = step->share < 1 && !(recorded->changes & (TL_CHANGE_JUMP | TL_CHANGE_SPAWN));
  tl_lane lanes[TL_FIELDS_MAX * TL_WIDTH_MAX];
  memcpy(lanes, entity->lanes, mapping->kind->lane_count * sizeof *lanes);
  for (uint32_t f = 0; f < recorded->kind->fields.count; f++) {
    const tl_field *field = &mapping->kind->fields.items[mapping->fields[f]];
    if (field->type == TL_ANIMATION) continue;
    memcpy(lanes + field->lane, recorded->lanes + recorded->kind->fields.items[f].lane,
           (tl_is_bulk(field->type) ? 1 : field->width) * sizeof *lanes);
    if (interpolates && tl_is_smooth(field->type))
      interpolate(field, entity->lanes + field->lane, step->share, lanes + field->lane);
  }
  return tl_world_set_lanes(world, index, tl_fields_differing(mapping->kind, lanes, entity->lanes), lanes, error);
}

/* `f` is the layer's field in the recording. */
static void set_animation(const replay_step *step, const tl_recorded_entity *recorded, uint32_t index, unsigned f) {
  tl_world *world = step->world;
  const kind_mapping *mapping = &step->kinds[recorded->kind->index];
  const tl_field *from = &recorded->kind->fields.items[f], *field = &mapping->kind->fields.items[mapping->fields[f]];
  bool is_first = step->is_seek || !*tl_cue_place(&world->entities.items[index], field);
  if (!is_first && !(recorded->changes & TL_CHANGE_ANIMATION && recorded->animated >> f & 1)) return;
  const tl_clip_library *clips = &tl_host_policy(step->host)->rules->clip_library;
  const tl_recorded_animation *animation = &recorded->animations[from->layer];
  int64_t found = *animation->state ? tl_state_named(clips, mapping->kind, field->layer, animation->state)
                                    : recorded->lanes[from->lane].number;
  uint8_t state = (uint8_t)tl_max(0, found);
  tl_cue cue = animation->cue;
  bool is_new = !step->is_seek && cue.tick == step->tick;
  cue.tick += world->tick + 1 - step->tick;
  cue.is_logged &= is_new && found >= 0;
  tl_animator *animator = tl_animator_of(world, index, field->layer);
  /* A reload that changed only the state's id is no news. */
  bool is_news = is_first || is_new || state != animator->shown || found < 0;
  animator->base = (uint8_t)tl_max(0, tl_state_named(clips, mapping->kind, field->layer, animation->base));
  animator->base_haste = (int16_t)(animation->base_speed - TL_USUAL_SPEED);
  animator->has_shot = animation->lasts > 0;
  animator->shot_ends = cue.tick + animation->lasts;
  animator->continues = animation->continues;
  if (is_news) tl_animator_restore(tl_host_server(step->host), index, field->layer, state, cue);
}

/* The second pass, when every entity that may be referred to exists. */
static tl_status update_entity(const replay_step *step, const tl_recorded_entity *recorded, uint32_t index,
                               tl_error *error) {
  tl_world *world = step->world;
  const tl_entity *entity = &world->entities.items[index];
  TL_TRY(set_fields(step, recorded, index, error));
  if (recorded->owner && !tl_world_reserve_owners(world, 1)) return tl_fail_memory(error);
  if (step->is_seek || recorded->changes & TL_CHANGE_LINKS || entity->born > world->tick)
    tl_world_set_owner(world, index, recorded->owner);
  if (world->entities.items[entity->parent].id != recorded->parent ||
      world->grid.places.items[index].layer != recorded->layer) {
    tl_field_value links[] = {{"parent", tl_int((int64_t)recorded->parent)}, {"layer", tl_int(recorded->layer)}};
    TL_TRY(tl_world_set(world, recorded->id, links, TL_COUNT(links), error));
  }
  TL_EACH_BIT (f, recorded->kind->animations) set_animation(step, recorded, index, (unsigned)f);
  if (step->is_seek || recorded->changes & TL_CHANGE_JUMP) {
    tl_world_mark(world, index, TL_JUMPED);
    tl_world_mark_subtree(world, index, TL_RELEVANCE_DIRTY);
  }
  return TL_OK;
}

static tl_status for_each_changed(const replay_step *step, entity_pass *visit, tl_error *error) {
  const tl_recorded_world *from = step->recorded;
  for (uint32_t i = 0; i < (step->is_seek ? from->entities.count : from->changed.count); i++) {
    const tl_recorded_entity *recorded =
        step->is_seek ? &from->entities.items[i] : tl_recorded_world_find(from, from->changed.items[i]);
    if (recorded) TL_TRY(visit(step, recorded, tl_world_find(step->world, recorded->id), error));
  }
  return TL_OK;
}

/* Playing. */

static bool are_alike(const tl_field *a, const tl_field *b) {
  return a->type == b->type && a->scalar == b->scalar && a->width == b->width && a->per_unit == b->per_unit &&
         a->low == b->low && a->high == b->high;
}

static tl_status map_kinds(tl_recording *self, const tl_host *host, tl_error *error) {
  const tl_schema *schema = self->reader.info.schema;
  if (!schema) return tl_fail(error, TL_INVALID, "the recording has nothing to play");
  if (!self->kinds) self->kinds = tl_allocate(&self->reader.memory, schema->kinds.count * sizeof *self->kinds);
  if (!self->kinds) return tl_fail_memory(error);
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    const tl_kind *recorded = &schema->kinds.items[k];
    const tl_kind *kind = tl_schema_find(tl_host_world(host)->schema, recorded->name);
    if (!kind) return tl_fail(error, TL_INVALID, "the host lacks the recorded kind \"%s\"", recorded->name);
    self->kinds[k].kind = kind;
    for (uint32_t f = 0; f < recorded->fields.count; f++) {
      const tl_field *field = &recorded->fields.items[f];
      int found = tl_kind_find(kind, field->name);
      if (found == TL_NO_FIELD || !are_alike(field, &kind->fields.items[found]))
        return tl_fail(error, TL_INVALID, "the host lacks %s.%s as it was recorded", kind->name, field->name);
      self->kinds[k].fields[f] = (uint8_t)found;
    }
  }
  return TL_OK;
}

/* Loads the policy that was in force at this tick, unless the host was given one of its own. */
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

static replay_step step_into(tl_recording *self, tl_host *host, bool is_seek, double share) {
  TL_ASSERT(self->kinds && share >= 0 && share <= 1);
  tl_recording_reader *reader = &self->reader;
  return (replay_step){host, tl_host_world(host), &reader->world, self->kinds, (int64_t)reader->tick, is_seek, share};
}

static tl_status apply_tick(tl_recording *self, tl_host *host, bool is_seek, double share, tl_error *error) {
  bool had_stand_in = self->policy_offset == STAND_IN_OFFSET;
  TL_TRY(follow_policy(self, host, error));
  /* The stand-in has no animation states, so every entity is set again once a real policy is back. */
  is_seek |= had_stand_in && self->policy_offset != STAND_IN_OFFSET;
  replay_step step = step_into(self, host, is_seek, share);
  tl_status status = remove_gone(&step, error);
  if (status == TL_OK) status = for_each_changed(&step, spawn_or_detach, error);
  if (status == TL_OK) status = for_each_changed(&step, update_entity, error);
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
  TL_TRY(map_kinds(self, host, error));
  tl_host_set_driver(host, self);
  /* A live client must not get the id of a recorded one, or it would own that client's entities. */
  tl_id_source_skip(tl_server_client_ids(tl_host_server(host)), TL_CLIENT_ID_BITS, self->reader.world.last_client);
  TL_TRY(tl_recording_reader_seek(&self->reader, tick, error));
  TL_TRY(apply_tick(self, host, true, 1, error));
  self->host = host;
  self->position = (double)self->reader.tick;
  return TL_OK;
}

/* Sends only the events that went to all clients, so private ones stay private. Playing goes on if a send fails. */
static void send_events(tl_recording_reader *reader, tl_host *host) {
  for (tl_note note; tl_recording_reader_note(reader, &note);) {
    if (note.type != TL_NOTE_SEND || note.client) continue;
    tl_send_options options = {.size = sizeof options, .about = note.entity, .unreliable = note.unreliable};
    tl_host_send(host, note.message->kind, note.message->fields, note.message->field_count, &options, NULL);
  }
}

/* Plays toward `goal`, as far as the next whole tick. Ticks that the file lacks take no time, so they move the goal. */
static tl_status play_toward(tl_recording *self, tl_host *host, double *goal, tl_error *error) {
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
  replay_step step = step_into(self, host, false, share);
  if (!is_new) return for_each_changed(&step, set_fields, error);
  TL_TRY(apply_tick(self, host, reader->has_jumped, reader->has_jumped ? 1 : share, error));
  send_events(reader, host);
  return TL_OK;
}

tl_status tl_recording_advance(tl_recording *self, tl_host *host, double ticks, tl_error *error) {
  if (!(ticks >= 0)) return tl_fail(error, TL_INVALID, "a recording plays only forward; seek to go back");
  if (!is_playing_in(self, host)) TL_TRY(tl_recording_seek(self, host, (uint64_t)self->position, error));
  double goal = fmin(self->position + ticks, (double)self->reader.info.ticks);
  if (fabs(goal - round(goal)) < NEAR_TICK) goal = round(goal);
  tl_status status = TL_OK;
  while (status == TL_OK && self->position < goal) status = play_toward(self, host, &goal, error);
  if (status != TL_OK) self->host = NULL;
  return status;
}
