/* One description of the format serves both directions: each code_ function writes its argument, or reads and returns
 * it. They are inlined into tl_key_write and tl_key_read, where the direction is a constant. */
#include "world/key_codec.h"

#include "world/value.h"

enum { GROUP = 8, STEP_AGE_MAX = 4096 };

typedef struct coder {
  tl_writer *writer;
  tl_reader *reader;
  bool reads;
} coder;

tl_key *tl_blank_key(tl_memory *memory) {
  enum { LANES = TL_FIELDS_MAX * TL_WIDTH_MAX };
  tl_key *key = tl_allocate(
      memory, tl_key_size(&(tl_kind){.lane_count = LANES, .smooth_lanes = LANES, .smooth_count = TL_FIELDS_MAX}));
  if (key) key->jumped = TL_NEVER;
  return key;
}

TL_INLINE uint64_t code_bits(coder c, uint64_t value, unsigned width) {
  if (c.reads) return tl_take(c.reader, width);
  tl_put(c.writer, value, width);
  return value;
}

TL_INLINE uint64_t code_number(coder c, uint64_t value, unsigned order, uint64_t most) {
  if (c.reads) return tl_take_bounded(c.reader, order, most);
  tl_put_number(c.writer, value, order);
  return value;
}

TL_INLINE int64_t code_signed(coder c, int64_t value, unsigned order) {
  return tl_unzigzag(code_number(c, tl_zigzag(value), order, TL_BIT(50)));
}

TL_INLINE uint64_t code_if_changed(coder c, uint64_t value, uint64_t base, unsigned order, uint64_t most) {
  return code_bits(c, value != base, 1) ? code_number(c, value, order, most) : base;
}

TL_INLINE void require(coder c, bool condition) {
  if (c.reads) c.reader->failed |= !condition;
}

/* Whether the two acknowledged keyframes lie on one stepping path, so that they give its speed. */
TL_INLINE bool has_trend(const tl_key_context *context, unsigned f) {
  const tl_key *base = context->base, *older = context->older;
  return older && tl_key_forms(older, context->kind)[f].mode == TL_STEPPING && older->tick < base->tick &&
         base->jumped <= older->tick;
}

/* The lanes of a smooth field that are coded even when the field is not listed as changed. */
TL_INLINE unsigned moving_lanes(const tl_key_context *context, unsigned f, const tl_field *field) {
  const tl_key *base = context->base;
  unsigned mode = tl_key_forms(base, context->kind)[f].mode, moving = 0;
  if (mode == TL_RESTING) return 0;
  if (mode == TL_GLIDING || !has_trend(context, f)) return (1U << field->width) - 1;
  for (unsigned i = 0; i < field->width; i++)
    moving |= (unsigned)(base->lanes[field->lane + i].number != context->older->lanes[field->lane + i].number) << i;
  return moving;
}

tl_key_changes tl_key_compare(const tl_key_context *context, const tl_key *key) {
  const tl_kind *kind = context->kind;
  const tl_key *base = context->base;
  const tl_form *forms = tl_key_forms(key, kind), *base_forms = tl_key_forms(base, kind);
  uint64_t visible = kind->visible[key->audience], fields = key->apart ^ base->apart;
  TL_EACH_BIT (f, visible & kind->smooth) {
    const tl_field *field = &kind->fields.items[f];
    unsigned differing = 0;
    for (unsigned i = 0; i < field->width; i++)
      differing |= (unsigned)(key->lanes[field->lane + i].number != base->lanes[field->lane + i].number) << i;
    if (forms[f].mode != base_forms[f].mode || (forms[f].mode != TL_RESTING && forms[f].grain != base_forms[f].grain) ||
        differing & ~moving_lanes(context, (unsigned)f, field))
      fields |= TL_BIT(f);
  }
  TL_EACH_BIT (f, visible & ~kind->smooth & ~key->apart) {
    unsigned lane = kind->fields.items[f].lane;
    fields |= (uint64_t)(key->lanes[lane].number != base->lanes[lane].number) << f;
  }
  bool header = key->tier != base->tier || key->period != base->period || key->audience != base->audience ||
                key->owner != base->owner || key->parent != base->parent || key->jumped > context->jumps_after;
  return (tl_key_changes){fields & visible, header};
}

