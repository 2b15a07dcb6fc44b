/* A seeded game on a real host and real clients, beside a naive model of what each client may and must hold. */
#pragma once

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "tidelock/tidelock.h"

enum { KINDS_MAX = 4, FIELDS_MAX = 20, PLACES_MAX = 720, GHOSTS = 4, PLAYERS_MAX = 32, TICKS_MAX = 8192 };
enum { SENT_EVENTS_MAX = 2048, PLAYS_MAX = 62, NONE = -1 };

/* The team of the entities whose private fields the first player never sees, and the cloak that hides from all. */
enum { FOREIGN_TEAM = 2, FULL_CLOAK = 2 };

typedef uint64_t dice;
static inline uint64_t roll(dice *d) { return tl_mix(*d += 0x9E3779B97F4A7C15U); }
static inline int below(dice *d, int count) { return (int)(roll(d) % (uint64_t)count); }
static inline double between(dice *d, double low, double high) {
  return low + (high - low) * (double)(roll(d) >> 11) * 0x1p-53;
}
static inline bool chance(dice *d, double share) { return between(d, 0, 1) < share; }
#define ONE_OF(d, ...) ((const double[]){__VA_ARGS__})[below(d, sizeof(double[]){__VA_ARGS__} / sizeof(double))]

typedef struct field {
  char name[24];
  tl_field_options options;
  tl_type scalar; /* of the value, or of its elements */
  unsigned width;
  double tolerance; /* the largest that any policy has given it */
} field;

typedef struct kind {
  char name[8];
  field fields[FIELDS_MAX];
  int field_count, position, facing, team, cloak, animation; /* the last five are indexes, or NONE */
} kind;

typedef struct policy {
  double radius, box[2], margin; /* with neither of the first two, all is in view */
  int always, keep;              /* kinds, or NONE */
  bool freezes;                  /* what it keeps */
  bool cloaks, exempts_admins;
  double budget, packet_rate;
} policy;

/* An entity as the game wrote it, unrounded. */
typedef struct state {
  uint32_t life; /* tells apart the entities that have had one id; 0 if there is none */
  int kind, parent;
  uint32_t layer;
  tl_client_id owner;
  tl_value values[FIELDS_MAX];
} state;

enum { MAY_SEE = 1, AS_OWNER = 2, AS_TEAM = 4 };

typedef struct moment {
  const state *state; /* NULL if there is no entity */
  const state *last;  /* of the one that despawned on this tick, as it did; or NULL */
  uint8_t sight[PLAYERS_MAX];
  uint32_t may_freeze; /* a bit for each player that may have had it frozen on this tick */
} moment;

typedef struct motion {
  enum { RESTS, GLIDES, TWITCHES } manner;
  double velocity[4];
} motion;

typedef struct play {
  int tick, name;
  uint32_t life;
  tl_client_id owner; /* at the call, which the end of the tick may not show */
} play;

/* An id, and the entity that has it now. */
typedef struct place {
  tl_id id;
  state now, last; /* the second is of a despawn on this tick */
  bool has_changed, is_foreign, is_ghost;
  int born, base, shot, shot_ends, play_count;
  int turns[2]; /* public plays and secret ones */
  double at[3];
  motion motions[FIELDS_MAX];
  play plays[PLAYS_MAX];
} place;

/* What one player has had of one place. */
typedef struct bond {
  int reached;               /* the last tick on which it was near enough to be held */
  int due_since, told_since; /* from when it has had to be held, and its animation told; 0 if it need not be */
  bool is_in_view;           /* itself, and not only through a child */
  bool may_be_kept;          /* frozen, in this life */
  uint64_t cursors;          /* bit n: the one-shots heard may be those of the first n plays */
} bond;

typedef struct sent_event {
  int tick, to, about; /* a player and a place, or NONE */
  uint32_t life;       /* of that place */
  bool is_reliable;
  uint32_t heard_by;
  tl_value text;
} sent_event;

typedef struct stored_viewpoint {
  bool is_open;
  double at[3];
  uint32_t layer;
} stored_viewpoint;

typedef struct player {
  int index;
  dice dice;
  tl_client *client; /* NULL once it has gone */
  tl_client_id id;   /* 0 while the host has no place for it */
  bool is_admin, is_calm, is_spectator;
  bool has_run_ahead; /* of a stalled host, by the second that makes its inputs invalid */
  int avatar;
  stored_viewpoint viewpoints[2]; /* the avatar's, and a fixed one */
  double clock_start, clock_rate, timeout, stalled_until, drawn_time;
  int connected_tick;  /* since when it has been on this connection and those that resumed it; or 0 */
  bool may_start_over; /* the host has given up or restarted its place at some time */
  uint64_t reconnections, resumptions;
  int next_event;
  int64_t sent, forgiven, heard; /* serials of its own events; through the second, they may have been lost */
  int64_t inputs_sent, inputs_heard;
  bond *bonds;
  uint64_t peer; /* the netcode id of its connection, and since when */
  int peer_tick;
  uint32_t *bytes, *datagrams; /* sent to it, by tick */
  uint64_t *digests;           /* of that plaintext */
} player;

typedef struct settings {
  uint32_t threads; /* or 0 for the seed's choice */
  bool is_crowd, is_verbose;
  bool turns; /* parents have a field that orients */
  const char *only_game, *fault, *only_check, *policy_path;
} settings;

