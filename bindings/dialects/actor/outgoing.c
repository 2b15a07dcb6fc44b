/* Writes the actor protocol's messages: acks and errors, and snapshots, spawns, updates and despawns.
 *
 * An encoded update is a tag byte and then JSON members, the first of which is the actor's id. In a spawn, a zero byte
 * and the members of the actor's state follow, since a snapshot and a spawn message wrap the state differently. */
#include <inttypes.h>
#include <stdio.h>

#include "dialects/actor/actor.h"

/* The tags. The format can change an actor's owner only by a respawn, which is a despawn and a spawn. */
enum { SPAWN, RESPAWN, UPDATE, DESPAWN };

/* What a snapshot needs around one more actor. */
enum { WRAPPING_BYTES = 16 };

/* So many offences a second are forgiven, and so many seconds' worth may come at once. */
enum { OFFENCE_RATE = 10, OFFENCE_SECONDS = 6 };

tl_echo_filter *tl_echo_filter_find(const tl_dialect_client *self, tl_id id) {
  tl_actor_client *client = self->state;
  for (uint32_t i = 0; i < client->filter_count; i++)
    if (client->filters[i].id == id) return &client->filters[i];
  return NULL;
}

/* Values. A vector is an object of x, y, z and w, and a ref is an actor's id. */

static void put_id(tl_json_writer *writer, const char *before, tl_id id) {
  char text[24];
  snprintf(text, sizeof text, "%" PRIu64, id);
  tl_json_put_string(writer, before, text);
}

static void put_vector(tl_json_writer *writer, const char *before, const double *vector, uint32_t width) {
  static const char *const axes[TL_WIDTH_MAX] = {"{\"x\":", ",\"y\":", ",\"z\":", ",\"w\":"};
  tl_json_put(writer, before);
  for (uint32_t i = 0; i < width && i < TL_WIDTH_MAX; i++) tl_json_put_number(writer, axes[i], vector[i]);
  tl_json_put(writer, "}");
}

static void put_value(tl_json_writer *writer, const char *before, const tl_field *field, const tl_value *value) {
  tl_json_put(writer, before);
  switch (value->type) {
    case TL_VALUE_NIL: return tl_json_put(writer, "null");
    case TL_VALUE_BOOL: return tl_json_put(writer, value->integer ? "true" : "false");
    case TL_VALUE_NUMBER: return tl_json_put_number(writer, "", value->as.number);
    case TL_VALUE_BYTES: return tl_json_put_text(writer, "", value->as.bytes, value->count);
    case TL_VALUE_VECTOR: return put_vector(writer, "", value->as.vector, value->count);
    case TL_VALUE_INT:
      if (field->scalar_class == TL_CLASS_REF) return put_id(writer, "", (tl_id)value->integer);
      return tl_json_put_integer(writer, "", value->integer);
    case TL_VALUE_LIST:
      tl_json_put(writer, "[");
      for (uint32_t i = 0; i < value->count; i++) put_value(writer, i ? "," : "", field, &value->as.items[i]);
      return tl_json_put(writer, "]");
    case TL_VALUE_MAP:
      tl_json_put(writer, "{");
      for (size_t i = 0; i < value->count; i++) {
        const tl_value *key = &value->as.items[2 * i];
        tl_json_put_text(writer, i ? "," : "", key->as.bytes, key->count);
        put_value(writer, ":", field, key + 1);
      }
      return tl_json_put(writer, "}");
  }
}

/* Encoding one actor. */

/* The client with that id, if it speaks this dialect too. */
static const tl_dialect_client *find_actor_client(const tl_dialect_client *self, tl_client_id id) {
  const tl_session *session = id ? tl_session_find(self->server, id) : NULL;
  if (!session || tl_player_of(session)->sink != &tl_dialect_sink) return NULL;
  const tl_dialect_client *other = tl_player_of(session)->transport;
  return other && other->endpoint->dialect == self->endpoint->dialect ? other : NULL;
}

/* A client must find its clientId on its own actors only, whatever ids the others have chosen. So another owner may go
 * by an alias, #N, or ##N if #N is this client's id. */
