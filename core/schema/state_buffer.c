#include "schema/state_buffer.h"

#include "schema/cue.h"
#include "schema/handles.h"

const tl_value *tl_state_field(const tl_state *state, const char *name) {
  for (uint32_t i = 0; state && i < state->field_count; i++)
    if (!strcmp(state->fields[i].name, name)) return &state->fields[i].value;
  return NULL;
}

const tl_animation *tl_state_animation(const tl_state *state, const char *layer) {
  const tl_animation *animation = state ? state->animations : NULL;
  while (animation && layer && strcmp(animation->field, layer) != 0) animation = animation->next;
  return layer || !state ? animation : state->animation;
}

static bool has_named_flags(const tl_field *field) {
  return field->scalar_class == TL_CLASS_FLAGS && field->options.value_count;
}

/* Takes from room that was reserved beforehand, so that pointers to earlier items stay valid. */
static tl_value *take_items(tl_state_buffer *buffer, size_t count) {
  TL_ASSERT(buffer->items.count + count <= buffer->items.capacity);
  tl_value *items = count ? buffer->items.items + buffer->items.count : NULL;
  buffer->items.count += (uint32_t)count;
  return items;
}

TL_INLINE void read_smooth(const tl_field *field, unsigned width, const double *steps, tl_value *value) {
  double per_unit = field->per_unit;
  value->type = width == 1 ? TL_VALUE_NUMBER : TL_VALUE_VECTOR;
  value->count = width;
  for (unsigned i = 0; i < width; i++) value->as.vector[i] = steps[i] / per_unit;
}

TL_INLINE void read_plain(const tl_field *field, int64_t number, tl_value *value) {
  value->integer = field->type == TL_ANIMATION ? tl_animation_state(field, number) : number;
  const char *name = tl_value_name(field, value->integer);
  value->type = name ? TL_VALUE_BYTES : field->scalar_class == TL_CLASS_BOOL ? TL_VALUE_BOOL : TL_VALUE_INT;
  if (name) value->as.bytes = name, value->count = (uint32_t)strlen(name);
}

static void read_flags(tl_state_buffer *buffer, const tl_field *field, tl_value *value) {
  value->type = TL_VALUE_MAP;
  value->count = tl_count_bits((uint64_t)value->integer);
  tl_value *pair = take_items(buffer, 2 * (size_t)value->count);
  value->as.items = pair;
  TL_EACH_BIT (bit, pair ? (uint64_t)value->integer : 0) {
    *pair++ = tl_string(field->options.values[bit]);
    *pair++ = tl_bool(true);
  }
}

static void read_discrete(tl_state_buffer *buffer, const tl_field *field, unsigned index, int64_t number,
                          tl_value *value) {
  read_plain(field, number, value);
  if (has_named_flags(field)) read_flags(buffer, field, value);
  if (field->scalar_class != TL_CLASS_REF) return;
  if (!number || (buffer->resolves && !buffer->resolves(buffer->context, index, (tl_id)number)))
    *value = (tl_value){.type = TL_VALUE_NIL};
}

static size_t count_elements(const tl_field *field, const tl_blob *blob) {
  size_t count = 0;
  for (tl_element element = {0}; tl_next_element(field, blob, &element);) count++;
  return count;
}

static void read_collection(tl_state_buffer *buffer, const tl_field *field, unsigned index, const tl_blob *blob,
                            tl_value *value) {
  bool is_map = field->type == TL_MAP;
  *value = (tl_value){.type = is_map ? TL_VALUE_MAP : TL_VALUE_LIST, .count = (uint32_t)count_elements(field, blob)};
  tl_value *item = take_items(buffer, (size_t)value->count << is_map);
  value->as.items = item;
  for (tl_element element = {0}; item && tl_next_element(field, blob, &element); item++) {
    if (is_map) *item++ = element.key;
    if (tl_is_text(field->scalar)) {
      *item = element.text;
    } else if (tl_is_smooth(field->scalar)) {
      double steps[TL_WIDTH_MAX];
      for (unsigned i = 0; i < TL_WIDTH_MAX; i++) steps[i] = (double)element.lanes[i].number;
      read_smooth(field, field->width, steps, item);
    } else {
      read_discrete(buffer, field, index, element.lanes[0].number, item);
    }
  }
}

