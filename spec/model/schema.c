/* Random schemas. A field's name tells its type, so that a policy can name it for all kinds. */
#include "schema/schema.h"
#include "model.h"

static const char *const names[] = {"a", "b", "c", "d", "e"};

static tl_audience invent_audience(dice *d, const kind *k) {
  tl_audience to = chance(d, 0.5) ? TL_TO_ALL : (tl_audience)(1 + below(d, 3));
  return to == TL_TO_TEAM && k->team == NONE ? TL_TO_OWNER : to;
}

static int add(kind *k, const char *name, tl_field_options options) {
  field *f = &k->fields[k->field_count];
  options.size = sizeof options;
  *f = (field){.options = options, .scalar = is_collection(options.type) ? options.of : options.type, .width = 1};
  if (f->scalar == TL_VEC2 || f->scalar == TL_VEC3) f->width = f->scalar == TL_VEC2 ? 2 : 3;
  if (f->scalar == TL_QUAT || f->scalar == TL_POSITION) f->width = f->scalar == TL_QUAT ? 4 : options.dimensions;
  snprintf(f->name, sizeof f->name, "%s", name);
  return k->field_count++;
}

static tl_type invent_scalar(dice *d) {
  return (tl_type)ONE_OF(d, TL_BOOL, TL_INT, TL_INT, TL_FLOAT, TL_FLOAT, TL_ANGLE, TL_VEC2, TL_VEC3, TL_QUAT, TL_ENUM,
                         TL_FLAGS, TL_STRING, TL_BYTES, TL_REF, TL_REF);
}

static void add_any(dice *d, kind *k) {
  tl_type scalar = invent_scalar(d);
  tl_field_options options = {.type = scalar, .to = invent_audience(d, k)};
  if (chance(d, 0.15)) options.of = scalar, options.type = chance(d, 0.5) ? TL_LIST : TL_MAP;
  if (is_smooth(scalar))
    options.step = scalar == TL_QUAT    ? ONE_OF(d, 0.0001, 0.002)
                   : scalar == TL_ANGLE ? ONE_OF(d, 0.1, 1, 1.40625)
                                        : ONE_OF(d, 0.001, 0.01, 0.25, 2);
  if ((scalar == TL_INT || scalar == TL_FLOAT) && chance(d, 0.4))
    options.has_min = options.has_max = true, options.min = ONE_OF(d, -50, 0, 10), options.max = 100;
  if (scalar == TL_ENUM || (scalar == TL_FLAGS && chance(d, 0.5)))
    options.values = names, options.value_count = 2 + (size_t)below(d, 4);
  char name[24];
  snprintf(name, sizeof name, "%s_%d", tl_field_types[options.type].name, k->field_count);
  add(k, name, options);
}

/* The first kind is that of avatars, and has everything. */
static void invent_kind(dice *d, kind *k, int index, double step) {
  *k = (kind){.position = NONE, .facing = NONE, .team = NONE, .cloak = NONE, .animation = NONE};
  snprintf(k->name, sizeof k->name, "k%c", '0' + index);
  if (!index || chance(d, 0.75))
    k->position = add(k, "position",
                      (tl_field_options){.type = TL_POSITION, .step = step, .dimensions = 2 + (uint32_t)below(d, 2)});
  if (asked.turns && k->position != NONE && chance(d, 0.8)) {
    tl_field_options facing = {.type = TL_ANGLE, .step = ONE_OF(d, 0.001, 0.1, 1), .orients = true};
    if (chance(d, 0.3)) facing.type = TL_QUAT, facing.step = 0.0001;
    k->facing = add(k, facing.type == TL_QUAT ? "attitude" : "heading", facing);
  }
  if (!index || chance(d, 0.7)) {
    k->team = add(k, "team", (tl_field_options){.type = TL_INT, .team = true});
    k->cloak = add(k, "cloak", (tl_field_options){.type = TL_INT, .to = invent_audience(d, k)});
  }
  if (chance(d, 0.6))
    k->animation = add(k, "pose", (tl_field_options){.type = TL_ANIMATION, .to = invent_audience(d, k)});
  for (int count = chance(d, 0.1) ? 8 + below(d, 8) : 1 + below(d, 6); count; count--) add_any(d, k);
}

tl_schema *invent_schema(void) {
  dice *d = &the.dice;
  tl_schema *schema = NULL;
  double step = ONE_OF(d, 0.01, 0.01, 0.125, 0.001);
  the.kind_count = 1 + below(d, KINDS_MAX);
  MUST(tl_schema_create(&schema, &last_error));
  for (int index = 0; index < the.kind_count; index++) {
    kind *k = &the.kinds[index];
    invent_kind(d, k, index, step);
    MUST(tl_schema_add_kind(schema, k->name, &last_error));
    for (const field *f = k->fields; f != k->fields + k->field_count; f++) {
      trace("%s.%s: of %s, to %d, step %g", k->name, f->name, tl_field_types[f->scalar].name, f->options.to,
            f->options.step);
      MUST(tl_schema_add_field(schema, k->name, f->name, &f->options, &last_error));
    }
  }
  return schema;
}

tl_schema *message_schema(void) {
  tl_schema *schema = NULL;
  tl_field_options serial = {.size = sizeof serial, .type = TL_INT}, text = {.size = sizeof text, .type = TL_BYTES};
  MUST(tl_schema_create(&schema, &last_error));
  MUST(tl_schema_add_kind(schema, "report", &last_error));
  MUST(tl_schema_add_field(schema, "report", "serial", &serial, &last_error));
  MUST(tl_schema_add_field(schema, "report", "text", &text, &last_error));
  return schema;
}
