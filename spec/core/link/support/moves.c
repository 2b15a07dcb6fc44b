/* Plays netcode's two ends on a made-up network and clock, while a client's address changes or its datagrams are
 * copied. Usage: moves [SETTING=NUMBER]... It prints figures over its seeds as JSON. Times are in milliseconds. */
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../../support/wrap.h"
#include "link/netcode/client.h"
#include "link/netcode/server.h"

enum { SEEDS = 10, CHANGE_AT = 2000, END_AT = 8000, FRAME = 16, PLAYERS_MAX = 12, COPIERS_MAX = 400 };
enum { FLIGHTS_MAX = 1 << 15, COPIER_PORT = 20000 };
enum { NONE, PORT, NETWORK, FAMILY, THERE_AND_BACK, SWAP };

#define SETTINGS(X)                                                                               \
  X(change) /* what happens to the first player's address */                                      \
  X(delay)  /* each way */                                                                        \
  X(jitter)                                                                                       \
  X(loss)     /* in percent */                                                                    \
  X(idle)     /* neither end has payloads */                                                      \
  X(outage)   /* of the first player's link, from the time of the change */                       \
  X(copiers)  /* addresses that send copies of the first player's datagrams */                    \
  X(lead)     /* by which their link is faster */                                                 \
  X(relays)   /* they pass path challenges on to that player */                                   \
  X(rivals)   /* other players that choose the first one's sequences, once it has connected */    \
  X(carry)    /* the first player's sequence carries into its high bytes just after the change */ \
  X(resident) /* another player is on the new network */                                          \
  X(limit)    /* per_address_max */                                                               \
  X(mute)     /* path responses are lost */                                                       \
  X(batched)  /* the host decrypts all that has come before it acts on any */
#define DECLARE(name) int name;
static struct { SETTINGS(DECLARE) } set;

typedef struct flight {
  int due;
  bool is_up;
  tl_address from, to;
  size_t size;
  uint8_t bytes[TL_DATAGRAM_MAX];
} flight;

typedef struct player {
  tl_netcode_client client;
  tl_netcode_connection *conn;
  tl_address address;
  int heard_at;
  uint64_t sent, taken;
} player;

static const tl_address hosts[] = {{{192, 0, 2, 1}, 4000, TL_IPV4}, {{0x20, 1, 0xd, 0xb8, [15] = 1}, 4000, TL_IPV6}};
static const uint8_t key[TL_KEY_BYTES] = {1};
static tl_netcode_server server;
static player players[PLAYERS_MAX];
static flight *flights[FLIGHTS_MAX];
static int flight_count, player_count, now, tries;
static uint64_t dice, entropy;
static int64_t owed[COPIERS_MAX]; /* bytes from each copier, less those to it */

static struct {
  int stall;            /* the longest time in which the player heard nothing of its stream */
  int moves;            /* the most in one seed */
  int tries;            /* the most keys that one datagram was tried with */
  int unheard;          /* the most of the player's payloads that the host lacked */
  int stolen;           /* datagrams of the stream that went to copiers */
  int amplified;        /* challenges that gave a copier more than it had sent */
  int dropped;          /* seeds in which the connection ended */
  int miscounted;       /* faults in the counts by network */
  int challenges, sent; /* to copiers, and by the player after the change; they are printed for an average seed */
  uint64_t digest;      /* of all that the host did */
} worst;

static void raise_to(int *most, int64_t value) { *most = (int)tl_max(*most, value); }
static int below(int limit) { return limit ? (int)(tl_mix(++dice) % (unsigned)limit) : 0; }
static double seconds(void) { return now / 1000.0; }

static const char *name_entropy(void) { return "seeded"; }
static uint32_t draw_word(void) { return (uint32_t)tl_mix(++entropy); }
static void draw_bytes(void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) ((uint8_t *)bytes)[i] = (uint8_t)draw_word();
}

WRAP(tl_netcode_result, tl_netcode_decrypt, const uint8_t *datagram, size_t size, const uint8_t *with,
     tl_netcode_packet *packet) {
  tries += with != NULL;
  return REAL(tl_netcode_decrypt)(datagram, size, with, packet);
}

static void launch(bool is_up, tl_address from, tl_address to, int delay, const uint8_t *bytes, size_t size) {
  flight *next = malloc(sizeof *next);
  if (!next || flight_count == FLIGHTS_MAX) abort();
  *next = (flight){now + delay, is_up, from, to, size, {0}};
  memcpy(next->bytes, bytes, size);
  flights[flight_count++] = next;
}

static bool is_lost(const player *p) {
  return below(100) < set.loss || (p == players && now >= CHANGE_AT && now < CHANGE_AT + set.outage);
}

