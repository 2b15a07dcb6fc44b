#include "rules.hpp"

#include <cstring>
#include <memory>
#include <stdexcept>

tl_error error;

void check(tl_status status) {
  if (status != TL_OK) throw std::runtime_error(error.message);
}

namespace {

constexpr float DEGREE = b2_pi / 180;
constexpr float PUSH = 24, DRAG = 5;  // in newtons, and as a share of the speed each second
constexpr int VELOCITY_ITERATIONS = 8, POSITION_ITERATIONS = 3;

void add_field(tl_schema *schema, const char *kind, const char *name, tl_type type) {
  tl_field_options options{};
  options.size = sizeof options;
  options.type = type;
  options.step = type == TL_ANGLE ? 0.01 : 0.001;
  options.dimensions = type == TL_POSITION ? 2 : 0;
  check(tl_schema_add_field(schema, kind, name, &options, &error));
}

b2Vec2 vector_in(const tl_state *state, const char *name) {
  const double *vector = tl_state_field(state, name)->as.vector;
  return {static_cast<float>(vector[0]), static_cast<float>(vector[1])};
}

float angle_in(const tl_state *state, const char *name) {
  const tl_value *degrees = tl_state_field(state, name);
  return degrees ? static_cast<float>(degrees->as.number) * DEGREE : 0;
}

void add_walls(b2World &engine) {
  const float far = YARD_HALF_SIDE;
  const b2Vec2 corners[] = {{-far, -far}, {-far, far}, {far, far}, {far, -far}};
  b2ChainShape walls;
  walls.CreateLoop(corners, 4);
  const b2BodyDef ground;
  engine.CreateBody(&ground)->CreateFixture(&walls, 0);
}

void add_body(b2World &engine, const tl_state *state) {
  const bool is_player = std::strcmp(state->kind, "player") == 0;
  b2BodyDef described;
  described.type = b2_dynamicBody;
  described.userData.pointer = state->id;
  described.position = vector_in(state, "position"), described.linearVelocity = vector_in(state, "velocity");
  described.angle = angle_in(state, "yaw"), described.angularVelocity = angle_in(state, "spin");
  described.linearDamping = described.angularDamping = DRAG;
  // A bullet stops at a crate's side, where another body would be a tick's way into it.
  described.fixedRotation = described.bullet = is_player;
  b2Body *body = engine.CreateBody(&described);

  b2CircleShape disc;
  disc.m_radius = PLAYER_RADIUS;
  b2PolygonShape box;
  box.SetAsBox(CRATE_HALF_SIDE, CRATE_HALF_SIDE);
  body->CreateFixture(is_player ? static_cast<b2Shape *>(&disc) : &box, 1);
  if (is_player) body->ApplyForceToCenter(PUSH * vector_in(state, "steering"), true);
}

// Drag alone would leave a speed that rounds to itself for ever.
double stop_short(float speed) { return b2Abs(speed) < 0.02F ? 0 : speed; }

void write_back(tl_step_world *world, b2Body *body) {
  const b2Vec2 at = body->GetPosition(), velocity = body->GetLinearVelocity();
  const tl_field_value fields[] = {{"position", tl_vec2(at.x, at.y)},
                                   {"velocity", tl_vec2(stop_short(velocity.x), stop_short(velocity.y))},
                                   {"yaw", tl_number(body->GetAngle() / DEGREE)},
                                   {"spin", tl_number(stop_short(body->GetAngularVelocity()) / DEGREE)}};
  // No exception may pass through the library, and a body that cannot be written only stays where it was.
  tl_step_set(world, body->GetUserData().pointer, fields, body->IsFixedRotation() ? 2 : 4, nullptr);
}

}  // namespace

tl_schema *make_kinds() {
  tl_schema *schema;
  check(tl_schema_create(&schema, &error));
  for (const char *kind : {"player", "crate"}) {
    check(tl_schema_add_kind(schema, kind, &error));
    add_field(schema, kind, "position", TL_POSITION);
    add_field(schema, kind, "velocity", TL_VEC2);
  }
  add_field(schema, "player", "steering", TL_VEC2);
  add_field(schema, "crate", "yaw", TL_ANGLE);
  add_field(schema, "crate", "spin", TL_FLOAT);
  return schema;
}

