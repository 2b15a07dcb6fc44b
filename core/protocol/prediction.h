/* What a host tells a client that predicts more than its avatar: the settings, in a message, and on each tick the list
 * of the entities to predict. Also the inputs that both ends make up in place of missing ones. */
#pragma once

#include "protocol/message_fields.h"
#include "protocol/packet.h"

typedef enum tl_missing_input { TL_MISSING_WAITS, TL_MISSING_IS_NEUTRAL, TL_MISSING_REPEATS } tl_missing_input;

enum { TL_CATCH_UP_TICKS_MAX = 1000, TL_PREDICTED_MAX = 512 };

typedef struct tl_prediction_settings {
  bool has_ticks;        /* each input is meant for a tick, and packets list what to predict */
  uint32_t steady_input; /* the kind of input that comes on every tick + 1, or 0 */
  tl_missing_input missing_input;
  uint32_t catch_up;                 /* the ticks for which an input may be late, and still count from its own tick */
  uint64_t id_secret;                /* from which the ids of this client's predicted spawns are made */
  uint64_t kinds[TL_KINDS_MAX / 64]; /* a bit for each kind that the policy may predict */
} tl_prediction_settings;

enum { TL_PREDICTION_SETTINGS_BYTES_MAX = TL_KINDS_MAX / 8 + 32 };

/* `input_types` may be NULL. */
void tl_code_prediction_settings(tl_coder c, tl_prediction_settings *settings, const tl_schema *schema,
                                 const tl_schema *input_types);

/* Whether a step is made up for each tick that lacks the steady input. */
static inline bool tl_fills_inputs(const tl_prediction_settings *settings) {
  return settings->has_ticks && settings->steady_input && settings->missing_input != TL_MISSING_WAITS;
}

/* A steady input without its refs, text and collections: what is repeated, and shown to other players. */
typedef struct tl_last_input {
  int64_t tick; /* that it was meant for */
  uint8_t size; /* 0 if there has been none */
  uint8_t bytes[TL_INPUT_BYTES_MAX];
} tl_last_input;

void tl_last_input_keep(tl_last_input *last, const tl_unpacked *input, int64_t tick);

/* The input that stands in for the one of that tick. If that is a neutral one, it replaces `last`. NULL when out of
 * memory, and for a kind whose defaults are no valid input. */
const tl_state *tl_missing_input_make(tl_memory *memory, const tl_schema *input_types,
                                      const tl_prediction_settings *settings, double tick_rate, int64_t tick,
                                      tl_last_input *last, tl_unpacked *into);

/* The head of a list of predicted entities. Both count back from the packet's tick. */
typedef struct tl_predicted_head {
  uint64_t lag;       /* to the last tick for which the client's avatar has had a steady input, real or made up */
  uint64_t final_lag; /* to the last of those that a late input can no longer replace */
} tl_predicted_head;

TL_INLINE void tl_code_predicted_head(tl_coder c, tl_predicted_head *head) {
  head->lag = tl_code_number(c, head->lag, 0, TL_LAG_MAX);
  head->final_lag = head->lag + tl_code_number(c, head->final_lag - head->lag, 0, TL_LAG_MAX);
}

/* Which keyframe holds a listed entity's state at the packet's tick. A higher number is 2 more than its age. */
enum { TL_KEYFRAME_OF_THIS_TICK, TL_KEYFRAME_DELIVERED, TL_KEYFRAME_NONE };

typedef enum tl_predicted_role { TL_PREDICTED_THING, TL_PREDICTED_AVATAR, TL_PREDICTED_PLAYER } tl_predicted_role;

typedef struct tl_predicted_entry {
  uint64_t gap; /* slots since the last entry */
  uint64_t keyframe;
  tl_predicted_role role;
  uint8_t kept;        /* a bit for each animation layer that the game has set, so that its rules leave it alone */
  tl_last_input input; /* of another player; its `tick` counts back, as `lag` does */
} tl_predicted_entry;

enum { TL_PREDICTED_ENTRY_BYTES_MAX = TL_INPUT_BYTES_MAX + 32 };

/* Entries follow the head until one is not there. A writer passes NULL for that. */
bool tl_code_predicted_entry(tl_coder c, tl_predicted_entry *entry);

/* How often a client has corrected one field of one kind, since it connected. A message holds any number. */
typedef struct tl_correction_count {
  uint16_t kind, field;
  uint32_t count;
} tl_correction_count;

enum { TL_CORRECTION_COUNTS_MAX = 64, TL_CORRECTION_COUNT_BYTES_MAX = 14 };

bool tl_code_correction_count(tl_coder c, tl_correction_count *count, const tl_schema *schema);
