#include "formats/json_reader.h"

#include <errno.h>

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
  /* Jansson calls malloc itself, so only the C library knows whether that failed. */
  errno = 0;
  json_t *root = json_loadb(text, size, flags, fault);
  if (errno != ENOMEM) return root;
  json_decref(root);
  *fault = (json_error_t){.text = "out of memory"};
  fault->text[JSON_ERROR_TEXT_LENGTH - 1] = json_error_out_of_memory; /* where json_error_code looks */
  return NULL;
}
