/* A threaded host, its clients and two peers, each on a thread of its own, while game threads use their mailboxes.
 * Takes a policy's path, which it saves meanwhile, and a path to record to. With a third it also plants a race. */
#include <pthread.h>
#include <stdatomic.h>

#include "game.h"
#include "tidelock/recording.h"

enum { GAMES = 2, ROUNDS = 150, TWINS = 10, CROWD = 2000, FIRST_OF_CROWD = 100 };

static tl_host *host;
static tl_client *clients[GAMES];
static tl_client_id client_ids[GAMES];
static tl_peer *peers[2];
static tl_mailbox *to_host, *to_client[GAMES], *to_peer[2];
static atomic_bool is_over;
static atomic_llong inputs[GAMES + 1], events[GAMES + 1], heard[GAMES], policy_version, reads;
static bool plants_race;

static void serve(tl_mailbox *mailbox) {
  MUST(tl_mailbox_deliver(mailbox, &error)), MUST(tl_mailbox_publish(mailbox, &error));
}

static void tick(void *context, tl_host *owner, double dt) {
  (void)context, (void)dt;
  double x = (double)(tl_host_statistics(owner)->ticks % 100);
  for (tl_id id = FIRST_OF_CROWD; id < FIRST_OF_CROWD + CROWD; id++)
    MUST(tl_host_set(owner, id, &(tl_field_value){"position", tl_vec3(x, (double)id * 100, 0)}, 1, &error));
  policy_version = (long long)tl_host_policy_version(owner);
  serve(to_host);
}

/* The games' avatars are the dots 1 and up. */
static tl_id join(void *context, tl_host *owner, const tl_client_info *client) {
  (void)context;
  size_t joined = (size_t)tl_host_statistics(owner)->clients;
  client_ids[joined - 1] = client->id;
  return joined;
}

static void take_input(void *context, tl_host *owner, const tl_client_info *client, const tl_state *input) {
  (void)context, (void)owner;
  EXPECT(count_of(input) > atomic_exchange(&inputs[client->avatar], count_of(input)));
}

static void take_event(void *context, tl_host *owner, const tl_client_info *client, const tl_state *event) {
  (void)context, (void)owner;
  EXPECT(count_of(event) == ++events[client->avatar]);
}

static void *run_host(void *unused) {
  while (!is_over) tl_host_run(host, 0.01), rest();
  return unused;
}

static void *run_client(void *number) {
  size_t i = (size_t)number;
  for (; !is_over; rest()) {
    tl_client_frame(clients[i]);
    for (const tl_event *event; (event = tl_client_next_event(clients[i]));)
      if (event->type == TL_EVENT_MESSAGE) EXPECT(count_of(event->message) == ++heard[i]);
    serve(to_client[i]);
  }
  return NULL;
}

static void *run_peer(void *number) {
  while (!is_over) tl_peer_run(peers[(size_t)number], 0.002), serve(to_peer[(size_t)number]);
  return NULL;
}

/* A game's dot has a twin, and the two change in one call. */
static void raise_twins(void *number) {
  tl_id id = TWINS + 2 * (size_t)number;
  tl_field_value count = {"count", tl_int(count_of(tl_host_get(host, id)) + 1)};
  MUST(tl_host_set(host, id, &count, 1, &error)), MUST(tl_host_set(host, id + 1, &count, 1, &error));
}

/* Gives the count of the game's dot, whose label always spells it. */
static int64_t read_count(tl_mailbox *mailbox, size_t game) {
  const tl_snapshot *snapshot = tl_mailbox_read(mailbox);
  const tl_state *dot = tl_snapshot_get(snapshot, game + 1);
  int64_t count = count_of(dot);
  if (dot) EXPECT(tl_state_field(dot, "label")->count == count);
  tl_id twin = TWINS + 2 * game;
  if (mailbox == to_host)
    EXPECT(count_of(tl_snapshot_get(snapshot, twin)) == count_of(tl_snapshot_get(snapshot, twin + 1)));
  tl_snapshot_release(snapshot);
  reads += dot != NULL;
  return count;
}

static bool has_last_character(size_t game, const char *id) {
  const tl_snapshot *snapshot = tl_mailbox_read(to_peer[!game]);
  bool has_it = false;
  for (size_t i = 0; snapshot && i < snapshot->character_count; i++) {
    const tl_character *character = snapshot->characters[i];
    EXPECT(character->stats->value == character->x);
    has_it |= !strcmp(character->id, id) && character->x == ROUNDS;
  }
  tl_snapshot_release(snapshot);
  return has_it;
}

