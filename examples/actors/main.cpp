// An engine's loop that prints where it would draw. It ends when the last actor has gone.
//   tidelock serve examples/actors/game.lua --policy examples/actors/policy.lua
//   tidelock token --identity ada | base64 -d | build/examples/actors
#include <chrono>
#include <cmath>
#include <iostream>
#include <thread>

#include "mirror.hpp"

using namespace engine;

namespace {

constexpr auto FRAME = std::chrono::microseconds(16667);
constexpr int FRAMES_A_PRINT = 6;

// Adding zero turns -0 into 0.
double tidy(double number) { return std::round(number * 100) / 100 + 0.0; }

std::ostream &operator<<(std::ostream &out, const Vector &vector) {
  return out << tidy(vector.x) << ',' << tidy(vector.y) << ',' << tidy(vector.z);
}

std::ostream &operator<<(std::ostream &out, const std::weak_ptr<Actor> &link) {
  const auto actor = link.lock();
  return out << (actor ? actor->label : "none");
}

std::ostream &operator<<(std::ostream &out, const Actor &actor) {
  out << actor.label << " location=" << actor.transform.location << " yaw=" << tidy(actor.transform.yaw)
      << " velocity=" << actor.velocity << " state=" << actor.pose.state << " previous=" << actor.pose.previous
      << " blend=" << tidy(actor.pose.blend) << " rate=" << tidy(actor.pose.play_rate) << " on=" << actor.attached_to;
  if (auto *player = dynamic_cast<const Player *>(&actor))
    out << " name=" << player->name << " local=" << player->is_local;
  if (auto *creature = dynamic_cast<const Creature *>(&actor)) out << " health=" << creature->health;
  if (auto *mount = dynamic_cast<const Mount *>(&actor)) out << " saddled=" << mount->is_saddled;
  if (auto *pet = dynamic_cast<const Pet *>(&actor)) out << " master=" << pet->master;
  return out;
}

struct Console : Level {
  bool has_begun = false;

  void add(const Actor &actor) override {
    has_begun = true;
    std::cout << "spawn " << actor << std::endl;
  }
  void remove(const Actor &actor) override { std::cout << "despawn " << actor.label << std::endl; }
  void play_once(const Actor &actor, const std::string &clip, double from_seconds) override {
    std::cout << "play " << actor.label << " clip=" << clip << " from=" << tidy(from_seconds) << std::endl;
  }
};

Mirror::Token read_token() {
  Mirror::Token token;
  if (!std::cin.read(reinterpret_cast<char *>(token.data()), TL_TOKEN_BYTES))
    throw std::runtime_error("standard input must hold a token's bytes: tidelock token | base64 -d");
  return token;
}

}  // namespace

int main() try {
  Console console;
  Mirror mirror(read_token(), console);
  for (int frame = 0; !console.has_begun || !mirror.actors().empty(); frame++) {
    mirror.tick();
    if (frame % FRAMES_A_PRINT == 0)
      for (const auto &entry : mirror.actors()) std::cout << "draw " << *entry.second << std::endl;
    std::this_thread::sleep_for(FRAME);
  }
} catch (const std::exception &failure) {
  std::cerr << "actors: " << failure.what() << '\n';
  return 1;
}
