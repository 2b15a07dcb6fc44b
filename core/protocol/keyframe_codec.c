/* One description of the keyframe layout serves both directions. The code_ functions are inlined into
 * tl_keyframe_write and tl_keyframe_read, where the direction is a constant. */
#include "protocol/keyframe_codec.h"

#include "protocol/cue_codec.h"
#include "protocol/ids.h"
#include "protocol/motion_codec.h"

enum { GROUP = 8 };

/* What a keyframe changes beyond the lanes that were already moving. */
typedef struct keyframe_changes {
  uint64_t fields;
  bool tier;    /* or the period, or a tolerance */
  bool belongs; /* the audience, the owner or the parent; or it has jumped */
} keyframe_changes;

TL_INLINE uint64_t code_if_changed(tl_coder c, uint64_t value, uint64_t base, unsigned order, uint64_t most) {
  return tl_code_flag(c, value != base) ? tl_code_number(c, value, order, most) : base;
}

/* When measuring, charges the bits written since the last call to one field. */
TL_INLINE void charge_bits(tl_coder c, uint64_t part) {
  if (c.field_bits) c.field_bits[part] += (uint32_t)c.writer->bits, c.writer->bits = 0;
}

tl_keyframe *tl_blank_keyframe(tl_memory *memory) {
  tl_keyframe *keyframe = tl_allocate(memory, TL_KEYFRAME_SIZE_MAX);
  if (keyframe) keyframe->jumped = TL_NEVER;
  return keyframe;
}

TL_INLINE keyframe_changes compare(const tl_keyframe_context *context, const tl_keyframe *keyframe) {
  const tl_kind *kind = context->kind;
  const tl_keyframe *base = context->base;
  const tl_form *forms = tl_keyframe_forms(keyframe, kind), *base_forms = tl_keyframe_forms(base, kind);
  uint64_t visible = kind->visible[keyframe->audience], fields = keyframe->apart ^ base->apart;
  bool tier = (keyframe->tier != base->tier) | (keyframe->period != base->period);
  TL_EACH_SMOOTH(field, kind, visible & kind->smooth, {
    tl_form form = forms[field.index], base_form = base_forms[field.index];
    bool differs = (form.mode != base_form.mode) | (form.moving != base_form.moving);
    for (unsigned i = 0; form.moving != TL_BIT(field.width) - 1 && i < field.width; i++)
      differs |=
          !(form.moving >> i & 1) & (keyframe->lanes[field.lane + i].number != base->lanes[field.lane + i].number);
    tier |= form.tolerance != base_form.tolerance;
    fields |= (uint64_t)differs << field.index;
  });
  const tl_lane *lanes = TL_DISCRETE_LANES(kind, keyframe->lanes), *base_lanes = TL_DISCRETE_LANES(kind, base->lanes);
  TL_EACH_BIT (f, visible & kind->bulk & ~keyframe->apart)
    fields |= (uint64_t)!tl_blob_equal(lanes[f].blob, base_lanes[f].blob) << f;
  TL_EACH_BIT (f, visible & ~kind->smooth & ~kind->bulk)
    fields |= (uint64_t)(lanes[f].number != base_lanes[f].number) << f;
  bool belongs = (keyframe->audience != base->audience) | (keyframe->owner != base->owner) |
                 (keyframe->parent != base->parent) | (keyframe->jumped > context->jumps_after);
  return (keyframe_changes){fields & visible, tier, belongs};
}

