#include "player.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace {

constexpr int FRAMES_A_CHOICE = 30;
constexpr float TOUCHING = 0.05F;

// How far a player is into a crate, or if negative, from it.
float overlap(b2Vec2 player, const b2Transform &crate) {
  const b2Vec2 beyond = b2Abs(b2MulT(crate, player)) - b2Vec2(CRATE_HALF_SIDE, CRATE_HALF_SIDE);
  return PLAYER_RADIUS - b2Max(beyond, b2Vec2_zero).Length() - std::min(std::max(beyond.x, beyond.y), 0.0F);
}

// The nearest of the eight ways that four keys give.
b2Vec2 by_keys(b2Vec2 way) {
  way.Normalize();
  return {std::round(1.3F * way.x), std::round(1.3F * way.y)};
}

}  // namespace

Player::Player(tl_host *host, const char *name, unsigned seed)
    : host_(host), name_(name), up_(2 * seed), down_(2 * seed + 1) {
  tl_attach_options attaching{};
  attaching.size = sizeof attaching;
  attaching.identity = name;
  attaching.send = Link::send, attaching.context = &down_;
  check(tl_host_attach(host, &attaching, &id_, &error));

  tl_client_options connecting{};
  connecting.size = sizeof connecting;
  connecting.send = Link::send, connecting.context = &up_;
  tl_client *client;
  check(tl_client_connect(&connecting, &client, &error));
  client_.reset(client);

  const tl_simulation hooks = physics_.hooks();
  tl_client_predict(client, steer, nullptr);
  check(tl_client_set_simulation(client, &hooks, &error));
}

// The host must send nothing more into a link that is gone.
Player::~Player() { tl_host_detach(host_, id_, nullptr); }

void Player::deliver_to_host() {
  up_.deliver([this](const uint8_t *bytes, size_t size) { check(tl_host_receive(host_, id_, bytes, size, &error)); });
}

std::vector<b2Transform> Player::drawn_crates() {
  std::vector<b2Transform> crates;
  size_t count;
  const tl_id *ids = tl_client_entities(client_.get(), true, &count);
  for (size_t i = 0; i < count; i++) {
    const tl_state *drawn = tl_client_sample(client_.get(), ids[i]);
    if (std::strcmp(drawn->kind, "crate") == 0) crates.push_back(transform_of(drawn));
  }
  return crates;
}

void Player::frame(bool is_pushing) {
  tl_client *client = client_.get();
  down_.deliver([client](const uint8_t *bytes, size_t size) { check(tl_client_receive(client, bytes, size, &error)); });
  tl_client_frame(client);
  while (tl_client_next_event(client)) continue;
  const tl_id avatar = tl_client_statistics(client)->avatar;
  if (!tl_client_sample(client, avatar)) return;
  const tl_field_value move{"toward", is_pushing ? tl_vec2(toward_.x, toward_.y) : tl_vec2(0, 0)};
  check(tl_client_input(client, "move", &move, 1, nullptr, &error));

  const b2Vec2 at = transform_of(tl_client_sample(client, avatar)).p;
  const std::vector<b2Transform> crates = drawn_crates();
  const auto nearest = std::max_element(crates.begin(), crates.end(),
                                        [at](const auto &a, const auto &b) { return overlap(at, a) < overlap(at, b); });
  if (nearest == crates.end()) return;
  if (overlap(at, *nearest) > -TOUCHING) overlaps_.push_back(std::max(overlap(at, *nearest), 0.0F));
  if (frames_++ % FRAMES_A_CHOICE == 0) toward_ = by_keys(nearest->p - at);
}

double Player::distance_from_host() {
  float most = 0;
  size_t count;
  const tl_id *ids = tl_client_entities(client_.get(), true, &count);
  for (size_t i = 0; i < count; i++) {
    const b2Vec2 drawn = transform_of(tl_client_sample(client_.get(), ids[i])).p;
    most = std::max(most, b2Distance(drawn, transform_of(tl_host_get(host_, ids[i])).p));
  }
  return most;
}

void Player::report(std::ostream &out) {
  std::sort(overlaps_.begin(), overlaps_.end());
  const auto centimetres = [this](double share) {
    return overlaps_.empty() ? 0
                             : 100 * overlaps_[static_cast<size_t>(share * static_cast<double>(overlaps_.size() - 1))];
  };
  out << name_ << " pushed on " << overlaps_.size() << " frames; overlap: median " << centimetres(0.5) << " cm, p99 "
      << centimetres(0.99) << " cm, worst " << centimetres(1) << " cm; "
      << tl_client_statistics(client_.get())->corrections << " corrections; ends " << 100 * distance_from_host()
      << " cm from the host\n";
}
