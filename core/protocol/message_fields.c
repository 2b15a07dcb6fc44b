#include "protocol/message_fields.h"

#include "base/error.h"
#include "protocol/ids.h"

/* Events and inputs have schemas of their own, with larger blobs. */
static bool is_write(const tl_schema *schema) { return schema->blob_max == TL_BLOB_MAX; }

static tl_status stage(tl_memory *memory, const tl_kind *kind, const tl_field_value *given, uint64_t *staged,
                       tl_lane *lanes, tl_error *error) {
  int f = tl_kind_find(kind, given->name);
  if (f == TL_NO_FIELD) return tl_fail(error, TL_INVALID, "unknown field");
  if (*staged >> f & 1) return tl_fail(error, TL_INVALID, "given twice");
  const tl_field *field = &kind->fields.items[f];
  TL_TRY(tl_value_to_lanes(memory, field, &given->value, lanes + field->lane, error));
  for (unsigned i = field->lane; tl_is_smooth(field->type) && i < field->lane + field->width; i++)
    lanes[i].number = tl_steps_of(field, lanes[i].number);
  /* An animation state travels by its number, since the host may have reloaded by the time that it comes. */
  if (field->to_number) lanes[field->lane].number ^= field->to_number[lanes[field->lane].number];
  *staged |= TL_BIT(f);
  return TL_OK;
}

static void put_field(tl_writer *writer, const tl_field *field, const tl_lane *lanes, bool is_given) {
  if (tl_is_bulk(field->type)) {
    tl_put_number(writer, tl_blob_size(lanes->blob), 4);
    if (lanes->blob) tl_put_bytes(writer, lanes->blob->bytes, lanes->blob->size);
    return;
  }
  if (field->type_class == TL_CLASS_REF) return (void)tl_code_id(TL_WRITING(writer), (uint64_t)lanes->number);
  for (unsigned i = 0; i < field->width; i++)
    tl_put_number(writer, tl_zigzag(is_given ? lanes[i].number : tl_default_steps(field, i)), 4);
}

static tl_status put_all(tl_memory *memory, const tl_kind *kind, const tl_lane *lanes, uint64_t staged, bool is_sparse,
                         size_t most, tl_bytes *bytes, tl_error *error) {
  size_t room = 16 * ((size_t)kind->lane_count + 2);
  TL_EACH_BIT (f, kind->bulk) room += tl_blob_size(lanes[kind->fields.items[f].lane].blob);
  if (!tl_reserve(memory, bytes, bytes->count + room)) return tl_fail_memory(error);
  tl_writer writer = {.bytes = bytes->items + bytes->count};
  tl_put_number(&writer, kind->index, 2);
  for (uint32_t f = 0; f < kind->fields.count; f++) {
    if (is_sparse) tl_put(&writer, staged >> f, 1);
    if (!is_sparse || staged >> f & 1)
      put_field(&writer, &kind->fields.items[f], lanes + kind->fields.items[f].lane, staged >> f & 1);
  }
  size_t size = tl_whole_bytes(writer.bits);
  if (size > most) return tl_fail(error, TL_LIMIT, "%s: %zu bytes is over the limit of %zu", kind->name, size, most);
  bytes->count += (uint32_t)size;
  return TL_OK;
}

tl_status tl_message_pack(tl_memory *memory, const tl_schema *schema, const tl_message_form *form, const char *name,
                          const tl_field_value *fields, size_t count, tl_bytes *bytes, tl_error *error) {
  const tl_kind *kind = schema ? tl_schema_find(schema, name) : NULL;
  if (!kind) return tl_fail(error, TL_INVALID, "unknown %s \"%.100s\"", form->what, name ? name : "");
  tl_lane lanes[TL_FIELDS_MAX * TL_WIDTH_MAX] = {0};
  uint64_t staged = 0;
  tl_status status = TL_OK;
  for (size_t i = 0; i < count && status == TL_OK; i++)
    if ((status = stage(memory, kind, &fields[i], &staged, lanes, error)) != TL_OK)
      tl_error_prefix(error, "%s.%.100s: ", kind->name, fields[i].name ? fields[i].name : "");
  if (status == TL_OK) status = put_all(memory, kind, lanes, staged, is_write(schema), form->bytes_max, bytes, error);
  tl_fields_release(kind, lanes);
  return status;
}

