/* Takes the place of the system's clock, randomness and UDP sockets, below the encryption. No datagram leaves. */
#include <sodium.h>

#include "../support/wrap.h"
#include "host/host.h"
#include "model.h"
#include "uv/udp.h"

enum { QUEUE_MAX = 256, HOST_PORT = 4000, PORTS_EACH = 1000, FIRST_PORT = 10000 };

typedef struct datagram {
  double due;
  uint16_t port; /* the client's */
  bool is_damaged;
  size_t size;
  uint8_t bytes[TL_DATAGRAM_MAX];
} datagram;

/* One direction of a player's link. Each has its own dice, as several threads send at once. */
typedef struct lane {
  dice dice;
  double latency, jitter, loss, duplication, damage, straggling, bursts, out_until;
  int count, spares;
  datagram *queue[QUEUE_MAX], *spare[QUEUE_MAX]; /* the first is in the order of arrival */
} lane;

struct tl_socket {
  uv_loop_t *loop;                 /* NULL while it is closed */
  tl_receive_datagram *receive;    /* a client's */
  tl_receive_batch *receive_batch; /* the host's */
  void *context;
  lane down, up;
  int openings;
  uint16_t port;
  bool is_muted;
};

static tl_socket sockets[PLAYERS_MAX + 1], *const host_socket = &sockets[PLAYERS_MAX];
static datagram store[PLAYERS_MAX][2][QUEUE_MAX];
static player *current;
static dice entropy;
static bool is_damaged;
static _Thread_local bool is_owner;

static const char *name_entropy(void) { return "seeded"; }
static uint32_t draw_word(void) { return (uint32_t)roll(&entropy); }
static void draw_bytes(void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) ((uint8_t *)bytes)[i] = (uint8_t)roll(&entropy);
}

void open_network(void) {
  static randombytes_implementation seeded = {name_entropy, draw_word, .buf = draw_bytes};
  randombytes_set_implementation(&seeded);
  if (sodium_init() < 0) fail("call", "libsodium cannot start");
  memset(sockets, 0, sizeof sockets);
  entropy = the.seed, current = NULL, is_owner = true;
  draw_bytes(the.key, sizeof the.key);
}

void become(player *p) { current = p; }
void mute(player *p, bool is_muted) { sockets[p->index].is_muted = is_muted; }
bool is_delivering_damage(void) { return is_damaged; }

/* For the thread pool, time flies, so that a waiting thread sleeps at once. */
WRAP(uint64_t, uv_hrtime, void) {
  if (!is_owner) return REAL(uv_hrtime)() * 1000;
  return (uint64_t)(1e9 * (current ? current->clock_start + the.now * current->clock_rate : 100 + the.now));
}

/* A close that blocks sleeps, and a player's holds up no one else. */
WRAP(void, uv_sleep, unsigned milliseconds) { *(current ? &current->clock_start : &the.now) += milliseconds / 1000.0; }

WRAP(int, uv_gettimeofday, uv_timeval64_t *time) {
  *time = (uv_timeval64_t){1700000000 + (int64_t)the.now, (int32_t)(fmod(the.now, 1) * 1e6)};
  return 0;
}

static void set_weather(dice *d, lane *l, bool is_fair) {
  l->latency = is_fair ? 0.005 : ONE_OF(d, 0.001, 0.02, 0.06, 0.15, 0.35);
  l->jitter = is_fair ? 0 : ONE_OF(d, 0, 0.005, 0.04, 0.12);
  l->loss = is_fair ? 0 : ONE_OF(d, 0, 0, 0.03, 0.15, 0.5);
  l->duplication = is_fair ? 0 : ONE_OF(d, 0, 0.05, 0.5);
  l->damage = is_fair ? 0 : ONE_OF(d, 0, 0.02, 0.2);
  l->straggling = is_fair ? 0 : ONE_OF(d, 0, 0, 0.03);
  l->bursts = is_fair ? 0 : ONE_OF(d, 0, 0, 0.03);
  if (is_fair) l->out_until = 0;
}

void change_weather(player *p) {
  tl_socket *s = &sockets[p->index];
  lane *lanes[] = {&s->down, &s->up};
  bool is_fair = p->is_calm || the.is_healing, is_first = !s->openings;
  int cut = !is_fair && !is_first && chance(&p->dice, 0.25) ? 1 + below(&p->dice, 3) : 0;
  double cut_until = the.now + ONE_OF(&p->dice, 0.5, 1.5, 3);
  for (int i = 0; i < 2; i++) {
    if (is_first) lanes[i]->dice = roll(&p->dice);
    for (; is_first && lanes[i]->spares < QUEUE_MAX; lanes[i]->spares++)
      lanes[i]->spare[lanes[i]->spares] = &store[p->index][i][lanes[i]->spares];
    set_weather(&p->dice, lanes[i], is_fair);
    if (cut >> i & 1) lanes[i]->out_until = cut_until, trace("player %d is cut off %s", p->index, i ? "up" : "down");
  }
}

/* Flips a bit, cuts the end off, or overwrites the tail. */
static void damage(dice *d, datagram *g) {
  size_t at = (size_t)below(d, (int)g->size);
  int how = below(d, 4);
  g->is_damaged = true;
  g->bytes[at] ^= (uint8_t)(1 << below(d, 8));
  if (how == 0) g->size = at;
  while (how == 1 && ++at < g->size) g->bytes[at] = (uint8_t)roll(d);
}

