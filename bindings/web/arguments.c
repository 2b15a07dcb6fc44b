/* The arguments of a call from JavaScript: a name and fields. They come value by value, each collection before its
 * items. */
#include "web/web.h"

static struct {
  tl_memory memory;
  TL_ARRAY(void *) blocks;
  TL_ARRAY(tl_value *) awaited; /* the values still to be given, the next one last */
  tl_value name, fields;
  tl_field_value *list;
} self;

/* The callers in JavaScript check for NULL and false. */
static void *take_room(size_t count, size_t item_size) {
  if (count > SIZE_MAX / 2 / item_size || !tl_reserve(&self.memory, &self.blocks, self.blocks.count + 1)) return NULL;
  return self.blocks.items[self.blocks.count++] = tl_allocate(&self.memory, count * item_size + 1);
}

static void give(tl_value value) { *self.awaited.items[--self.awaited.count] = value; }

/* Awaits a text, and then a map of that many fields. */
TL_WASM_EXPORT(begin) bool tl_web_begin(size_t field_count) {
  while (self.blocks.count) tl_release(self.blocks.items[--self.blocks.count]);
  self.awaited.count = 0;
  self.list = take_room(field_count, sizeof *self.list);
  return self.list && tl_push(&self.memory, &self.awaited, &self.fields) &&
         tl_push(&self.memory, &self.awaited, &self.name);
}

TL_WASM_EXPORT(giveNull) void tl_web_give_null(void) { give((tl_value){.type = TL_VALUE_NIL}); }
TL_WASM_EXPORT(giveBoolean) void tl_web_give_boolean(bool value) { give(tl_bool(value)); }
TL_WASM_EXPORT(giveNumber) void tl_web_give_number(double value) { give(tl_number(value)); }
TL_WASM_EXPORT(giveBigInt) void tl_web_give_big_int(int64_t value) { give(tl_int(value)); }

/* Returns where to put them. A zero follows. */
TL_WASM_EXPORT(giveBytes) char *tl_web_give_bytes(uint32_t size) {
  char *bytes = take_room(size, 1);
  give((tl_value){.type = TL_VALUE_BYTES, .count = size, .as.bytes = bytes});
  return bytes;
}

TL_WASM_EXPORT(giveCollection) bool tl_web_give_collection(bool is_map, uint32_t count) {
  tl_value *items = take_room(count, sizeof *items << is_map);
  give((tl_value){.type = is_map ? TL_VALUE_MAP : TL_VALUE_LIST, .count = count, .as.items = items});
  for (uint32_t left = count << is_map; items && left; left--)
    if (!tl_push(&self.memory, &self.awaited, &items[left - 1])) return false;
  return items;
}

const char *tl_web_name(void) { return self.name.as.bytes; }
size_t tl_web_field_count(void) { return self.fields.count; }

const tl_field_value *tl_web_fields(void) {
  const tl_value *pairs = self.fields.as.items;
  for (size_t i = 0; i < self.fields.count; i++)
    self.list[i] = (tl_field_value){pairs[2 * i].as.bytes, pairs[2 * i + 1]};
  return self.list;
}

tl_status tl_web_finish(tl_status status, const tl_error *error) {
  if (status != TL_OK) js_push_text(error->message, strlen(error->message));
  return status;
}
