/* Statuses, ids and values: what every other header shares.
 * Times are seconds, angles degrees, distances the game's own unit; z is up.
 *
 * A struct that begins with `size` may gain members in later releases: zero the struct, and set `size` to its sizeof.
 * A struct that the library returns by pointer, one at a time, may gain members too. No other struct ever changes, and
 * an enum only gains values.
 *
 * One thread at a time may call on a host, client, peer or other object, and its callbacks run on that thread.
 * Different objects may be on different threads, unless they share a libuv loop. A call that takes no object, or only a
 * state, may come from any thread. Other threads reach a running host, client or peer through mailbox.h. */
#ifndef TIDELOCK_TYPES_H
#define TIDELOCK_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TL_VERSION "1.0.0"

#ifdef __cplusplus
#define TL_API extern "C" __attribute__((visibility("default")))
#else
#define TL_API __attribute__((visibility("default")))
#endif

/* The TL_VERSION of the library that is running, which may be newer than these headers. */
TL_API const char *tl_version(void);

/* A call that does not return TL_OK has changed nothing, unless its comment says so. */
typedef enum tl_status {
  TL_OK = 0,
  TL_INVALID,   /* a wrong argument: correct the call */
  TL_NOT_FOUND, /* no such entity or client, or no longer */
  TL_LIMIT,     /* past a documented limit */
  TL_NO_MEMORY,
  TL_FULL,       /* a queue has no room: try again later */
  TL_BAD_POLICY, /* the message has file, line and cause */
  TL_IO          /* the operating system refused */
} tl_status;

/* The last argument of a call that can fail. It may be NULL, and is written only on failure. */
typedef struct tl_error {
  tl_status status;
  char message[2048];
} tl_error;

typedef uint64_t tl_id;        /* an entity; 0 is none */
typedef uint64_t tl_client_id; /* a connected client; 0 is the host */

typedef enum tl_transport { TL_UDP, TL_TCP, TL_WEBSOCKET } tl_transport;

/* The size limit of a packet on the embedder's own transport (see attach.h), in both directions. */
#define TL_PACKET_BYTES_MAX 1200

struct uv_loop_s;

/* Where a host, client or peer gets its memory, including its policy's. Several of its threads may call the functions
 * at once. The struct is not copied, so it must outlast the object. If the object is on the caller's loop, the struct
 * must also outlast the turn of the loop that finishes closing it. */
typedef struct tl_allocator {
  void *(*allocate)(void *context, size_t size); /* may return NULL; any alignment will do */
  void (*release)(void *context, void *block);
  void *context;
} tl_allocator;

typedef enum tl_value_type {
  TL_VALUE_NIL,
  TL_VALUE_BOOL,   /* integer is 0 or 1 */
  TL_VALUE_INT,    /* integer; also a ref */
  TL_VALUE_NUMBER, /* as.number */
  TL_VALUE_VECTOR, /* count of as.vector; a quaternion is x, y, z, w */
  TL_VALUE_BYTES,  /* count of as.bytes, not terminated */
  TL_VALUE_LIST,   /* count of as.items */
  TL_VALUE_MAP     /* count pairs in as.items: key, value, key, value */
} tl_value_type;

/* A field's value. An enum or animation is read as its name, and named flags as a map of those that are set; both also
 * have their number in `integer`. Either form may be written. For bytes, a list or a map, set `type`, `count` and `as`
 * yourself. */
typedef struct tl_value {
  tl_value_type type;
  uint32_t count;
  int64_t integer;
  union {
    double number;
    double vector[4];
    const char *bytes;
    const struct tl_value *items;
  } as;
} tl_value;

typedef struct tl_field_value {
  const char *name;
  tl_value value;
} tl_field_value;

/* What one animation layer plays. */
typedef struct tl_animation {
  const char *field; /* the name of the layer's field */
  const char *state, *previous;
  double time;    /* within the clip; it wraps or stops at the state's length, if there is one */
  double blend;   /* the weight of `state` against `previous`, 0 to 1 */
  double rate;    /* the playback rate that suits the entity's drawn speed, times `speed` */
  uint32_t frame; /* at `time`, from 0 */
  bool loop;
  double speed;                    /* at which `time` runs; 0 while it is paused */
  const struct tl_animation *next; /* the sample's next layer, or NULL */
} tl_animation;

/* A kind or a field that has been looked up: see handles.h. Equal handles have equal bits, and zero is no handle. */
typedef struct tl_kind_handle {
  uint64_t bits;
} tl_kind_handle;

typedef struct tl_field_handle {
  uint64_t bits;
} tl_field_handle;

#define TL_STATES_KEPT 4

typedef struct tl_step_world tl_step_world; /* what a step may read and change: see simulation.h */

/* An entity's state, as the library returns it. A host or client keeps the last TL_STATES_KEPT that it returned, for as
 * long as you only get, sample, list entities, find handles or read statistics. Any other call on it ends them all. */
typedef struct tl_state {
  tl_id id, parent;
  tl_client_id owner;
  const char *kind;
  const tl_field_value *fields; /* those that the reader may see */
  uint32_t field_count;
  uint32_t layer;                /* set only on the host */
  uint32_t dimensions;           /* 2 or 3; 0 with no position, or under a parent whose position is private */
  double world_position[3];      /* the position, as its parents move and turn it */
  double velocity[3];            /* of a sample: units a second, relative to the parent */
  const tl_animation *animation; /* of a sample: the main layer, if the reader may see one */
  tl_kind_handle kind_handle;
  /* For the library's own use. */
  uint64_t field_mask;
  const tl_allocator *allocator;

  double world_rotation[4];       /* a quaternion, from the `orients` fields of the entity and its parents */
  bool has_rotation;              /* one of them has such a field; if not, `world_rotation` is no turn */
  tl_step_world *world;           /* in the state that a step is given, until the step returns; otherwise NULL */
  const tl_animation *animations; /* of a sample: the first layer that the reader may see, which leads to the rest */
} tl_state;

#define TL_CHANGES_MAX 64

/* Moves an avatar by one input, for client-side prediction. It writes up to TL_CHANGES_MAX fields to `changes`, and
 * returns how many. A host and its clients run the same function, so it must depend on its arguments alone, and make no
 * call on the host or the client. */
typedef size_t tl_step(void *context, const tl_state *avatar, const tl_state *input, double dt,
                       tl_field_value *changes);

TL_API tl_value tl_bool(bool value);
TL_API tl_value tl_int(int64_t value);
TL_API tl_value tl_number(double value);
TL_API tl_value tl_vec2(double x, double y);
TL_API tl_value tl_vec3(double x, double y, double z);
TL_API tl_value tl_quat(double x, double y, double z, double w);
TL_API tl_value tl_string(const char *terminated); /* borrows its argument */

/* Where a rotation points the x axis: degrees about z, counterclockwise, from 0 to 360. */
TL_API double tl_yaw(const double rotation[4]);

/* NULL if the state has no such field. */
TL_API const tl_value *tl_state_field(const tl_state *state, const char *name);

/* A sample's layer of that name, or its main layer for NULL. NULL if the sample has no such layer. */
TL_API const tl_animation *tl_state_animation(const tl_state *state, const char *layer);

/* Copies a state that the library returned, with all that it points to. NULL is copied as NULL. The copy lasts until it
 * is destroyed, even if its host or client goes first. Its memory is from that object's allocator, which must outlast
 * it. */
TL_API tl_status tl_state_copy(const tl_state *state, tl_state **copy, tl_error *error);
TL_API void tl_state_destroy(tl_state *copy);

#endif
