/* Acks and errors, and the frame of every message. */
#include "dialects/actor.h"

/* So many a second are forgiven, and so many seconds' worth may come at once. */
enum { OFFENCE_RATE = 10, OFFENCE_SECONDS = 6 };

tl_actor_writer tl_actor_begin(tl_dialect_client *self, const char *opening) {
  tl_actor_writer writer = {tl_host_memory(self->host), &self->map->scratch, false};
  writer.out->count = 0;
  tl_actor_put(&writer, opening);
  return writer;
}

void tl_actor_finish(tl_dialect_client *self, tl_actor_writer *writer) {
  tl_actor_put(writer, "}");
  if (writer->has_failed) return tl_dialect_client_drop(self, "out of memory");
  tl_dialect_client_send(self, writer->out->items, writer->out->count);
}

/* A simulated host has no timer, and its own time. */
int64_t tl_actor_timestamp(const tl_dialect_client *self) {
  uv_timeval64_t time;
  if (tl_host_is_simulated(self->host) || uv_gettimeofday(&time)) return llround(tl_actor_now(self) * 1000);
  return time.tv_sec * 1000 + time.tv_usec / 1000;
}

static bool put_message_id(tl_actor_writer *writer, const char *before, const json_t *message) {
  const json_t *id = json_object_get(message, "messageId");
  if (json_is_string(id)) tl_actor_put_text(writer, before, json_string_value(id), json_string_length(id));
  return json_is_string(id);
}

void tl_actor_acknowledge(tl_dialect_client *self, const json_t *message) {
  tl_actor_writer writer = tl_actor_begin(self, "{\"type\":\"ack\"");
  put_message_id(&writer, ",\"messageId\":", message);
  tl_actor_put_integer(&writer, ",\"sequence\":", (int64_t)tl_actor_sequence(message));
  tl_actor_put_integer(&writer, ",\"serverTimestamp\":", tl_actor_timestamp(self));
  tl_actor_finish(self, &writer);
}

/* The message may have released a key, which would otherwise stay down. */
void tl_actor_refuse(tl_dialect_client *self, const json_t *message, const char *code, const char *cause) {
  static const char related[] = ",\"relatedMessageId\":";
  tl_actor_client_of(self)->held.count = 0;
  tl_actor_writer writer = tl_actor_begin(self, "{\"type\":\"error\"");
  tl_actor_put_text(&writer, ",\"code\":", code, strlen(code));
  tl_actor_put_text(&writer, ",\"message\":", cause, strlen(cause));
  const json_t *sequence = json_object_get(message, "sequence");
  if (!put_message_id(&writer, related, message) && json_is_number(sequence)) {
    tl_actor_put(&writer, related);
    tl_actor_put_number(&writer, "\"", json_number_value(sequence));
    tl_actor_put(&writer, "\"");
  }
  tl_actor_finish(self, &writer);
}

void tl_actor_refuse_offence(tl_dialect_client *self, const json_t *message, const char *code, const char *cause) {
  tl_actor_refuse(self, message, code, cause);
  if (tl_quota_spend(&tl_actor_client_of(self)->offences, OFFENCE_RATE, tl_actor_now(self)) > OFFENCE_SECONDS)
    tl_dialect_client_drop(self, "too many of its messages were refused");
}
