#include "server/keyframes/narrowing.h"

#include "schema/value.h"

/* As in a tier, there is nothing to save within the rounding of a single step. */
static bool is_exact(const tl_field *field, double tolerance) { return tolerance * tolerance < field->width; }

double tl_narrowed_tolerance(const tl_field *field, double tolerance, uint8_t narrowing) {
  static const double eighths[] = {1, 0.917, 0.8409, 0.7711, 0.7071, 0.6484, 0.5946, 0.5453};
  if (!narrowing) return tolerance;
  tolerance *= eighths[narrowing % 8] / (double)TL_BIT(narrowing / 8);
  return narrowing == UINT8_MAX || is_exact(field, tolerance) ? 0 : tolerance;
}

uint8_t tl_narrowing_to(const tl_field *field, double tolerance, double most) {
  /* A share that is all of the tolerance may come back a rounding short of it. */
  if (tolerance <= fmax(most, 0) * (1 + 1e-6)) return 0;
  uint8_t narrowing = 1;
  while (narrowing < UINT8_MAX && tl_narrowed_tolerance(field, tolerance, narrowing) > fmax(most, 0)) narrowing++;
  return tl_narrowed_tolerance(field, tolerance, narrowing) > 0 ? narrowing : UINT8_MAX;
}

static void narrow_field(tl_tier_kind *settings, const tl_kind *kind, int f, uint8_t narrowing) {
  if (!narrowing) return;
  tl_tier_field *precision = &settings->fields[f];
  double steps = tl_narrowed_tolerance(&kind->fields.items[f], precision->tolerance, narrowing);
  *precision = (tl_tier_field){steps, (float)(1 / ((steps > 0 ? steps : 0.5) * TL_FINE)),
                               (uint16_t)fmin(steps, precision->whole_tolerance)};
  if (!precision->whole_tolerance) settings->tolerant &= ~TL_BIT(f);
}

const tl_tier_kind *tl_narrow(const tl_tier_kind *settings, const tl_kind *kind, tl_narrowing narrowing,
                              tl_narrowed *room) {
  room->settings = *settings;
  room->settings.fields = memcpy(room->fields, settings->fields, kind->smooth_count * sizeof *room->fields);
  narrow_field(&room->settings, kind, kind->position, narrowing.position);
  narrow_field(&room->settings, kind, kind->orientation, narrowing.orientation);
  return &room->settings;
}
