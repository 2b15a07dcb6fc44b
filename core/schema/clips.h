/* The clip library: the names of each animation layer's states, and how each plays. A host sends it to its clients. */
#pragma once

#include <math.h>

#include "schema/base_states.h"
#include "schema/cue.h"

enum { TL_CLIP_SETS_MAX = 32 };

#define TL_DEFAULT_BLEND 0.2
#define TL_DEFAULT_FPS 30

typedef struct tl_clip {
  char name[TL_NAME_MAX + 1];
  double length, speed; /* 0 where it has none */
  double blend, fps;
  bool loop;
  bool hold; /* only a host that predicts sends this member and the next */
  int priority;
  uint32_t
      format_ids[2]; /* on a host: its id + 1 in animation packets, then in quantized ones; 0 to look up its name */
} tl_clip;

typedef struct tl_clip_set {
  const char *names[TL_STATES_MAX]; /* NULL where there is no such state */
  tl_clip clips[TL_STATES_MAX];
} tl_clip_set;

/* The states of one layer of one kind. An id XOR its `to_number` is its number in cues, and `to_id` leads back. */
typedef struct tl_layer_states {
  uint64_t used[TL_STATES_MAX / 64]; /* on a host: the numbers that states have had under earlier policies */
  uint8_t to_number[TL_STATES_MAX], to_id[TL_STATES_MAX];
  uint8_t set; /* an index into `sets` + 1, or 0 for the stock states */
} tl_layer_states;

typedef struct tl_clip_library {
  tl_clip_set *sets[TL_CLIP_SETS_MAX];
  uint32_t set_count;
  tl_layer_states *layers; /* from each kind's `first_animation`; NULL on a client that has been sent none */
  tl_mapping *mappings;    /* likewise, on the client of a host that predicts */
  uint32_t mapping_count;
} tl_clip_library;

/* Gives every layer the stock states. False when out of memory. */
bool tl_clip_library_init(tl_memory *memory, tl_clip_library *library, const tl_schema *schema);

/* NULL when out of memory, or if there are already TL_CLIP_SETS_MAX. */
tl_clip_set *tl_clip_library_add_set(tl_memory *memory, tl_clip_library *library);
void tl_clip_set_put(tl_clip_set *set, uint8_t state, const tl_clip *clip);
void tl_clip_library_destroy(tl_clip_library *library);

/* These take a state's id. For one that is not known the first gives NULL, and the second idle. */
const tl_clip *tl_find_clip(const tl_clip_library *library, const tl_kind *kind, unsigned layer, uint8_t state);
const tl_clip *tl_clip_of(const tl_clip_library *library, const tl_kind *kind, unsigned layer, uint8_t state);

/* From a state's id to its number in cues, and back. */
static inline uint8_t tl_state_number(const tl_clip_library *library, const tl_kind *kind, unsigned layer, uint8_t id) {
  return library->layers ? id ^ library->layers[kind->first_animation + layer].to_number[id] : id;
}
static inline uint8_t tl_numbered_state(const tl_clip_library *library, const tl_kind *kind, unsigned layer,
                                        uint8_t number) {
  return library->layers ? number ^ library->layers[kind->first_animation + layer].to_id[number] : number;
}

/* Whether any state's number is not its id. */
bool tl_layer_is_renumbered(const tl_layer_states *states);

/* Time wraps or stops at the clip's length, if it has one. */
static inline double tl_clip_time(const tl_clip *clip, double time) {
  return clip->length > 0 ? clip->loop ? fmod(time, clip->length) : fmin(time, clip->length) : time;
}

/* Whether a one-shot at that speed ends by itself. */
static inline bool tl_clip_ends(const tl_clip *clip, uint16_t speed) {
  return !clip->hold && clip->length > 0 && speed;
}

/* The ticks after which a one-shot that has this long to go gives way. */
static inline int64_t tl_shot_ticks(double seconds, uint16_t speed, double tick_rate) {
  return tl_max(1, llround(seconds * ((double)TL_USUAL_SPEED / speed) * tick_rate));
}

/* The clip's id in animation packets, or in quantized ones. A state that the format lacks is idle. */
uint32_t tl_clip_format_id(const tl_clip *clip, bool is_quantized);

/* -1 if there is none of that name. */
int tl_state_named(const tl_clip_library *library, const tl_kind *kind, unsigned layer, const char *name);

/* Makes the schema's animation fields use these states' names and numbers. The schema borrows them. */
void tl_clip_library_name_fields(const tl_clip_library *library, tl_schema *schema);