uint8_t tl_input_repack(const tl_kind *kind, const tl_lane *lanes, uint64_t kept, uint8_t bytes[TL_INPUT_BYTES_MAX]) {
  uint8_t room[TL_INPUT_BYTES_MAX + 16 * TL_WIDTH_MAX + TL_WRITER_SLACK] = {0};
  tl_writer writer = {.bytes = room};
  tl_put_number(&writer, kind->index, 2);
  for (uint32_t f = 0; f < kind->fields.count; f++) {
    const tl_field *field = &kind->fields.items[f];
    put_field(&writer, field, kept >> f & 1 ? lanes + field->lane : (tl_lane[TL_WIDTH_MAX]){0}, kept >> f & 1);
    if (tl_whole_bytes(writer.bits) > TL_INPUT_BYTES_MAX) return 0;
  }
  memcpy(bytes, room, tl_whole_bytes(writer.bits));
  return (uint8_t)tl_whole_bytes(writer.bits);
}

static void take_field(tl_memory *memory, tl_reader *reader, const tl_field *field, tl_lane *lanes, double *steps) {
  if (tl_is_bulk(field->type)) {
    size_t size = (size_t)tl_take_bounded(reader, 4, reader->size);
    reader->failed |= !tl_blob_create(memory, NULL, size, &lanes->blob);
    if (lanes->blob) tl_take_bytes(reader, lanes->blob->bytes, size);
    reader->failed |= !tl_blob_is_valid(field, lanes->blob);
    return;
  }
  if (field->type_class == TL_CLASS_REF) return (void)(lanes->number = (int64_t)tl_code_id(TL_READING(reader), 0));
  for (unsigned i = 0; i < field->width; i++) {
    int64_t number = lanes[i].number = tl_unzigzag(tl_take_number(reader, 4));
    reader->failed |=
        number < field->low || number > field->high || (field->circle && (number < 0 || number >= field->circle));
    steps[i] = (double)number;
  }
  if (field->to_id) lanes->number ^= field->to_id[(uint8_t)lanes->number];
}

const tl_state *tl_message_unpack(tl_memory *memory, const tl_schema *schema, const uint8_t *bytes, size_t size,
                                  tl_unpacked *into) {
  if (into->kind) tl_fields_release(into->kind, into->lanes);
  into->kind = NULL;
  if (!schema) return NULL;
  tl_reader reader = {.bytes = bytes, .size = size};
  const tl_kind *kind = into->kind = tl_packed_kind(schema, &reader);
  memset(into->lanes, 0, kind->lane_count * sizeof *into->lanes);
  double steps[TL_FIELDS_MAX * TL_WIDTH_MAX];
  into->fields = 0;
  for (uint32_t f = 0; f < kind->fields.count; f++) {
    if (is_write(schema) && !tl_take(&reader, 1)) continue;
    const tl_field *field = &kind->fields.items[f];
    take_field(memory, &reader, field, into->lanes + field->lane, steps + field->lane);
    into->fields |= TL_BIT(f);
  }
  if (reader.failed || !tl_state_buffer_fill(memory, &into->state_buffer, kind, into->fields, steps, into->lanes))
    return NULL;
  return &into->state_buffer.state;
}

void tl_unpacked_destroy(tl_unpacked *unpacked) {
  if (unpacked->kind) tl_fields_release(unpacked->kind, unpacked->lanes);
  tl_release(unpacked->state_buffer.items.items);
}
