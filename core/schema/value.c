#include "schema/value.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"

tl_value tl_bool(bool value) { return (tl_value){.type = TL_VALUE_BOOL, .integer = value}; }
tl_value tl_int(int64_t value) { return (tl_value){.type = TL_VALUE_INT, .integer = value}; }
tl_value tl_number(double value) { return (tl_value){.type = TL_VALUE_NUMBER, .as.number = value}; }
tl_value tl_vec2(double x, double y) { return (tl_value){.type = TL_VALUE_VECTOR, .count = 2, .as.vector = {x, y}}; }
tl_value tl_vec3(double x, double y, double z) {
  return (tl_value){.type = TL_VALUE_VECTOR, .count = 3, .as.vector = {x, y, z}};
}
tl_value tl_quat(double x, double y, double z, double w) {
  return (tl_value){.type = TL_VALUE_VECTOR, .count = 4, .as.vector = {x, y, z, w}};
}
tl_value tl_string(const char *terminated) {
  if (!terminated) return (tl_value){.type = TL_VALUE_NIL};
  return (tl_value){.type = TL_VALUE_BYTES, .count = (uint32_t)strlen(terminated), .as.bytes = terminated};
}

static tl_status wrong_type(const char *expected, const tl_value *value, tl_error *error) {
  static const char *const names[] = {"nil",      "a boolean", "an integer", "a number",
                                      "a vector", "a string",  "a list",     "a map"};
  const char *got = (size_t)value->type < TL_COUNT(names) ? names[value->type] : "an unknown type";
  /* In Lua one stray key turns a list into a map, so the message names the key. */
  for (size_t i = 0; value->type == TL_VALUE_MAP && value->as.items && i < value->count; i++) {
    const tl_value *key = &value->as.items[2 * i];
    if (key->type == TL_VALUE_BYTES && key->as.bytes)
      return tl_fail(error, TL_INVALID, "expected %s, got a map with the key \"%.*s\"", expected,
                     (int)tl_min(key->count, 100), key->as.bytes);
  }
  return tl_fail(error, TL_INVALID, "expected %s, got %s", expected, got);
}

tl_status tl_value_to_integer(const tl_value *value, int64_t *integer, tl_error *error) {
  if (value->type == TL_VALUE_INT || (value->type == TL_VALUE_BYTES && tl_is_wide(value->integer)))
    return *integer = value->integer, TL_OK;
  if (value->type != TL_VALUE_NUMBER) return wrong_type("an integer", value, error);
  double number = value->as.number;
  if (isnan(number)) return tl_fail(error, TL_INVALID, "expected an integer, got NaN");
  if (value->integer == TL_ROUNDED)
    return tl_fail(error, TL_INVALID, "%.0f may have lost digits as a number: give it as a decimal string", number);
  if (!(fabs(number) < 0x1p63) || number != floor(number))
    return tl_fail(error, TL_INVALID, "expected an integer, got %.15g", number);
  return *integer = (int64_t)number, TL_OK;
}

static tl_status to_number(const tl_value *value, double *number, tl_error *error) {
  if (!tl_value_as_number(value, number)) return wrong_type("a number", value, error);
  if (isfinite(*number)) return TL_OK;
  return tl_fail(error, TL_INVALID, "expected a finite number, got %s", isnan(*number) ? "NaN" : "infinity");
}

static tl_status to_components(const tl_field *field, const tl_value *value, double *numbers, tl_error *error) {
  if (field->width == 1) return to_number(value, numbers, error);
  if (value->type != TL_VALUE_VECTOR && value->type != TL_VALUE_LIST)
    return wrong_type("an array of numbers", value, error);
  bool is_flat = field->type == TL_POSITION && value->count == 2;
  if (value->count != field->width && !is_flat)
    return tl_fail(error, TL_INVALID, "expected %u numbers, got %u", field->width, value->count);
  for (uint32_t i = 0; i < value->count; i++) {
    tl_value item = value->type == TL_VALUE_LIST ? value->as.items[i] : tl_number(value->as.vector[i]);
    TL_TRY(to_number(&item, &numbers[i], error));
  }
  return TL_OK;
}

