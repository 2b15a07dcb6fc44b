#include "base/error.h"
#include "formats/actor.h"
#include "formats/json_text.h"

tl_status tl_actor_check_depth(const uint8_t *text, size_t size, int most, tl_error *error) {
  if (!tl_json_is_deeper(text, size, most)) return TL_OK;
  return tl_fail(error, TL_LIMIT, "the message nests more than %d deep", most);
}

tl_status tl_actor_read(const char *text, size_t size, json_t **message, tl_actor_type *type, tl_error *error) {
  if (size > TL_ACTOR_BYTES_MAX)
    return tl_fail(error, TL_LIMIT, "a message of %zu bytes is over the limit of %d", size, TL_ACTOR_BYTES_MAX);
  if (!size) return tl_fail(error, TL_INVALID, "the message is empty");
  TL_TRY(tl_actor_check_depth((const uint8_t *)text, size, TL_ACTOR_DEPTH_MAX, error));
  size_t valid = tl_utf8_span((const uint8_t *)text, size);
  if (valid < size) return tl_fail(error, TL_INVALID, "the message is not UTF-8 at byte %zu", valid);
  size_t flags = JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL;
  json_error_t fault = {0};
  json_t *root = tl_json_load(text, size, flags, &fault);
  /* JavaScript writes whole numbers plainly up to 1e21, which is past 64 bits. */
  if (!root && json_error_code(&fault) == json_error_numeric_overflow)
    root = tl_json_load(text, size, flags | JSON_DECODE_INT_AS_REAL, &fault);
  if (!root && json_error_code(&fault) == json_error_out_of_memory) return tl_fail_memory(error);
  if (!root) return tl_fail(error, TL_INVALID, "the message is not JSON at byte %d: %s", fault.position, fault.text);
  tl_status status = tl_actor_check(root, type, error);
  if (status != TL_OK) return json_decref(root), status;
  *message = root;
  return TL_OK;
}
