/* Random values of every type, and whether a value as read is one that was written. */
#include "model.h"

#define EXTENT 40.0

tl_value invent_text(dice *d, uint32_t size) {
  char *bytes = take(size);
  uint64_t bits = 0;
  for (uint32_t i = 0; i < size; i++, bits >>= 4) bytes[i] = (char)('a' + (i % 16 ? bits : (bits = roll(d))) % 16);
  return (tl_value){.type = TL_VALUE_BYTES, .count = size, .as.bytes = bytes};
}

/* A value that is much like the last one travels as a difference. */
static tl_value edit_text(dice *d, const tl_value *old) {
  tl_value value = invent_text(d, old->count + (uint32_t)below(d, 8));
  uint32_t kept = (uint32_t)below(d, (int)old->count), tail = (old->count - kept) / 2;
  memcpy((char *)value.as.bytes, old->as.bytes, kept);
  memcpy((char *)value.as.bytes + value.count - tail, old->as.bytes + old->count - tail, tail);
  return value;
}

static tl_value confine(const field *f, tl_value value) {
  double *lanes = value.as.vector, squared = 0;
  for (unsigned i = 0; i < f->width; i++) squared += lanes[i] * lanes[i];
  for (unsigned i = 0; f->scalar == TL_QUAT && i < 4; i++) lanes[i] /= sqrt(squared);
  if (f->options.has_min) *lanes = tl_bound(*lanes, f->options.min, f->options.max);
  return value;
}

static double extent_of(const field *f) {
  return f->scalar == TL_QUAT ? 1 : f->scalar == TL_ANGLE ? 400 : f->scalar == TL_POSITION ? EXTENT : 100;
}

static tl_value invent_smooth(dice *d, const field *f) {
  tl_value value = {.type = f->width == 1 ? TL_VALUE_NUMBER : TL_VALUE_VECTOR, .count = f->width};
  double extent = extent_of(f) * (f->scalar <= TL_VEC3 && chance(d, 0.05) ? 1e6 : 1);
  for (unsigned i = 0; i < f->width; i++) value.as.vector[i] = between(d, -extent, extent);
  if (f->scalar == TL_POSITION && f->width == 3) value.as.vector[2] /= 8;
  return confine(f, value);
}

static tl_value invent_ref(dice *d) {
  int target = living_place(d);
  if (chance(d, 0.3)) {
    target = public_places() + below(&the.secret, GHOSTS);
    if (!the.places[target].now.life) target = NONE;
  }
  return chance(d, 0.2) || target == NONE ? (tl_value){0} : tl_int((int64_t)the.places[target].id);
}

static tl_value invent_scalar(dice *d, const field *f, int text_max) {
  const tl_field_options *options = &f->options;
  switch (f->scalar) {
    case TL_BOOL: return tl_bool(chance(d, 0.5));
    case TL_ENUM: return tl_int(below(d, (int)options->value_count));
    case TL_FLAGS: return tl_int(below(d, options->value_count ? 1 << options->value_count : 1 << 30));
    case TL_REF: return invent_ref(d);
    case TL_STRING:
    case TL_BYTES: return invent_text(d, (uint32_t)below(d, text_max));
    case TL_INT:
      if (options->has_min) return tl_int((int64_t)between(d, options->min, options->max));
      return tl_int(chance(d, 0.1) ? (int64_t)roll(d) : chance(d, 0.05) ? INT64_MIN : below(d, 12));
    default: return invent_smooth(d, f);
  }
}

static tl_value invent_collection(dice *d, const field *f, const tl_value *old) {
  bool is_map = f->options.type == TL_MAP;
  uint32_t count = (uint32_t)below(d, chance(d, 0.1) ? 200 : 5);
  if (old && chance(d, 0.5)) count = old->count + (uint32_t)below(d, 2);
  tl_value *items = take((count << is_map) * sizeof *items), *item = items;
  for (uint32_t i = 0; i < count; i++, item++) {
    if (is_map) {
      char *key = take(16);
      snprintf(key, 16, "%03u", i);
      *item++ = tl_string(key);
    }
    *item = old && i < old->count && chance(d, 0.8) ? old->as.items[item - items] : invent_scalar(d, f, 8);
  }
  return (tl_value){.type = is_map ? TL_VALUE_MAP : TL_VALUE_LIST, .count = count, .as.items = items};
}

