// Stands in for an engine's objects. As in Unreal, lengths are centimetres, z is up, y is to the right of x, and yaw
// turns from x toward y, between -180 and 180 degrees.
#pragma once

#include <memory>
#include <string>

namespace engine {

struct Vector {
  double x = 0, y = 0, z = 0;
};

struct Transform {
  Vector location;
  double yaw = 0;
};

// What an animation graph reads.
struct Pose {
  std::string state, previous;
  double blend = 1;  // the weight of `state`
  double play_rate = 1;
};

struct Actor {
  virtual ~Actor() = default;

  std::string label;
  Transform transform;  // in the world, even when attached
  Vector velocity;      // in the world too
  Pose pose;
  std::weak_ptr<Actor> attached_to;
};

struct Player : Actor {
  std::string name;
  bool is_local = false;
};

struct Creature : Actor {
  int health = 0;
};

struct Mount : Actor {
  bool is_saddled = false;
};

struct Pet : Actor {
  std::weak_ptr<Actor> master;
};

class Level {
 public:
  virtual ~Level() = default;

  virtual void add(const Actor &actor) = 0;
  virtual void remove(const Actor &actor) = 0;
  virtual void play_once(const Actor &actor, const std::string &clip, double from_seconds) = 0;
};

}  // namespace engine
