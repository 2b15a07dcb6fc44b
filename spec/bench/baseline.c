/* The yardstick: a plain server for the crowd alone. On each tick it finds every view in a grid, and writes varint
 * differences from what that client was last sent, at the exact policy's three rates. It trusts its links. */
#include <string.h>

#include "measure.h"

enum { CELL = 2500, NEAR = 2000, MID = 5000, VIEW = 10000 }; /* centimetres */
enum { HELD_MAX = 512, RECORD_BYTES_MAX = 24, ENTERS = 1 << FIELDS, LEAVES = ENTERS << 1 };

typedef struct look {
  int32_t x, y;
  int16_t z, yaw, animation, health;
} look;

typedef struct holding {
  int32_t person;
  look sent;
} holding;

typedef struct viewer {
  holding held[HELD_MAX + 1]; /* by person, and ended by one past the last */
} viewer;

typedef struct server {
  int32_t people, columns, tick;
  look *looks;
  int32_t *cell_ends, *xs, *ys, *persons; /* the last three in the order of the cells */
  uint64_t *marks;
} server;

typedef struct packet {
  uint8_t *end;
  int32_t last_person;
} packet;

static int32_t *cell_end_of(const server *s, const look *at) {
  return &s->cell_ends[1 + at->y / CELL * s->columns + at->x / CELL];
}

static void take_in(server *s, const tl_crowd *crowd) {
  int32_t cells = s->columns * s->columns + 1;
  memset(s->cell_ends, 0, (size_t)cells * sizeof *s->cell_ends);
  for (int32_t person = 0; person < s->people; person++) {
    int32_t v[FIELDS];
    quantize(crowd, (size_t)person, v);
    s->looks[person] = (look){v[X], v[Y], (int16_t)v[Z], (int16_t)v[YAW], (int16_t)v[ANIMATION], (int16_t)v[HEALTH]};
    ++*cell_end_of(s, &s->looks[person]);
  }
  for (int32_t cell = 0, start = 0; cell < cells; cell++) {
    int32_t size = s->cell_ends[cell];
    s->cell_ends[cell] = start, start += size;
  }
  for (int32_t person = 0; person < s->people; person++) {
    int32_t place = (*cell_end_of(s, &s->looks[person]))++;
    s->xs[place] = s->looks[person].x, s->ys[place] = s->looks[person].y, s->persons[place] = person;
  }
}

static int32_t column_at(const server *s, int32_t centimetres) {
  int32_t column = centimetres > 0 ? centimetres / CELL : 0;
  return column < s->columns ? column : s->columns - 1;
}

/* Marking bits and reading them back sorts the people. Returns how many there are. */
static int find_view(const server *s, look viewpoint, int32_t seen[HELD_MAX]) {
  int32_t west = column_at(s, viewpoint.x - VIEW), east = column_at(s, viewpoint.x + VIEW),
          north = column_at(s, viewpoint.y + VIEW);
  for (int32_t row = column_at(s, viewpoint.y - VIEW); row <= north; row++) {
    const int32_t *ends = &s->cell_ends[(size_t)row * (size_t)s->columns];
    for (int32_t place = ends[west], end = ends[east + 1]; place < end; place++) {
      int32_t x = s->xs[place] - viewpoint.x, y = s->ys[place] - viewpoint.y;
      uint32_t person = (uint32_t)s->persons[place];
      s->marks[person / 64] |= (uint64_t)(x * x + y * y <= VIEW * VIEW) << person % 64;
    }
  }
  int count = 0;
  for (int32_t word = 0, words = s->people / 64 + 1; word < words; s->marks[word++] = 0)
    for (uint64_t bits = s->marks[word]; bits; bits &= bits - 1) {
      if (count == HELD_MAX) fputs("a view is too full\n", stderr), exit(1);
      seen[count++] = 64 * word + __builtin_ctzll(bits);
    }
  return count;
}

static inline void put_number(packet *out, uint32_t number) {
  while (number >= 0x80) *out->end++ = (uint8_t)(number | 0x80), number >>= 7;
  *out->end++ = (uint8_t)number;
}

/* Returns where its flags are. */
static inline uint8_t *begin_record(packet *out, int32_t person) {
  put_number(out, (uint32_t)(person - out->last_person));
  out->last_person = person;
  return out->end++;
}

static inline unsigned put_move(packet *out, int field, int32_t move) {
  if (!move) return 0;
  put_number(out, (uint32_t)move * 2 ^ -(uint32_t)(move < 0));
  return 1U << field;
}

static inline unsigned put_byte(packet *out, int field, int old, int new) {
  if (old == new) return 0;
  *out->end++ = (uint8_t) new;
  return 1U << field;
}