tl_value invent_value(dice *d, const field *f, const tl_value *old) {
  if (is_collection(f->options.type)) return invent_collection(d, f, old);
  if (old && old->type == TL_VALUE_BYTES && old->count && chance(d, 0.5)) return edit_text(d, old);
  return invent_scalar(d, f, chance(d, asked.is_crowd ? 0.01 : 0.15) ? 2500 : 20);
}

tl_value move_value(dice *d, const field *f, tl_value value, motion *m) {
  double extent = extent_of(f);
  for (unsigned i = 0; i < f->width; i++) {
    if (m->manner == TWITCHES) m->velocity[i] = between(d, -1, 1);
    if (f->scalar == TL_POSITION && fabs(value.as.vector[i]) > extent)
      m->velocity[i] = copysign(m->velocity[i], -value.as.vector[i]);
    value.as.vector[i] += m->velocity[i] * extent / 3 / the.tick_rate;
  }
  return confine(f, value);
}

bool drop_refs(tl_value *value, tl_id id) {
  if (value->type != TL_VALUE_LIST && value->type != TL_VALUE_MAP) {
    bool is_target = value->type == TL_VALUE_INT && (tl_id)value->integer == id;
    if (is_target) *value = (tl_value){0};
    return is_target;
  }
  size_t count = (size_t)value->count << (value->type == TL_VALUE_MAP);
  tl_value *items = NULL;
  for (size_t i = 0; i < count; i++) {
    tl_value item = value->as.items[i];
    if (!drop_refs(&item, id)) continue;
    /* Earlier ticks share the items. */
    if (!items) value->as.items = items = memcpy(take(count * sizeof *items), value->as.items, count * sizeof *items);
    items[i] = item;
  }
  return items;
}

static bool is_same_text(const tl_value *a, const tl_value *b) {
  return a->type == b->type && a->count == b->count && !memcmp(a->as.bytes, b->as.bytes, a->count);
}

static bool is_near(const field *f, const tl_value *read, const tl_value *written, double slack) {
  double squared[2] = {0}, rounding = f->options.step * (f->scalar == TL_QUAT && slack > 0 ? 2 : 0.5) + 1e-6;
  if (read->type != written->type) return false;
  bool is_rounded[2] = {true, f->scalar == TL_QUAT};
  /* The second of each is for the opposite quaternion, which is the same rotation. */
  for (unsigned side = 0; side < (f->scalar == TL_QUAT ? 2U : 1U); side++)
    for (unsigned i = 0; i < f->width; i++) {
      double miss = read->as.vector[i] - (side ? -1 : 1) * written->as.vector[i];
      miss = fmax(fabs(f->scalar == TL_ANGLE ? remainder(miss, 360) : miss) - rounding, 0);
      squared[side] += miss * miss;
      is_rounded[side] &= squared[side] <= slack * slack;
    }
  return is_rounded[0] || is_rounded[1];
}

static bool is_like_scalar(const field *f, const tl_value *read, const tl_value *written, const likeness *how) {
  if (is_smooth(f->scalar)) return is_near(f, read, written, how->slack);
  if (written->type == TL_VALUE_BYTES) return is_same_text(read, written);
  if (f->scalar == TL_REF && how->judges_ref)
    return how->judges_ref(how, (tl_id)read->integer, (tl_id)written->integer);
  return read->integer == written->integer;
}

bool is_like(const field *f, const tl_value *read, const tl_value *written, const likeness *how) {
  if (!is_collection(f->options.type)) return is_like_scalar(f, read, written, how);
  bool is_map = written->type == TL_VALUE_MAP, is_same = read->type == written->type && read->count == written->count;
  for (uint32_t i = 0; is_same && i < written->count << is_map; i++)
    is_same = is_map && i % 2 == 0 ? is_same_text(&read->as.items[i], &written->as.items[i])
                                   : is_like_scalar(f, &read->as.items[i], &written->as.items[i], how);
  return is_same;
}
