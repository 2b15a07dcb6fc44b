/* Statuses, ids and values: what every other header shares.
 * Times are seconds, angles degrees, distances the game's own unit; z is up.
 *
 * A struct that begins with `size` may grow at its end: zero it, and set that to its sizeof. One that the library hands
 * out singly, by pointer, may grow too. No other struct ever changes, and an enum only gains values.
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

/* A call that does not return TL_OK has changed nothing, unless its comment says so. One that gives NULL for "none"
 * also gives NULL when memory runs out, and then sets errno to ENOMEM. */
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

/* The most bytes in a packet on a transport of the embedder's, either way. */
#define TL_PACKET_BYTES_MAX 1200

struct uv_loop_s;

/* Where a host, client or peer gets its memory, its policy's included. The functions may be called from any of its
 * threads at once. The struct is not copied: it must outlast the object, and the closing of that on a caller's loop. */
typedef struct tl_allocator {
  void *(*allocate)(void *context, size_t size); /* NULL refuses; any alignment will do */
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

/* An enum or animation reads as its name and named flags as a map of those set; each has its number in `integer`.
 * They are written in either form. For bytes, a list or a map, set `type`, `count` and `as` yourself. */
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

typedef struct tl_animation {
  const char *field; /* the name of the field that this plays */
  const char *state, *previous;
  double time;    /* in the clip: it wraps or stops at the length, if the state has one */
  double blend;   /* the weight of `state` against `previous`, 0 to 1 */
  double rate;    /* how fast to play it, for the speed at which the entity is drawn */
  uint32_t frame; /* at `time`, from 0 */
  bool loop;
} tl_animation;

/* An entity as read. The library owns it: it lasts until the next call on the same host or client. */
typedef struct tl_state {
  tl_id id, parent;
  tl_client_id owner;
  const char *kind;
  const tl_field_value *fields; /* those that the reader may see */
  uint32_t field_count;
  uint32_t layer;                /* on the host */
  uint32_t dimensions;           /* 2 or 3; 0 with no position, or under a parent whose position is private */
  double world_position[3];      /* the position with its parents' added */
  double velocity[3];            /* of a sample: units a second, relative to the parent */
  const tl_animation *animation; /* of a sample, if the kind has such a field */
} tl_state;

#define TL_CHANGES_MAX 64

/* Moves an avatar by one input. It writes up to TL_CHANGES_MAX fields to `changes`, and returns how many. A host and
 * its clients run the same one, so it must depend on its arguments alone, and call nothing on either. */
typedef size_t tl_step(void *context, const tl_state *avatar, const tl_state *input, double dt,
                       tl_field_value *changes);

TL_API tl_value tl_bool(bool value);
TL_API tl_value tl_int(int64_t value);
TL_API tl_value tl_number(double value);
TL_API tl_value tl_vec2(double x, double y);
TL_API tl_value tl_vec3(double x, double y, double z);
TL_API tl_value tl_quat(double x, double y, double z, double w);
TL_API tl_value tl_string(const char *terminated); /* borrows its argument */

/* NULL if the state has no such field. */
TL_API const tl_value *tl_state_field(const tl_state *state, const char *name);

#endif
