/* The server's sink for dialect clients. It turns each keyframe or event into an update under the format's field names,
 * has the dialect encode and send that, and paces the messages. */
#include <stdio.h>

#include "dialects/client.h"
#include "server/inspect.h"
#include "world/animators.h"
#include "world/hierarchy.h"

/* A paced client cannot ask the host to slow down, and drops what overflows its queue. So half of the queue may be sent
 * at once, and half again in each frame of a slow client. */
#define SLOW_FRAMES_A_SECOND 30.0
/* After a lost TCP segment, all that is in flight arrives together. It must leave room for the next tick's messages. */
#define UNDELIVERED_SHARE 0.75

void tl_dialect_client_send(tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  if (self->has_ended) return;
  self->transport->send(self, bytes, size);
  self->uncharged += size + self->transport->framing;
  tl_server_counters(self->server)->wire_bytes += size + self->transport->framing;
  tl_server_counters(self->server)->packets++;
}

void tl_dialect_client_send_each(tl_dialect_client *self, const tl_encoded_update *updates, size_t count) {
  for (size_t i = 0; i < count; i++) tl_dialect_client_send(self, updates[i].bytes, updates[i].size);
}

void tl_dialect_client_drop(tl_dialect_client *self, const char *cause) {
  if (!self->has_ended && cause) snprintf(self->cause, sizeof self->cause, "%s", cause);
  self->has_ended = true;
}

void tl_dialect_client_restate(tl_dialect_client *self, tl_id id) {
  tl_session_restate_entity(self->server, self->session, id);
}

/* Reading an update. */

const tl_update_field *tl_update_find(const tl_dialect_update *update, const char *name) {
  for (uint32_t i = 0; i < update->count; i++)
    if (!strcmp(update->fields[i].name, name)) return &update->fields[i];
  return NULL;
}

double tl_update_number(const tl_dialect_update *update, const char *name, double fallback) {
  const tl_update_field *field = tl_update_find(update, name);
  if (!field) return fallback;
  return field->value.type == TL_VALUE_NUMBER ? field->value.as.number : (double)field->value.integer;
}

int64_t tl_update_integer(const tl_dialect_update *update, const char *name, int64_t fallback) {
  const tl_update_field *field = tl_update_find(update, name);
  if (!field) return fallback;
  return field->value.type == TL_VALUE_NUMBER ? llround(tl_bound(field->value.as.number, -0x1p62, 0x1p62))
                                              : field->value.integer;
}

/* Building an update. */

/* `changed` has a bit for each of the kind's fields. */
static void add_fields(const tl_dialect_endpoint *endpoint, const tl_state *state, uint64_t changed,
                       tl_dialect_update *update) {
  size_t count;
  const tl_field_map_entry *entry = tl_field_map_entries(&endpoint->map, update->kind, &count);
  for (; count; count--, entry++) {
    const tl_field *field = &update->kind->fields.items[entry->field];
    const tl_value *value = tl_state_field(state, field->name);
    if (!value) continue;
    bool has_changed = entry->is_measured ? update->has_new_velocity : changed >> entry->field & 1;
    tl_value mapped = *value;
    if (entry->is_measured) memcpy(mapped.as.vector, update->velocity, sizeof update->velocity);
    if (entry->shape == TL_SHAPE_VECTOR && value->count == 2) mapped.as.vector[2] = 0;
    if (entry->shape == TL_SHAPE_ANIMATION)
      mapped.integer = tl_clip_format_id(update->clip, endpoint->options.dialect == TL_DIALECT_QUANTIZED);
    update->fields[update->count++] = (tl_update_field){entry->name, mapped, has_changed, field};
    update->has_changes |= has_changed;
  }
}

/* A child's position and facing always count as changed, since its parent may have moved. */
static uint64_t changed_fields(const tl_kind *kind, const tl_keyframe *keyframe, const tl_keyframe *last) {
  uint64_t changed = ~kind->visible[last->audience] | tl_fields_differing(kind, keyframe->lanes, last->lanes);
  return changed | (keyframe->parent || last->parent ? tl_placing_fields(kind) : 0);
}

static bool sees(void *context, unsigned field, tl_id id) {
  (void)field;
  const tl_dialect_client *self = context;
  return tl_session_slot_of(self->session, tl_world_find(self->world, id));
}

static void add_velocity(const tl_dialect_client *self, const tl_entity_update *source, tl_dialect_update *update) {
  const tl_kind *kind = update->kind;
  const tl_field *position = kind->fields.items;
  const tl_keyframe *keyframe = source->keyframe, *last = source->is_whole ? NULL : source->previous;
  for (unsigned i = 0; i < position->width; i++) {
    int32_t velocity = tl_keyframe_velocities(keyframe, kind)[i];
    update->velocity[i] = velocity * tl_host_settings(self->host)->tick_rate / TL_FINE / position->per_unit;
    update->has_new_velocity |= !last || velocity != tl_keyframe_velocities(last, kind)[i];
  }
}

