/* How the game reads in each dialect. */
#include "game.h"
#include "tidelock/dialects.h"

#define PLAYER(format_field, field) \
  { TL_MAPPED_KIND, "player", format_field, field }
#define CHESTS(format_field, field) \
  { TL_MAPPED_KIND, "chest", format_field, field }
#define INPUT(name, format_field, field) \
  { TL_MAPPED_INPUT, name, format_field, field }

static const tl_mapped_field component[] = {
    PLAYER("position", "position"),     PLAYER("velocity", "velocity"),
    PLAYER("health.current", "health"), PLAYER("stats.attack", "mana"),
    PLAYER("level.xp", "team"),         PLAYER("data.name", "name"),
    INPUT("move", "input.dx", "x"),     INPUT("move", "input.dy", "y"),
    INPUT("use", "data", "word"),       {TL_MAPPED_EVENT, "boom", "position", "at"}};
static const tl_mapped_field actor[] = {PLAYER("position", "position"),
                                        PLAYER("rotation", "yaw"),
                                        PLAYER("name", "name"),
                                        PLAYER("layer", "team"),
                                        PLAYER("properties.health", "health"),
                                        PLAYER("properties.tags", "tags"),
                                        PLAYER("properties.aim", "aim"),
                                        PLAYER("properties.prices", "prices"),
                                        PLAYER("properties.pose", "pose"),
                                        CHESTS("properties.gold", "gold"),
                                        CHESTS("properties.mood", "mood"),
                                        CHESTS("properties.marks", "marks"),
                                        CHESTS("properties.note", "note"),
                                        INPUT("move", "keys.KeyD", "x"),
                                        INPUT("move", "deltaTime", "y"),
                                        INPUT("use", "actions.fire", "fire"),
                                        INPUT("use", "mouse.position", "at")};
static const tl_mapped_field quantized[] = {PLAYER("position", "position"), PLAYER("velocity", "velocity"),
                                            PLAYER("yaw", "yaw"), PLAYER("animation", "pose"),
                                            PLAYER("flags.falling", "hidden")};
static const tl_mapped_field animation[] = {PLAYER("state", "pose")};

const tl_dialect_options *game_dialect(unsigned dialect) {
  static const tl_dialect_options all[] = {
      {sizeof *all, TL_DIALECT_COMPONENT, component, .field_count = TL_COUNT(component)},
      {sizeof *all, TL_DIALECT_ACTOR, actor, .field_count = TL_COUNT(actor)},
      {sizeof *all, TL_DIALECT_QUANTIZED, quantized, .field_count = TL_COUNT(quantized)},
      {sizeof *all, TL_DIALECT_ANIMATION, animation, .field_count = TL_COUNT(animation)}};
  return &all[dialect % TL_COUNT(all)];
}
