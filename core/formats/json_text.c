#include "formats/json_text.h"

#include "base/memory.h"

size_t tl_utf8_size(const uint8_t *at, size_t left) {
  static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
  if (*at < 0xC0 || *at > 0xF4) return *at < 0x80;
  size_t size = 2U + (*at >= 0xE0) + (*at >= 0xF0);
  uint32_t point = *at & (0x7FU >> size);
  for (size_t index = 1; index < size; index++) {
    if (index == left || (at[index] & 0xC0) != 0x80) return 0;
    point = point << 6 | (at[index] & 0x3FU);
  }
  bool is_surrogate = point >= 0xD800 && point <= 0xDFFF;
  return point < least[size] || point > 0x10FFFF || is_surrogate ? 0 : size;
}

size_t tl_utf8_span(const uint8_t *bytes, size_t size) {
  size_t at = 0;
  for (size_t step; at < size && (step = tl_utf8_size(bytes + at, size - at));) at += step;
  return at;
}

bool tl_json_is_deeper(const uint8_t *bytes, size_t size, int most) {
  int depth = 0;
  bool is_quoted = false;
  for (size_t at = 0; at < size && depth <= most; at++) {
    uint8_t byte = bytes[at];
    if (byte == '\\') at++;
    if (byte == '"') is_quoted = !is_quoted;
    if (!is_quoted) depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
  }
  return depth > most;
}

json_t *tl_json_load(const char *text, size_t size, size_t flags, json_error_t *fault) {
  tl_watch_memory();
  json_t *root = json_loadb(text, size, flags, fault);
  if (!tl_memory_ran_out()) return root;
  json_decref(root);
  *fault = (json_error_t){.text = "out of memory"};
  fault->text[JSON_ERROR_TEXT_LENGTH - 1] = json_error_out_of_memory; /* where json_error_code looks */
  return NULL;
}
