/* The second game of a seed: a match under a stock policy, over named links that change and are never healed. It checks
 * progress and order, and reads the library only through its public calls, as a player would. */
#pragma once

#include "../model.h"
#include "link/simulated_link.h"

enum { VIEWERS_MAX = 2, THINGS_MAX = 128, BOOKS = 4, LIVES_MAX = 1024, INPUTS_MAX = 4096 };
/* A value of the first size is too large for a keyframe. */
enum { LARGE_BYTES = 800, FLOOD_BYTES = 200 };

/* Each kind of traffic has at least a fifth of the link, and some of that goes on headers. */
#define SHARE 0.125
#define WALKING_SPEED 6.0
/* Each life keeps one height in the world, a multiple of this. So a position in the wrong space shows at once, however
 * late or coarse it is. */
#define HEIGHT_STEP 4.0

typedef struct stock_policy {
  const char *name;
  double reach;       /* what is this near is in view */
  double budget;      /* the least that it gives; HUGE_VAL for none */
  double packet_rate; /* likewise */
} stock_policy;

/* One entity, from its spawn to its despawn. */
typedef struct life {
  int thing;
  double height;
  bool is_heavy; /* it is not shown until its large value has come */
  bool is_over;
  int64_t health;
  unsigned strayed;               /* a bit for each viewer that may have had it out of view */
  int64_t last_owed[VIEWERS_MAX]; /* the last reliable event about it while that viewer was showing it */
} life;

/* An id, which is its index plus 1, and the entity that has it now. */
typedef struct thing {
  enum { PROP, AVATAR, CART } role; /* a cart is moved by its owner's writes */
  int life, parent;                 /* 0 and NONE for none */
  int64_t stamp;                    /* rises with each spawn, despawn and discrete change */
  int64_t mounted;                  /* its stamp as of its last change of parent */
  int64_t last_event;               /* the last reliable event about this id */
  bool is_pooled, twitches;
  double anchor[2], at[3]; /* what it moves around, in its parent's space; and where it is in the world */
} thing;

/* How long something has been owed while the link was up, and the worst that the link was meanwhile. */
typedef struct debt {
  double waited, round_trip, capacity, bytes;
} debt;

/* What one viewer has had of one id. */
typedef struct acquaintance {
  bool is_shown, is_known;              /* between a spawn and a despawn; and whether `life` is of this stay */
  int life;                             /* the latest that it has met */
  int64_t stamp, awaited;               /* the newest drawn; and the one that `debt` is for, or 0 */
  int64_t health, reliable, unreliable; /* as last read; and the last events heard about it */
  debt debt;
} acquaintance;

typedef enum traffic { STATE, LARGE, RELIABLE, UNRELIABLE, TRAFFIC_KINDS } traffic;

typedef struct path {
  dice dice;
  tl_conditions usual;
  tl_simulated_link down, up;
  bool is_polled; /* datagrams are read on ticks and frames, and not as they come */
  double changes_at, restored_at;
  double out_until;          /* a round trip after the last loss, which takes that long to repair */
  double lost_bytes;         /* on the way down, which the stream may yet have to send again */
  double least, least_until; /* the lowest bandwidth lately, and when the host must have got over it */
} path;

typedef struct given_input {
  double at, due; /* `due` is 0 if nothing is promised */
} given_input;

typedef struct viewer {
  int index, avatar, cart;
  dice dice;
  tl_client *client; /* NULL until it joins */
  tl_client_id id;
  path path;
  bool predicts, is_hasty; /* a hasty one gives more inputs than there are ticks */
  double joins_at, frame_seconds, frame_wobble, next_frame_at, framed_at;

  double inputs_owed, upset_at; /* the last time that something held inputs up */
  given_input *inputs;
  int64_t given, applied, judged, steps, late_skips;
  struct {
    double at[2], steady_since, corrected_at, eased_until;
    int64_t mounted;
    uint64_t corrections;
  } walk;

  acquaintance of[THINGS_MAX];
  debt debts[TRAFFIC_KINDS];
  uint64_t updates;
  int64_t versions[BOOKS];
  int64_t reliable, turns_sent, turns_heard; /* the last serial heard; and counts of the events sent to it alone */
  double flood_owed[2];
} viewer;

typedef struct match {
  const stock_policy *policy;
  double budget, ticked_at;
  int thing_count, viewer_count, life_count;
  thing things[THINGS_MAX];
  viewer viewers[VIEWERS_MAX];
  life *lives;
  int64_t serial, versions[BOOKS];
  bool has_floods;
  unsigned floods; /* a bit for each kind of traffic */
  double floods_change_at;
  tl_memory memory;
} match;

extern match game;

static inline tl_id id_of(int index) { return index == NONE ? 0 : (tl_id)index + 1; }
static inline tl_id book_id(int book) { return id_of(THINGS_MAX + book); }
static inline int64_t integer_of(const tl_state *s, const char *name) { return tl_state_field(s, name)->integer; }

/* policy.c */
void choose_stock_policy(void);

/* paths.c */
void open_path(viewer *v);
void close_path(viewer *v);
void change_path(viewer *v);
void send_down(void *context, const uint8_t *bytes, size_t size);
void send_up(void *context, const uint8_t *bytes, size_t size);
void deliver_down(viewer *v);
void deliver_up(viewer *v);
double round_trip(const viewer *v);
double capacity(const viewer *v); /* bytes a second that the host can be expected to send */

/* things.c */
void invent_things(void);
tl_id admit_viewer(void *context, tl_host *host, const tl_client_info *client);
void move_things(void);
void locate_things(void);
double distance_to(const viewer *v, int index);

/* traffic.c */
void open_books(void);
void send_about(int index);
void send_traffic(void);

/* viewers.c */
extern tl_walk walking;
void invent_viewer(viewer *v);
void run_frame(viewer *v);

/* check_waits.c */
void check_waits(viewer *v);
void forgive_waits(viewer *v);
void note_progress(viewer *v, traffic kind);

/* check_inputs.c */
void note_input(viewer *v);
void upset_inputs(viewer *v, double until);
void take_input(void *context, tl_host *host, const tl_client_info *client, const tl_state *input);
void check_inputs(viewer *v);

/* check_drawing.c */
void check_space(const viewer *v, const tl_state *drawn);
void check_walk(viewer *v, double dt);

/* check_order.c */
void check_told(viewer *v);
void check_shown(viewer *v, int index, const tl_state *drawn);
