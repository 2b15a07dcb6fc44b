/* Snapshots, spawns, updates and despawns. A piece is a tag, then members that start with the actor's id. That of a
 * whole actor goes on with a zero byte and its state's members, so that it can go in a snapshot or a spawn. */
#include <inttypes.h>
#include <stdio.h>

#include "dialects/actor.h"

enum { SPAWN, RESPAWN, UPDATE, DESPAWN };

/* What a snapshot needs around one more actor. */
enum { WRAPPING_BYTES = 16 };

/* NULL unless the client speaks this dialect. */
static const tl_dialect_client *speaker(const tl_host *host, tl_client_id id) {
  const tl_session *session = id ? tl_session_find(tl_host_server(host), id) : NULL;
  const tl_dialect_client *dialect_client =
      session && tl_player_of(session)->sink == &tl_dialect_sink ? tl_player_of(session)->transport : NULL;
  return dialect_client && dialect_client->map->dialect == &tl_actor_dialect ? dialect_client : NULL;
}

/* A client finds its clientId on its own actors, and on no others, whatever the others have chosen. */
static void put_owner(tl_actor_writer *writer, const tl_dialect_client *self, tl_client_id id) {
  if (!id) return tl_actor_put(writer, ",\"ownerId\":null");
  const tl_dialect_client *owner = speaker(self->host, id);
  const char *own = tl_actor_client_of(self)->id, *name = own;
  char alias[32];
  if (owner != self) {
    snprintf(alias, sizeof alias, "##%" PRIu64, id);
    if (owner && tl_actor_client_of(owner)->shows_id) name = tl_actor_client_of(owner)->id;
    if (!strcmp(name, own)) name = strcmp(alias + 1, own) ? alias + 1 : alias;
  }
  tl_actor_put_text(writer, ",\"ownerId\":", name, strlen(name));
}

static void put_position(tl_actor_writer *writer, const char *before, const tl_told_field *told) {
  tl_value position = told ? tl_vec2(told->value.as.vector[0], told->value.as.vector[1]) : tl_vec2(0, 0);
  tl_actor_put_value(writer, before, told ? told->field : &(tl_field){0}, &position);
}

static void put_rotation(tl_actor_writer *writer, const tl_news *news) {
  tl_actor_put_number(writer, ",\"rotation\":", tl_actor_turn(tl_news_number(news, "rotation", 0), 360, 2 * M_PI));
}

static void put_member(tl_actor_writer *writer, const char *before, const char *key, const tl_told_field *told) {
  tl_actor_put_text(writer, before, key, strlen(key));
  tl_actor_put_value(writer, ":", told->field, &told->value);
}

static void put_actor(tl_actor_writer *writer, const tl_dialect_client *self, const tl_news *news) {
  const tl_told_field *told = tl_news_field(news, "name");
  tl_value name = told ? told->value : tl_string(news->kind);
  tl_actor_put_text(writer, ",\"actorType\":", news->kind, strlen(news->kind));
  put_owner(writer, self, news->owner);
  tl_actor_put_bytes(writer, "", 1);
  put_position(writer, "\"position\":", tl_news_field(news, "position"));
  put_rotation(writer, news);
  tl_actor_put_number(writer, ",\"layer\":", tl_news_number(news, "layer", 0));
  tl_actor_put_text(writer, ",\"name\":", name.as.bytes, name.type == TL_VALUE_BYTES ? name.count : 0);
  tl_actor_put(writer, ",\"properties\":{");
  const char *comma = "";
  for (told = news->fields; told != news->fields + news->count; told++) {
    const char *key = tl_actor_after(TL_ACTOR_PROPERTY, told->name);
    if (key) put_member(writer, comma, key, told), comma = ",";
  }
  tl_actor_put(writer, "}");
}

