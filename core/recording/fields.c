#include "recording/coding.h"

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

void tl_fields_assign(const tl_kind *kind, uint64_t fields, tl_lane *to, const tl_lane *from) {
  TL_EACH_BIT (f, fields) {
    const tl_field *field = &kind->fields.items[f];
    if (tl_is_bulk(field->type))
      tl_blob_assign(&to[field->lane].blob, from[field->lane].blob);
    else
      for (unsigned i = field->lane; i < field->lane + field->width; i++) to[i] = from[i];
  }
}

void tl_fields_release(const tl_kind *kind, tl_lane *lanes) {
  TL_EACH_BIT (f, kind->bulk) tl_blob_assign(&lanes[kind->fields.items[f].lane].blob, NULL);
}

void tl_out_fields(tl_out *out, const tl_kind *kind, uint64_t fields, const tl_lane *lanes, const tl_lane *before) {
  TL_EACH_BIT (f, fields) {
    const tl_field *field = &kind->fields.items[f];
    if (tl_is_bulk(field->type)) {
      const tl_blob *blob = lanes[field->lane].blob;
      tl_out_bytes(out, blob ? blob->bytes : NULL, tl_blob_size(blob));
      continue;
    }
    for (unsigned i = field->lane; i < field->lane + field->width; i++)
      tl_out_change(out, (uint64_t)lanes[i].number, before ? (uint64_t)before[i].number : 0);
  }
}

static bool fits(const tl_field *field, int64_t parts, int64_t number) {
  if (field->circle) return number >= 0 && number < field->circle * parts;
  if (!tl_is_smooth(field->type) || parts == 1) return number >= field->low && number <= field->high;
  /* What rounds to a bound fits, and floating point may have put it one part lower. */
  return number >= field->low * parts - parts / 2 - 1 && number < field->high * parts + parts / 2;
}

static void take_blob(tl_in *in, tl_memory *memory, const tl_field *field, tl_blob **blob) {
  tl_in bytes = tl_in_bytes(in);
  size_t size = (size_t)(bytes.end - bytes.at);
  tl_blob_assign(blob, NULL);
  in->failed = in->failed || size > field->blob_max || !tl_blob_create(memory, bytes.at, size, blob) ||
               !tl_blob_is_valid(field, *blob);
}

void tl_in_fields(tl_in *in, tl_memory *memory, const tl_kind *kind, uint64_t fields, int64_t parts, tl_lane *lanes) {
  TL_EACH_BIT (f, fields) {
    const tl_field *field = &kind->fields.items[f];
    if (tl_is_bulk(field->type)) {
      take_blob(in, memory, field, &lanes[field->lane].blob);
      continue;
    }
    for (unsigned i = field->lane; i < field->lane + field->width; i++) {
      lanes[i].number = (int64_t)tl_in_change(in, (uint64_t)lanes[i].number);
      in->failed |= !fits(field, parts, lanes[i].number);
    }
  }
}