typedef struct totals {
  uint64_t ticks, states, events, one_shots, reconnections, resumptions, relaunches, reloads, kept, damaged, compared,
      peak_bytes;
  uint64_t frames, changes, floods, mounts, inputs, strides, deaths; /* of matches */
  uint64_t foreseen, withdrawn, steps, turns, corrections;           /* of skirmishes */
} totals;

typedef struct world {
  uint64_t seed;
  dice dice, secret; /* the two worlds of a seed differ only in the second */
  bool is_duel;      /* only the first player's link is bad, and the other players know secrets */
  bool is_bounded;   /* no one ever sees far */
  bool has_cloaks;   /* in every policy */
  bool is_healing, has_failed;
  double tick_rate, now;
  int tick, reloaded;
  tl_host *host;
  uint8_t key[TL_KEY_BYTES];
  kind kinds[KINDS_MAX];
  policy policy, old_policy;
  int kind_count, place_count, player_count, sent_event_count;
  uint32_t life_count;
  place *places; /* the last GHOSTS are for entities that no one may see */
  player players[PLAYERS_MAX];
  sent_event *sent_events;
  moment **history; /* by tick, then by place */
} world;

/* Wrapped functions have no context, so these are global. */
extern world the;
extern settings asked;
extern totals counted;

static inline int public_places(void) { return the.place_count - GHOSTS; }
static inline const kind *kind_of(const state *s) { return &the.kinds[s->kind]; }
static inline bool is_smooth(tl_type type) { return type >= TL_FLOAT && type <= TL_POSITION; }
static inline bool is_collection(tl_type type) { return type == TL_LIST || type == TL_MAP; }
static inline bool is_in_audience(const field *f, unsigned sight) {
  tl_audience to = f->options.to;
  return sight & MAY_SEE &&
         (to == TL_TO_ALL || (to == TL_TO_OWNER && sight & AS_OWNER) || (to == TL_TO_TEAM && sight & AS_TEAM));
}

/* report.c. Only a seed's first failure is told. */
__attribute__((format(printf, 2, 3))) void fail(const char *check, const char *format, ...);
__attribute__((format(printf, 1, 2))) void trace(const char *format, ...);
void take_log(void *context, tl_log_level level, const char *line);
void prepare_replay(const char *program, int count, char **arguments);
extern tl_error last_error;
#define MUST(call) ((call) == TL_OK || (fail("call", "%s: %s", #call, last_error.message), false))

/* memory.c. What `take` gives is zeroed, and lasts until `rewind_arena`. */
void *take(size_t size);
void rewind_arena(void);
int64_t heap_bytes(void);

/* run.c, match/run.c and skirmish/run.c: the games of a seed */
bool run_worlds(uint64_t seed);
bool run_match(uint64_t seed);
bool run_skirmish(uint64_t seed);

/* schema.c */
tl_schema *invent_schema(void);
tl_schema *message_schema(void);

/* values.c */
tl_value invent_text(dice *d, uint32_t size);
tl_value invent_value(dice *d, const field *f, const tl_value *old);
tl_value move_value(dice *d, const field *f, tl_value value, motion *m);
bool drop_refs(tl_value *value, tl_id id);

/* How a value as read is held against one as written. */
typedef struct likeness {
  double slack; /* beyond the rounding */
  bool (*judges_ref)(const struct likeness *self, tl_id read, tl_id written);
} likeness;
bool is_like(const field *f, const tl_value *read, const tl_value *written, const likeness *how);

/* policy.c */
void invent_policy(void);
void reload_policy(void);

/* game.c and writes.c */
extern const char *const one_shots[5];
int place_of(tl_id id);
int living_place(dice *d);
void spawn(dice *d, int index);
void write_fields(int index);
void play_tick(void *context, tl_host *host, double dt);

/* poses.c. An orphan is made before its parent despawns, and checked after. */
void locate(int index, double at[3]);
void orphan(int index);
void check_orphan(int index);
void check_pose(int index, const tl_state *read, const char *who);

/* players.c */
void add_player(void);
void remove_player(player *p);
void choose_avatar(player *p);
void choose_viewpoint(dice *d, player *p);
bool begin_frame(player *p, double frame_rate); /* false if it is stalled or gone */
void follow_connection(player *p, const tl_client_stats *stats);
bool may_relaunch(player *p, double frame_rate); /* returns whether it did */
void run_player(player *p);
void start_over(player *p);
player *player_named(const char *identity);
tl_id on_join(void *context, tl_host *host, const tl_client_info *client);
void on_leave(void *context, tl_host *host, const tl_client_info *client);

/* sight.c */
void record_tick(void);
bool may_keep(const player *p, const char *kind_name, const double at[3]);
bool was_due(const player *p, int index, uint32_t life, int tick, bool is_animation);

/* network.c */
void open_network(void);
void become(player *p); /* whose clock and sockets the library meets from now on; NULL for the host's */
void change_weather(player *p);
void mute(player *p, bool is_muted); /* its datagrams are lost meanwhile */
bool is_delivering_damage(void);

/* check_states.c. With `complains` false, the last only asks. */
void check_host(void);
void check_held(player *p);
bool has_converged(player *p, bool complains);

/* check_messages.c */
void send_event(dice *d, int about);
void send_upstream(player *p);
void check_events(player *p);
bool has_heard_all(const player *p, bool complains);
void on_event(void *context, tl_host *host, const tl_client_info *client, const tl_state *event);
void on_input(void *context, tl_host *host, const tl_client_info *client, const tl_state *input);

/* check_limits.c */
void check_budget(const player *p);
void check_memory(int64_t before);

/* faults.c */
bool is_fault(const char *name);
