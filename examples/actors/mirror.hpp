// Keeps one actor for each entity that the client draws. This is the part to carry into a real engine.
#pragma once

#include <tidelock/client.h>
#include <tidelock/token.h>

#include <array>
#include <map>

#include "engine.hpp"

class Mirror {
 public:
  using Token = std::array<uint8_t, TL_TOKEN_BYTES>;
  using Actors = std::map<tl_id, std::shared_ptr<engine::Actor>>;

  // These two throw std::runtime_error with the cause: a bad token, or a lost connection.
  Mirror(const Token &token, engine::Level &level);
  void tick();  // once a frame, before the engine animates and draws

  const Actors &actors() const { return actors_; }

 private:
  void take(const tl_event &event);
  void update(tl_id id, engine::Actor &actor);
  std::shared_ptr<engine::Actor> find(tl_id id) const;

  std::unique_ptr<tl_client, decltype(&tl_client_destroy)> client_{nullptr, tl_client_destroy};
  engine::Level &level_;
  Actors actors_;
};