/* Moves a child's position and facing, in `steps`, into world space, and turns its velocity with them. */
static void move_to_world(const tl_dialect_client *self, tl_id parent_id, double *steps, tl_dialect_update *update) {
  const tl_kind *kind = update->kind;
  uint32_t parent = tl_world_find(self->world, parent_id);
  if (!parent || !tl_session_slot_of(self->session, parent)) return;
  tl_transform frame = tl_world_transform(self->world, parent), local = tl_transform_of(kind, steps);
  tl_transform placed = tl_transform_compose(&frame, &local);
  tl_transform_to_steps(kind, &placed, steps);
  TL_EACH_BIT (f, tl_placing_fields(kind)) {
    const tl_field *field = &kind->fields.items[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++)
      steps[i] = field->circle ? (double)tl_modulo(llround(steps[i]), field->circle) : round(steps[i]);
  }
  if (!tl_world_has_rotation(self->world, parent)) return;
  tl_rotate(frame.rotation, update->velocity, update->velocity);
  update->has_new_velocity |= tl_dot(update->velocity, update->velocity, 3) > 0;
}

/* Of the main layer. `tick` is that of the keyframe, or the world, that has the lane. */
static void add_clip(const tl_dialect_client *self, int64_t lane, int64_t tick, tl_dialect_update *update) {
  uint8_t state = tl_animation_state(tl_layer_field(update->kind, 0), lane);
  update->clip = tl_clip_of(&tl_host_policy(self->host)->rules->clip_library, update->kind, 0, state);
  update->clip_time =
      tl_cue_time(tl_cue_of(lane, tick), (double)self->world->tick, tl_host_settings(self->host)->tick_rate);
}

/* False when out of memory. */
static bool read_keyframe(tl_dialect_client *self, const tl_entity_update *source, tl_dialect_update *update) {
  const tl_keyframe *keyframe = source->keyframe, *last = source->previous;
  const tl_kind *kind = update->kind = &self->world->schema->kinds.items[keyframe->kind];
  const tl_entity *entity = &self->world->entities.items[source->entity];
  /* An input is acknowledged beside the state that came of it. The keyframe may be older, so the world is read. */
  bool is_avatar = source->type != TL_UPDATE_LEAVE && source->entity == tl_player_of(self->session)->avatar;
  bool is_live = update->acknowledges_input = is_avatar && self->inputs.sequences.head;
  const tl_lane *lanes = is_live ? entity->lanes : keyframe->lanes;
  uint64_t visible = kind->visible[keyframe->audience];
  double steps[TL_FIELDS_MAX * TL_WIDTH_MAX] = {0};
  TL_EACH_BIT (f, kind->smooth) {
    const tl_field *field = &kind->fields.items[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++)
      steps[i] = (double)(is_live ? tl_steps_of(field, lanes[i].number) : lanes[i].number);
  }
  if (kind->position != TL_NO_FIELD) add_velocity(self, source, update);
  if (keyframe->parent) move_to_world(self, keyframe->parent, steps, update);
  if (kind->animation != TL_NO_FIELD && visible >> kind->animation & 1) {
    const tl_field *field = tl_layer_field(kind, 0);
    add_clip(self, is_live ? tl_animation_lane(entity, field) : lanes[field->lane].number,
             is_live ? self->world->tick : keyframe->tick, update);
  }
  update->owner = keyframe->owner;
  update->has_new_owner = last && last->owner != keyframe->owner;
  tl_state_buffer *buffer = &self->endpoint->state_buffer;
  buffer->resolves = sees;
  buffer->context = self;
  if (!tl_state_buffer_fill(self->memory, buffer, kind, visible, steps, lanes)) return false;
  uint64_t changed = source->is_whole ? UINT64_MAX : last ? changed_fields(kind, keyframe, last) : 0;
  add_fields(self->endpoint, &buffer->state, changed, update);
  return true;
}

/* Pacing. */

static void earn_credit(tl_dialect_pace *pace, double queue, double now, int64_t tick) {
  double earned = pace->tick ? (now - pace->earned_at) * SLOW_FRAMES_A_SECOND * queue / 2 : INFINITY;
  double most = fmin(queue / 2, queue * UNDELIVERED_SHARE - (double)pace->undelivered);
  bool was_short = pace->tick && pace->credit < 1;
  pace->credit = fmin(pace->credit + earned + 1e-6, most);
  pace->reserved = was_short ? ceil(pace->credit / 2) : 0;
  pace->earned_at = now;
  pace->tick = tick;
}