static inline void put_record(packet *out, int32_t person, look old, look new, unsigned flags) {
  uint8_t *flags_at = begin_record(out, person);
  int32_t turn = new.yaw - old.yaw;
  flags |= put_move(out, X, new.x - old.x);
  flags |= put_move(out, Y, new.y - old.y);
  flags |= put_move(out, Z, new.z - old.z);
  flags |= put_move(out, YAW, turn + 360 * ((turn < -180) - (turn >= 180)));
  flags |= put_byte(out, ANIMATION, old.animation, new.animation);
  *flags_at = (uint8_t)(flags | put_byte(out, HEALTH, old.health, new.health));
}

static inline bool has_turn(look viewpoint, const look *at, uint32_t phase) {
  int32_t x = at->x - viewpoint.x, y = at->y - viewpoint.y, squared = x * x + y * y;
  if (squared > MID * MID) return phase % 6 == 0;
  return squared <= NEAR * NEAR || phase % 2 == 0;
}

static uint8_t *serve(const server *s, look viewpoint, viewer *client, uint8_t *bytes) {
  int32_t seen[HELD_MAX + 1];
  holding kept[HELD_MAX + 1];
  int count = find_view(s, viewpoint, seen);
  const look *looks = s->looks;
  const holding *old = client->held;
  packet out = {bytes, 0};
  for (int32_t i = 0, tick = s->tick; i < count; i++) {
    int32_t person = seen[i];
    const look *now = &looks[person];
    while (old->person < person) *begin_record(&out, old++->person) = LEAVES;
    if (old->person != person) {
      put_record(&out, person, (look){0}, *now, ENTERS);
    } else if (has_turn(viewpoint, now, (uint32_t)(tick + person)) && memcmp(&old->sent, now, sizeof *now) != 0) {
      put_record(&out, person, old++->sent, *now, 0);
    } else {
      now = &old++->sent;
    }
    kept[i] = (holding){person, *now};
  }
  while (old->person < s->people) *begin_record(&out, old++->person) = LEAVES;
  kept[count] = (holding){.person = s->people};
  memcpy(client->held, kept, (size_t)(count + 1) * sizeof *kept);
  return out.end;
}

static server open_server(const tl_crowd *crowd) {
  size_t people = crowd->count, columns = (size_t)nearest(crowd->side * 100) / CELL + 1;
  int32_t *numbers = zeroed(3 * people + columns * columns + 1, sizeof *numbers);
  return (server){.people = (int32_t)people,
                  .columns = (int32_t)columns,
                  .looks = zeroed(people, sizeof(look)),
                  .xs = numbers,
                  .ys = numbers + people,
                  .persons = numbers + 2 * people,
                  .cell_ends = numbers + 3 * people,
                  .marks = zeroed(people / 64 + 1, sizeof(uint64_t))};
}

int main(int count, char **words) {
  if (count != 3 || count_from(words[2]) > count_from(words[1]))
    return fputs("usage: baseline ENTITIES CLIENTS\n", stderr), 2;
  size_t people = count_from(words[1]), clients = count_from(words[2]), measured = 0;
  tl_crowd crowd;
  check(tl_crowd_scatter(&crowd, people, people, 0, &error));
  server s = open_server(&crowd);
  viewer *viewers = zeroed(clients, sizeof *viewers);
  for (size_t i = 0; i < clients; i++) viewers[i].held[0].person = s.people;
  uint8_t *outbox = zeroed(clients * HELD_MAX, RECORD_BYTES_MAX + 4);
  double seconds[LAST_TICK - WARM_TICK], bytes = 0;
  for (s.tick = 1; s.tick <= LAST_TICK; s.tick++) {
    tl_crowd_move(&crowd);
    if (s.tick <= JOIN_TICK) continue;
    double start = tl_thread_seconds();
    take_in(&s, &crowd);
    uint8_t *end = outbox;
    for (size_t i = 0; i < clients; i++) end = serve(&s, s.looks[i], &viewers[i], end);
    /* Nothing reads the packets, and the compiler must not know that. */
    __asm__ volatile("" : : "r"(outbox) : "memory");
    if (s.tick > WARM_TICK) seconds[measured++] = tl_thread_seconds() - start, bytes += (double)(end - outbox);
  }
  printf("{\"tick_ms_median\":%.3f,\"state_bytes_per_client_second\":%.0f}\n", percentile(seconds, measured, 0.5) * 1e3,
         bytes * TICK_RATE / (double)(clients * measured));
  free(outbox), free(viewers), free(s.looks), free(s.xs), free(s.marks);
  tl_crowd_destroy(&crowd);
  return 0;
}
