/* One description of the keyframe layout serves both directions. The code_ functions are inlined into
 * tl_keyframe_write and tl_keyframe_read, where the direction is a constant. A smooth field is coded as its misses:
 * how far each lane is from where the acknowledged keyframes predict it. */
#include "protocol/keyframe_codec.h"

#include "protocol/ids.h"
#include "schema/value.h"

enum { GROUP = 8, STEP_AGE_MAX = 4096, STEP_SPAN_MAX = 32768, RATIO_SHIFT = 16, GAIN_SHIFT = 8, ORDER_MAX = 50 };

TL_INLINE uint64_t code_if_changed(tl_coder c, uint64_t value, uint64_t base, unsigned order, uint64_t most) {
  return tl_code_bits(c, value != base, 1) ? tl_code_number(c, value, order, most) : base;
}

/* When measuring, charges the bits written since the last call to one field. */
TL_INLINE void charge_bits(tl_coder c, uint64_t part) {
  if (c.field_bits) c.field_bits[part] += (uint32_t)c.writer->bits, c.writer->bits = 0;
}

/* Signed numbers in a row. They nearly always fit in one word, which is then written once. */
TL_INLINE void code_row(tl_coder c, int64_t *values, const unsigned *orders, unsigned count) {
  uint64_t word = 0;
  unsigned used = 0;
  for (unsigned i = 0; !c.reads && i < count; i++) {
    uint64_t value = tl_zigzag(values[i]);
    unsigned length = tl_highest_bit(value >> orders[i] << 1 | 1);
    unsigned kept = length + orders[i] + !length;
    word |= tl_low_bits(value << 1 | 1, kept & 63) << ((used + length) & 63);
    used += length + kept;
  }
  if (!c.reads && used <= 56) return tl_put(c.writer, word, used);
  for (unsigned i = 0; i < count; i++) values[i] = tl_code_signed(c, values[i], orders[i]);
}

/* For each lane, how far it should have moved in the base's grains, and the order of the code for its miss. */
typedef struct motion_forecast {
  int64_t moves[TL_WIDTH_MAX];
  unsigned orders[TL_WIDTH_MAX];
} motion_forecast;

TL_INLINE tl_form code_form(tl_coder c, tl_form form, tl_form base) {
  /* The two other modes, the likelier first. */
  static const uint8_t others[3][2] = {{TL_GLIDING, TL_STEPPING}, {TL_RESTING, TL_GLIDING}, {TL_RESTING, TL_STEPPING}};
  tl_form coded = base;
  if (tl_code_bits(c, form.mode != base.mode, 1))
    coded.mode = others[base.mode][tl_code_bits(c, form.mode != others[base.mode][0], 1)];
  if (coded.mode == TL_RESTING) return (tl_form){0};
  /* A resting field has no grain to repeat. */
  coded.grain = (uint16_t)(1 + (base.mode == TL_RESTING
                                    ? tl_code_number(c, form.grain - 1U, 2, TL_GRAIN_MAX - 1)
                                    : code_if_changed(c, form.grain - 1U, base.grain - 1U, 2, TL_GRAIN_MAX - 1)));
  return coded;
}

TL_INLINE int64_t shift_down(int64_t value, unsigned shift) { return (value + ((int64_t)1 << shift >> 1)) >> shift; }

/* A lane that stood still most likely still does, which then costs one bit. */
TL_INLINE void forecast_glide(const tl_field *field, unsigned width, const tl_keyframe_context *context,
                              motion_forecast *expected) {
  const int32_t *velocities = tl_keyframe_velocities(context->base, context->kind) + field->lane;
  int64_t age = tl_min(context->tick - context->base->tick, TL_GLIDE_TICKS_MAX);
  for (unsigned i = 0; i < width; i++) {
    expected->moves[i] = shift_down(velocities[i] * age, context->glide_shift);
    expected->orders[i] = (velocities[i] != 0) * (width == 1 ? 1U : 2U);
  }
}