/* Returns whether a teleport was told. */
TL_INLINE bool code_header(coder c, const tl_key_context *context, tl_key *key) {
  const tl_key *base = context->base;
  uint64_t tier = code_if_changed(c, key->tier, base->tier, 1, TL_TIERS_MAX - 1);
  uint64_t period = code_if_changed(c, key->period, base->period, 2, TL_PERIOD_MAX);
  uint64_t audience = code_if_changed(c, key->audience, base->audience, 2, TL_AUDIENCES - 1);
  tl_client_id owner = code_if_changed(c, key->owner, base->owner, 6, UINT64_MAX);
  tl_id parent = code_if_changed(c, key->parent, base->parent, 10, UINT64_MAX);
  bool jumped = code_bits(c, key->jumped > context->jumps_after, 1);
  uint64_t jump_age = jumped ? code_number(c, (uint64_t)(context->tick - key->jumped), 0, TL_BIT(48)) : 0;
  if (c.reads) {
    key->tier = (uint8_t)tier, key->period = period & 0xFFFFFF, key->audience = (uint8_t)audience;
    key->owner = owner, key->parent = parent;
    if (jumped) key->jumped = key->tick - (int64_t)jump_age;
  }
  return jumped;
}

/* A bit for each visible field; in a kind with many, eight at a time behind a bit for the group. */
TL_INLINE uint64_t code_field_list(coder c, uint64_t listed, uint64_t visible, uint32_t field_count) {
  uint64_t result = 0;
  for (unsigned first = 0; first < field_count; first += GROUP) {
    uint64_t group = visible & (TL_BIT(GROUP) - 1) << first;
    if (!group || (field_count > GROUP && !code_bits(c, (listed & group) != 0, 1))) continue;
    TL_EACH_BIT (f, group) result |= code_bits(c, listed >> f & 1, 1) << f;
  }
  return result;
}

TL_INLINE tl_form code_form(coder c, tl_form form, tl_form base) {
  /* The two other modes, the likelier first. */
  static const uint8_t others[3][2] = {{TL_GLIDING, TL_STEPPING}, {TL_RESTING, TL_GLIDING}, {TL_RESTING, TL_STEPPING}};
  tl_form coded = base;
  if (code_bits(c, form.mode != base.mode, 1))
    coded.mode = others[base.mode][code_bits(c, form.mode != others[base.mode][0], 1)];
  if (coded.mode == TL_RESTING) return (tl_form){0};
  /* A resting field has no grain to repeat. */
  coded.grain = (uint16_t)(1 + (base.mode == TL_RESTING
                                    ? code_number(c, form.grain - 1U, 2, TL_GRAIN_MAX - 1)
                                    : code_if_changed(c, form.grain - 1U, base.grain - 1U, 2, TL_GRAIN_MAX - 1)));
  return coded;
}

/* Where the acknowledged keyframes expect each lane to have moved, in steps. */
TL_INLINE void predict_moves(const tl_key_context *context, unsigned f, const tl_field *field, int64_t *moves) {
  const tl_key *base = context->base, *older = context->older;
  tl_form form = tl_key_forms(base, context->kind)[f];
  int64_t age = context->tick - base->tick;
  if (form.mode == TL_GLIDING) {
    const int32_t *velocities = tl_key_velocities(base, context->kind) + field->lane;
    for (unsigned i = 0; i < field->width; i++)
      moves[i] = tl_glide(velocities[i], form.grain, age, context->glide_shift);
  } else if (form.mode == TL_STEPPING && has_trend(context, f)) {
    for (unsigned i = 0; i < field->width; i++) {
      int64_t stride =
          tl_turn(base->lanes[field->lane + i].number - older->lanes[field->lane + i].number, field->circle);
      moves[i] = tl_divide(stride * tl_min(age, STEP_AGE_MAX), base->tick - older->tick);
      /* Turning seldom lasts. */
      if (field->circle) moves[i] = moves[i] / 2;
    }
  }
}

/* The size of number to expect of a lane's miss: small against how far it moved. */
TL_INLINE unsigned expected_order(tl_form base, tl_form form, int64_t move, int64_t largest_move, bool is_angle) {
  if (base.mode == TL_GLIDING)
    return 2 + (form.grain < base.grain ? tl_bit_length(base.grain) - tl_bit_length(form.grain | 1) : 0);
  unsigned length = tl_bit_length((uint64_t)tl_divide(tl_abs(move) + largest_move, form.grain ? form.grain : 1));
  return (unsigned)tl_clamp((int64_t)length - (is_angle ? 1 : 3), 1, 48);
}