static tl_status smooth_to_lanes(const tl_field *field, const tl_value *value, tl_lane *lanes, tl_error *error) {
  double numbers[TL_WIDTH_MAX] = {0}, length = 1;
  TL_TRY(to_components(field, value, numbers, error));
  if (field->scalar_class == TL_CLASS_ROTATION) length = sqrt(tl_dot(numbers, numbers, 4));
  if (!(length > 1e-9 && length < 1e9))
    return tl_fail(error, TL_INVALID, "a quaternion of length %g is no rotation", length);
  for (unsigned i = 0; i < field->width; i++) {
    if (!tl_number_fits(field, numbers[i] / length))
      return tl_fail(error, TL_INVALID, "%.15g is out of range (%.15g to %.15g)", numbers[i],
                     (double)field->low / field->per_unit, (double)field->high / field->per_unit);
    lanes[i].number = tl_number_to_lane(field, numbers[i] / length);
  }
  return TL_OK;
}

static tl_status find_name(const tl_field *field, const tl_value *name, int64_t *index, tl_error *error) {
  if (name->type != TL_VALUE_BYTES) return wrong_type("a name", name, error);
  for (size_t i = 0; name->count && i < (field->states ? TL_STATES_MAX : field->options.value_count); i++) {
    const char *known = tl_value_name(field, (int64_t)i);
    if (known && *known == *name->as.bytes && strlen(known) == name->count &&
        !memcmp(known, name->as.bytes, name->count))
      return *index = (int64_t)i, TL_OK;
  }
  return tl_fail(error, TL_INVALID, "unknown value \"%.*s\"", (int)tl_min(name->count, 100), name->as.bytes);
}

/* From a list of the names that are set, or a map of names to booleans. */
static tl_status named_flags(const tl_field *field, const tl_value *value, int64_t *flags, tl_error *error) {
  size_t stride = value->type == TL_VALUE_MAP ? 2 : 1;
  uint64_t mask = 0;
  for (size_t i = 0; i < value->count; i++) {
    const tl_value *name = &value->as.items[i * stride];
    int64_t bit = 0;
    TL_TRY(find_name(field, name, &bit, error));
    if (stride == 2 && name[1].type != TL_VALUE_BOOL) return wrong_type("a boolean for each flag", &name[1], error);
    if (stride == 1 || name[1].integer) mask |= TL_BIT(bit);
  }
  return *flags = (int64_t)mask, TL_OK;
}

static tl_status discrete_to_lane(const tl_field *field, const tl_value *value, int64_t *lane, tl_error *error) {
  unsigned type_class = field->scalar_class;
  if (type_class == TL_CLASS_BOOL) {
    *lane = value->integer != 0;
    return value->type == TL_VALUE_BOOL ? TL_OK : wrong_type("a boolean", value, error);
  }
  if (type_class == TL_CLASS_REF && tl_value_is_none(value)) return *lane = 0, TL_OK;
  if (type_class & (TL_CLASS_ENUM | TL_CLASS_ANIMATION) && value->type != TL_VALUE_INT &&
      value->type != TL_VALUE_NUMBER)
    return find_name(field, value, lane, error);
  if (type_class == TL_CLASS_FLAGS && (value->type == TL_VALUE_LIST || value->type == TL_VALUE_MAP))
    return named_flags(field, value, lane, error);
  TL_TRY(tl_value_to_integer(value, lane, error));
  if (*lane >= field->low && *lane <= field->high) return TL_OK;
  return tl_fail(error, TL_INVALID, "%" PRId64 " is out of range (%" PRId64 " to %" PRId64 ")", *lane, field->low,
                 field->high);
}

static tl_status scalar_to_lanes(const tl_field *field, const tl_value *value, tl_lane *lanes, tl_error *error) {
  if (field->scalar_class & TL_SMOOTH_CLASSES) return smooth_to_lanes(field, value, lanes, error);
  return discrete_to_lane(field, value, &lanes->number, error);
}

static tl_status check_text(const tl_field *field, const tl_value *value, tl_error *error) {
  if (value->type != TL_VALUE_BYTES) return wrong_type("a string", value, error);
  if (value->count <= field->high) return TL_OK;
  return tl_fail(error, TL_LIMIT, "%u bytes is over the limit of %" PRId64, value->count, field->high);
}

