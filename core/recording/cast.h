/* The entities of a recording at one tick, and the records that change them. */
#pragma once

#include "base/map.h"
#include "recording/coding.h"

#define TL_RECORDED_TICKS_MAX ((uint64_t)1 << 48)

/* What a record has to say. */
enum {
  TL_NEWS_SPAWN = 1,
  TL_NEWS_DESPAWN = 2,
  TL_NEWS_JUMP = 4,
  TL_NEWS_LINKS = 8, /* owner, parent and layer */
  TL_NEWS_POSE = 16,
  TL_NEWS_CHOSEN_ID = 32,
  TL_NEWS_ALL = 63
};

/* The file's unit for an entity's smooth numbers. */
enum { TL_RECORDED_PARTS = 256 };
_Static_assert((int)TL_RECORDED_PARTS == (int)TL_FINE, "lanes go to and from a recording unscaled");

/* The rest of an animation, whose state's number is the field. Names carry it over to another policy. */
typedef struct tl_pose {
  int64_t began; /* a tick of the recording; it may be before the first */
  int64_t lasts; /* ticks from then until a one-shot gives way to the base state, or 0 */
  bool is_announced;
  char state[TL_NAME_MAX + 1], base[TL_NAME_MAX + 1];
} tl_pose;

typedef struct tl_figure {
  tl_id id, parent;
  tl_client_id owner;
  const tl_kind *kind; /* NULL in a free place */
  tl_lane *lanes;
  tl_pose *pose; /* if the kind has an animation */
  uint32_t layer;
  unsigned news; /* on this tick */
} tl_figure;

typedef struct tl_cast {
  tl_memory memory;
  TL_ARRAY(tl_figure) figures;
  tl_map place_of;          /* a salted id to its place + 1 */
  uint64_t salt;            /* keeps a file's author from choosing ids that collide */
  tl_words changed, gone;   /* ids, by the last records read */
  uint64_t spawns;          /* so far */
  tl_client_id last_client; /* the highest owner so far */
} tl_cast;

/* Gives a zeroed figure its kind and room for its lanes. */
bool tl_figure_init(tl_memory *memory, tl_figure *figure, const tl_kind *kind, bool has_pose);
void tl_figure_destroy(tl_figure *figure);

/* `before` is NULL in a spawn. `last_id` is that of the block's previous record. */
void tl_out_figure(tl_out *out, const tl_figure *figure, uint64_t fields, const tl_lane *before, int64_t tick,
                   tl_id *last_id);

/* Which tick a full state follows, so that a reader can go on from it after damage. The two numbers are the ids of
 * entities that spawn and despawn at once, which any reader of version 1 takes for nothing. */
typedef struct tl_stamp {
  uint64_t tick, policy_version;
} tl_stamp;

void tl_out_stamp(tl_out *out, const tl_kind *kind, tl_stamp stamp, tl_id *last_id);
tl_stamp tl_cast_stamp(const tl_cast *cast); /* of the full state just read; zeroes if it has none */

tl_figure *tl_cast_find(const tl_cast *cast, tl_id id);
bool tl_cast_read(tl_cast *cast, const tl_schema *schema, int64_t tick, tl_in records);
bool tl_casts_agree(const tl_cast *a, const tl_cast *b); /* in all but their poses */
void tl_cast_clear(tl_cast *cast);                       /* which also frees all that it holds */
