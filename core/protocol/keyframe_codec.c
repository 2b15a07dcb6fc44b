#include "protocol/keyframe_codec.h"

#include "protocol/motion_codec.h"
#include "schema/value.h"

enum { GROUP = 8 };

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

/* Returns whether a teleport was told. */
TL_INLINE bool code_header(coder c, const tl_keyframe_context *context, tl_keyframe *keyframe) {
  const tl_keyframe *base = context->base;
  uint64_t tier = code_if_changed(c, keyframe->tier, base->tier, 1, TL_TIERS_MAX - 1);
  uint64_t period = code_if_changed(c, keyframe->period, base->period, 2, TL_PERIOD_MAX);
  uint64_t audience = code_if_changed(c, keyframe->audience, base->audience, 2, TL_AUDIENCES - 1);
  tl_client_id owner = code_if_changed(c, keyframe->owner, base->owner, 6, UINT64_MAX);
  tl_id parent = code_if_changed(c, keyframe->parent, base->parent, 10, UINT64_MAX);
  bool jumped = code_bits(c, keyframe->jumped > context->jumps_after, 1);
  uint64_t jump_age = jumped ? code_number(c, (uint64_t)(context->tick - keyframe->jumped), 0, TL_BIT(48)) : 0;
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
TL_INLINE uint64_t code_field_list(coder c, uint64_t listed, uint64_t visible, uint32_t field_count) {
  uint64_t result = 0;
  for (unsigned first = 0; first < field_count; first += GROUP) {
    uint64_t group = visible & (TL_BIT(GROUP) - 1) << first;
    if (!group || (field_count > GROUP && !code_bits(c, (listed & group) != 0, 1))) continue;
    TL_EACH_BIT (f, group) result |= code_bits(c, listed >> f & 1, 1) << f;
  }
  return result;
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

TL_INLINE void code_bulk(coder c, const tl_keyframe_context *context, unsigned f, tl_keyframe *keyframe, bool listed) {
  const tl_field *field = &context->kind->fields.items[f];
  bool was_apart = context->base->apart >> f & 1,
       is_apart = listed ? code_bits(c, keyframe->apart >> f & 1, 1) : was_apart;
  tl_blob *old = was_apart ? NULL : context->base->lanes[field->lane].blob, **blob = &keyframe->lanes[field->lane].blob;
  if (!c.reads) {
    if (listed && !is_apart) tl_put_difference(c.writer, old, *blob);
  } else if (is_apart) {
    keyframe->apart |= TL_BIT(f);
  } else if (listed) {
    *blob = tl_take_difference(c.reader, context->memory, old, context->kind->inline_max);
    require(c, tl_blob_is_valid(field, *blob));
  } else {
    *blob = tl_blob_retain(old);
  }
}

TL_INLINE void code_smooth_field(const tl_field *field, coder c, const tl_keyframe_context *context, unsigned f,
                                 tl_keyframe *keyframe, bool listed, bool jumped) {
  if (c.reads || c.tallies)
    code_smooth(field, field->width, c, context, f, keyframe, listed, jumped);
  else if (listed || jumped)
    TL_BY_WIDTH(field, code_smooth, c, context, f, keyframe, listed, jumped);
  else
    TL_BY_WIDTH(field, write_steady, c, context, f, keyframe, tl_keyframe_forms(keyframe, context->kind)[f]);
}

TL_INLINE void code_keyframe(coder c, const tl_keyframe_context *context, tl_keyframe *keyframe,
                             tl_keyframe_changes changes, bool is_plain) {
  const tl_kind *kind = context->kind;
  bool jumped = !is_plain && code_bits(c, changes.header, 1) && code_header(c, context, keyframe);
  uint64_t visible = kind->visible[keyframe->audience];
  uint64_t listed = is_plain ? 0 : code_field_list(c, changes.fields, visible, kind->fields.count);
  tally(c, TL_FIELDS_MAX);
  TL_EACH_BIT (f, visible & kind->smooth) {
    const tl_field *field = &kind->fields.items[f];
    const tl_lane *old = context->base->lanes + field->lane;
    if (listed >> f & 1 || tl_keyframe_forms(context->base, kind)[f].mode != TL_RESTING)
      code_smooth_field(field, c, context, (unsigned)f, keyframe, listed >> f & 1, jumped);
    else if (c.reads)
      memcpy(keyframe->lanes + field->lane, old, field->width * sizeof *old);
    tally(c, f);
  }
  TL_EACH_BIT (f, (c.reads ? visible : listed) & ~kind->smooth & ~kind->bulk) {
    const tl_field *field = &kind->fields.items[f];
    int64_t value = context->base->lanes[field->lane].number, own = keyframe->lanes[field->lane].number;
    if (listed >> f & 1)
      value = field->type == TL_ANIMATION ? code_animation(c, context->tick, own, value)
                                          : code_discrete(c, field, own, value);
    require(c, field->type == TL_ANIMATION || (value >= field->low && value <= field->high));
    if (c.reads) keyframe->lanes[field->lane].number = value;
    tally(c, f);
  }
  TL_EACH_BIT (f, visible & kind->bulk) {
    code_bulk(c, context, (unsigned)f, keyframe, listed >> f & 1);
    tally(c, f);
  }
}

/* Most keyframes are plain, and a function of their own keeps the rest of the format out of their registers. */
TL_CLONED TL_NOINLINE static void write_listing(tl_writer *writer, const tl_keyframe_context *context,
                                                const tl_keyframe *keyframe, tl_keyframe_changes changes) {
  code_keyframe((coder){.writer = writer}, context, (tl_keyframe *)keyframe, changes, false);
}

TL_CLONED void tl_keyframe_write(tl_writer *writer, const tl_keyframe_context *context, const tl_keyframe *keyframe,
                                 tl_keyframe_changes changes) {
  if (changes.fields || changes.header)
    write_listing(writer, context, keyframe, changes);
  else
    code_keyframe((coder){.writer = writer}, context, (tl_keyframe *)keyframe, changes, true);
}

TL_NONNULL void tl_keyframe_measure(const tl_keyframe_context *context, const tl_keyframe *keyframe,
                                    uint32_t bits[TL_FIELDS_MAX + 1]) {
  uint8_t room[TL_KEYFRAME_BYTES_MAX + TL_WRITER_SLACK];
  room[0] = 0;
  tl_keyframe_changes changes = tl_keyframe_compare(context, keyframe);
  code_keyframe((coder){.writer = &(tl_writer){room, 0}, .tallies = bits}, context, (tl_keyframe *)keyframe, changes,
                !changes.fields && !changes.header);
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
  code_keyframe((coder){.reader = reader, .reads = true}, &dated, keyframe, (tl_keyframe_changes){0}, is_plain);
}
