/* Puts what the scheduler has for a client into the terms of its format. */
#include "dialects/dialect.h"
#include "server/inspect.h"

enum { LANES_MAX = TL_FIELDS_MAX * TL_WIDTH_MAX };

const tl_told_field *tl_news_field(const tl_news *news, const char *name) {
  for (uint32_t i = 0; i < news->count; i++)
    if (!strcmp(news->fields[i].name, name)) return &news->fields[i];
  return NULL;
}

double tl_news_number(const tl_news *news, const char *name, double fallback) {
  const tl_told_field *field = tl_news_field(news, name);
  return !field                                 ? fallback
         : field->value.type == TL_VALUE_NUMBER ? field->value.as.number
                                                : (double)field->value.integer;
}

int64_t tl_news_integer(const tl_news *news, const char *name, int64_t fallback) {
  const tl_told_field *field = tl_news_field(news, name);
  if (!field) return fallback;
  return field->value.type == TL_VALUE_NUMBER ? llround(tl_bound(field->value.as.number, -0x1p62, 0x1p62))
                                              : field->value.integer;
}

bool tl_news_has_changes(const tl_news *news) {
  bool found = news->is_whole;
  for (uint32_t i = 0; i < news->count; i++) found |= news->fields[i].has_changed;
  return found;
}

static bool sees(void *context, unsigned field, tl_id id) {
  (void)field;
  const tl_dialect_client *self = context;
  return tl_session_slot_of(self->session, tl_world_find(tl_host_world(self->host), id));
}

static void add_fields(const tl_dialect_client *self, const tl_kind *kind, const tl_state *state, uint64_t changed,
                       tl_news *news) {
  size_t count;
  const tl_field_map_entry *entry = tl_field_map_entries(self->map, kind, &count);
  for (news->count = 0; count; count--, entry++) {
    const tl_value *value = tl_state_field(state, kind->fields.items[entry->field].name);
    if (!value) continue;
    tl_told_field *told = &news->fields[news->count++];
    *told = (tl_told_field){entry->name, *value, news->is_whole || changed >> entry->field & 1,
                            &kind->fields.items[entry->field]};
    if (entry->is_measured) {
      memcpy(told->value.as.vector, news->velocity, sizeof news->velocity);
      told->has_changed = news->has_new_velocity;
    }
    if (entry->shape == TL_SHAPE_VECTOR && value->count == 2) told->value.as.vector[2] = 0;
    if (entry->shape == TL_SHAPE_ANIMATION)
      told->value.integer = tl_clip_format_id(news->clip, self->map->options.dialect == TL_DIALECT_QUANTIZED);
  }
}

static uint64_t differences(const tl_kind *kind, const tl_keyframe *keyframe, const tl_keyframe *last) {
  uint64_t changed = ~kind->visible[last->audience];
  for (unsigned f = 0; f < kind->fields.count; f++) {
    const tl_field *field = &kind->fields.items[f];
    const tl_lane *a = keyframe->lanes + field->lane, *b = last->lanes + field->lane;
    changed |=
        (uint64_t)(kind->bulk >> f & 1 ? !tl_blob_equal(a->blob, b->blob) : memcmp(a, b, field->width * sizeof *a) != 0)
        << f;
  }
  return changed | (kind->position != TL_NO_FIELD && (keyframe->parent || last->parent));
}

static void add_motion(const tl_host *host, const tl_kind *kind, const tl_keyframe *keyframe, const tl_keyframe *last,
                       tl_news *news) {
  const tl_field *position = kind->fields.items;
  for (unsigned i = 0; kind->position != TL_NO_FIELD && i < position->width; i++) {
    int32_t velocity = tl_keyframe_velocities(keyframe, kind)[i];
    news->velocity[i] = velocity * tl_host_settings(host)->tick_rate / TL_FINE / position->per_unit;
    news->has_new_velocity |= news->is_whole || !last || velocity != tl_keyframe_velocities(last, kind)[i];
  }
}

static void add_clip(const tl_host *host, const tl_kind *kind, int64_t lane, tl_news *news) {
  news->clip = tl_clip_of(&tl_host_policy(host)->rules->clip_library, kind, tl_animation_state(lane));
  news->clip_time = (double)(tl_host_world(host)->tick - tl_animation_began(lane)) / tl_host_settings(host)->tick_rate;
}

static void add_parents(const tl_dialect_client *self, const tl_kind *kind, tl_id parent, double *steps) {
  uint32_t index = tl_world_find(tl_host_world(self->host), parent);
  if (kind->position == TL_NO_FIELD || !index || !tl_session_slot_of(self->session, index)) return;
  double at[3];
  tl_world_position(tl_host_world(self->host), index, at);
  for (unsigned i = 0; i < kind->fields.items->width; i++) steps[i] += round(at[i] * kind->fields.items->per_unit);
}

