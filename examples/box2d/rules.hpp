// The game's rules, which the host and the clients share: round players push square crates about a walled yard.
#pragma once

#include <box2d/box2d.h>
#include <tidelock/tidelock.h>

#include <map>
#include <tuple>

constexpr float PLAYER_RADIUS = 0.5F, CRATE_HALF_SIDE = 0.5F, YARD_HALF_SIDE = 7;

// Throws the message of a call that failed.
extern tl_error error;
void check(tl_status status);

tl_schema *make_kinds();
tl_schema *make_inputs();
b2Transform transform_of(const tl_state *state);

// The step only notes where a player steers. The physics moves it.
tl_step steer;

// A host and each client have one of their own.
class Physics : b2ContactListener {
 public:
  tl_simulation hooks();

 private:
  // Box2D's solver starts from the impulses of the last tick. They are all that it remembers beyond the fields.
  using Point = std::tuple<tl_id, tl_id, uint32>;  // two bodies, and the corner or edge at which they touch
  using Impulses = std::map<Point, b2Vec2>;
  Impulses impulses_, slots_[TL_PHYSICS_SLOTS];

  void advance(tl_step_world *world, float dt);
  void keep_impulses(b2World &engine);
  void PreSolve(b2Contact *contact, const b2Manifold *old) override;
  static Point point_of(b2Contact *contact, int index);
};
