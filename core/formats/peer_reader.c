#include <float.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/json_text.h"
#include "formats/peer_json.h"

/* The format needs 2; the rest is for fields that it ignores. */
enum { DEPTH_MAX = 8 };

static tl_peer_fault fault_of(const json_error_t *error) {
  switch (json_error_code(error)) {
    case json_error_out_of_memory: return TL_PEER_NO_MEMORY;
    case json_error_numeric_overflow: return TL_PEER_BAD_NUMBER;
    case json_error_invalid_utf8:
    case json_error_null_byte_in_key: return TL_PEER_BAD_TEXT;
    default: return TL_PEER_BAD_JSON;
  }
}

json_t *tl_peer_load(tl_peer_fault *fault, const uint8_t *bytes, size_t size) {
  if (size > TL_PEER_LINE_MAX) tl_peer_blame(fault, TL_PEER_TOO_LARGE);
  if (!*fault && tl_json_is_deeper(bytes, size, DEPTH_MAX)) *fault = TL_PEER_TOO_DEEP;
  if (*fault) return NULL;
  /* As integers, -0 would lose its sign and 1e20 written plainly would overflow. */
  size_t flags = JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL;
  json_error_t error = {0};
  json_t *root = tl_json_load((const char *)bytes, size, flags, &error);
  if (!root) *fault = fault_of(&error);
  return root;
}

json_t *tl_peer_get_field(tl_peer_fault *fault, const json_t *object, const char *key, json_type type) {
  json_t *value = json_object_get(object, key);
  if (!value || json_typeof(value) != type) tl_peer_blame(fault, TL_PEER_BAD_FIELD);
  return *fault ? NULL : value;
}

void tl_peer_get_text(tl_peer_fault *fault, const json_t *object, const char *key, tl_peer_text text) {
  const json_t *string = tl_peer_get_field(fault, object, key, JSON_STRING);
  const char *bytes = json_string_value(string);
  size_t size = 0;
  for (size_t at = 0, length = json_string_length(string); at < length && !*fault; at++) {
    size_t more = bytes[at] ? 1 : 2;
    if (size + more > TL_PEER_TEXT_MAX)
      *fault = TL_PEER_TOO_LARGE;
    else
      memcpy(text + size, bytes[at] ? bytes + at : TL_PEER_HELD_NUL, more);
    size += more;
  }
  text[*fault ? 0 : size] = 0;
}

/* By way of its digits, since narrowing the double would round twice, and misread 7.038531e-26. */
float tl_peer_get_single(tl_peer_fault *fault, const json_t *object, const char *key) {
  char text[TL_PEER_NUMBER_TEXT];
  snprintf(text, sizeof text, "%.*g", DBL_DIG, json_real_value(tl_peer_get_field(fault, object, key, JSON_REAL)));
  return strtof(text, NULL);
}

tl_peer_time tl_peer_get_time(tl_peer_fault *fault, const json_t *object, const char *key) {
  tl_peer_text text = "";
  tl_peer_get_text(fault, object, key, text);
  tl_peer_time time;
  if (tl_peer_time_parse(text, &time)) return time;
  tl_peer_blame(fault, TL_PEER_BAD_TIME);
  return (tl_peer_time){0};
}

size_t tl_peer_get_base64(tl_peer_fault *fault, const json_t *object, const char *key, uint8_t *bytes, size_t room,
                          tl_peer_fault too_long) {
  const json_t *string = tl_peer_get_field(fault, object, key, JSON_STRING);
  if (!string) return 0;
  size_t size = 0, length = json_string_length(string);
  const char *text = json_string_value(string);
  size_t padding = length < 2 ? 0 : (size_t)(text[length - 1] == '=') + (size_t)(text[length - 2] == '=');
  bool is_too_long = length % 4 == 0 && length / 4 * 3 - padding > room;
  if (sodium_base642bin(bytes, room, text, length, NULL, &size, NULL, sodium_base64_VARIANT_ORIGINAL))
    *fault = is_too_long ? too_long : TL_PEER_BAD_BASE64;
  /* Some versions of libsodium read any byte past ASCII as a slash. */
  for (size_t at = 0; at < length; at++)
    if (text[at] & 0x80) tl_peer_blame(fault, TL_PEER_BAD_BASE64);
  return *fault ? 0 : size;
}