static void put_owner(tl_json_writer *writer, const tl_dialect_client *self, tl_client_id id) {
  if (!id) return tl_json_put(writer, ",\"ownerId\":null");
  const tl_dialect_client *owner = find_actor_client(self, id);
  const char *own = tl_actor_client_of(self)->id, *name = own;
  char alias[32];
  if (owner != self) {
    snprintf(alias, sizeof alias, "##%" PRIu64, id);
    if (owner && tl_actor_client_of(owner)->shows_id) name = tl_actor_client_of(owner)->id;
    if (!strcmp(name, own)) name = strcmp(alias + 1, own) ? alias + 1 : alias;
  }
  tl_json_put_string(writer, ",\"ownerId\":", name);
}

static void put_position(tl_json_writer *writer, const char *before, const tl_dialect_update *update) {
  const tl_update_field *position = tl_update_find(update, "position");
  put_vector(writer, before, position ? position->value.as.vector : (const double[]){0, 0}, 2);
}

static void put_rotation(tl_json_writer *writer, const tl_dialect_update *update) {
  tl_json_put_number(writer, ",\"rotation\":", tl_actor_angle(tl_update_number(update, "rotation", 0), 360, 2 * TL_PI));
}

static void put_spawn(tl_json_writer *writer, const tl_dialect_client *self, const tl_dialect_update *update) {
  const tl_update_field *field = tl_update_find(update, "name");
  tl_value name = field ? field->value : tl_string(update->kind->name);
  tl_json_put_string(writer, ",\"actorType\":", update->kind->name);
  put_owner(writer, self, update->owner);
  tl_json_put_bytes(writer, "", 1);
  put_position(writer, "\"position\":", update);
  put_rotation(writer, update);
  tl_json_put_number(writer, ",\"layer\":", tl_update_number(update, "layer", 0));
  tl_json_put_text(writer, ",\"name\":", name.as.bytes, name.type == TL_VALUE_BYTES ? name.count : 0);
  tl_json_put(writer, ",\"properties\":{");
  size_t count = 0;
  for (field = update->fields; field != update->fields + update->count; field++) {
    const char *key = tl_after_prefix(TL_ACTOR_PROPERTY, field->name);
    if (!key) continue;
    tl_json_put_string(writer, count++ ? "," : "", key);
    put_value(writer, ":", field->field, &field->value);
  }
  tl_json_put(writer, "}");
}

/* The owner's own sequence if the owner speaks this dialect, and otherwise the tick. */
static uint64_t sequence_of(const tl_dialect_client *self, const tl_dialect_update *update) {
  const tl_dialect_client *owner = find_actor_client(self, update->owner);
  if (!owner) return (uint64_t)self->world->tick;
  const tl_echo_filter *filter = tl_echo_filter_find(owner, update->id);
  return !filter ? 0 : filter->is_by_input ? owner->inputs.applied : filter->sequence;
}

/* Whether the field has changed, other than by the client's own write. `field` and `filter` may be NULL. */
static bool is_due(const tl_dialect_update *update, const tl_update_field *field, const tl_echo_filter *filter) {
  if (!field || !field->has_changed) return false;
  return !filter || !(filter->suppressed >> (field->field - update->kind->fields.items) & 1);
}

/* A field's key in `deltaState`, or NULL. The name and layer go beside the properties, unless one has the same key. */
static const char *delta_key(const tl_dialect_update *update, const char *name) {
  if (!strcmp(name, "name")) return tl_update_find(update, TL_ACTOR_PROPERTY "name") ? NULL : name;
  if (!strcmp(name, "layer")) return tl_update_find(update, TL_ACTOR_PROPERTY "layer") ? NULL : name;
  return tl_after_prefix(TL_ACTOR_PROPERTY, name);
}

