/* Inputs, events and writes. Each call pushes its sequence number, or why it failed. */
#include "web/web.h"

static uint64_t sequence;
static tl_error error;

static tl_status finish(tl_status status) {
  if (status == TL_OK) tl_web_push_integer(sequence);
  return tl_web_finish(status, &error);
}

TL_WASM_EXPORT(input) tl_status tl_web_input(void) {
  return finish(
      tl_client_input(tl_web_client, tl_web_name(), tl_web_fields(), tl_web_field_count(), &sequence, &error));
}

TL_WASM_EXPORT(spawn) tl_status tl_web_spawn(void) {
  return finish(
      tl_client_spawn(tl_web_client, tl_web_name(), tl_web_fields(), tl_web_field_count(), &sequence, &error));
}

TL_WASM_EXPORT(send) tl_status tl_web_send(bool unreliable) {
  tl_send_options options = {.size = sizeof options, .unreliable = unreliable};
  return finish(tl_client_send(tl_web_client, tl_web_name(), tl_web_fields(), tl_web_field_count(), &options, &error));
}

TL_WASM_EXPORT(set) tl_status tl_web_set(tl_id id) {
  return finish(tl_client_set(tl_web_client, id, tl_web_fields(), tl_web_field_count(), &sequence, &error));
}

TL_WASM_EXPORT(despawn) tl_status tl_web_despawn(tl_id id) {
  return finish(tl_client_despawn(tl_web_client, id, &sequence, &error));
}

TL_WASM_EXPORT(own) tl_status tl_web_own(tl_id id, bool owned) {
  return finish(tl_client_own(tl_web_client, id, owned, &sequence, &error));
}