static bool read_keyframe(const tl_dialect_client *self, const tl_entity_update *update, tl_news *news) {
  tl_host *host = self->host;
  const tl_keyframe *keyframe = update->keyframe, *last = update->previous;
  const tl_kind *kind = &tl_host_world(host)->schema->kinds.items[keyframe->kind];
  /* An input is acknowledged beside the avatar's state, which must then be the one that came of it. */
  bool is_present = news->is_avatar && self->has_processed;
  const tl_entity *entity = &tl_host_world(host)->entities.items[update->entity];
  const tl_lane *lanes = is_present ? entity->lanes : keyframe->lanes;
  uint64_t visible = kind->visible[keyframe->audience];
  double steps[LANES_MAX] = {0};
  TL_EACH_BIT (f, kind->smooth) {
    const tl_field *field = &kind->fields.items[f];
    for (unsigned i = field->lane; i < field->lane + field->width; i++)
      steps[i] = (double)(is_present ? tl_steps_of(field, lanes[i].number) : lanes[i].number);
  }
  add_parents(self, kind, keyframe->parent, steps);
  tl_state_buffer *state_buffer = &self->map->state_buffer;
  state_buffer->resolves = sees;
  state_buffer->context = (void *)self;
  if (!tl_state_buffer_fill(tl_host_memory(host), state_buffer, kind, visible, steps, lanes)) return false;
  news->kind = kind->name;
  news->owner = keyframe->owner;
  news->has_new_owner = last && last->owner != keyframe->owner;
  add_motion(host, kind, keyframe, last, news);
  if (kind->animation != TL_NO_FIELD && visible >> kind->animation & 1)
    add_clip(host, kind, lanes[kind->fields.items[kind->animation].lane].number + (is_present ? entity->animated : 0),
             news);
  add_fields(self, kind, &state_buffer->state, last ? differences(kind, keyframe, last) : 0, news);
  return true;
}

static uint32_t messages_in(const tl_dialect_client *self, const uint8_t *bytes, size_t size) {
  return self->map->dialect->count_messages ? self->map->dialect->count_messages(bytes, size) : 1;
}

static void deliver(tl_dialect_client *self, tl_encoded_update *pieces, size_t count) {
  for (size_t i = 0; i < count; i++) self->pace.credit -= messages_in(self, pieces[i].bytes, pieces[i].size);
  self->map->dialect->send(self, pieces, count);
}

static bool encode(void *transport, const tl_entity_update *update, tl_bytes *out, uint32_t *messages) {
  const tl_dialect_client *self = transport;
  tl_host *host = self->host;
  if (self->is_paused) return false;
  tl_news news;
  memset(&news, 0, offsetof(tl_news, fields));
  bool is_leave = update->type == TL_UPDATE_LEAVE;
  news.type = update->type;
  news.is_whole = update->is_whole;
  news.id = update->id;
  news.is_avatar = !is_leave && update->entity == tl_player_of(self->session)->avatar;
  if (!is_leave) tl_host_version(host, news.id, &(uint64_t){0}, &news.writer, NULL);
  if (!read_keyframe(self, update, &news)) return false;
  uint32_t start = out->count;
  if (news.count && !self->map->dialect->encode(self, &news, out)) return false;
  *messages = out->count > start ? messages_in(self, out->items + start, out->count - start) : 0;
  return true;
}

static tl_demand prepare(void *transport) {
  tl_dialect_client *self = transport;
  if (self->map->dialect->prepare) self->map->dialect->prepare(self);
  return (tl_demand){.wants_all = self->wants_all && !self->is_paused,
                     .may_lose = self->map->dialect->is_paced,
                     .messages = tl_dialect_client_room(self, false)};
}

/* Leaves go first, since an id may leave and come again within a tick. */
static size_t send_pieces(void *transport, uint32_t count) {
  tl_dialect_client *self = transport;
  tl_field_map *map = self->map;
  map->pieces.count = 0;
  if (!tl_reserve(tl_host_memory(self->host), &map->pieces, count))
    return tl_dialect_client_drop(self, "out of memory"), 0;
  for (int are_leaves = 1; are_leaves >= 0; are_leaves--)
    for (uint32_t i = 0; i < count; i++) {
      tl_encoded_update piece = tl_session_encoded_update(tl_host_server(self->host), self->session, i);
      if (piece.size && (piece.type == TL_UPDATE_LEAVE) == are_leaves) map->pieces.items[map->pieces.count++] = piece;
    }
  bool was_whole = self->wants_all && !self->is_paused;
  deliver(self, map->pieces.items, map->pieces.count);
  if (was_whole) self->wants_all = false;
  size_t bytes = self->unbilled;
  self->unbilled = 0;
  return bytes;
}

/* Of the native messages, only the game's events can mean something here. */
static bool send_message(void *transport, const tl_blob *message) {
  tl_dialect_client *self = transport;
  tl_field_map *map = self->map;
  tl_reader reader = {.bytes = message->bytes, .size = message->size};
  if (tl_take(&reader, 8) != TL_MESSAGE_EVENT) return true;
  tl_take(&reader, 48);
  tl_news news = {.type = TL_UPDATE_EVENT, .is_whole = true, .id = tl_take_number(&reader, 0)};
  size_t start = tl_whole_bytes(reader.bits);
  const tl_state *event = tl_message_unpack(tl_host_memory(self->host), tl_host_settings(self->host)->events,
                                            message->bytes + start, message->size - start, &map->unpacked);
  if (!event) return false;
  news.kind = event->kind;
  add_fields(self, map->unpacked.kind, event, 0, &news);
  if (!news.count) return true;
  map->event.count = 0;
  if (tl_player_of(self->session)->is_blocked || self->is_paused || !tl_dialect_client_room(self, true) ||
      !map->dialect->encode(self, &news, &map->event))
    return false;
  if (map->event.count) deliver(self, &(tl_encoded_update){TL_UPDATE_EVENT, map->event.items, map->event.count}, 1);
  return true;
}

static void note_applied(void *transport, uint64_t applied) {
  tl_dialect_client *self = transport;
  tl_ring *sequences = &self->sequences;
  if (sequences->head == applied) return;
  sequences->head = applied;
  self->processed = *tl_ring_at(sequences, uint64_t, applied - 1);
  self->has_processed = true;
  tl_dialect_client_restate(self, tl_player_of(self->session)->avatar_id);
}

const tl_sink tl_dialect_sink = {.write = tl_session_write_updates,
                                 .prepare = prepare,
                                 .encode = encode,
                                 .send = send_pieces,
                                 .send_message = send_message,
                                 .inputs_applied = note_applied};