/* How many more messages may be sent on this tick. */
static int64_t room_left(tl_dialect_client *self, bool is_for_events) {
  if (!self->endpoint->dialect->is_paced) return INT32_MAX;
  if (self->pace.tick != self->world->tick)
    earn_credit(&self->pace, (double)self->endpoint->options.queue, tl_server_now(self->server), self->world->tick);
  return (int64_t)fmax(self->pace.credit - (is_for_events ? self->pace.reserved : 0), 0);
}

static uint32_t count_messages(const tl_dialect_kind *dialect, const uint8_t *bytes, size_t size) {
  return dialect->count_messages ? dialect->count_messages(bytes, size) : 1;
}

static void send_paced(tl_dialect_client *self, const tl_encoded_update *updates, size_t count) {
  const tl_dialect_kind *dialect = self->endpoint->dialect;
  for (size_t i = 0; i < count; i++) self->pace.credit -= count_messages(dialect, updates[i].bytes, updates[i].size);
  dialect->send(self, updates, count);
}

/* The sink. */

static tl_demand prepare(void *client) {
  tl_dialect_client *self = client;
  const tl_dialect_kind *dialect = self->endpoint->dialect;
  if (dialect->prepare) dialect->prepare(self);
  return (tl_demand){.wants_all = self->wants_all, .may_lose = dialect->is_paced, .messages = room_left(self, false)};
}

static bool encode(void *client, const tl_entity_update *source, tl_bytes *out, uint32_t *messages) {
  tl_dialect_client *self = client;
  const tl_dialect_kind *dialect = self->endpoint->dialect;
  tl_update_field fields[TL_FIELDS_MAX];
  tl_dialect_update update = {.type = source->type, .id = source->id, .fields = fields};
  uint32_t start = out->count;
  if (!read_keyframe(self, source, &update) || (update.count && !dialect->encode(self, &update, out))) return false;
  *messages = out->count > start ? count_messages(dialect, out->items + start, out->count - start) : 0;
  return true;
}

/* Leaves go first, since an id may leave and enter again within a tick. */
static size_t send_updates(void *client, uint32_t count) {
  tl_dialect_client *self = client;
  if (!tl_reserve(self->memory, &self->endpoint->updates, count))
    return tl_dialect_client_drop(self, "out of memory"), 0;
  tl_encoded_update *sorted = self->endpoint->updates.items;
  size_t kept = 0;
  for (int are_leaves = 1; are_leaves >= 0; are_leaves--)
    for (uint32_t i = 0; i < count; i++) {
      tl_encoded_update update = tl_session_encoded_update(self->server, self->session, i);
      if (update.size && (update.type == TL_UPDATE_LEAVE) == are_leaves) sorted[kept++] = update;
    }
  send_paced(self, sorted, kept);
  size_t bytes = self->uncharged;
  self->uncharged = 0;
  self->wants_all = false;
  return bytes;
}

/* Of the native protocol's messages, only the game's events mean anything in a dialect. */
static bool send_message(void *client, const tl_blob *message) {
  tl_dialect_client *self = client;
  tl_dialect_endpoint *endpoint = self->endpoint;
  if (!tl_message_is(message->bytes, message->size, TL_MESSAGE_EVENT)) return true;
  tl_reader packed;
  tl_id about = tl_event_head_of(message->bytes, message->size, &packed).about;
  const tl_schema *types = tl_host_settings(self->host)->events;
  const tl_state *event = tl_message_unpack(self->memory, types, packed.bytes, packed.size, &endpoint->unpacked);
  if (!event) return false;
  tl_update_field fields[TL_FIELDS_MAX];
  tl_dialect_update update = {.type = TL_UPDATE_EVENT, .id = about, .kind = endpoint->unpacked.kind, .fields = fields};
  add_fields(endpoint, event, UINT64_MAX, &update);
  if (!update.count) return true;
  tl_bytes *out = &endpoint->message;
  out->count = 0;
  if (tl_player_of(self->session)->is_blocked || !room_left(self, true)) return false;
  if (!endpoint->dialect->encode(self, &update, out)) return false;
  if (out->count) send_paced(self, &(tl_encoded_update){TL_UPDATE_EVENT, out->items, out->count}, 1);
  return true;
}

/* The avatar is sent again, to acknowledge the inputs. */
static void note_inputs_applied(void *client, uint64_t count) {
  tl_dialect_client *self = client;
  tl_dialect_inputs *inputs = &self->inputs;
  TL_ASSERT(inputs->sequences.head <= count && count <= inputs->committed);
  if (inputs->sequences.head == count) return;
  inputs->sequences.head = count;
  inputs->applied = *tl_ring_at(&inputs->sequences, uint64_t, count - 1);
  tl_dialect_client_restate(self, tl_player_of(self->session)->avatar_id);
}

const tl_sink tl_dialect_sink = {.write = tl_session_write_updates,
                                 .prepare = prepare,
                                 .encode = encode,
                                 .send = send_updates,
                                 .send_message = send_message,
                                 .inputs_applied = note_inputs_applied};