TL_INLINE void code_velocities(coder c, const tl_key_context *context, unsigned f, const tl_field *field, tl_key *key,
                               const int64_t *misses, bool starts_afresh) {
  const tl_kind *kind = context->kind;
  tl_form form = tl_key_forms(key, kind)[f], base_form = tl_key_forms(context->base, kind)[f];
  int32_t *velocities = tl_key_velocities(key, kind) + field->lane;
  const int32_t *base_velocities = tl_key_velocities(context->base, kind) + field->lane;
  bool continues = form.mode == TL_GLIDING && base_form.mode == TL_GLIDING && !starts_afresh;
  int64_t age = tl_clamp(context->tick - context->base->tick, 2, TL_GLIDE_TICKS_MAX);
  for (unsigned i = 0; i < field->width; i++) {
    int64_t expected = 0;
    /* Under steady acceleration the velocity changes by twice the miss over the age. */
    if (continues)
      expected = tl_divide((int64_t)base_velocities[i] * base_form.grain, form.grain) +
                 tl_divide(tl_clamp(misses[i], -64, 64) * ((int64_t)2 << context->glide_shift), age);
    int64_t velocity = expected + code_signed(c, velocities[i] - expected, continues ? 2 : 3);
    require(c, tl_abs(velocity) <= TL_VELOCITY_MAX);
    if (c.reads) velocities[i] = (int32_t)velocity;
  }
}

TL_INLINE void code_smooth(coder c, const tl_key_context *context, unsigned f, tl_key *key, bool listed, bool jumped) {
  const tl_kind *kind = context->kind;
  const tl_field *field = &kind->fields.items[f];
  const tl_lane *base_lanes = context->base->lanes + field->lane;
  tl_lane *lanes = key->lanes + field->lane;
  tl_form base_form = tl_key_forms(context->base, kind)[f];
  tl_form form = listed ? code_form(c, tl_key_forms(key, kind)[f], base_form) : base_form;
  unsigned coded_lanes = listed ? (1U << field->width) - 1 : moving_lanes(context, f, field);
  if (c.reads) {
    tl_key_forms(key, kind)[f] = form;
    for (unsigned i = 0; i < field->width; i++) lanes[i] = base_lanes[i];
  }
  if (!listed && form.mode == TL_RESTING) return;

  int64_t grain = form.grain ? form.grain : 1, circle = field->circle ? field->circle / grain : 0;
  int64_t moves[TL_WIDTH_MAX] = {0}, guesses[TL_WIDTH_MAX], misses[TL_WIDTH_MAX] = {0}, largest_move = 0;
  uint64_t all_misses = 0;
  require(c, circle * grain == field->circle);
  if (!jumped) predict_moves(context, f, field, moves);
  for (unsigned i = 0; i < field->width; i++) {
    guesses[i] = tl_divide(base_lanes[i].number + moves[i], grain);
    largest_move = tl_max(largest_move, tl_abs(moves[i]));
    if (!c.reads) misses[i] = tl_turn(tl_divide(lanes[i].number, grain) - guesses[i], circle);
    all_misses |= tl_zigzag(misses[i]);
  }
  bool starts_afresh = jumped || base_form.mode == TL_RESTING;
  unsigned stated_order = starts_afresh ? (unsigned)code_number(c, tl_bit_length(all_misses >> 1), 2, 50) : 0;
  TL_EACH_BIT (i, coded_lanes) {
    unsigned order =
        starts_afresh ? stated_order : expected_order(base_form, form, moves[i], largest_move, field->circle);
    misses[i] = code_signed(c, misses[i], order);
    if (!c.reads) continue;
    int64_t grains = circle ? tl_modulo(guesses[i] + misses[i], circle) : guesses[i] + misses[i];
    require(c, tl_abs(grains) <= TL_STEPS_MAX / grain + 1);
    lanes[i].number = c.reader->failed ? 0 : grains * grain;
  }
  bool has_hint = form.mode == TL_STEPPING && (starts_afresh || base_form.mode != TL_STEPPING);
  if (form.mode == TL_GLIDING || has_hint) code_velocities(c, context, f, field, key, misses, starts_afresh);
}

