#include "world/key_codec.h"

#include "world/key_motion.h"
#include "world/value.h"

enum { GROUP = 8 };

tl_key *tl_blank_key(tl_memory *memory) {
  tl_key *key = tl_allocate(memory, TL_KEY_SIZE_MAX);
  if (key) key->jumped = TL_NEVER;
  return key;
}

TL_CLONED tl_key_changes tl_key_compare(const tl_key_context *context, const tl_key *key) {
  const tl_kind *kind = context->kind;
  const tl_key *base = context->base;
  const tl_form *forms = tl_key_forms(key, kind), *base_forms = tl_key_forms(base, kind);
  uint64_t visible = kind->visible[key->audience], fields = key->apart ^ base->apart;
  TL_EACH_BIT (f, visible & kind->smooth) {
    bool differs = memcmp(&forms[f], &base_forms[f], sizeof *forms) != 0;
    if (forms[f].mode == TL_RESTING) {
      const tl_field *field = &kind->fields.items[f];
      for (unsigned i = field->lane; i < field->lane + field->width; i++)
        differs |= key->lanes[i].number != base->lanes[i].number;
    }
    fields |= (uint64_t)differs << f;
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
    key->tier = (uint8_t)tier;
    key->period = (uint32_t)period;
    key->audience = (uint8_t)audience;
    key->owner = owner;
    key->parent = parent;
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

TL_INLINE void code_smooth_field(const tl_field *field, coder c, const tl_key_context *context, unsigned f, tl_key *key,
                                 bool listed, bool jumped) {
  if (c.reads || c.tallies)
    code_smooth(field, field->width, c, context, f, key, listed, jumped);
  else if (listed || jumped)
    TL_BY_WIDTH(field, code_smooth, c, context, f, key, listed, jumped);
  else
    TL_BY_WIDTH(field, write_steady, c, context, f, key, tl_key_forms(key, context->kind)[f]);
}

TL_INLINE void code_key(coder c, const tl_key_context *context, tl_key *key, tl_key_changes changes, bool is_plain) {
  const tl_kind *kind = context->kind;
  bool jumped = !is_plain && code_bits(c, changes.header, 1) && code_header(c, context, key);
  uint64_t visible = kind->visible[key->audience];
  uint64_t listed = is_plain ? 0 : code_field_list(c, changes.fields, visible, kind->fields.count);
  tally(c, TL_FIELDS_MAX);
  TL_EACH_BIT (f, visible & kind->smooth) {
    const tl_field *field = &kind->fields.items[f];
    const tl_lane *old = context->base->lanes + field->lane;
    if (listed >> f & 1 || tl_key_forms(context->base, kind)[f].mode != TL_RESTING)
      code_smooth_field(field, c, context, (unsigned)f, key, listed >> f & 1, jumped);
    else if (c.reads)
      memcpy(key->lanes + field->lane, old, field->width * sizeof *old);
    tally(c, f);
  }
  TL_EACH_BIT (f, (c.reads ? visible : listed) & ~kind->smooth & ~kind->bulk) {
    const tl_field *field = &kind->fields.items[f];
    int64_t value = context->base->lanes[field->lane].number, own = key->lanes[field->lane].number;
    if (listed >> f & 1)
      value = field->type == TL_ANIMATION ? code_animation(c, context->tick, own, value)
                                          : code_discrete(c, field, own, value);
    require(c, field->type == TL_ANIMATION || (value >= field->low && value <= field->high));
    if (c.reads) key->lanes[field->lane].number = value;
    tally(c, f);
  }
  TL_EACH_BIT (f, visible & kind->bulk) {
    code_bulk(c, context, (unsigned)f, key, listed >> f & 1);
    tally(c, f);
  }
}

/* Most keyframes are plain, and a function of their own keeps the rest of the format out of their registers. */
TL_CLONED __attribute__((noinline)) static void write_listing(tl_writer *writer, const tl_key_context *context,
                                                              const tl_key *key, tl_key_changes changes) {
  code_key((coder){.writer = writer}, context, (tl_key *)key, changes, false);
}

TL_CLONED void tl_key_write(tl_writer *writer, const tl_key_context *context, const tl_key *key,
                            tl_key_changes changes) {
  if (changes.fields || changes.header)
    write_listing(writer, context, key, changes);
  else
    code_key((coder){.writer = writer}, context, (tl_key *)key, changes, true);
}

__attribute__((nonnull)) void tl_key_measure(const tl_key_context *context, const tl_key *key,
                                             uint32_t bits[TL_FIELDS_MAX + 1]) {
  uint8_t room[TL_KEY_BYTES_MAX + TL_WRITER_SLACK];
  room[0] = 0;
  tl_key_changes changes = tl_key_compare(context, key);
  code_key((coder){.writer = &(tl_writer){room, 0}, .tallies = bits}, context, (tl_key *)key, changes,
           !changes.fields && !changes.header);
}

void tl_key_read(tl_reader *reader, const tl_key_context *context, tl_key *key, bool is_plain) {
  const tl_key *base = context->base;
  key->kind = context->kind->index;
  key->tier = base->tier;
  key->period = base->period;
  key->audience = base->audience;
  key->owner = base->owner;
  key->parent = base->parent;
  key->jumped = base->jumped;
  tl_key_context dated = *context;
  dated.tick = key->tick;
  code_key((coder){.reader = reader, .reads = true}, &dated, key, (tl_key_changes){0}, is_plain);
}