/* Two acknowledged keyframes on one stepping path give its speed. */
TL_INLINE void forecast_steps(const tl_field *field, unsigned width, const tl_keyframe_context *context, unsigned f,
                              uint32_t grain, motion_forecast *expected) {
  const tl_keyframe *base = context->base, *older = context->older;
  if (!older || tl_keyframe_forms(older, context->kind)[f].mode != TL_STEPPING || older->tick >= base->tick ||
      base->jumped > older->tick) {
    for (unsigned i = 0; i < width; i++) expected->moves[i] = 0, expected->orders[i] = 3;
    return;
  }
  int64_t circle = width == 1 ? field->circle : 0;
  uint32_t age = (uint32_t)tl_min(context->tick - base->tick, STEP_AGE_MAX);
  /* Turning seldom lasts, so an angle is expected to go half as far. */
  int64_t ratio = (age << (RATIO_SHIFT - (circle != 0))) /
                  (uint32_t)tl_max(tl_min(base->tick - older->tick, STEP_SPAN_MAX) * grain, 1);
  uint64_t sizes = 0;
  for (unsigned i = 0; i < width; i++) {
    int32_t stride =
        (int32_t)tl_turn(base->lanes[field->lane + i].number - older->lanes[field->lane + i].number, circle);
    expected->moves[i] = shift_down(stride * ratio, RATIO_SHIFT);
    expected->orders[i] = stride != 0;
    sizes |= (uint64_t)tl_abs(expected->moves[i]);
  }
  unsigned order = (tl_bit_length(sizes | 4) + 1) / 2;
  for (unsigned i = 0; i < width; i++) expected->orders[i] *= order;
}

TL_INLINE void forecast_field(const tl_field *field, unsigned width, const tl_keyframe_context *context, unsigned f,
                              tl_form base_form, motion_forecast *expected) {
  if (base_form.mode == TL_GLIDING)
    forecast_glide(field, width, context, expected);
  else
    forecast_steps(field, width, context, f, base_form.grain, expected);
}

/* Codes a glide's new velocities against `expected`, which comes as the old ones. A miss shows acceleration, and
 * some of that is expected to have lasted. */
TL_INLINE void code_accelerations(tl_coder c, unsigned width, const tl_keyframe_context *context, const int64_t *misses,
                                  int64_t *expected, int32_t *velocities) {
  uint32_t age = (uint32_t)tl_clamp(context->tick - context->base->tick, 2, TL_GLIDE_TICKS_MAX);
  int64_t gain = (3U << (GAIN_SHIFT - 1) << context->glide_shift) / age, errors[TL_WIDTH_MAX];
  unsigned orders[TL_WIDTH_MAX];
  for (unsigned i = 0; i < width; i++) {
    int64_t miss = tl_clamp(misses[i], -64, 64);
    expected[i] += shift_down(miss * gain, GAIN_SHIFT);
    errors[i] = velocities[i] - expected[i];
    orders[i] = tl_bit_length((uint64_t)tl_abs(miss) << 1 | 1) / 2;
  }
  code_row(c, errors, orders, width);
  for (unsigned i = 0; c.reads && i < width; i++) {
    tl_code_require(c, tl_abs(expected[i] + errors[i]) <= TL_VELOCITY_MAX);
    velocities[i] = (int32_t)(expected[i] + errors[i]);
  }
}

/* Codes the order in which to code numbers that cannot be predicted. */
TL_INLINE unsigned code_order(tl_coder c, const int64_t *values, unsigned width) {
  uint64_t all = 0;
  for (unsigned i = 0; i < width; i++) all |= tl_zigzag(values[i]);
  return (unsigned)tl_code_number(c, tl_bit_length(all >> 1), 2, ORDER_MAX);
}

TL_INLINE void code_new_velocities(tl_coder c, unsigned width, const int64_t *misses, int32_t *velocities) {
  int64_t values[TL_WIDTH_MAX] = {0};
  for (unsigned i = 0; i < width; i++) values[i] = velocities[i];
  unsigned order = width == 1 ? 3 : code_order(c, values, width);
  for (unsigned i = 0; i < width; i++) {
    int64_t velocity = tl_code_signed(c, values[i], misses[i] ? order : 0);
    tl_code_require(c, tl_abs(velocity) <= TL_VELOCITY_MAX);
    if (c.reads) velocities[i] = (int32_t)velocity;
  }
}

