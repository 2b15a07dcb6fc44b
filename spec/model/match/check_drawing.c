/* Nothing is drawn in the wrong space, and a player's own avatar moves evenly on every frame. */
#include "match.h"

/* The policy's defaults for a wrong prediction. */
#define SNAP_DISTANCE 2.0
#define FADE_SECONDS 0.1
/* By then a walk is at full speed, and an error has faded. */
#define STEADY_SECONDS 1.0
/* A change of parent is eased for this many times the gap between prediction and playback, up to a limit. */
#define EASE_GAPS 3.0
#define EASE_SECONDS_MAX 3.0
/* A frame's move is nearer to the true one than to none or to two. */
#define UNEVENNESS 0.5

/* With no viewer, it is the host's. */
void check_space(const viewer *v, const tl_state *drawn) {
  const life *l = &game.lives[integer_of(drawn, "life")];
  if (fabs(drawn->world_position[2] - l->height) <= HEIGHT_STEP / 2) return;
  const char *how = !v                                     ? "written"
                    : l->thing == v->cart                  ? "self-written"
                    : l->thing == v->avatar && v->predicts ? "predicted"
                                                           : "received";
  char who[24] = "the host has";
  if (v) snprintf(who, sizeof who, "viewer %d draws", v->index);
  fail("space", "%s the %s entity %d, on %d, at a height of %g and not %g", who, how, l->thing, (int)drawn->parent - 1,
       drawn->world_position[2], l->height);
}

static void check_stride(const viewer *v, double stride, double dt) {
  double walked = WALKING_SPEED * dt, fading = SNAP_DISTANCE * dt / FADE_SECONDS;
  bool is_corrected = the.now < v->walk.corrected_at + STEADY_SECONDS;
  /* A snap also draws at once the steps that were being spread out. */
  bool is_snap = is_corrected && stride > SNAP_DISTANCE - (1 + UNEVENNESS) * walked - 2 * WALKING_SPEED / the.tick_rate;
  counted.strides++;
  if (is_corrected ? stride > (1 + UNEVENNESS) * walked + fading && !is_snap
                   : fabs(stride - walked) > UNEVENNESS * walked)
    fail("stride", "viewer %d's %savatar moves %.3f in a frame, where it walks %.3f", v->index,
         is_corrected ? "corrected " : "", stride, walked);
}

/* In its parent's space, as the parent has its own motion. While a change of parent is eased, it moves in both. */
void check_walk(viewer *v, double dt) {
  const tl_client_stats *stats = tl_client_statistics(v->client);
  uint64_t corrections = stats->corrections;
  double ease = fmin(EASE_GAPS * (stats->rtt + stats->delay), EASE_SECONDS_MAX);
  if (corrections != v->walk.corrections) v->walk.corrections = corrections, v->walk.corrected_at = the.now;
  const tl_state *drawn = v->predicts && !v->is_hasty ? tl_client_sample(v->client, id_of(v->avatar)) : NULL;
  if (!drawn || dt > 2 * v->frame_seconds) v->walk.steady_since = HUGE_VAL;
  if (!drawn) return;
  const double *at = tl_state_field(drawn, "position")->as.vector;
  const thing *avatar = &game.things[v->avatar];
  if (drawn->parent != id_of(avatar->parent) || integer_of(drawn, "stamp") < avatar->mounted ||
      v->walk.mounted != avatar->mounted)
    v->walk.steady_since = HUGE_VAL, v->walk.eased_until = the.now + ease;
  v->walk.mounted = avatar->mounted;
  v->walk.steady_since = fmin(v->walk.steady_since, the.now);
  if (the.now > fmax(v->walk.steady_since + STEADY_SECONDS, v->walk.eased_until))
    check_stride(v, hypot(at[0] - v->walk.at[0], at[1] - v->walk.at[1]), dt);
  memcpy(v->walk.at, at, sizeof v->walk.at);
}