static void carry(lane *l, uint16_t port, const uint8_t *bytes, size_t size) {
  dice *d = &l->dice;
  if (chance(d, l->bursts)) l->out_until = fmax(l->out_until, the.now + between(d, 0.05, 0.5));
  if (chance(d, l->loss) || the.now < l->out_until) return;
  for (int copies = chance(d, l->duplication) ? 2 + below(d, 2) : 1; copies && l->spares; copies--) {
    datagram *g = l->spare[--l->spares];
    g->due = the.now + l->latency + between(d, 0, l->jitter);
    if (chance(d, l->straggling)) g->due += between(d, 0.2, 2);
    g->port = port, g->size = size, g->is_damaged = false;
    memcpy(g->bytes, bytes, size);
    if (chance(d, l->damage)) damage(d, g);
    int at = l->count++;
    for (; at && l->queue[at - 1]->due > g->due; at--) l->queue[at] = l->queue[at - 1];
    l->queue[at] = g;
  }
}

static void deliver(lane *l, const tl_socket *to) {
  while (l->count && l->queue[0]->due <= the.now && to->loop) {
    datagram *g = l->queue[0];
    memmove(l->queue, l->queue + 1, (size_t)--l->count * sizeof *l->queue);
    tl_address from = {{127, 0, 0, 1}, to == host_socket ? g->port : HOST_PORT, 1};
    counted.damaged += is_damaged = g->is_damaged;
    if (to == host_socket)
      to->receive_batch(to->context, &(tl_incoming_datagram){from, .bytes = g->bytes, g->size}, 1);
    else if (g->port == to->port)
      to->receive(to->context, &from, g->bytes, g->size);
    is_damaged = false;
    l->spare[l->spares++] = g;
  }
}

WRAP(int, uv_run, uv_loop_t *loop, uv_run_mode mode) {
  tl_socket *s = current ? &sockets[current->index] : host_socket;
  if (s->loop != loop) return REAL(uv_run)(loop, mode);
  if (current) deliver(&s->down, s);
  for (int i = 0; !current && i < the.player_count; i++) deliver(&sockets[i].up, s);
  return 0;
}

WRAP(tl_status, tl_socket_open, const tl_allocator *allocator, uv_loop_t *loop, tl_address *address,
     tl_receive_datagram *receive, void *context, tl_socket **socket, tl_error *error) {
  (void)allocator, (void)error;
  tl_socket *s = *socket = current ? &sockets[current->index] : host_socket;
  s->loop = loop, s->receive = receive, s->context = context;
  s->port = (uint16_t)(current ? FIRST_PORT + current->index * PORTS_EACH + s->openings++ % PORTS_EACH : HOST_PORT);
  address->port = s->port;
  return TL_OK;
}

WRAP(tl_status, tl_socket_open_batched, const tl_allocator *allocator, uv_loop_t *loop, tl_address *address,
     uint32_t capacity, tl_receive_batch *receive, void *context, tl_socket **socket, tl_error *error) {
  (void)capacity;
  host_socket->receive_batch = receive;
  return wrap_tl_socket_open(allocator, loop, address, NULL, context, socket, error);
}

WRAP(void, tl_socket_close_batched, tl_socket *socket) { socket->loop = NULL; }

WRAP(void, tl_handle_close, void *handle) {
  if ((uintptr_t)handle - (uintptr_t)sockets < sizeof sockets)
    ((tl_socket *)handle)->loop = NULL;
  else
    REAL(tl_handle_close)(handle);
}

WRAP(void, tl_socket_send, tl_socket *socket, const tl_address *to, const uint8_t *bytes, size_t size) {
  if (socket == host_socket)
    carry(&sockets[(to->port - FIRST_PORT) / PORTS_EACH].down, to->port, bytes, size);
  else if (!socket->is_muted)
    carry(&socket->up, socket->port, bytes, size);
}

/* The real ones would take these sockets for their own. */
WRAP(void, tl_socket_poll, tl_socket *socket) { (void)socket; }
WRAP(void, tl_socket_catch_up, tl_socket *socket) { (void)socket; }

WRAP(void, tl_socket_reply, tl_socket *socket, const tl_local_address *from, const tl_address *to, const uint8_t *bytes,
     size_t size) {
  (void)from;
  wrap_tl_socket_send(socket, to, bytes, size);
}

WRAP(void, tl_batch_send, tl_datagram_batch *batch) {
  for (const tl_outgoing_datagram *g = batch->datagrams; g != batch->datagrams + batch->count; g++)
    wrap_tl_socket_send(batch->socket, &g->to, g->bytes, g->size);
  batch->count = 0;
}

/* Each goes alone, so that a link's datagrams keep their order however threads share the batches. */
WRAP(tl_outgoing_datagram *, tl_batch_add, tl_datagram_batch *batch, tl_socket *socket, const tl_local_address *from,
     const tl_address *to) {
  wrap_tl_batch_send(batch);
  return REAL(tl_batch_add)(batch, socket, from, to);
}

/* The game reloads its policy itself, on the tick that the seed says. */
WRAP(tl_status, tl_watch_open, const tl_allocator *allocator, uv_loop_t *loop, const char *const *paths, size_t count,
     void (*changed)(void *context), void *context, tl_watch **watch, tl_error *error) {
  (void)allocator, (void)loop, (void)paths, (void)count, (void)changed, (void)context, (void)error;
  *watch = NULL;
  return TL_OK;
}