/* A field that is listed, or moving, or both. */
TL_INLINE void code_smooth(const tl_field *field, unsigned width, tl_coder c, const tl_keyframe_context *context,
                           unsigned f, tl_keyframe *keyframe, bool listed, bool jumped) {
  const tl_kind *kind = context->kind;
  const tl_lane *base_lanes = context->base->lanes + field->lane;
  tl_lane *lanes = keyframe->lanes + field->lane;
  tl_form base_form = tl_keyframe_forms(context->base, kind)[f];
  tl_form form = listed ? code_form(c, tl_keyframe_forms(keyframe, kind)[f], base_form) : base_form;
  if (c.reads) tl_keyframe_forms(keyframe, kind)[f] = form;
  int64_t grain = form.grain ? form.grain : 1, circle = field->circle ? field->circle / grain : 0;
  tl_code_require(c, circle * grain == field->circle);

  bool starts_afresh = jumped || base_form.mode == TL_RESTING;
  motion_forecast expected = {0};
  int64_t guesses[TL_WIDTH_MAX] = {0}, misses[TL_WIDTH_MAX] = {0};
  if (!starts_afresh) forecast_field(field, width, context, f, base_form, &expected);
  for (unsigned i = 0; i < width; i++) {
    guesses[i] = tl_divide(base_lanes[i].number + expected.moves[i] * base_form.grain, grain);
    if (!c.reads) misses[i] = tl_turn(tl_divide(lanes[i].number, grain) - guesses[i], circle);
  }
  unsigned added = !starts_afresh
                       ? (unsigned)tl_max((int)tl_bit_length(base_form.grain) - (int)tl_bit_length(form.grain | 1U), 0)
                   : circle ? tl_bit_length((uint64_t)circle >> 3)
                            : code_order(c, misses, width);
  for (unsigned i = 0; i < width; i++) expected.orders[i] = (unsigned)tl_min(expected.orders[i] + added, ORDER_MAX);
  code_row(c, misses, expected.orders, width);
  for (unsigned i = 0; c.reads && i < width; i++) {
    int64_t grains = circle ? tl_modulo(guesses[i] + misses[i], circle) : guesses[i] + misses[i], steps;
    tl_code_require(c, !TL_MULTIPLY_OVERFLOWS(grains, grain, &steps) && steps >= -TL_STEPS_MAX - grain &&
                           steps <= TL_STEPS_MAX + grain);
    lanes[i].number = c.reader->failed ? 0 : steps;
  }

  int32_t *velocities = tl_keyframe_velocities(keyframe, kind) + field->lane;
  bool goes_on = !starts_afresh && form.mode == base_form.mode;
  if (goes_on && form.mode == TL_GLIDING) {
    const int32_t *old = tl_keyframe_velocities(context->base, kind) + field->lane;
    for (unsigned i = 0; i < width; i++) guesses[i] = tl_divide((int64_t)old[i] * base_form.grain, grain);
    code_accelerations(c, width, context, misses, guesses, velocities);
  } else if (!goes_on && form.mode != TL_RESTING) {
    code_new_velocities(c, width, misses, velocities);
  }
}

/* Writes what code_smooth would for a field that goes on in its base's form, as most do. Both lanes are then multiples
 * of one grain, so nothing needs rounding. */
TL_INLINE void write_steady(const tl_field *field, unsigned width, tl_coder c, const tl_keyframe_context *context,
                            unsigned f, const tl_keyframe *keyframe, tl_form form) {
  motion_forecast expected;
  int64_t misses[TL_WIDTH_MAX], old[TL_WIDTH_MAX];
  forecast_field(field, width, context, f, form, &expected);
  for (unsigned i = 0; i < width; i++) {
    int64_t moved = keyframe->lanes[field->lane + i].number - context->base->lanes[field->lane + i].number;
    misses[i] = tl_turn(moved - expected.moves[i] * form.grain, width == 1 ? field->circle : 0);
  }
  for (unsigned i = 0; form.grain > 1 && i < width; i++)
    misses[i] = misses[i] == (int32_t)misses[i] ? (int32_t)misses[i] / form.grain : misses[i] / form.grain;
  code_row(c, misses, expected.orders, width);
  if (form.mode != TL_GLIDING) return;
  for (unsigned i = 0; i < width; i++) old[i] = tl_keyframe_velocities(context->base, context->kind)[field->lane + i];
  code_accelerations(c, width, context, misses, old, tl_keyframe_velocities(keyframe, context->kind) + field->lane);
}

