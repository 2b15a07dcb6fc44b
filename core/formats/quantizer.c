/* Positions as quadrants and steps, and velocities as tenths. */
#include <math.h>

#include "formats/binary.h"
#include "formats/quant.h"

static const float VELOCITY_STEP = 0.1F;

static int16_t saturate(double whole) { return (int16_t)tl_bound(whole, INT16_MIN, INT16_MAX); }
static int16_t nearest(double value) { return saturate(floor(value + 0.5)); }

int16_t tl_quant_velocity_steps(float velocity) { return nearest(velocity / VELOCITY_STEP); }
float tl_quant_velocity_of(int16_t steps) { return (float)steps * VELOCITY_STEP; }

static tl_status read_grid(const tl_quant_grid *given, tl_quant_grid *grid, tl_error *error) {
  grid->step = given && given->step != 0 ? given->step : 100;
  grid->quadrant = given && given->quadrant != 0 ? given->quadrant : 102400;
  if (!(grid->step > 0 && grid->quadrant > 0 && isfinite((grid->step + grid->quadrant) * INT16_MIN)))
    return tl_fail(error, TL_INVALID, "step and quadrant must be positive and finite");
  if (grid->quadrant / grid->step > INT16_MAX)
    return tl_fail(error, TL_INVALID, "a quadrant of %g is more than %d steps of %g", grid->quadrant, INT16_MAX,
                   grid->step);
  return TL_OK;
}

tl_status tl_quant_position_from_world(const tl_quant_grid *grid, const double world[3], tl_quant_position *position,
                                       tl_error *error) {
  tl_quant_grid in;
  TL_TRY(read_grid(grid, &in, error));
  for (int axis = 0; axis < 3; axis++)
    if (!isfinite(world[axis])) return tl_fail(error, TL_INVALID, "%c is not finite", "xyz"[axis]);
  position->quadrant_x = saturate(floor(world[0] / in.quadrant));
  position->quadrant_y = saturate(floor(world[1] / in.quadrant));
  position->x = nearest((world[0] - position->quadrant_x * in.quadrant) / in.step);
  position->y = nearest((world[1] - position->quadrant_y * in.quadrant) / in.step);
  position->z = nearest(world[2] / in.step);
  return TL_OK;
}

tl_status tl_quant_position_to_world(const tl_quant_grid *grid, const tl_quant_position *position, double world[3],
                                     tl_error *error) {
  tl_quant_grid in;
  TL_TRY(read_grid(grid, &in, error));
  world[0] = position->quadrant_x * in.quadrant + position->x * in.step;
  world[1] = position->quadrant_y * in.quadrant + position->y * in.step;
  world[2] = position->z * in.step;
  return TL_OK;
}