tl_schema *make_inputs() {
  tl_schema *schema;
  check(tl_schema_create(&schema, &error));
  check(tl_schema_add_kind(schema, "move", &error));
  add_field(schema, "move", "toward", TL_VEC2);
  return schema;
}

b2Transform transform_of(const tl_state *state) {
  return {vector_in(state, "position"), b2Rot(angle_in(state, "yaw"))};
}

size_t steer(void *, const tl_state *, const tl_state *input, double, tl_field_value *changes) {
  b2Vec2 toward = vector_in(input, "toward");
  if (toward.Length() > 1) toward.Normalize();
  changes[0] = {"steering", tl_vec2(toward.x, toward.y)};
  return 1;
}

tl_simulation Physics::hooks() {
  tl_simulation hooks{};
  hooks.size = sizeof hooks;
  hooks.context = this;
  hooks.advance = [](void *self, tl_step_world *world, double dt) {
    static_cast<Physics *>(self)->advance(world, static_cast<float>(dt));
  };
  hooks.save = [](void *self, unsigned slot) {
    auto *physics = static_cast<Physics *>(self);
    physics->slots_[slot] = physics->impulses_;
  };
  hooks.restore = [](void *self, unsigned slot) {
    auto *physics = static_cast<Physics *>(self);
    physics->impulses_ = physics->slots_[slot];
  };
  return hooks;
}

// Box2D solves contacts in the order in which it found them, and cannot roll that order back. A world that is built
// anew, in the order of the ids, solves them alike on the host and in every replay.
void Physics::advance(tl_step_world *world, float dt) {
  const tl_id *ids;
  size_t count;
  if (tl_step_near(world, nullptr, 0, nullptr, &ids, &count, nullptr) != TL_OK) return;
  const auto engine = std::make_unique<b2World>(b2Vec2_zero);
  engine->SetContactListener(this);
  engine->Step(dt, 0, 0);  // It uses no impulses until it knows the length of a last step.
  add_walls(*engine);
  for (size_t i = 0; i < count; i++)
    if (const tl_state *state = tl_step_get(world, ids[i])) add_body(*engine, state);
  engine->Step(dt, VELOCITY_ITERATIONS, POSITION_ITERATIONS);
  keep_impulses(*engine);
  for (b2Body *body = engine->GetBodyList(); body; body = body->GetNext())
    if (body->GetType() == b2_dynamicBody) write_back(world, body);
}

Physics::Point Physics::point_of(b2Contact *contact, int index) {
  // Each wall is a child of one shape.
  const auto wall = static_cast<uint32>(contact->GetChildIndexA());
  return {contact->GetFixtureA()->GetBody()->GetUserData().pointer + wall,
          contact->GetFixtureB()->GetBody()->GetUserData().pointer, contact->GetManifold()->points[index].id.key};
}

void Physics::PreSolve(b2Contact *contact, const b2Manifold *) {
  b2Manifold *manifold = contact->GetManifold();
  for (int i = 0; i < manifold->pointCount; i++) {
    // The contact comes again within the step, and then has newer impulses.
    const auto last = impulses_.extract(point_of(contact, i));
    if (last) manifold->points[i].normalImpulse = last.mapped().x, manifold->points[i].tangentImpulse = last.mapped().y;
  }
}

void Physics::keep_impulses(b2World &engine) {
  impulses_.clear();
  for (b2Contact *contact = engine.GetContactList(); contact; contact = contact->GetNext()) {
    const b2Manifold *manifold = contact->GetManifold();
    for (int i = 0; i < manifold->pointCount; i++)
      impulses_[point_of(contact, i)] = {manifold->points[i].normalImpulse, manifold->points[i].tangentImpulse};
  }
}
