#include "schema/field_types.h"

enum { MAX = TL_TYPE_MAX, BOUNDS = TL_TYPE_MIN | MAX, TEAM = TL_TYPE_TEAM, ELEMENT = TL_TYPE_ELEMENT };

#define ANY_INTEGER .low = INT64_MIN, .high = INT64_MAX
#define STEPS(usual, finest, coarsest) .low = -TL_STEPS_MAX, .high = TL_STEPS_MAX, .step = usual, finest, coarsest

/* Each row begins: name, class, components, traits. */
const tl_field_type tl_field_types[] = {
    [TL_BOOL] = {"bool", TL_CLASS_BOOL, 1, ELEMENT, .high = 1},
    [TL_INT] = {"int", TL_CLASS_INTEGER, 1, ELEMENT | BOUNDS | TEAM, ANY_INTEGER, .code_order = 3},
    [TL_FLOAT] = {"float", TL_CLASS_REAL, 1, ELEMENT | BOUNDS, STEPS(0.001, 1e-12, 1e12)},
    [TL_ANGLE] = {"angle", TL_CLASS_ANGLE, 1, ELEMENT, STEPS(0.1, 1e-6, 180)},
    [TL_VEC2] = {"vec2", TL_CLASS_REAL, 2, ELEMENT | BOUNDS, STEPS(0.001, 1e-12, 1e12)},
    [TL_VEC3] = {"vec3", TL_CLASS_REAL, 3, ELEMENT | BOUNDS, STEPS(0.001, 1e-12, 1e12)},
    [TL_QUAT] = {"quat", TL_CLASS_ROTATION, 4, ELEMENT, STEPS(0.0001, 1e-12, 0.25)},
    [TL_POSITION] = {"position", TL_CLASS_REAL, 3, BOUNDS, STEPS(0.01, 1e-12, 1e12)},
    [TL_ENUM] = {"enum", TL_CLASS_ENUM, 1, ELEMENT | TEAM, .code_order = 1, .values_max = TL_ENUM_MAX},
    [TL_FLAGS] = {"flags", TL_CLASS_FLAGS, 1, ELEMENT, ANY_INTEGER, .code_order = 2, .values_max = 64},
    [TL_STRING] = {"string", TL_CLASS_TEXT, 1, .traits = ELEMENT | MAX | TEAM},
    [TL_BYTES] = {"bytes", TL_CLASS_TEXT, 1, .traits = ELEMENT | MAX | TL_TYPE_BINARY},
    [TL_REF] = {"ref", TL_CLASS_REF, 1, ELEMENT, ANY_INTEGER},
    [TL_LIST] = {"list", .type_class = TL_CLASS_COLLECTION},
    [TL_MAP] = {"map", .type_class = TL_CLASS_COLLECTION},
    [TL_ANIMATION] = {"animation", TL_CLASS_ANIMATION, 1, .high = TL_STATES_MAX - 1},
};

const char *const tl_class_names[] = {"bool", "integer", "enum",     "flags", "ref",       "animation",
                                      "real", "angle",   "rotation", "text",  "collection"};

const unsigned tl_field_type_count = TL_COUNT(tl_field_types);
_Static_assert(TL_COUNT(tl_field_types) <= TL_FIELD_TYPES_MAX, "raise TL_FIELD_TYPES_MAX");

tl_type tl_stand_in_type(uint64_t class_number, uint64_t width) {
  for (tl_type type = 0; type < TL_COUNT(tl_field_types); type++) {
    const tl_field_type *row = &tl_field_types[type];
    if (tl_lowest_bit(row->type_class) == class_number && row->width == width && !tl_is_bulk(type)) return type;
  }
  return TL_BYTES;
}