/* The owner's own count if it speaks this dialect, and otherwise the tick. */
static uint64_t sequence_of(const tl_dialect_client *self, const tl_news *news) {
  const tl_dialect_client *owner = speaker(self->host, news->owner);
  if (!owner) return (uint64_t)tl_host_world(self->host)->tick;
  const tl_actor_rein *rein = tl_actor_rein_of(owner, news->id);
  return !rein ? 0 : rein->is_by_input ? owner->processed : rein->sequence;
}

static uint64_t news_bits(const tl_dialect_client *self, const tl_news *news) {
  const tl_actor_rein *rein = tl_actor_rein_of(self, news->id);
  const tl_field *fields = rein ? tl_schema_find(tl_host_world(self->host)->schema, news->kind)->fields.items : NULL;
  uint64_t bits = 0;
  for (uint32_t i = 0; i < news->count; i++)
    if (news->fields[i].has_changed && !(rein && rein->agreed >> (news->fields[i].field - fields) & 1))
      bits |= TL_BIT(i);
  return bits;
}

/* `deltaState` has the properties, and beside them the name and layer, unless a property is called so. */
static const char *delta_key(const tl_news *news, const char *name) {
  if (tl_actor_after(TL_ACTOR_PROPERTY, name)) return tl_actor_after(TL_ACTOR_PROPERTY, name);
  const char *rival = !strcmp(name, "name")    ? TL_ACTOR_PROPERTY "name"
                      : !strcmp(name, "layer") ? TL_ACTOR_PROPERTY "layer"
                                               : NULL;
  return rival && !tl_news_field(news, rival) ? name : NULL;
}

/* Clients read the position and rotation of every update without looking whether they are there. Only one that writes
 * the actor's state itself is spared those that it wrote. */
static bool has_pose(const tl_dialect_client *self, const tl_news *news, const char *name, uint64_t bits) {
  const tl_actor_rein *rein = tl_actor_rein_of(self, news->id);
  const tl_told_field *told = tl_news_field(news, name);
  return !rein || rein->is_by_input || news->owner != tl_player_of(self->session)->id ||
         (told && bits >> (told - news->fields) & 1);
}

/* False if there is nothing to say. An owner cannot reconcile with part of a message, so it waits for the rest. */
static bool put_update(tl_actor_writer *writer, const tl_dialect_client *self, const tl_news *news) {
  uint64_t sequence = sequence_of(self, news), bits = news_bits(self, news);
  if (!bits || (sequence & TL_ACTOR_PARTIAL && news->owner == tl_player_of(self->session)->id)) return false;
  tl_actor_put_integer(writer, ",\"sequence\":", (int64_t)(sequence & ~TL_ACTOR_PARTIAL));
  if (has_pose(self, news, "position", bits)) put_position(writer, ",\"position\":", tl_news_field(news, "position"));
  if (has_pose(self, news, "rotation", bits)) put_rotation(writer, news);
  bool has_delta = false;
  TL_EACH_BIT (i, bits) {
    const char *key = delta_key(news, news->fields[i].name);
    if (key) {
      put_member(writer, has_delta ? "," : ",\"deltaState\":{", key, &news->fields[i]);
      has_delta = true;
    }
  }
  if (has_delta) tl_actor_put(writer, "}");
  return true;
}

/* The format cannot change an actor's owner, other than by spawning it again. */
bool tl_actor_encode(const tl_dialect_client *self, const tl_news *news, tl_bytes *out) {
  if (!*tl_actor_client_of(self)->id) return false;
  uint8_t tag = news->type == TL_UPDATE_LEAVE                      ? DESPAWN
                : news->type == TL_UPDATE_ENTER || self->wants_all ? SPAWN
                : news->has_new_owner                              ? RESPAWN
                                                                   : UPDATE;
  tl_actor_writer writer = {tl_host_memory(self->host), out, false};
  uint32_t start = out->count;
  tl_actor_put_bytes(&writer, &tag, 1);
  tl_actor_put_id(&writer, "\"actorId\":", news->id);
  if (tag == SPAWN || tag == RESPAWN) put_actor(&writer, self, news);
  if (tag == UPDATE && !put_update(&writer, self, news)) out->count = start;
  return !writer.has_failed;
}

