// A client that predicts the yard, played by a bot that runs at the crates.
#pragma once

#include <memory>
#include <ostream>

#include "link.hpp"
#include "rules.hpp"

class Player {
 public:
  Player(tl_host *host, const char *name, unsigned seed);
  ~Player();
  Player(const Player &) = delete;
  Player &operator=(const Player &) = delete;

  void deliver_to_host();
  void frame(bool is_pushing);
  void report(std::ostream &out);

 private:
  tl_host *host_;
  const char *name_;
  tl_client_id id_ = 0;
  Link up_, down_;
  Physics physics_;
  std::unique_ptr<tl_client, decltype(&tl_client_destroy)> client_{nullptr, tl_client_destroy};
  int frames_ = 0;
  b2Vec2 toward_ = b2Vec2_zero;
  std::vector<float> overlaps_;  // on each frame that drew it at a crate

  std::vector<b2Transform> drawn_crates();
  double distance_from_host();
};