tl_keyframe *tl_blank_keyframe(tl_memory *memory) {
  tl_keyframe *keyframe = tl_allocate(memory, TL_KEYFRAME_SIZE_MAX);
  if (keyframe) keyframe->jumped = TL_NEVER;
  return keyframe;
}

TL_CLONED tl_keyframe_changes tl_keyframe_compare(const tl_keyframe_context *context, const tl_keyframe *keyframe) {
  const tl_kind *kind = context->kind;
  const tl_keyframe *base = context->base;
  const tl_form *forms = tl_keyframe_forms(keyframe, kind), *base_forms = tl_keyframe_forms(base, kind);
  uint64_t visible = kind->visible[keyframe->audience], fields = keyframe->apart ^ base->apart;
  TL_EACH_BIT (f, visible & kind->smooth) {
    bool differs = memcmp(&forms[f], &base_forms[f], sizeof *forms) != 0;
    if (forms[f].mode == TL_RESTING) {
      const tl_field *field = &kind->fields.items[f];
      for (unsigned i = field->lane; i < field->lane + field->width; i++)
        differs |= keyframe->lanes[i].number != base->lanes[i].number;
    }
    fields |= (uint64_t)differs << f;
  }
  TL_EACH_BIT (f, visible & ~kind->smooth & ~keyframe->apart) {
    unsigned lane = kind->fields.items[f].lane;
    fields |= (uint64_t)(keyframe->lanes[lane].number != base->lanes[lane].number) << f;
  }
  bool header = keyframe->tier != base->tier || keyframe->period != base->period ||
                keyframe->audience != base->audience || keyframe->owner != base->owner ||
                keyframe->parent != base->parent || keyframe->jumped > context->jumps_after;
  return (tl_keyframe_changes){fields & visible, header};
}

/* Returns whether the header reports a teleport. */
TL_INLINE bool code_header(tl_coder c, const tl_keyframe_context *context, tl_keyframe *keyframe) {
  const tl_keyframe *base = context->base;
  uint64_t tier = code_if_changed(c, keyframe->tier, base->tier, 1, TL_TIERS_MAX - 1);
  uint64_t period = code_if_changed(c, keyframe->period, base->period, 2, TL_PERIOD_MAX);
  uint64_t audience = code_if_changed(c, keyframe->audience, base->audience, 2, TL_AUDIENCES - 1);
  tl_client_id owner =
      tl_code_flag(c, keyframe->owner != base->owner) ? tl_code_client_id(c, keyframe->owner) : base->owner;
  tl_id parent = tl_code_flag(c, keyframe->parent != base->parent) ? tl_code_id(c, keyframe->parent) : base->parent;
  bool jumped = tl_code_bits(c, keyframe->jumped > context->jumps_after, 1);
  uint64_t jump_age = jumped ? tl_code_number(c, (uint64_t)(context->tick - keyframe->jumped), 0, TL_BIT(48)) : 0;
  if (c.reads) {
    keyframe->tier = (uint8_t)tier;
    keyframe->period = (uint32_t)period;
    keyframe->audience = (uint8_t)audience;
    keyframe->owner = owner;
    keyframe->parent = parent;
    if (jumped) keyframe->jumped = keyframe->tick - (int64_t)jump_age;
  }
  return jumped;
}

/* A bit for each visible field; in a kind with many, eight at a time behind a bit for the group. */
TL_INLINE uint64_t code_field_list(tl_coder c, uint64_t listed, uint64_t visible, uint32_t field_count) {
  uint64_t result = 0;
  for (unsigned first = 0; first < field_count; first += GROUP) {
    uint64_t group = visible & (TL_BIT(GROUP) - 1) << first;
    if (!group || (field_count > GROUP && !tl_code_bits(c, (listed & group) != 0, 1))) continue;
    TL_EACH_BIT (f, group) result |= tl_code_bits(c, listed >> f & 1, 1) << f;
  }
  return result;
}