static tl_actor_writer begin(tl_dialect_client *self, const char *opening, const char *then) {
  tl_actor_writer writer = tl_actor_begin(self, opening);
  tl_actor_put_integer(&writer, ",\"timestamp\":", tl_actor_timestamp(self));
  tl_actor_put(&writer, then);
  return writer;
}

static void put_whole(tl_actor_writer *writer, const tl_encoded_update *piece, const char *between, const char *after) {
  const char *identity = (const char *)piece->bytes + 1;
  size_t state = strlen(identity) + 2;
  tl_actor_put(writer, identity);
  tl_actor_put(writer, between);
  tl_actor_put_bytes(writer, piece->bytes + state, piece->size - state);
  tl_actor_put(writer, after);
}

static void send_despawn(tl_dialect_client *self, const tl_encoded_update *piece) {
  const uint8_t *comma = memchr(piece->bytes, ',', piece->size);
  tl_actor_writer writer = begin(self, "{\"type\":\"actor:despawn\"", ",");
  tl_actor_put_bytes(&writer, piece->bytes + 1, (comma ? (size_t)(comma - piece->bytes) : piece->size) - 1);
  tl_actor_finish(self, &writer);
}

static void send_spawn(tl_dialect_client *self, const tl_encoded_update *piece) {
  tl_actor_writer writer = begin(self, "{\"type\":\"actor:spawn\"", ",");
  put_whole(&writer, piece, ",\"initialState\":{", ",\"shouldReplicate\":true}");
  tl_actor_finish(self, &writer);
}

/* Returns how many it holds. The rest follow as spawns. */
static size_t send_snapshot(tl_dialect_client *self, const tl_encoded_update *pieces, size_t count) {
  tl_actor_writer writer = begin(self, "{\"type\":\"world:snapshot\"", ",\"actors\":[");
  size_t held = 0;
  for (; held < count && writer.out->count + pieces[held].size + WRAPPING_BYTES <= TL_ACTOR_BYTES_MAX; held++) {
    tl_actor_put(&writer, held ? ",{" : "{");
    put_whole(&writer, &pieces[held], ",\"state\":{", "}}");
  }
  tl_actor_put(&writer, "]");
  tl_actor_finish(self, &writer);
  if (!tl_actor_client_of(self)->has_snapshot) tl_actor_acknowledge(self, NULL);
  tl_actor_client_of(self)->has_snapshot = true;
  return held;
}

static void send_updates(tl_dialect_client *self, const tl_encoded_update *pieces, size_t count) {
  tl_actor_writer writer = {0};
  for (const tl_encoded_update *piece = pieces; piece != pieces + count; piece++) {
    if (*piece->bytes != UPDATE) continue;
    if (writer.out)
      tl_actor_put(&writer, "},{");
    else
      writer = begin(self, "{\"type\":\"actor:update\"", ",\"updates\":[{");
    tl_actor_put_bytes(&writer, piece->bytes + 1, piece->size - 1);
  }
  if (writer.out) tl_actor_put(&writer, "}]"), tl_actor_finish(self, &writer);
}

void tl_actor_send(tl_dialect_client *self, tl_encoded_update *pieces, size_t count) {
  static const tl_encoded_update none;
  const tl_encoded_update *piece = count ? pieces : &none, *end = piece + count;
  for (; piece != end && *piece->bytes == DESPAWN; piece++) send_despawn(self, piece);
  if (self->wants_all) piece += send_snapshot(self, piece, (size_t)(end - piece));
  for (; piece != end; piece++) {
    if (*piece->bytes == RESPAWN) send_despawn(self, piece);
    if (*piece->bytes != UPDATE) send_spawn(self, piece);
  }
  if (count) send_updates(self, pieces, count);
}
