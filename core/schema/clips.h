/* The clip library: the names of each kind's animation states, and how each plays. A host sends it to its clients. */
#pragma once

#include "schema/schema.h"

enum { TL_CLIP_SETS_MAX = 32 };

#define TL_DEFAULT_BLEND 0.2
#define TL_DEFAULT_FPS 30

typedef struct tl_clip {
  char name[TL_NAME_MAX + 1];
  double length, speed; /* 0 where it has none */
  double blend, fps;
  bool loop;
  bool hold; /* clients are not sent this member or the later ones */
  int priority;
  uint32_t format_ids[2]; /* its id + 1 in animation packets, then in quantized ones; 0 to look up its name */
} tl_clip;

typedef struct tl_clip_set {
  const char *names[TL_STATES_MAX]; /* NULL where there is no such state */
  tl_clip clips[TL_STATES_MAX];
} tl_clip_set;

typedef struct tl_clip_library {
  tl_clip_set *sets[TL_CLIP_SETS_MAX];
  uint32_t set_count;
  uint8_t set_of[TL_KINDS_MAX]; /* by kind: an index into `sets` + 1, or 0 for the stock states */
} tl_clip_library;

/* NULL when out of memory, or if there are already TL_CLIP_SETS_MAX. */
tl_clip_set *tl_clip_library_add_set(tl_memory *memory, tl_clip_library *library);
void tl_clip_set_put(tl_clip_set *set, uint8_t state, const tl_clip *clip);
void tl_clip_library_destroy(tl_clip_library *library);

/* A state that is not known plays as idle. */
const tl_clip *tl_clip_of(const tl_clip_library *library, const tl_kind *kind, uint8_t state);

/* The clip's id in animation packets, or in quantized ones. A state that the format lacks is idle. */
uint32_t tl_clip_format_id(const tl_clip *clip, bool is_quantized);

/* -1 if there is none of that name. */
int tl_state_named(const tl_clip_library *library, const tl_kind *kind, const char *name);

/* Makes the schema's animation fields use these state names. The schema borrows them. */
void tl_clip_library_name_fields(const tl_clip_library *library, tl_schema *schema);
