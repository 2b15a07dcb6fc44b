/* While the host makes up missing inputs, an avatar has exactly one steady step for each tick. */
#include "skirmish.h"

/* The host waits this long for a late input. */
#define PATIENCE_SECONDS 0.15

/* The count is in a field, so a step that the host takes back is taken from it too. */
void check_steps(fighter *f) {
  bool was_filled = f->is_filled;
  f->is_filled = f->avatar && fight.fills;
  if (!f->avatar) return;
  int64_t unfilled = the.tick - count_in(tl_host_get(the.host, f->avatar), "steps"), owed = unfilled - f->unfilled;
  if (!was_filled || !f->is_filled) return (void)(f->unfilled = unfilled);
  counted.steps++;
  f->was_even |= fight.is_settled && !owed;
  if (owed < 0 || (double)owed > ceil(PATIENCE_SECONDS * the.tick_rate))
    fail("steps", "player %d's avatar has had %" PRId64 " steps too %s", f->index, tl_abs(owed),
         owed < 0 ? "many" : "few");
}

void check_even(const fighter *f) {
  if (f->is_filled && !f->was_even) fail("steps", "player %d's avatar never makes up for its missing steps", f->index);
}
