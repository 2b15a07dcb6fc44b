/* Random policies, written as the Lua that a designer would save. The model keeps what decides who sees what. */
#include "model.h"

static const field *any_field(dice *d) {
  const kind *k = &the.kinds[below(d, the.kind_count)];
  return &k->fields[below(d, k->field_count)];
}

static void allow(const char *name, double tolerance) {
  for (kind *k = the.kinds; k != the.kinds + the.kind_count; k++)
    for (field *f = k->fields; f != k->fields + k->field_count; f++)
      if (!strcmp(f->name, name))
        f->tolerance = fmax(f->tolerance, f->scalar == TL_QUAT ? 2 * sin(tolerance * TL_PI / 720) : tolerance);
}

static void finish_tier(dice *d, FILE *file) {
  fprintf(file, "rate = %g, ", fmin(the.tick_rate, ONE_OF(d, 2, 5, 7, 15, 60, 60)));
  if (chance(d, 0.3)) fprintf(file, "weight = %d, ", 1 + below(d, 8));
  if (chance(d, 0.3)) fprintf(file, "immediate = { '%s' }, ", any_field(d)->name);
  fputs("tolerance = { ", file);
  struct {
    const char *name;
    double tolerance;
  } given[8];
  int keys = 0;
  for (int count = below(d, 8); count; count--) {
    const field *f = chance(d, 0.2) ? the.kinds->fields : any_field(d);
    double tolerance = ONE_OF(d, 0.05, 0.5, 3);
    if (!is_smooth(f->options.type) && strncmp(f->name, "int", 3) != 0) continue;
    int key = 0;
    while (key < keys && strcmp(given[key].name, f->name) != 0) key++;
    keys += key == keys; /* A policy may not give one twice. */
    given[key].name = f->name, given[key].tolerance = tolerance;
    allow(f->name, tolerance);
  }
  for (int key = 0; key < keys; key++) fprintf(file, "%s = %g, ", given[key].name, given[key].tolerance);
  fputs("} },\n", file);
}

static void write_view(dice *d, FILE *file, policy *p) {
  if (!the.is_bounded && chance(d, 0.25)) return;
  p->margin = ONE_OF(d, 0, 2, 10);
  if (chance(d, 0.7)) {
    p->radius = 15 + below(d, 45);
    fprintf(file, "view = { radius = %g, margin = %g },\n", p->radius, p->margin);
    return;
  }
  for (int i = 0; i < 2; i++) p->box[i] = 30 + below(d, 70);
  fprintf(file, "view = { box = { %g, %g }, margin = %g },\n", p->box[0], p->box[1], p->margin);
}

static void write_tiers(dice *d, FILE *file, policy *p) {
  fputs("tiers = {\n", file);
  if (!the.is_bounded && chance(d, 0.25)) {
    p->always = below(d, the.kind_count);
    fprintf(file, "{ name = 'boss', kind = 'k%d', always = true, ", p->always), finish_tier(d, file);
  } else if (chance(d, 0.4)) {
    p->keep = below(d, the.kind_count);
    p->freezes = chance(d, 0.7);
    fprintf(file, "{ name = 'found', kind = 'k%d', keep = %s, ", p->keep, p->freezes ? "true" : "'live'");
    finish_tier(d, file);
  }
  if (chance(d, 0.3)) fputs("{ name = 'mine', owned = true, ", file), finish_tier(d, file);
  if (chance(d, 0.3)) fputs("{ name = 'red', when = { team = 1 }, ", file), finish_tier(d, file);
  for (int i = 1, count = below(d, 3); i <= count; i++)
    fprintf(file, "{ name = 'ring%d', within = %d, ", i, 15 * i), finish_tier(d, file);
  fputs("{ name = 'rest', ", file), finish_tier(d, file);
  fputs("},\n", file);
}

static void write_classify(dice *d, FILE *file, policy *p) {
  if (!(p->cloaks = the.has_cloaks || chance(d, 0.3))) return;
  fprintf(file, "classify = function(entity, viewer, client)\nif entity.cloak == %d then return false end\n",
          FULL_CLOAK);
  if ((p->exempts_admins = chance(d, 0.5))) fputs("if client.role == 'admin' then return end\n", file);
  fputs("if entity.cloak == 1 and entity.team ~= viewer.team then return false end\n", file);
  if (chance(d, 0.3)) fputs("if entity.team == 0 then return 'rest' end\n", file);
  fputs("end,\n", file);
}

static void write_throttle(dice *d, FILE *file, policy *p) {
  bool is_function = chance(d, 0.3);
  fputs(is_function ? "throttle = function() return { " : "throttle = { ", file);
  if (chance(d, 0.4))
    fprintf(file, "budget = %g, ", p->budget = ONE_OF(d, 1500, 4000, 16000) * (asked.is_crowd ? 10 : 1));
  if (chance(d, 0.2)) fprintf(file, "packet_rate = %g, ", p->packet_rate = ONE_OF(d, 8, 15, 40));
  if (chance(d, 0.15) && p->budget == 0 && !asked.is_crowd) fputs("refresh = 2, ", file);
  if (chance(d, 0.15)) fputs("delay = { min = 0.05, max = 0.3 }, ", file);
  fputs(is_function ? "} end,\n" : "},\n", file);
}

static void save(const char *text) {
  FILE *file = fopen(asked.policy_path, "w");
  if (!file) return fail("call", "cannot write %s", asked.policy_path);
  fputs(text, file);
  fclose(file);
  trace("policy: %s", text);
}

void invent_policy(void) {
  char text[8192];
  FILE *file = fmemopen(text, sizeof text, "w");
  if (!file) return fail("call", "out of memory");
  the.old_policy = the.policy;
  the.policy = (policy){.always = NONE, .keep = NONE};
  fputs("return {\n", file);
  write_view(&the.dice, file, &the.policy);
  write_tiers(&the.dice, file, &the.policy);
  write_classify(&the.dice, file, &the.policy);
  write_throttle(&the.dice, file, &the.policy);
  fputs("}\n", file);
  fclose(file);
  save(text);
}

void reload_policy(void) {
  counted.reloads++;
  if (chance(&the.dice, 0.15)) {
    save("return { view = { radius = 1000 }, tiers = { { name = 'half");
    if (tl_host_reload(the.host, NULL) != TL_BAD_POLICY) fail("call", "a half-written policy was not refused");
    return;
  }
  invent_policy();
  the.reloaded = the.tick;
  MUST(tl_host_reload(the.host, &last_error));
}
