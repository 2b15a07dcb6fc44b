#include "mirror.hpp"

#include <cmath>
#include <stdexcept>
#include <string_view>

using namespace engine;

namespace {

// The game has metres and right-handed axes. Mirroring y changes the hand, and so the way that yaw turns.
Vector to_engine(const double metres[3]) { return {100 * metres[0], -100 * metres[1], 100 * metres[2]}; }
double to_engine_yaw(double degrees) { return std::remainder(-degrees, 360); }

// A field that the client may not see is absent, and reads here as zero.
tl_value field(const tl_state &state, const char *name) {
  const tl_value *value = tl_state_field(&state, name);
  return value ? *value : tl_value{};
}

std::shared_ptr<Actor> create(std::string_view kind) {
  if (kind == "player") return std::make_shared<Player>();
  if (kind == "creature") return std::make_shared<Creature>();
  if (kind == "mount") return std::make_shared<Mount>();
  if (kind == "pet") return std::make_shared<Pet>();
  return nullptr;
}

// A sample's velocity is relative to its parent.
Vector world_velocity(tl_client *client, tl_id id) {
  double sum[3] = {};
  for (const tl_state *state; id && (state = tl_client_sample(client, id)); id = state->parent)
    for (int axis = 0; axis < 3; axis++) sum[axis] += state->velocity[axis];
  return to_engine(sum);
}

}  // namespace

Mirror::Mirror(const Token &token, Level &level) : level_(level) {
  tl_client_options options{};
  options.size = sizeof options;
  options.token = token.data();
  tl_client *client;
  tl_error error;
  if (tl_client_connect(&options, &client, &error) != TL_OK) throw std::runtime_error(error.message);
  client_.reset(client);
}

void Mirror::tick() {
  tl_client_frame(client_.get());
  while (const tl_event *event = tl_client_next_event(client_.get())) take(*event);
  for (auto &[id, actor] : actors_) update(id, *actor);
  const tl_client_stats *stats = tl_client_statistics(client_.get());
  if (stats->connection == TL_DISCONNECTED) throw std::runtime_error(std::string("disconnected: ") + stats->reason);
}

// An event lasts only until the next call on the client, so each case copies what it needs first.
void Mirror::take(const tl_event &event) {
  const tl_id id = event.id;
  std::shared_ptr<Actor> actor = find(id);
  if (event.type == TL_EVENT_SPAWN && (actor = create(event.kind))) {
    actor->label = event.kind + ("#" + std::to_string(id));
    update(id, *actor);
    actors_[id] = actor;
    level_.add(*actor);
  } else if (event.type == TL_EVENT_DESPAWN && actor) {
    level_.remove(*actor);
    actors_.erase(id);
  } else if (event.type == TL_EVENT_ANIMATION && actor) {
    // Every change of state is an event, but those that loop are left to the pose.
    const std::string clip = event.text;
    const tl_state *state = tl_client_sample(client_.get(), id);
    const tl_animation *animation = state ? state->animation : nullptr;
    if (animation && !animation->loop && animation->state == clip) level_.play_once(*actor, clip, animation->time);
  }
}

void Mirror::update(tl_id id, Actor &actor) {
  const tl_client_id self = tl_client_statistics(client_.get())->id;
  actor.velocity = world_velocity(client_.get(), id);
  const tl_state *state = tl_client_sample(client_.get(), id);
  if (!state) return;
  actor.transform = {to_engine(state->world_position), to_engine_yaw(field(*state, "yaw").as.number)};
  actor.attached_to = find(state->parent);
  if (const tl_animation *animation = state->animation)
    actor.pose = {animation->state, animation->previous, animation->blend, animation->rate};

  if (auto *player = dynamic_cast<Player *>(&actor)) {
    const tl_value name = field(*state, "name");
    player->name = std::string_view(name.as.bytes, name.count);
    player->is_local = state->owner == self;
  } else if (auto *creature = dynamic_cast<Creature *>(&actor)) {
    creature->health = static_cast<int>(field(*state, "health").integer);
  } else if (auto *mount = dynamic_cast<Mount *>(&actor)) {
    mount->is_saddled = field(*state, "saddled").integer != 0;
  } else if (auto *pet = dynamic_cast<Pet *>(&actor)) {
    pet->master = find(static_cast<tl_id>(field(*state, "master").integer));
  }
}

std::shared_ptr<Actor> Mirror::find(tl_id id) const {
  const auto found = actors_.find(id);
  return found == actors_.end() ? nullptr : found->second;
}
