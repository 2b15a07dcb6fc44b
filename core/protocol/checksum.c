#include "protocol/checksum.h"

static uint64_t add(uint64_t sum, uint64_t value) { return (sum ^ sum >> 29 ^ value) * 0x9E3779B97F4A7C15U; }

uint64_t tl_keyframe_checksum(uint64_t sum, tl_id id, const tl_keyframe *keyframe, const tl_kind *kind) {
  sum = add(add(add(sum, id), keyframe->owner), keyframe->parent);
  TL_EACH_BIT (f, kind->visible[keyframe->audience] & ~keyframe->apart) {
    const tl_field *field = &kind->fields.items[f];
    const tl_lane *lanes = keyframe->lanes + field->lane;
    if (kind->bulk >> f & 1) {
      for (uint32_t i = 0; i < tl_blob_size(lanes->blob); i++) sum = add(sum, lanes->blob->bytes[i]);
      sum = add(sum, tl_blob_size(lanes->blob));
      continue;
    }
    bool glides = kind->smooth >> f & 1 && tl_keyframe_forms(keyframe, kind)[f].mode == TL_GLIDING;
    for (unsigned i = 0; i < field->width; i++) {
      sum = add(sum, (uint64_t)lanes[i].number);
      if (glides) sum = add(sum, (uint64_t)(int64_t)tl_keyframe_velocities(keyframe, kind)[field->lane + i]);
    }
  }
  return sum;
}