static bool append_varint(tl_memory *memory, tl_bytes *bytes, uint64_t value) {
  for (; value > 127; value >>= 7)
    if (!tl_push(memory, bytes, (uint8_t)(value | 128))) return false;
  return tl_push(memory, bytes, (uint8_t)value);
}

static bool append_text(tl_memory *memory, tl_bytes *bytes, const tl_value *text) {
  return append_varint(memory, bytes, text->count) && tl_append(memory, bytes, text->as.bytes, text->count);
}

static tl_status append_element(tl_memory *memory, tl_bytes *bytes, const tl_field *field, const tl_value *value,
                                tl_error *error) {
  if (tl_is_text(field->scalar)) {
    TL_TRY(check_text(field, value, error));
    return append_text(memory, bytes, value) ? TL_OK : tl_fail_memory(error);
  }
  tl_lane lanes[TL_WIDTH_MAX] = {0};
  TL_TRY(scalar_to_lanes(field, value, lanes, error));
  for (unsigned i = 0; i < field->width; i++) {
    int64_t number = tl_is_smooth(field->scalar) ? tl_steps_of(field, lanes[i].number) : lanes[i].number;
    if (!append_varint(memory, bytes, tl_zigzag(number))) return tl_fail_memory(error);
  }
  return TL_OK;
}

static int compare_keys(const void *left, const void *right) {
  const tl_value *a = left, *b = right;
  int order = a->count && b->count ? memcmp(a->as.bytes, b->as.bytes, (size_t)tl_min(a->count, b->count)) : 0;
  return order ? order : (a->count > b->count) - (a->count < b->count);
}

static tl_status too_large(const tl_field *field, tl_error *error) {
  return tl_fail(error, TL_LIMIT, "the value is over the limit of %u bytes", field->blob_max);
}

static tl_status append_pairs(tl_memory *memory, tl_bytes *bytes, const tl_field *field, tl_value *pairs, size_t count,
                              tl_error *error) {
  for (size_t i = 0; i < count; i++)
    if (pairs[2 * i].type != TL_VALUE_BYTES) return wrong_type("a string as each key", &pairs[2 * i], error);
  qsort(pairs, count, 2 * sizeof *pairs, compare_keys);
  for (const tl_value *key = pairs; key < pairs + 2 * count; key += 2) {
    if (bytes->count > field->blob_max || key->count > field->blob_max) return too_large(field, error);
    if (!append_text(memory, bytes, key)) return tl_fail_memory(error);
    tl_status status = key > pairs && !compare_keys(key - 2, key)
                           ? tl_fail(error, TL_INVALID, "given twice")
                           : append_element(memory, bytes, field, key + 1, error);
    if (status != TL_OK)
      return tl_error_prefix(error, "key \"%.*s\": ", (int)tl_min(key->count, 100), key->as.bytes), status;
  }
  return TL_OK;
}

static tl_status append_collection(tl_memory *memory, tl_bytes *bytes, const tl_field *field, const tl_value *value,
                                   tl_error *error) {
  if ((value->type == TL_VALUE_LIST || value->type == TL_VALUE_MAP) && !value->count) return TL_OK;
  if (value->type != (field->type == TL_MAP ? TL_VALUE_MAP : TL_VALUE_LIST))
    return wrong_type(field->type == TL_MAP ? "a map with string keys" : "a list", value, error);
  if (value->count > field->blob_max) return too_large(field, error);
  if (field->type == TL_MAP) {
    size_t size = sizeof(tl_value) * 2 * value->count;
    tl_value *pairs = tl_allocate(memory, size);
    if (!pairs) return tl_fail_memory(error);
    tl_status status = append_pairs(memory, bytes, field, memcpy(pairs, value->as.items, size), value->count, error);
    tl_release(pairs);
    return status;
  }
  for (uint32_t i = 0; i < value->count && bytes->count <= field->blob_max; i++) {
    tl_status status = append_element(memory, bytes, field, &value->as.items[i], error);
    if (status != TL_OK) return tl_error_prefix(error, "item %u: ", i + 1), status;
  }
  return TL_OK;
}

