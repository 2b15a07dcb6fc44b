/* The fields of an event or input, packed whole: number(2) of its kind, then for each field in lane order either
 * signed(4) of each lane in steps, an id (ids.h), or number(4) of a size and that many bytes. In a write, each field
 * comes after a bit that says whether it is there. A reader ignores whatever follows the last field. */
#pragma once

#include "schema/state_buffer.h"

enum { TL_EVENT_BYTES_MAX = 1 << 20, TL_UNRELIABLE_BYTES_MAX = 850, TL_INPUT_BYTES_MAX = 120 };

/* The name and size limit of one sort of message. */
typedef struct tl_message_form {
  const char *what; /* for errors: "event", "input" or "kind" */
  size_t bytes_max;
} tl_message_form;

#define TL_EVENT_FORM(is_unreliable) \
  (&(tl_message_form){"event", (is_unreliable) ? TL_UNRELIABLE_BYTES_MAX : TL_EVENT_BYTES_MAX})
#define TL_WRITE_FORM (&(tl_message_form){"kind", TL_BLOB_MAX + 4096})

/* Checks the fields and appends them to `bytes`. `schema` may be NULL. */
tl_status tl_message_pack(tl_memory *memory, const tl_schema *schema, const tl_message_form *form, const char *name,
                          const tl_field_value *fields, size_t count, tl_bytes *bytes, tl_error *error);

/* Packs an input from lanes, with the fields that are not `kept` at their defaults. No kept field is bulk. Returns the
 * size, or 0 if it would not fit. */
uint8_t tl_input_repack(const tl_kind *kind, const tl_lane *lanes, uint64_t kept, uint8_t bytes[TL_INPUT_BYTES_MAX]);

/* Reads the kind with which packed fields start. */
static inline const tl_kind *tl_packed_kind(const tl_schema *schema, tl_reader *reader) {
  return &schema->kinds.items[tl_take_bounded(reader, 2, schema->kinds.count - 1)];
}

typedef struct tl_unpacked {
  const tl_kind *kind;
  uint64_t fields; /* a bit for each field that the message has */
  tl_lane lanes[TL_FIELDS_MAX * TL_WIDTH_MAX];
  tl_state_buffer state_buffer;
} tl_unpacked;

/* NULL if the bytes are malformed or a value is out of range. The state lasts until `into` is next used. */
const tl_state *tl_message_unpack(tl_memory *memory, const tl_schema *schema, const uint8_t *bytes, size_t size,
                                  tl_unpacked *into);
void tl_unpacked_destroy(tl_unpacked *unpacked);