TL_INLINE int64_t code_discrete(tl_coder c, const tl_field *field, int64_t value, int64_t base) {
  if (field->type_class == TL_CLASS_BOOL) return !base;
  if (field->type_class == TL_CLASS_REF) return (int64_t)tl_code_id(c, (uint64_t)value);
  if (field->type_class == TL_CLASS_FLAGS)
    return base ^ (int64_t)tl_code_number(c, (uint64_t)(value ^ base), field->code_order, UINT64_MAX);
  /* The difference is never 0, so its code is shifted down by one. */
  uint64_t difference = tl_zigzag((int64_t)((uint64_t)value - (uint64_t)base));
  difference = 1 + tl_code_number(c, difference - 1, field->code_order, UINT64_MAX - 1);
  return (int64_t)((uint64_t)base + (uint64_t)tl_unzigzag(difference));
}

/* An animation's state may be the same as the base's, having started again. */
TL_INLINE int64_t code_animation(tl_coder c, int64_t tick, int64_t lane, int64_t base) {
  int64_t state = tl_animation_state(base) + tl_code_signed(c, tl_animation_state(lane) - tl_animation_state(base), 2);
  tl_code_require(c, state >= 0 && state < TL_STATES_MAX);
  uint64_t age = tl_code_number(c, (uint64_t)(tick - tl_animation_began(lane)), 1, (uint64_t)tl_max(tick, 0));
  return tl_animated(tl_clamp(tick - (int64_t)age, 0, TL_BIT(52)), tl_code_bits(c, tl_animation_is_logged(lane), 1)) +
         state;
}

TL_INLINE void code_bulk(tl_coder c, const tl_keyframe_context *context, unsigned f, tl_keyframe *keyframe,
                         bool listed) {
  const tl_field *field = &context->kind->fields.items[f];
  bool was_apart = context->base->apart >> f & 1,
       is_apart = listed ? tl_code_bits(c, keyframe->apart >> f & 1, 1) : was_apart;
  tl_blob *old = was_apart ? NULL : context->base->lanes[field->lane].blob, **blob = &keyframe->lanes[field->lane].blob;
  if (!c.reads) {
    if (listed && !is_apart) tl_put_difference(c.writer, old, *blob);
  } else if (is_apart) {
    keyframe->apart |= TL_BIT(f);
  } else if (listed) {
    *blob = tl_take_difference(c.reader, context->memory, old, context->kind->inline_max);
    tl_code_require(c, tl_blob_is_valid(field, *blob));
  } else {
    *blob = tl_blob_retain(old);
  }
}

TL_INLINE void code_keyframe(tl_coder c, const tl_keyframe_context *context, tl_keyframe *keyframe,
                             tl_keyframe_changes changes, bool is_plain) {
  const tl_kind *kind = context->kind;
  /* Only a host's writer gets code for each width. Testing this first lets a build for size drop that code. */
  const bool only_writes = !c.reads && !c.field_bits;
  bool jumped = !is_plain && tl_code_bits(c, changes.header, 1) && code_header(c, context, keyframe);
  uint64_t visible = kind->visible[keyframe->audience];
  uint64_t listed = is_plain ? 0 : code_field_list(c, changes.fields, visible, kind->fields.count);
  charge_bits(c, TL_FIELDS_MAX);
  TL_EACH_BIT (f, visible & kind->smooth) {
    const tl_field *field = &kind->fields.items[f];
    const tl_lane *old = context->base->lanes + field->lane;
    bool is_listed = listed >> f & 1;
    if (!is_listed && tl_keyframe_forms(context->base, kind)[f].mode == TL_RESTING) {
      if (c.reads) memcpy(keyframe->lanes + field->lane, old, field->width * sizeof *old);
    } else if (!only_writes) {
      code_smooth(field, field->width, c, context, (unsigned)f, keyframe, is_listed, jumped);
    } else if (is_listed || jumped) {
      TL_BY_WIDTH(field, code_smooth, c, context, (unsigned)f, keyframe, is_listed, jumped);
    } else {
      TL_BY_WIDTH(field, write_steady, c, context, (unsigned)f, keyframe, tl_keyframe_forms(keyframe, kind)[f]);
    }
    charge_bits(c, f);
  }
  TL_EACH_BIT (f, (c.reads ? visible : listed) & ~kind->smooth & ~kind->bulk) {
    const tl_field *field = &kind->fields.items[f];
    int64_t value = context->base->lanes[field->lane].number, own = keyframe->lanes[field->lane].number;
    if (listed >> f & 1)
      value = field->type == TL_ANIMATION ? code_animation(c, context->tick, own, value)
                                          : code_discrete(c, field, own, value);
    tl_code_require(c, field->type == TL_ANIMATION || (value >= field->low && value <= field->high));
    if (c.reads) keyframe->lanes[field->lane].number = value;
    charge_bits(c, f);
  }
  TL_EACH_BIT (f, visible & kind->bulk) {
    code_bulk(c, context, (unsigned)f, keyframe, listed >> f & 1);
    charge_bits(c, f);
  }
}