static size_t items_needed(const tl_kind *kind, uint64_t fields, const tl_lane *lanes) {
  size_t needed = 0;
  TL_EACH_BIT (f, fields) {
    const tl_field *field = &kind->fields.items[f];
    size_t each = has_named_flags(field) ? 2 * field->options.value_count : 0;
    needed += tl_is_collection(field->type) ? count_elements(field, lanes[field->lane].blob) * (each + 2) : each;
  }
  return needed;
}

/* Reads the bulk fields, refs and flags, which are kept out of the main loop. */
static bool read_compound(tl_memory *memory, tl_state_buffer *buffer, const tl_kind *kind, uint64_t visible,
                          uint64_t fields, const tl_lane *lanes) {
  buffer->items.count = 0;
  size_t needed = items_needed(kind, fields, lanes);
  if (!tl_reserve(memory, &buffer->items, needed)) return false;
  TL_EACH_BIT (f, fields) {
    const tl_field *field = &kind->fields.items[f];
    tl_value *value = &buffer->fields[tl_count_bits(visible & (TL_BIT(f) - 1))].value;
    if (tl_is_text(field->type)) {
      const tl_blob *blob = lanes[field->lane].blob;
      *value = (tl_value){.type = TL_VALUE_BYTES, .count = tl_blob_size(blob)};
      value->as.bytes = blob ? (const char *)blob->bytes : "";
    } else if (tl_is_collection(field->type)) {
      read_collection(buffer, field, (unsigned)f, lanes[field->lane].blob, value);
    } else {
      read_discrete(buffer, field, (unsigned)f, lanes[field->lane].number, value);
    }
  }
  return true;
}

bool tl_state_buffer_fill(tl_memory *memory, tl_state_buffer *buffer, const tl_kind *kind, uint64_t visible,
                          const double *steps, const tl_lane *lanes) {
  TL_ASSERT(!(visible & ~tl_all_fields(kind)));
  visible &= ~kind->unknown;
  const tl_field *fields = kind->fields.items;
  tl_field_value *out = buffer->fields;
  uint64_t compound = 0;
  TL_EACH_BIT (f, visible) {
    const tl_field *field = &fields[f];
    out->name = field->name;
    if (field->type_class & TL_SMOOTH_CLASSES)
      TL_BY_WIDTH(field, read_smooth, steps + field->lane, &out->value);
    else if (field->type_class & (TL_BULK_CLASSES | TL_CLASS_REF | TL_CLASS_FLAGS))
      compound |= TL_BIT(f);
    else
      read_plain(field, lanes[field->lane].number, &out->value);
    out++;
  }
  tl_state *state = &buffer->state;
  *state = (tl_state){.kind = kind->name,
                      .fields = buffer->fields,
                      .field_count = (uint32_t)(out - buffer->fields),
                      .kind_handle = tl_handle_of_kind(kind),
                      .field_mask = visible,
                      .allocator = memory->allocator,
                      .world_rotation = {0, 0, 0, 1}};
  if (kind->position != TL_NO_FIELD && visible & 1) state->dimensions = fields[0].width;
  return !compound || read_compound(memory, buffer, kind, visible, compound, lanes);
}

bool tl_state_ring_reserve(tl_memory *memory, tl_state_ring *ring) {
  for (unsigned i = 0; i < TL_STATES_KEPT; i++)
    if (!tl_state_ring_take(memory, ring)) return false;
  return true;
}

void tl_state_ring_destroy(tl_state_ring *ring) {
  for (unsigned i = 0; i < TL_STATES_KEPT && ring->buffers[i]; i++)
    tl_release_all(ring->buffers[i]->items.items, ring->buffers[i]);
}
