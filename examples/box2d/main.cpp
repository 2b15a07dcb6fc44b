// Two players push crates on Box2D, over mobile links, in real time. It prints how deep each was drawn in a crate.
//   build/examples/box2d examples/box2d/policy.lua [SECONDS] [SEED]
#include <iomanip>
#include <iostream>
#include <string>
#include <thread>

#include "player.hpp"

namespace {

constexpr int TICK_RATE = 60;
constexpr int RESTING_TICKS = 2 * TICK_RATE;

tl_id put(tl_host *host, const char *kind, double x, double y) {
  const tl_field_value position{"position", tl_vec2(x, y)};
  tl_id id = 0;
  tl_host_spawn(host, kind, &position, 1, &id, nullptr);
  return id;
}

tl_id join(void *, tl_host *host, const tl_client_info *client) {
  return client->identity == std::string("ada") ? put(host, "player", -4, -0.7) : put(host, "player", 4, 0.8);
}

using Host = std::unique_ptr<tl_host, decltype(&tl_host_destroy)>;
using Schema = std::unique_ptr<tl_schema, decltype(&tl_schema_destroy)>;

Host open_yard(const char *policy, Physics &physics) {
  const Schema kinds(make_kinds(), tl_schema_destroy), inputs(make_inputs(), tl_schema_destroy);
  tl_host_options options{};
  options.size = sizeof options;
  options.schema = kinds.get(), options.inputs = inputs.get();
  options.policy = policy;
  options.tick_rate = TICK_RATE;
  options.step = steer;
  options.join = join;
  tl_host *created;
  check(tl_host_create(&options, &created, &error));
  Host host(created, tl_host_destroy);
  const tl_simulation hooks = physics.hooks();
  check(tl_host_set_simulation(created, &hooks, &error));
  for (const double x : {-1.5, 0.0, 1.5})
    for (const double y : {-0.6, 0.6}) put(created, "crate", x, y);
  return host;
}

}  // namespace

int main(int count, char **arguments) try {
  if (count < 2 || count > 4) throw std::runtime_error("usage: box2d POLICY [SECONDS] [SEED]");
  const int pushing_ticks = TICK_RATE * (count > 2 ? std::stoi(arguments[2]) : 10);
  const auto seed = static_cast<unsigned>(count > 3 ? std::stoul(arguments[3]) : 1);
  Physics physics;
  const Host host = open_yard(arguments[1], physics);
  Player players[] = {{host.get(), "ada", 2 * seed}, {host.get(), "grace", 2 * seed + 1}};

  auto next_tick = std::chrono::steady_clock::now();
  for (int tick = 0; tick < pushing_ticks + RESTING_TICKS; tick++) {
    for (Player &player : players) player.deliver_to_host();
    tl_host_tick(host.get());
    for (Player &player : players) player.frame(tick < pushing_ticks);
    std::this_thread::sleep_until(next_tick += std::chrono::nanoseconds(1000000000 / TICK_RATE));
  }
  std::cout << std::fixed << std::setprecision(1);
  for (Player &player : players) player.report(std::cout);
} catch (const std::exception &failure) {
  std::cerr << "box2d: " << failure.what() << '\n';
  return 1;
}
