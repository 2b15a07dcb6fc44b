#include "policy/keys.h"

#include "policy/rules.h"

#define NUMBER(from, to) .type = "number", .low = (from), .high = (to)
#define WHOLE(from, to) .type = "whole", .low = (from), .high = (to)
#define NOT_NEGATIVE NUMBER(0, 0)
#define POSITIVE NUMBER(1e-9, 0)
#define BOOLEAN .type = "boolean"
#define CHOICE(names) .type = "choice", .choices = (names)
#define CUSTOM .type = NULL

/* A table whose keys are the section of the same name. They are stored in the struct at offset `at`. */
#define SECTION(at) .storage = TL_STORE_SECTION, .offset = (at)

/* The member's C type decides how a value is stored. An int64_t holds seconds as nanoseconds. */
/* clang-format off */
#define IN(type, member) .offset = offsetof(type, member), .storage = _Generic(((type *)0)->member, \
    bool: TL_STORE_BOOL, uint8_t: TL_STORE_BYTE, int: TL_STORE_INT, unsigned: TL_STORE_INT, \
    double: TL_STORE_DOUBLE, int64_t: TL_STORE_NANOSECONDS)
/* clang-format on */

/* A key with no member is converted by bindings/policy/policy.c. Hints list a section's keys in this order. */
const tl_policy_key tl_policy_keys[] = {
    {"policy", "view", CUSTOM},
    {"policy", "tiers", CUSTOM},
    {"policy", "classify", CUSTOM},
    {"policy", "throttle", SECTION(offsetof(tl_rules, throttle))},
    {"policy", "animation", CUSTOM},
    {"policy", "prediction", SECTION(0)},
    {"policy", "rewind", SECTION(0)},
    {"policy", "writes", CUSTOM},
    {"policy", "refusals", SECTION(0)},
    {"policy", "conflicts", SECTION(0)},

    {"view", "radius", POSITIVE},
    {"view", "box", CUSTOM},
    {"view", "margin", NOT_NEGATIVE, IN(tl_view, margin)},
    {"view", "kinds", CUSTOM},

    {"tier", "name", CUSTOM},
    {"tier", "kind", CUSTOM},
    {"tier", "when", CUSTOM},
    {"tier", "owned", BOOLEAN, IN(tl_tier, owned), .default_value = TL_OWNED_OR_NOT},
    {"tier", "within", NOT_NEGATIVE},
    {"tier", "margin", NOT_NEGATIVE},
    {"tier", "rate", POSITIVE},
    {"tier", "tolerance", CUSTOM},
    {"tier", "immediate", CUSTOM},
    {"tier", "weight", NUMBER(0.001, 1e6), IN(tl_tier, weight)},
    {"tier", "always", BOOLEAN, IN(tl_tier, always)},
    {"tier", "keep", CUSTOM, IN(tl_tier, keep)},

    {"throttle", "budget", NUMBER(200, 1e12), IN(tl_throttle, budget)},
    {"throttle", "packet_rate", SECTION(0)},
    {"throttle", "refresh", NUMBER(0.1, 86400), IN(tl_throttle, refresh)},
    {"throttle", "delay", SECTION(0)},
    {"packet_rate", "down", NUMBER(1, 1e5), IN(tl_throttle, down_rate)},
    {"packet_rate", "up", NUMBER(1, 1e5), IN(tl_throttle, up_rate)},
    {"delay", "min", NUMBER(0, 2), IN(tl_throttle, delay_min)},
    {"delay", "max", NUMBER(0.001, 2), IN(tl_throttle, delay_max)},

    {"animation", "states", CUSTOM},
    {"animation", "rules", CUSTOM},
    {"animation", "override", BOOLEAN, IN(tl_mapping, overrides), .default_value = true},
    {"animation", "hysteresis", NUMBER(0, 0.9), IN(tl_mapping, hysteresis), .default_value = 0.1},
    {"animation", "kinds", CUSTOM},
    {"animation", "layers", CUSTOM},
    {"state", "id", WHOLE(0, TL_STATES_MAX - 1)},
    {"state", "loop", BOOLEAN, IN(tl_clip, loop)},
    {"state", "hold", BOOLEAN, IN(tl_clip, hold)},
    {"state", "length", NUMBER(0.001, 86400), IN(tl_clip, length)},
    {"state", "speed", POSITIVE, IN(tl_clip, speed)},
    {"state", "blend", NUMBER(0, 86400), IN(tl_clip, blend), .default_value = TL_DEFAULT_BLEND},
    {"state", "fps", NUMBER(0.001, 1000), IN(tl_clip, fps), .default_value = TL_DEFAULT_FPS},
    {"state", "priority", WHOLE(-1e6, 1e6), IN(tl_clip, priority)},
    {"state", "formats", SECTION(0)},
    {"formats", "animation", WHOLE(0, 9), IN(tl_clip, format_ids[0]), .default_value = -1},
    {"formats", "quantized", WHOLE(0, 65535), IN(tl_clip, format_ids[1]), .default_value = -1},
    {"rule", "state", CUSTOM, IN(tl_mapping_rule, state)},
    {"rule", "when", CUSTOM},
    {"rule", "faster_than", NOT_NEGATIVE, IN(tl_mapping_rule, faster_than), .default_value = -1},

    {"prediction", "snap", NOT_NEGATIVE, IN(tl_rules, snap_distance), .default_value = 2},
    {"prediction", "fade", NUMBER(0, 10), IN(tl_rules, fade_time), .default_value = 0.1},
    {"prediction", "kinds", CUSTOM},
    {"prediction", "input", CUSTOM},
    {"prediction", "missing_input", CHOICE("wait neutral repeat"), IN(tl_rules, prediction.missing_input)},
    {"prediction", "catch_up", NUMBER(0, 1), IN(tl_rules, prediction.catch_up), .default_value = 1},
    {"predicted", "owned", BOOLEAN, IN(tl_predicted_kind, owned), .default_value = TL_OWNED_OR_NOT},
    {"predicted", "within", NOT_NEGATIVE},
    {"predicted", "margin", NOT_NEGATIVE},
    {"rewind", "max", NUMBER(0, 5), IN(tl_rules, rewind_max), .default_value = 0.5},

    {"write", "fields", CUSTOM},
    {"write", "bounds", CUSTOM},
    {"write", "max_speed", POSITIVE, IN(tl_kind_authority, max_speed)},
    {"write", "rate", POSITIVE, IN(tl_kind_authority, rate)},
    {"write", "check", CUSTOM, IN(tl_kind_authority, has_check)},
    {"write", "shared", BOOLEAN, IN(tl_kind_authority, is_shared)},
    {"write", "spawn", CUSTOM, IN(tl_kind_authority, spawn_max)},
    {"write", "request", BOOLEAN, IN(tl_kind_authority, is_requestable)},
    {"write", "on_leave", CHOICE("return despawn"), IN(tl_kind_authority, despawns_on_leave)},
    {"refusals", "kick", NUMBER(1, 1e9), IN(tl_rules, authority.kick_after)},

    {"conflicts", "default", CUSTOM},
    {"conflicts", "window", NUMBER(0, 86400), IN(tl_rules, authority.window), .default_value = 5},
    {"conflicts", "priorities", CUSTOM},
    {"conflicts", "kinds", CUSTOM},
    {"kind_conflicts", "default", CUSTOM},
    {"kind_conflicts", "fields", CUSTOM},
    {0}};

void tl_policy_key_store(const tl_policy_key *key, void *target, double value) {
  void *member = (char *)target + key->offset;
  switch (key->storage) {
    case TL_STORE_BOOL: *(bool *)member = value != 0; break;
    case TL_STORE_BYTE: *(uint8_t *)member = (uint8_t)value; break;
    case TL_STORE_INT: *(int *)member = (int)value; break;
    case TL_STORE_DOUBLE: *(double *)member = value; break;
    case TL_STORE_NANOSECONDS: *(int64_t *)member = llround(value * 1e9); break;
    default: TL_ASSERT(key->storage == TL_STORE_NOTHING);
  }
}

void tl_policy_set_defaults(const char *section, void *target) {
  for (const tl_policy_key *key = tl_policy_keys; key->name; key++) {
    if (!key->storage || strcmp(key->section, section) != 0) continue;
    if (key->storage == TL_STORE_SECTION)
      tl_policy_set_defaults(key->name, (char *)target + key->offset);
    else
      tl_policy_key_store(key, target, key->default_value);
  }
}