/* Most keyframes are plain, and a function of their own keeps the rest of the format out of their registers. */
TL_CLONED TL_NOINLINE static void write_listing(tl_writer *writer, const tl_keyframe_context *context,
                                                const tl_keyframe *keyframe, tl_keyframe_changes changes) {
  code_keyframe(TL_WRITING(writer), context, (tl_keyframe *)keyframe, changes, false);
}

TL_CLONED void tl_keyframe_write(tl_writer *writer, const tl_keyframe_context *context, const tl_keyframe *keyframe,
                                 tl_keyframe_changes changes) {
  if (changes.fields || changes.header)
    write_listing(writer, context, keyframe, changes);
  else
    code_keyframe(TL_WRITING(writer), context, (tl_keyframe *)keyframe, changes, true);
}

TL_NONNULL void tl_keyframe_measure(const tl_keyframe_context *context, const tl_keyframe *keyframe,
                                    uint32_t bits[TL_FIELDS_MAX + 1]) {
  uint8_t room[TL_KEYFRAME_BYTES_MAX + TL_WRITER_SLACK];
  room[0] = 0;
  tl_keyframe_changes changes = tl_keyframe_compare(context, keyframe);
  code_keyframe((tl_coder){.writer = &(tl_writer){room, 0}, .field_bits = bits}, context, (tl_keyframe *)keyframe,
                changes, !changes.fields && !changes.header);
}

void tl_keyframe_read(tl_reader *reader, const tl_keyframe_context *context, tl_keyframe *keyframe, bool is_plain) {
  const tl_keyframe *base = context->base;
  keyframe->kind = context->kind->index;
  keyframe->tier = base->tier;
  keyframe->period = base->period;
  keyframe->audience = base->audience;
  keyframe->owner = base->owner;
  keyframe->parent = base->parent;
  keyframe->jumped = base->jumped;
  tl_keyframe_context dated = *context;
  dated.tick = keyframe->tick;
  code_keyframe(TL_READING(reader), &dated, keyframe, (tl_keyframe_changes){0}, is_plain);
}

static uint64_t mix(uint64_t sum, uint64_t value) { return (sum ^ sum >> 29 ^ value) * 0x9E3779B97F4A7C15U; }

uint64_t tl_keyframe_checksum(uint64_t sum, tl_id id, const tl_keyframe *keyframe, const tl_kind *kind) {
  sum = mix(mix(mix(sum, id), keyframe->owner), keyframe->parent);
  TL_EACH_BIT (f, kind->visible[keyframe->audience] & ~keyframe->apart) {
    const tl_field *field = &kind->fields.items[f];
    const tl_lane *lanes = keyframe->lanes + field->lane;
    if (kind->bulk >> f & 1) {
      for (uint32_t i = 0; i < tl_blob_size(lanes->blob); i++) sum = mix(sum, lanes->blob->bytes[i]);
      sum = mix(sum, tl_blob_size(lanes->blob));
      continue;
    }
    bool glides = kind->smooth >> f & 1 && tl_keyframe_forms(keyframe, kind)[f].mode == TL_GLIDING;
    for (unsigned i = 0; i < field->width; i++) {
      sum = mix(sum, (uint64_t)lanes[i].number);
      if (glides) sum = mix(sum, (uint64_t)(int64_t)tl_keyframe_velocities(keyframe, kind)[field->lane + i]);
    }
  }
  return sum;
}