/* False if there is nothing to send. */
static bool put_update(tl_json_writer *writer, const tl_dialect_client *self, const tl_dialect_update *update) {
  const tl_echo_filter *filter = tl_echo_filter_find(self, update->id);
  bool is_owner = update->owner == tl_player_of(self->session)->id;
  uint64_t sequence = sequence_of(self, update), due = 0;
  for (uint32_t i = 0; i < update->count; i++) due |= (uint64_t)is_due(update, &update->fields[i], filter) << i;
  /* An owner cannot reconcile with part of a message's inputs, so it waits for the rest. */
  if (!due || (is_owner && sequence & TL_ACTOR_PARTIAL)) return false;
  tl_json_put_integer(writer, ",\"sequence\":", (int64_t)(sequence & ~TL_ACTOR_PARTIAL));
  /* Clients assume that every update has a position and rotation. Only an owner that writes those can do without. */
  bool needs_pose = !is_owner || !filter || filter->is_by_input;
  if (needs_pose || is_due(update, tl_update_find(update, "position"), filter))
    put_position(writer, ",\"position\":", update);
  if (needs_pose || is_due(update, tl_update_find(update, "rotation"), filter)) put_rotation(writer, update);
  size_t count = 0;
  TL_EACH_BIT (i, due) {
    const char *key = delta_key(update, update->fields[i].name);
    if (!key) continue;
    tl_json_put_string(writer, count++ ? "," : ",\"deltaState\":{", key);
    put_value(writer, ":", update->fields[i].field, &update->fields[i].value);
  }
  if (count) tl_json_put(writer, "}");
  return true;
}

/* Everything waits until the client is ready. */
bool tl_actor_encode(const tl_dialect_client *self, const tl_dialect_update *update, tl_bytes *out) {
  if (!*tl_actor_client_of(self)->id) return false;
  uint8_t tag = update->has_new_owner ? RESPAWN : UPDATE;
  if (update->type == TL_UPDATE_ENTER || self->wants_all) tag = SPAWN;
  if (update->type == TL_UPDATE_LEAVE) tag = DESPAWN;
  tl_json_writer writer = {self->memory, out, false};
  uint32_t start = out->count;
  tl_json_put_bytes(&writer, &tag, 1);
  put_id(&writer, "\"actorId\":", update->id);
  if (tag == SPAWN || tag == RESPAWN) put_spawn(&writer, self, update);
  if (tag == UPDATE && !put_update(&writer, self, update)) out->count = start;
  return !writer.has_failed;
}

/* Whole messages. Each is written in the endpoint's scratch buffer, between `begin` and `finish`. */

static tl_json_writer begin(tl_dialect_client *self, const char *type) {
  tl_json_writer writer = {self->memory, &self->endpoint->scratch, false};
  writer.out->count = 0;
  tl_json_put_string(&writer, "{\"type\":", type);
  return writer;
}

static void finish(tl_dialect_client *self, tl_json_writer *writer, const char *closing) {
  tl_json_put(writer, closing);
  if (writer->has_failed) return tl_dialect_client_drop(self, "out of memory");
  tl_dialect_client_send(self, writer->out->items, writer->out->count);
}

/* In Unix milliseconds, unless the host's time is simulated. */
static int64_t timestamp(const tl_dialect_client *self) {
  if (tl_host_is_simulated(self->host)) return llround(tl_server_seconds(self->server) * 1000);
  return tl_unix_nanoseconds() / 1000000;
}

void tl_actor_acknowledge(tl_dialect_client *self, const json_t *message) {
  json_t *id = json_object_get(message, "messageId");
  tl_json_writer writer = begin(self, "ack");
  if (json_is_string(id)) tl_json_put_tree(&writer, ",\"messageId\":", id);
  tl_json_put_integer(&writer, ",\"sequence\":", (int64_t)(uint64_t)tl_actor_number(message, "sequence"));
  tl_json_put_integer(&writer, ",\"serverTimestamp\":", timestamp(self));
  finish(self, &writer, "}");
}

/* The refused message may have released a key, which would otherwise stay down. So all keys are released. */
void tl_actor_refuse(tl_dialect_client *self, const json_t *message, const char *code, const char *cause) {
  tl_actor_client_of(self)->held.count = 0;
  json_t *id = json_object_get(message, "messageId"), *sequence = json_object_get(message, "sequence");
  tl_json_writer writer = begin(self, "error");
  tl_json_put_string(&writer, ",\"code\":", code);
  tl_json_put_string(&writer, ",\"message\":", cause);
  if (json_is_string(id)) {
    tl_json_put_tree(&writer, ",\"relatedMessageId\":", id);
  } else if (json_is_number(sequence)) {
    tl_json_put_number(&writer, ",\"relatedMessageId\":\"", json_number_value(sequence));
    tl_json_put(&writer, "\"");
  }
  finish(self, &writer, "}");
}

