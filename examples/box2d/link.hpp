// One direction of a mobile link: 50 ms give or take 25, and 3% of the time lost in outages of about 0.12 s.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <random>
#include <vector>

class Link {
 public:
  explicit Link(unsigned seed) : random_(seed), outage_ends_(now()), outage_begins_(now()) {}

  static void send(void *link, const uint8_t *bytes, size_t size) { static_cast<Link *>(link)->carry(bytes, size); }

  // Calls `take` with each packet that has arrived.
  template <typename Take>
  void deliver(Take take) {
    for (; !flying_.empty() && flying_.begin()->first <= now(); flying_.erase(flying_.begin()))
      take(flying_.begin()->second.data(), flying_.begin()->second.size());
  }

 private:
  static constexpr double LATENCY = 0.05, JITTER = 0.025, LOSS = 0.03, OUTAGE = 0.12;

  std::mt19937 random_;
  double outage_ends_, outage_begins_;
  std::multimap<double, std::vector<uint8_t>> flying_;  // by the time of arrival

  static double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  }
  double about(double seconds) { return std::exponential_distribution<>(1 / seconds)(random_); }

  void carry(const uint8_t *bytes, size_t size) {
    while (now() >= outage_ends_) {
      outage_begins_ = outage_ends_ + about(OUTAGE * (1 - LOSS) / LOSS);
      outage_ends_ = outage_begins_ + about(OUTAGE);
    }
    const double delay = LATENCY + std::uniform_real_distribution<>(-JITTER, JITTER)(random_);
    if (now() < outage_begins_) flying_.emplace(now() + delay, std::vector<uint8_t>(bytes, bytes + size));
  }
};