tl_status tl_value_to_lanes(tl_memory *memory, const tl_field *field, const tl_value *value, tl_lane *lanes,
                            tl_error *error) {
  if (!(field->type_class & TL_BULK_CLASSES)) return scalar_to_lanes(field, value, lanes, error);
  lanes->number = 0;
  if (tl_is_text(field->type)) {
    TL_TRY(check_text(field, value, error));
    return tl_blob_create(memory, value->as.bytes, value->count, &lanes->blob) ? TL_OK : tl_fail_memory(error);
  }
  tl_bytes bytes = {0};
  tl_status status = append_collection(memory, &bytes, field, value, error);
  if (status == TL_OK && bytes.count > field->blob_max) status = too_large(field, error);
  if (status == TL_OK && !tl_blob_create(memory, bytes.items, bytes.count, &lanes->blob))
    status = tl_fail_memory(error);
  tl_release(bytes.items);
  return status;
}

uint64_t tl_fields_differing(const tl_kind *kind, const tl_lane *a, const tl_lane *b) {
  uint64_t fields = 0;
  for (uint32_t f = 0; f < kind->fields.count; f++) {
    const tl_field *field = &kind->fields.items[f];
    bool is_bulk = kind->bulk >> f & 1, differs = is_bulk && !tl_blob_equal(a[field->lane].blob, b[field->lane].blob);
    for (unsigned i = field->lane; !is_bulk && i < field->lane + field->width; i++)
      differs |= a[i].number != b[i].number;
    fields |= (uint64_t)differs << f;
  }
  return fields;
}

static bool take_varint(const tl_blob *blob, uint32_t *at, uint64_t *value) {
  *value = 0;
  for (unsigned shift = 0; shift < 64 && *at < blob->size; shift += 7) {
    uint8_t byte = blob->bytes[(*at)++];
    *value |= (uint64_t)(byte & 127) << shift;
    if (byte < 128) return true;
  }
  return false;
}

static bool take_text(const tl_blob *blob, uint32_t *at, tl_value *text) {
  uint64_t size;
  if (!take_varint(blob, at, &size) || size > blob->size - *at) return false;
  *text = (tl_value){.type = TL_VALUE_BYTES, .count = (uint32_t)size, .as.bytes = (const char *)blob->bytes + *at};
  *at += (uint32_t)size;
  return true;
}

bool tl_next_element(const tl_field *field, const tl_blob *blob, tl_element *element) {
  TL_ASSERT(element->end <= tl_blob_size(blob));
  uint32_t at = element->end;
  if (!blob || (field->type == TL_MAP && !take_text(blob, &at, &element->key))) return false;
  if (tl_is_text(field->scalar) && !take_text(blob, &at, &element->text)) return false;
  for (unsigned i = 0; !tl_is_text(field->scalar) && i < field->width; i++) {
    uint64_t coded;
    if (!take_varint(blob, &at, &coded)) return false;
    element->lanes[i].number = tl_unzigzag(coded);
    if (element->lanes[i].number < field->low || element->lanes[i].number > field->high) return false;
  }
  element->end = at;
  return true;
}

bool tl_blob_is_valid(const tl_field *field, const tl_blob *blob) {
  TL_ASSERT(tl_is_bulk(field->type));
  if (tl_is_text(field->type)) return tl_blob_size(blob) <= field->high;
  tl_element element = {0};
  while (tl_next_element(field, blob, &element)) continue;
  return element.end == tl_blob_size(blob);
}

bool tl_blob_without_refs(tl_memory *memory, const tl_field *field, tl_blob *blob, tl_ref_test *test, void *context,
                          tl_blob **copy) {
  TL_ASSERT(tl_is_collection(field->type) && field->scalar_class == TL_CLASS_REF);
  bool is_same = true;
  for (tl_element element = {0}; is_same && tl_next_element(field, blob, &element);)
    is_same = !element.lanes[0].number || !test(context, (tl_id)element.lanes[0].number);
  if (is_same) return *copy = tl_blob_retain(blob), true;
  tl_bytes bytes = {0};
  bool ok = true;
  for (tl_element element = {0}; ok && tl_next_element(field, blob, &element);) {
    int64_t target = element.lanes[0].number;
    ok = (field->type != TL_MAP || append_text(memory, &bytes, &element.key)) &&
         append_varint(memory, &bytes, !target || test(context, (tl_id)target) ? 0 : tl_zigzag(target));
  }
  ok = ok && tl_blob_create(memory, bytes.items, bytes.count, copy);
  tl_release(bytes.items);
  return ok;
}