TL_INLINE int64_t code_discrete(coder c, const tl_field *field, int64_t value, int64_t base) {
  if (field->type == TL_BOOL) return !base;
  if (field->type == TL_REF) return (int64_t)code_number(c, (uint64_t)value, 10, UINT64_MAX);
  if (field->type == TL_FLAGS) return base ^ (int64_t)code_number(c, (uint64_t)(value ^ base), 2, UINT64_MAX);
  /* The difference is never 0, so its code is shifted down by one. */
  uint64_t difference = tl_zigzag((int64_t)((uint64_t)value - (uint64_t)base));
  difference = 1 + code_number(c, difference - 1, field->type == TL_INT ? 3 : 1, UINT64_MAX - 1);
  return (int64_t)((uint64_t)base + (uint64_t)tl_unzigzag(difference));
}

/* The state may be the same as before, having started again. */
TL_INLINE int64_t code_animation(coder c, int64_t tick, int64_t lane, int64_t base) {
  int64_t state = tl_animation_state(base) + code_signed(c, tl_animation_state(lane) - tl_animation_state(base), 2);
  require(c, state >= 0 && state < TL_STATES_MAX);
  uint64_t age = code_number(c, (uint64_t)(tick - tl_animation_began(lane)), 1, (uint64_t)tl_max(tick, 0));
  return tl_animated(tl_clamp(tick - (int64_t)age, 0, TL_BIT(52)), code_bits(c, tl_animation_is_logged(lane), 1)) +
         state;
}

TL_INLINE void code_bulk(coder c, const tl_key_context *context, unsigned f, tl_key *key, bool listed) {
  const tl_field *field = &context->kind->fields.items[f];
  bool was_apart = context->base->apart >> f & 1, is_apart = listed ? code_bits(c, key->apart >> f & 1, 1) : was_apart;
  tl_blob *old = was_apart ? NULL : context->base->lanes[field->lane].blob, **blob = &key->lanes[field->lane].blob;
  if (!c.reads) {
    if (listed && !is_apart) tl_put_difference(c.writer, old, *blob);
  } else if (is_apart) {
    key->apart |= TL_BIT(f);
  } else if (listed) {
    *blob = tl_take_difference(c.reader, context->memory, old, context->kind->inline_max);
    require(c, tl_blob_is_valid(field, *blob));
  } else {
    *blob = tl_blob_retain(old);
  }
}

TL_INLINE void code_key(coder c, const tl_key_context *context, tl_key *key, tl_key_changes changes, bool is_plain) {
  const tl_kind *kind = context->kind;
  bool jumped = !is_plain && code_bits(c, changes.header, 1) && code_header(c, context, key);
  uint64_t visible = kind->visible[key->audience];
  uint64_t listed = is_plain ? 0 : code_field_list(c, changes.fields, visible, kind->fields.count);
  TL_EACH_BIT (f, visible & kind->smooth) code_smooth(c, context, (unsigned)f, key, listed >> f & 1, jumped);
  TL_EACH_BIT (f, (c.reads ? visible : listed) & ~kind->smooth & ~kind->bulk) {
    const tl_field *field = &kind->fields.items[f];
    int64_t value = context->base->lanes[field->lane].number, own = key->lanes[field->lane].number;
    if (listed >> f & 1)
      value = field->type == TL_ANIMATION ? code_animation(c, context->tick, own, value)
                                          : code_discrete(c, field, own, value);
    require(c, field->type == TL_ANIMATION || (value >= field->low && value <= field->high));
    if (c.reads) key->lanes[field->lane].number = value;
  }
  TL_EACH_BIT (f, visible & kind->bulk) code_bulk(c, context, (unsigned)f, key, listed >> f & 1);
}

void tl_key_write(tl_writer *writer, const tl_key_context *context, const tl_key *key, tl_key_changes changes) {
  code_key((coder){.writer = writer}, context, (tl_key *)key, changes, !changes.fields && !changes.header);
}

void tl_key_read(tl_reader *reader, const tl_key_context *context, tl_key *key, bool is_plain) {
  const tl_key *base = context->base;
  key->kind = context->kind->index;
  key->tier = base->tier, key->period = base->period, key->audience = base->audience;
  key->owner = base->owner, key->parent = base->parent, key->jumped = base->jumped;
  tl_key_context dated = *context;
  dated.tick = key->tick;
  code_key((coder){.reader = reader, .reads = true}, &dated, key, (tl_key_changes){0}, is_plain);
}