static void *run_game(void *number) {
  static const char letters[ROUNDS];
  size_t game = (size_t)number;
  const char *id = game ? "dog" : "cat";
  UNTIL(read_count(to_client[game], game) == 0) rest();
  for (uint32_t round = 1; round <= ROUNDS; round++, rest()) {
    tl_field_value fields[] = {{"count", tl_int(round)},
                               {"label", {.type = TL_VALUE_BYTES, .count = round, .as.bytes = letters}}};
    tl_character character = {id, "awake", "", (float)round, 0, &(tl_stat){"age", round}, .stat_count = 1};
    MUST(tl_mailbox_set(to_host, game + 1, fields, 2, &error));
    MUST(tl_mailbox_call(to_host, raise_twins, number, &error));
    MUST(tl_mailbox_send(to_host, "note", fields, 1,
                         &(tl_send_options){sizeof(tl_send_options), .to = client_ids[game]}, &error));
    MUST(tl_mailbox_send(to_client[game], "note", fields, 1, NULL, &error));
    if (round % 10 == 0) MUST(tl_mailbox_input(to_client[game], "note", fields, 1, &error));
    MUST(tl_mailbox_set_character(to_peer[game], &character, &error));
    read_count(to_host, !game), read_count(to_client[!game], game), has_last_character(game, id);
    if (plants_race) tl_host_statistics(host);
  }
  UNTIL(read_count(to_client[!game], game) == ROUNDS && has_last_character(game, id)) rest();
  UNTIL(heard[game] == ROUNDS && events[game + 1] == ROUNDS && inputs[game + 1] == ROUNDS) rest();
  return NULL;
}

static void keep_quiet(void *context, tl_log_level level, const char *line) { (void)context, (void)level, (void)line; }

static void set_up(const char *policy) {
  host = create_host((tl_host_options){.policy = policy,
                                       .threads = 2,
                                       .tick = tick,
                                       .join = join,
                                       .input = take_input,
                                       .event = take_event,
                                       .leveled_log = keep_quiet});
  for (int64_t id = 1; id < FIRST_OF_CROWD + CROWD; id++)
    MUST(tl_host_spawn(host, "dot", &(tl_field_value){"id", tl_int(id)}, 1, &(tl_id){0}, &error));
  MUST(tl_host_mailbox(host, 0, &to_host, &error));
  create_peers(peers, NULL, NULL);
  for (int i = 0; i < GAMES; i++) {
    clients[i] = connect_to(host, i ? TL_TCP : TL_UDP, NULL);
    UNTIL(tl_client_statistics(clients[i])->id) tl_host_tick(host), tl_client_frame(clients[i]), rest();
    MUST(tl_client_mailbox(clients[i], 0, &to_client[i], &error));
    MUST(tl_peer_mailbox(peers[i], 0, &to_peer[i], &error));
  }
}

static pthread_t start(void *(*run)(void *), size_t number) {
  pthread_t thread;
  EXPECT(!pthread_create(&thread, NULL, run, (void *)number));
  return thread;
}

int main(int count, char **arguments) {
  EXPECT(count >= 3);
  plants_race = count > 3;
  set_up(arguments[1]);
  MUST(tl_host_record(host, arguments[2], &error));
  pthread_t owners[] = {start(run_host, 0), start(run_client, 0), start(run_client, 1), start(run_peer, 0),
                        start(run_peer, 1)};
  pthread_t games[GAMES] = {start(run_game, 0), start(run_game, 1)};
  FILE *policy = fopen(arguments[1], "a");
  EXPECT(policy && fputs("\n", policy) >= 0 && !fclose(policy));
  for (int i = 0; i < GAMES; i++) pthread_join(games[i], NULL);
  UNTIL(policy_version == 2) rest();
  is_over = true;
  for (size_t i = 0; i < sizeof owners / sizeof *owners; i++) pthread_join(owners[i], NULL);
  MUST(tl_host_stop_recording(host, &error));

  printf("twins %d, reads %lld\n", (int)count_of(tl_host_get(host, TWINS + 1)), (long long)reads);
  for (int i = 0; i < GAMES; i++) {
    tl_mailbox_destroy(to_client[i]), tl_mailbox_destroy(to_peer[i]);
    tl_client_destroy(clients[i]), tl_peer_destroy(peers[i]);
  }
  tl_mailbox_destroy(to_host), tl_host_destroy(host);
}
