/* The third game of a seed: players who predict the world, on the first game's network. It reads the library only
 * through its public calls. The host and its clients run the same rules, which note what each of them did. */
#pragma once

#include "../model.h"

enum { FIGHTERS_MAX = 3, CRATES_MAX = 6, RAFTS = 2, THROWS_MAX = 256, SIGHTINGS_MAX = 4096 };

#define FIELDS(...) (tl_field_value[]){__VA_ARGS__}, TL_COUNT(((tl_field_value[]){__VA_ARGS__}))

/* A throw makes a bolt, which may leave a shard when it bursts. Each of the three has an event. */
typedef enum stage { THROWN, BOLT, SHARD, STAGES } stage;

/* What the host and each client did about one stage of one throw. */
typedef struct deed {
  tl_id made, foreseen;       /* the spawn's id on the host, and on its thrower */
  bool was_mistaken;          /* its thrower has predicted it with another id */
  int given_tick;             /* of a bolt: when its throw was given */
  int64_t earliest, latest;   /* of all the ticks on which anyone sent its event; 0 if no one has */
  bool is_owed[FIGHTERS_MAX]; /* the client had its entity then */
  int heard[FIGHTERS_MAX];
} deed;

/* An id that a client has been told of. */
typedef struct sighting {
  tl_id id;
  bool is_shown; /* between a spawn and a despawn */
} sighting;

typedef struct fighter {
  int index;
  dice dice;
  tl_id avatar;
  int frames_a_tick;
  double framed_at, inputs_owed, idle_until, steering[2];
  int throws;
  deed deeds[THROWS_MAX][STAGES]; /* by its throws */
  sighting sightings[SIGHTINGS_MAX];
  int sighting_count;
  int began_tick;           /* when it last started over */
  uint64_t corrections;     /* as the last calm second began */
  int64_t unfilled;         /* the host's tick less the avatar's steps, as the host began to make up inputs */
  bool is_filled, was_even; /* the second: it has owed no step on some tick of the last calm second */
} fighter;

typedef struct skirmish {
  int fighter_count, crate_count;
  fighter *fighters;
  tl_id crates[CRATES_MAX], rafts[RAFTS];
  bool has_view;    /* the policies limit it */
  bool fills;       /* the policy has the host make up missing inputs */
  bool is_settled;  /* the links have been calm, and the players at rest, for long enough */
  int64_t unturned; /* the host's tick less a raft's count of turns */
} skirmish;

extern skirmish fight;

static inline player *player_of(const fighter *f) { return &the.players[f->index]; }
static inline int64_t count_in(const tl_state *s, const char *name) { return tl_state_field(s, name)->integer; }

/* A bolt or an event names its deed. */
static inline deed *deed_of(const tl_state *s) {
  return &fight.fighters[count_in(s, "maker")].deeds[count_in(s, "throw")][count_in(s, "stage")];
}

/* rules.c. A context is a fighter, or NULL on the host. */
void declare_rules(tl_schema **kinds, tl_schema **inputs, tl_schema **events);
tl_step step_walker;
tl_simulation simulation_for(fighter *f, tl_simulate kinds[3]);

/* policy.c */
void invent_prediction(void);

/* referee.c */
void set_the_field(void);
tl_id admit_fighter(void *context, tl_host *host, const tl_client_info *client);
void interfere(void *context, tl_host *host, double dt);

/* fighters.c */
void add_fighter(void);
void run_fighter(fighter *f);

/* check_spawns.c */
void note_spawn(fighter *f, deed *d, tl_id id);
void hear_of_life(fighter *f, const tl_event *event);
void check_drawn(fighter *f);

/* check_effects.c */
typedef struct unheard {
  const deed *deed; /* NULL if there is none */
  int maker, throw;
  stage when;
} unheard;
unheard unheard_by(const fighter *f); /* the first event that it is owed */
void note_sending(const fighter *f, deed *d, tl_id about, int64_t tick);
void hear_effect(fighter *f, const tl_event *event);
void forgive_effects(fighter *f);
void check_all_heard(const fighter *f);

/* check_steps.c */
void check_steps(fighter *f);
void check_even(const fighter *f);

/* check_calm.c */
void check_raft(const fighter *f, const tl_state *raft);
bool has_caught_up(const fighter *f);
void check_agreement(fighter *f);
