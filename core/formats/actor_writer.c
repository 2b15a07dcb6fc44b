/* jansson's own writer gives 0.1 seventeen digits, and needs a tree for what a host can write as it goes. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "formats/actor.h"
#include "formats/json_text.h"
#include "formats/peer_json.h"

void tl_actor_put_bytes(tl_actor_writer *writer, const void *raw, size_t size) {
  if (size && !tl_append(writer->memory, writer->out, raw, size)) writer->has_failed = true;
}

void tl_actor_put(tl_actor_writer *writer, const char *raw) { tl_actor_put_bytes(writer, raw, strlen(raw)); }

void tl_actor_put_integer(tl_actor_writer *writer, const char *before, int64_t value) {
  char text[24];
  snprintf(text, sizeof text, "%" PRId64, value);
  tl_actor_put(writer, before);
  tl_actor_put(writer, text);
}

void tl_actor_put_number(tl_actor_writer *writer, const char *before, double value) {
  /* The shortest digits and then zeros would be another number to a reader with 64-bit integers. */
  if (fabs(value) >= 0x1p53 && fabs(value) < 0x1p63) return tl_actor_put_integer(writer, before, (int64_t)value);
  char text[TL_PEER_NUMBER_TEXT] = "null";
  if (isfinite(value)) tl_peer_number_format(value == 0 ? 0 : value, false, text);
  tl_actor_put(writer, before);
  tl_actor_put(writer, text);
}

static void put_escaped(tl_actor_writer *writer, uint8_t byte) {
  static const char plain[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
  const char *known = memchr(plain, byte, sizeof plain - 1);
  char text[8] = "\xEF\xBF\xBD";
  if (known)
    snprintf(text, sizeof text, "\\%c", letters[known - plain]);
  else if (byte < ' ')
    snprintf(text, sizeof text, "\\u%04x", byte);
  tl_actor_put(writer, text);
}

void tl_actor_put_text(tl_actor_writer *writer, const char *before, const char *text, size_t size) {
  const uint8_t *bytes = (const uint8_t *)(size ? text : "");
  tl_actor_put(writer, before);
  tl_actor_put(writer, "\"");
  size_t start = 0;
  for (size_t at = 0; at < size;) {
    size_t step = bytes[at] < ' ' || bytes[at] == '"' || bytes[at] == '\\' ? 0 : tl_utf8_size(bytes + at, size - at);
    at += step;
    if (step) continue;
    tl_actor_put_bytes(writer, bytes + start, at - start);
    put_escaped(writer, bytes[at]);
    start = ++at;
  }
  tl_actor_put_bytes(writer, bytes + start, size - start);
  tl_actor_put(writer, "\"");
}

static void put_json(tl_actor_writer *writer, const char *before, json_t *value) {
  const char *key, *comma = "";
  json_t *item;
  tl_actor_put(writer, before);
  switch (json_typeof(value)) {
    case JSON_OBJECT:
      tl_actor_put(writer, "{");
      json_object_foreach(value, key, item) {
        tl_actor_put_text(writer, comma, key, strlen(key));
        put_json(writer, ":", item);
        comma = ",";
      }
      tl_actor_put(writer, "}");
      break;
    case JSON_ARRAY:
      tl_actor_put(writer, "[");
      for (size_t i = 0; i < json_array_size(value); i++) put_json(writer, i ? "," : "", json_array_get(value, i));
      tl_actor_put(writer, "]");
      break;
    case JSON_STRING: tl_actor_put_text(writer, "", json_string_value(value), json_string_length(value)); break;
    case JSON_INTEGER: tl_actor_put_integer(writer, "", json_integer_value(value)); break;
    case JSON_REAL: tl_actor_put_number(writer, "", json_real_value(value)); break;
    default: tl_actor_put(writer, json_is_null(value) ? "null" : json_is_true(value) ? "true" : "false");
  }
}

tl_status tl_actor_compact(tl_memory *memory, const char *text, size_t size, tl_bytes *out, tl_error *error) {
  json_t *message;
  tl_actor_type type;
  TL_TRY(tl_actor_read(text, size, &message, &type, error));
  uint32_t start = out->count;
  tl_actor_writer writer = {memory, out, false};
  put_json(&writer, "", message);
  json_decref(message);
  /* A number such as 1e20 grows when it is written. */
  if (!writer.has_failed && out->count - start <= TL_ACTOR_BYTES_MAX) return TL_OK;
  out->count = start;
  return writer.has_failed
             ? tl_fail_memory(error)
             : tl_fail(error, TL_LIMIT, "written out, it is over the limit of %d bytes", TL_ACTOR_BYTES_MAX);
}