static void send_up(void *context, const tl_address *to, const uint8_t *bytes, size_t size) {
  player *p = context;
  if (p == players && now >= CHANGE_AT) worst.sent++;
  if (to->family != p->address.family || is_lost(p) || (set.mute && (*bytes & 15) == TL_NETCODE_PATH_RESPONSE)) return;
  for (int i = 0; p == players && now > CHANGE_AT / 2 && i < set.copiers; i++) {
    owed[i] += (int64_t)size;
    launch(true, (tl_address){{203, 0, 113, 9}, (uint16_t)(COPIER_PORT + i), TL_IPV4}, *to, set.delay - set.lead, bytes,
           size);
  }
  launch(true, p->address, *to, set.delay + below(set.jitter), bytes, size);
}

static void send_down(void *context, const tl_local_address *from, const tl_address *to, const uint8_t *bytes,
                      size_t size) {
  (void)context;
  tl_address source = hosts[from->family - TL_IPV4];
  worst.digest = tl_mix(worst.digest + bytes[size - 1] + to->port);
  if (to->port < COPIER_PORT) return launch(false, source, *to, set.delay + below(set.jitter), bytes, size);
  if ((*bytes & 15) != TL_NETCODE_PATH_CHALLENGE) return (void)worst.stolen++;
  worst.challenges++;
  worst.amplified += (owed[to->port - COPIER_PORT] -= (int64_t)size) < 0;
  if (set.relays) launch(false, source, players->address, set.delay - set.lead, bytes, size);
}

static bool is_named(void *context, const tl_connect_info *info) { return (void)context, info; }
static bool has_room(void *context) { return (void)context, true; }

static void *admit(void *context, tl_netcode_connection *conn, const uint8_t user_data[TL_USER_DATA_BYTES],
                   const uint8_t *ticket) {
  (void)context, (void)ticket;
  players[*user_data].conn = conn;
  return &players[*user_data];
}

static void take_payload(void *context, void *session, const uint8_t *bytes, size_t size) {
  (void)context, (void)size;
  if (&players[*bytes] != session) abort();
  players[*bytes].taken++;
}

static void dismiss(void *context, void *session, bool has_timed_out) {
  (void)context, (void)has_timed_out;
  ((player *)session)->conn = NULL;
}

static void join(tl_address address, uint64_t sequence) {
  player *p = &players[player_count];
  uint8_t token[TL_TOKEN_BYTES];
  tl_private_token secret = {.info = {3, 2, .addresses = {hosts[0], hosts[1]}}, .user_data = {(uint8_t)player_count++}};
  tl_token_write(&secret, key, 0, 30, token);
  *p = (player){{p, send_up, .stage = TL_REQUESTING}, .address = address};
  tl_token_read(token, &p->client.token);
  tl_netcode_client_start(&p->client, seconds());
  if (sequence) p->client.sequence = sequence;
}

static void change_address(void) {
  tl_address *address = &players->address, old = *address;
  if (set.change == PORT || set.change == THERE_AND_BACK) address->port ^= 1;
  if (set.change == NETWORK) address->bytes[3] = 200;
  if (set.change == FAMILY) *address = (tl_address){{0x20, 1, 0xd, 0xb8, 7, [15] = 2}, 77, TL_IPV6};
  if (set.change == SWAP) *address = players[1].address, players[1].address = old;
  if (set.carry) players->client.sequence = (players->client.sequence | (TL_BIT(24) - 1)) + 1;
}

static void note_stall(const player *p) {
  if (now > CHANGE_AT / 2 && p <= &players[set.change == SWAP]) raise_to(&worst.stall, now - p->heard_at);
}

static void arrive_down(const flight *f) {
  for (player *p = players; p < players + player_count; p++) {
    tl_netcode_packet packet;
    if (!tl_address_equal(&f->to, &p->address) || is_lost(p) ||
        tl_netcode_client_receive(&p->client, &f->from, f->bytes, f->size, seconds(), &packet) != TL_ACCEPTED ||
        packet.type == TL_NETCODE_PATH_CHALLENGE)
      continue;
    note_stall(p);
    p->heard_at = now;
  }
}

static void deliver(void) {
  static flight *due[FLIGHTS_MAX];
  int count = 0, kept = 0;
  for (int i = 0; i < flight_count; i++) *(flights[i]->due <= now ? &due[count++] : &flights[kept++]) = flights[i];
  flight_count = kept;
  tl_netcode_arrival *arrivals = malloc((size_t)(count + 1) * sizeof *arrivals);
  for (int i = 0; set.batched && i < count; i++)
    if (due[i]->is_up) tl_netcode_server_open(&server, &due[i]->from, due[i]->bytes, due[i]->size, &arrivals[i]);
  for (int i = 0; i < count; free(due[i++])) {
    const flight *f = due[i];
    if (!f->is_up) {
      arrive_down(f);
      continue;
    }
    tries = 0;
    server.local.family = f->to.family;
    tl_netcode_result result = set.batched ? tl_netcode_server_take(&server, &f->from, f->bytes, f->size, &arrivals[i])
                                           : tl_netcode_server_receive(&server, &f->from, f->bytes, f->size);
    worst.digest = tl_mix(worst.digest + result);
    raise_to(&worst.tries, tries);
  }
  free(arrivals);
}