void tl_actor_refuse_offence(tl_dialect_client *self, const json_t *message, const char *code, const char *cause) {
  tl_actor_refuse(self, message, code, cause);
  tl_quota *offences = &tl_actor_client_of(self)->offences;
  if (tl_quota_spend(offences, OFFENCE_RATE, tl_server_seconds(self->server)) > OFFENCE_SECONDS)
    tl_dialect_client_drop(self, "too many of its messages were refused");
}

/* Begins a message about actors. */
static tl_json_writer begin_stamped(tl_dialect_client *self, const char *type, const char *next) {
  tl_json_writer writer = begin(self, type);
  tl_json_put_integer(&writer, ",\"timestamp\":", timestamp(self));
  tl_json_put(&writer, next);
  return writer;
}

/* Copies an encoded spawn's members, with `between` in place of its zero byte. */
static void copy_spawn(tl_json_writer *writer, const tl_encoded_update *spawn, const char *between) {
  TL_ASSERT(*spawn->bytes == SPAWN || *spawn->bytes == RESPAWN);
  const char *identity = (const char *)spawn->bytes + 1;
  size_t state = strlen(identity) + 2;
  tl_json_put(writer, identity);
  tl_json_put(writer, between);
  tl_json_put_bytes(writer, spawn->bytes + state, spawn->size - state);
}

/* Only the first member, the actor's id, is sent. */
static void send_despawn(tl_dialect_client *self, const tl_encoded_update *update) {
  const uint8_t *comma = memchr(update->bytes, ',', update->size);
  tl_json_writer writer = begin_stamped(self, "actor:despawn", ",");
  tl_json_put_bytes(&writer, update->bytes + 1, (comma ? (size_t)(comma - update->bytes) : update->size) - 1);
  finish(self, &writer, "}");
}

static void send_spawn(tl_dialect_client *self, const tl_encoded_update *spawn) {
  tl_json_writer writer = begin_stamped(self, "actor:spawn", ",");
  copy_spawn(&writer, spawn, ",\"initialState\":{");
  finish(self, &writer, ",\"shouldReplicate\":true}}");
}

/* Takes as many spawns as fit, from `first` on. Returns the index of the first that is left. */
static size_t send_snapshot(tl_dialect_client *self, const tl_encoded_update *spawns, size_t first, size_t count) {
  tl_json_writer writer = begin_stamped(self, "world:snapshot", ",\"actors\":[");
  size_t i = first;
  for (; i < count && writer.out->count + spawns[i].size + WRAPPING_BYTES <= TL_ACTOR_BYTES_MAX; i++) {
    tl_json_put(&writer, i > first ? ",{" : "{");
    copy_spawn(&writer, &spawns[i], ",\"state\":{");
    tl_json_put(&writer, "}}");
  }
  finish(self, &writer, "]}");
  if (!tl_actor_client_of(self)->has_snapshot) tl_actor_acknowledge(self, NULL);
  tl_actor_client_of(self)->has_snapshot = true;
  return i;
}

/* Despawns go first, then any snapshot, then spawns, and last one message with all the updates. */
void tl_actor_send(tl_dialect_client *self, const tl_encoded_update *updates, size_t count) {
  size_t next = 0, batched = 0;
  for (; next < count && *updates[next].bytes == DESPAWN; next++) send_despawn(self, &updates[next]);
  if (self->wants_all) next = send_snapshot(self, updates, next, count);
  for (size_t i = next; i < count; i++) {
    if (*updates[i].bytes == RESPAWN) send_despawn(self, &updates[i]);
    if (*updates[i].bytes != UPDATE) send_spawn(self, &updates[i]);
  }
  tl_json_writer writer = {0};
  for (size_t i = next; i < count; i++) {
    if (*updates[i].bytes != UPDATE) continue;
    if (!batched) writer = begin_stamped(self, "actor:update", ",\"updates\":[");
    tl_json_put(&writer, batched++ ? "},{" : "{");
    tl_json_put_bytes(&writer, updates[i].bytes + 1, updates[i].size - 1);
  }
  if (batched) finish(self, &writer, "}]}");
}