/* Returns whether it reports a teleport. */
TL_INLINE bool code_belonging(tl_coder c, const tl_keyframe_context *context, tl_keyframe *keyframe) {
  const tl_keyframe *base = context->base;
  uint64_t audience = code_if_changed(c, keyframe->audience, base->audience, 2, TL_AUDIENCES - 1);
  tl_client_id owner =
      tl_code_flag(c, keyframe->owner != base->owner) ? tl_code_client_id(c, keyframe->owner) : base->owner;
  tl_id parent = tl_code_flag(c, keyframe->parent != base->parent) ? tl_code_id(c, keyframe->parent) : base->parent;
  bool jumped = tl_code_flag(c, keyframe->jumped > context->jumps_after);
  uint64_t jump_age = jumped ? tl_code_number(c, (uint64_t)(context->tick - keyframe->jumped), 0, TL_BIT(48)) : 0;
  if (c.reads) {
    keyframe->audience = (uint8_t)audience;
    keyframe->owner = owner;
    keyframe->parent = parent;
    if (jumped) keyframe->jumped = keyframe->tick - (int64_t)jump_age;
  }
  return jumped;
}

/* A reader's forms come as those of the base. */
TL_INLINE void code_tier(tl_coder c, const tl_keyframe_context *context, tl_keyframe *keyframe) {
  const tl_kind *kind = context->kind;
  uint64_t tier = tl_code_number(c, keyframe->tier, 0, TL_TIERS_MAX - 1);
  uint64_t period = 1 + tl_code_number(c, keyframe->period - 1U, 1, TL_PERIOD_MAX - 1);
  if (c.reads) keyframe->tier = (uint8_t)tier, keyframe->period = (uint32_t)period;
  TL_EACH_BIT (f, kind->visible[keyframe->audience] & kind->smooth) {
    tl_form *form = &tl_keyframe_forms(keyframe, kind)[f];
    uint64_t tolerance =
        code_if_changed(c, form->tolerance, tl_keyframe_forms(context->base, kind)[f].tolerance, 3, TL_TOLERANCE_MAX);
    if (c.reads) form->tolerance = (uint16_t)tolerance;
  }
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

TL_INLINE void code_smooth(tl_coder c, const tl_keyframe_context *context, tl_keyframe *keyframe, tl_smooth field,
                           uint64_t listed, bool is_far) {
  tl_smooth_field s = {context,
                       keyframe,
                       tl_keyframe_forms(context->base, context->kind)[field.index],
                       tl_keyframe_forms(keyframe, context->kind)[field.index],
                       listed >> field.index & 1,
                       is_far};
  if (c.reads) memcpy(keyframe->lanes + field.lane, context->base->lanes + field.lane, field.width * sizeof(tl_lane));
  if (!s.is_listed && s.base_form.mode == TL_RESTING) return;
  tl_code_smooth(field, c, s);
  charge_bits(c, field.index);
}

TL_INLINE void code_keyframe(tl_coder c, const tl_keyframe_context *context, tl_keyframe *keyframe,
                             keyframe_changes changes, bool is_plain) {
  const tl_kind *kind = context->kind;
  /* Only a host's writer gets code for each layout. Testing this first lets a build for size drop that code. */
  const bool only_writes = !c.reads && !c.field_bits;
  bool is_entry = !context->base->period,
       has_header = !is_plain && (is_entry || tl_code_flag(c, changes.tier || changes.belongs));
  bool belongs = has_header && tl_code_flag(c, changes.belongs);
  bool is_far = (belongs && code_belonging(c, context, keyframe)) || is_entry;
  uint64_t visible = kind->visible[keyframe->audience];
  TL_EACH_BIT (f, c.reads ? visible & kind->smooth : 0)
    tl_keyframe_forms(keyframe, kind)[f] = tl_keyframe_forms(context->base, kind)[f];
  if (has_header && (is_entry || !belongs || tl_code_flag(c, changes.tier))) code_tier(c, context, keyframe);
  uint64_t listed = is_plain ? 0 : code_field_list(c, changes.fields, visible, kind->fields.count);
  charge_bits(c, TL_FIELDS_MAX);
  if (only_writes)
    TL_EACH_SMOOTH(field, kind, visible & kind->smooth, code_smooth(c, context, keyframe, field, listed, is_far));
  else
    TL_EACH_BIT (f, visible & kind->smooth) code_smooth(c, context, keyframe, tl_smooth_at(kind, f), listed, is_far);
  TL_EACH_BIT (f, (c.reads ? visible : listed) & ~kind->smooth & ~kind->bulk) {
    const tl_field *field = &kind->fields.items[f];
    int64_t value = context->base->lanes[field->lane].number, own = keyframe->lanes[field->lane].number;
    if (listed >> f & 1)
      value =
          field->type == TL_ANIMATION ? tl_code_cue(c, context->tick, own, value) : code_discrete(c, field, own, value);
    tl_code_require(c, field->type == TL_ANIMATION || (value >= field->low && value <= field->high));
    if (c.reads) keyframe->lanes[field->lane].number = value;
    charge_bits(c, f);
  }
  TL_EACH_BIT (f, visible & kind->bulk) {
    code_bulk(c, context, (unsigned)f, keyframe, listed >> f & 1);
    charge_bits(c, f);
  }
}

TL_INLINE bool changes_nothing(keyframe_changes changes) { return !(changes.fields | changes.tier | changes.belongs); }

TL_CLONED TL_NOINLINE static void write_any(tl_writer *shared_writer, const tl_keyframe_context *context,
                                            const tl_keyframe *keyframe, keyframe_changes changes) {
  tl_writer writer = *shared_writer;
  code_keyframe(TL_WRITING(&writer), context, (tl_keyframe *)keyframe, changes, changes_nothing(changes));
  *shared_writer = writer;
}

/* A plain keyframe's forms are its base's. The commonest get code in which they are constant. */
TL_INLINE void write_plain_field(tl_coder c, const tl_keyframe_context *context, const tl_keyframe *keyframe,
                                 tl_smooth field) {
  tl_form form = tl_keyframe_forms(keyframe, context->kind)[field.index];
  if (form.mode == TL_RESTING) return;
  if (field.width == 1) form.moving = 1;
  const tl_form glide = {form.tolerance, TL_GLIDING, form.moving}, step = {form.tolerance, TL_STEPPING, form.moving},
                exact = {0, TL_STEPPING, form.moving};
  if (form.mode == TL_GLIDING)
    tl_code_smooth(field, c, (tl_smooth_field){context, (tl_keyframe *)keyframe, glide, .form = glide});
  else if (form.tolerance)
    tl_code_smooth(field, c, (tl_smooth_field){context, (tl_keyframe *)keyframe, step, .form = step});
  else
    tl_code_smooth(field, c, (tl_smooth_field){context, (tl_keyframe *)keyframe, exact, .form = exact});
}

/* Most keyframes are plain and fit in a word, and the rest of the format is kept out of their registers. */
TL_CLONED bool tl_keyframe_write(tl_writer *writer, const tl_keyframe_context *context, const tl_keyframe *keyframe) {
  const tl_kind *kind = context->kind;
  keyframe_changes changes = compare(context, keyframe);
  if (!changes_nothing(changes)) return write_any(writer, context, keyframe, changes), false;
  uint64_t word = 0;
  tl_writer counter = {0};
  const tl_coder c = {.writer = &counter, .word = &word};
  TL_EACH_SMOOTH(field, kind, kind->visible[keyframe->audience] & kind->smooth,
                 write_plain_field(c, context, keyframe, field));
  if (TL_LIKELY(counter.bits <= TL_WORD_BITS))
    tl_put(writer, word, (unsigned)counter.bits);
  else
    write_any(writer, context, keyframe, changes);
  return true;
}

TL_NONNULL void tl_keyframe_measure(const tl_keyframe_context *context, const tl_keyframe *keyframe,
                                    uint32_t bits[TL_FIELDS_MAX + 1]) {
  uint8_t room[TL_KEYFRAME_BYTES_MAX + TL_WRITER_SLACK];
  room[0] = 0;
  keyframe_changes changes = compare(context, keyframe);
  code_keyframe((tl_coder){.writer = &(tl_writer){room, 0}, .field_bits = bits}, context, (tl_keyframe *)keyframe,
                changes, changes_nothing(changes));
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
  code_keyframe(TL_READING(reader), &dated, keyframe, (keyframe_changes){0}, is_plain);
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
