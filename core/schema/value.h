/* Checks the values that a game gives (tl_value) and converts them to lanes. state_buffer.h converts them back.
 *
 * A list's blob is its elements in turn; a map's is its pairs, sorted by key. An element is a varint of the zigzag
 * form of each component, or for text (and a key) a varint length and the bytes. A varint has 7 bits a byte, lowest
 * first, with the top bit set on all but the last. */
#pragma once

#include <math.h>

#include "schema/schema.h"

/* The world keeps a smooth number in 256ths of its step, called fine steps, so that slow velocities are accurate. */
enum { TL_FINE_BITS = 8, TL_FINE = 1 << TL_FINE_BITS };

/* Rounds fine steps to whole steps. */
static inline int64_t tl_whole_steps(int64_t fine, int64_t circle) {
  int64_t steps = (fine + TL_FINE / 2) >> TL_FINE_BITS;
  return circle && steps == circle ? 0 : steps;
}
static inline int64_t tl_steps_of(const tl_field *field, int64_t fine) { return tl_whole_steps(fine, field->circle); }

static inline int64_t tl_floor(double value) {
  int64_t whole = (int64_t)value;
  return whole - ((double)whole > value);
}

/* Whether a number fits a field that is not a quaternion, ref or bulk. */
static inline bool tl_number_fits(const tl_field *field, double number) {
  if (field->scalar_class & TL_SMOOTH_CLASSES) {
    double steps = number * field->per_unit + 0.5;
    return steps >= (double)field->low && steps < (double)field->high + 1;
  }
  return fabs(number) < 0x1p63 && (double)(int64_t)number == number && (int64_t)number >= field->low &&
         (int64_t)number <= field->high;
}

/* The lane of a number that fits. */
static inline int64_t tl_number_to_lane(const tl_field *field, double number) {
  if (!(field->scalar_class & TL_SMOOTH_CLASSES)) return (int64_t)number;
  int64_t fine = tl_floor(number * field->per_unit * TL_FINE);
  return field->circle ? tl_modulo(fine, field->circle * TL_FINE) : fine;
}

/* One component of a field that was not given, in whole steps. */
static inline int64_t tl_default_steps(const tl_field *field, unsigned component) {
  return field->type_class == TL_CLASS_ROTATION && component == 3 ? llround(field->per_unit)
                                                                  : tl_clamp(0, field->low, field->high);
}

/* Nil and false both mean no entity, or no owner. */
static inline bool tl_value_is_none(const tl_value *value) {
  return value->type == TL_VALUE_NIL || (value->type == TL_VALUE_BOOL && !value->integer);
}

/* Checks a value and gives the field's lanes, smooth ones in fine steps. The caller owns the blob of a bulk
 * field. An error's message lacks the field's name. */
tl_status tl_value_to_lanes(tl_memory *memory, const tl_field *field, const tl_value *value, tl_lane *lanes,
                            tl_error *error);
tl_status tl_value_to_integer(const tl_value *value, int64_t *integer, tl_error *error);

/* False unless the value is a number, or an integer that stands for one. */
static inline bool tl_value_as_number(const tl_value *value, double *number) {
  if (value->type == TL_VALUE_NUMBER) return *number = value->as.number, true;
  return value->type == TL_VALUE_INT && (*number = (double)value->integer, true);
}

TL_INLINE bool tl_real_to_lanes_quickly(const tl_field *field, unsigned width, const tl_value *value,
                                        tl_lane *restrict lanes) {
  bool is_vector = width > 1 && value->type == TL_VALUE_VECTOR;
  if (width > 1 && (value->count != width || (!is_vector && value->type != TL_VALUE_LIST))) return false;
#pragma GCC unroll 3
  for (unsigned i = 0; i < width; i++) {
    double number;
    if (is_vector)
      number = value->as.vector[i];
    else if (!tl_value_as_number(width > 1 ? &value->as.items[i] : value, &number))
      return false;
    if (!tl_number_fits(field, number)) return false;
    lanes[i].number = tl_number_to_lane(field, number);
  }
  return true;
}

/* As tl_value_to_lanes, for the values that games set on every tick. False for any other value, and for a bad one. */
TL_INLINE bool tl_value_to_lanes_quickly(const tl_field *field, const tl_value *value, tl_lane *lanes) {
  if (field->type_class & (TL_CLASS_REAL | TL_CLASS_ANGLE))
    return TL_BY_WIDTH(field, tl_real_to_lanes_quickly, value, lanes);
  if (!(field->type_class & (TL_CLASS_INTEGER | TL_CLASS_ENUM | TL_CLASS_FLAGS | TL_CLASS_ANIMATION))) return false;
  if (value->type != TL_VALUE_INT || value->integer < field->low || value->integer > field->high) return false;
  return lanes->number = value->integer, true;
}

/* A bit for each field whose lanes differ. */
uint64_t tl_fields_differing(const tl_kind *kind, const tl_lane *a, const tl_lane *b);

/* A cursor over the elements of a collection; zero it to begin. An element is in `lanes` (in whole steps) or `text`. */
typedef struct tl_element {
  uint32_t end; /* the offset in the blob after this element */
  tl_value key, text;
  tl_lane lanes[TL_WIDTH_MAX];
} tl_element;

/* False at the end, and on bad bytes. */
bool tl_next_element(const tl_field *field, const tl_blob *blob, tl_element *element);
bool tl_blob_is_valid(const tl_field *field, const tl_blob *blob);

typedef bool tl_ref_test(void *context, tl_id id);

/* A collection of refs with those that pass the test emptied. If none does, it is the same blob, retained. */
bool tl_blob_without_refs(tl_memory *memory, const tl_field *field, tl_blob *blob, tl_ref_test *test, void *context,
                          tl_blob **copy);

/* For languages whose numbers are all doubles. An integer is wide if a double cannot safely hold it. Such a language
 * passes a wide integer as a decimal string with `integer` set, which is accepted as text or as an integer. It passes a
 * double of that size through tl_rounded, which is refused as an integer, since it may have lost digits. */
#define TL_ROUNDED INT64_MIN
static inline bool tl_is_wide(int64_t integer) { return integer >= INT64_C(1) << 53 || integer <= -(INT64_C(1) << 53); }
static inline tl_value tl_rounded(double number) {
  return (tl_value){.type = TL_VALUE_NUMBER, .integer = TL_ROUNDED, .as.number = number};
}
