/* The faults that can be planted: one for each thing that a check must notice. */
#pragma once

// clang-format off
#define FAULTS(X)                                                                                           \
  X(lost_write) X(wrong_value) X(wrong_motion) X(no_hiding) X(wide_audience) X(stale_ref) X(doubled_event)  \
  X(dropped_event) X(doubled_one_shot) X(dropped_one_shot) X(doubled_upstream) X(overspending) X(hoarding)  \
  X(leak) X(no_settling) X(telling_timing) X(no_authentication) X(wrong_checksum) X(crash)                  \
  X(no_resuming) X(respawning)                                                                              \
  /* These are for a match. */                                                                              \
  X(frozen_state) X(forgotten_entity) X(starved_large) X(starved_reliable) X(starved_unreliable)            \
  X(lagging_input) X(skipped_input) X(doubled_step) X(missing_parent) X(stepping_avatar) X(sudden_correction) \
  X(missing_despawn) X(early_despawn) X(stale_health)                                                       \
  /* And these for a skirmish. */                                                                           \
  X(silent_withdrawal) X(wrong_ids) X(lingering_spawn) X(echoed_effect) X(swallowed_effect) X(lost_correction) \
  X(slow_clock) X(missing_step) X(surplus_step) X(leaked_prediction)
// clang-format on
#define AS_ENUM(name) FAULT_##name,

typedef enum fault { FAULTS(AS_ENUM) NO_FAULT } fault;
extern fault planted;