/* A player sends only when it has heard something, as one that only acknowledges does. */
static void play_frame(void) {
  tl_netcode_server_update(&server);
  for (player *p = players; p < players + player_count; p++) {
    uint8_t payload[3] = {(uint8_t)(p - players)}, datagram[TL_DATAGRAM_MAX];
    if (p->conn && !set.idle)
      send_down(NULL, &p->conn->local, &p->conn->address, datagram,
                tl_netcode_connection_seal(p->conn, payload, sizeof payload, datagram));
    if (!set.idle && p->client.stage == TL_ESTABLISHED && now - p->heard_at <= FRAME && now < END_AT - 1000)
      tl_netcode_client_send(&p->client, payload, sizeof payload, seconds()), p->sent++;
    tl_netcode_client_update(&p->client, seconds());
  }
}

static void check_counts(void) {
  uint64_t counted = 0;
  for (uint32_t i = 0; i < server.per_network.capacity; i++) counted += server.per_network.entries[i].value;
  worst.miscounted += counted != server.connected.count;
  for (const player *p = players; p < players + player_count; p++)
    worst.miscounted +=
        p->conn && !tl_map_get(&server.per_network, tl_network_hash(&p->conn->address, server.hash_key));
}

static void play(uint64_t seed) {
  tl_memory memory = {0};
  tl_used_tokens used_tokens = {0};
  dice = seed << 32, entropy = ~dice, player_count = now = 0;
  memset(owed, 0, sizeof owed);
  server = (tl_netcode_server){&memory,
                               {NULL, send_down, is_named, has_room, admit, take_payload, dismiss, NULL},
                               key,
                               &used_tokens,
                               PLAYERS_MAX,
                               .handshakes_max = PLAYERS_MAX,
                               .rate_max = 1000,
                               .per_address_max = (uint32_t)set.limit,
                               .token_lifetime = 30};
  tl_netcode_server_start(&server);
  join((tl_address){{198, 51, 100, 1}, 1000, TL_IPV4}, 0);
  if (set.resident || set.change == SWAP) join((tl_address){{198, 51, 100, 200}, 2000, TL_IPV4}, 0);
  for (int phase = below(FRAME); now < END_AT; server.now = (now += 1) / 1000.0) {
    for (int i = 0; now == CHANGE_AT / 2 && i < set.rivals; i++)
      join((tl_address){{198, 51, 100, (uint8_t)(10 + i)}, 3000, TL_IPV4},
           players->client.sequence + (i % 2 ? TL_BIT(24) : 0));
    if (now == CHANGE_AT || (set.change == THERE_AND_BACK && now == 2 * CHANGE_AT)) change_address();
    deliver();
    if (now % FRAME == phase) play_frame();
  }
  note_stall(players);
  check_counts();
  worst.dropped += !players->conn || players->client.stage != TL_ESTABLISHED;
  raise_to(&worst.unheard, (int64_t)(players->sent - players->taken));
  if (players->conn) raise_to(&worst.moves, players->conn->path.moves);
  tl_netcode_server_stop(&server);
  tl_used_tokens_destroy(&used_tokens);
  while (flight_count) free(flights[--flight_count]);
}

static bool read_setting(const char *word) {
#define READ(name) \
  if (!strncmp(word, #name "=", sizeof #name)) return set.name = (int)strtol(word + sizeof #name, NULL, 10), true;
  SETTINGS(READ)
  return false;
}

int main(int count, char **words) {
  static randombytes_implementation seeded = {name_entropy, draw_word, .buf = draw_bytes};
  randombytes_set_implementation(&seeded);
  if (sodium_init() < 0) return 1;
  for (int i = 1; i < count; i++)
    if (!read_setting(words[i])) return fprintf(stderr, "there is no setting %s\n", words[i]), 2;
  if (set.copiers > COPIERS_MAX || set.rivals > PLAYERS_MAX - 2) return fputs("too many\n", stderr), 2;
  for (uint64_t seed = 1; seed <= SEEDS; seed++) play(seed);
  printf(
      "{\"stall\":%d,\"moves\":%d,\"stolen\":%d,\"challenges\":%d,\"amplified\":%d,\"tries\":%d,\"dropped\":%d,"
      "\"unheard\":%d,\"miscounted\":%d,\"sent\":%d,\"digest\":\"%" PRIx64 "\"}\n",
      worst.stall, worst.moves, worst.stolen, worst.challenges / SEEDS, worst.amplified, worst.tries, worst.dropped,
      worst.unheard, worst.miscounted, worst.sent / SEEDS, worst.digest);
  return 0;
}
