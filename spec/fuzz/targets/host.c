/* A hostile client, behind the encryption, against a host. An honest client beside it must come to no harm. */
#include "../game.h"

enum { PACKET, TICK, MESSAGE, VERBS };
enum { TICKS_MAX = 80 };

typedef struct match {
  tl_sim sim;
  tl_host *host;
  tl_sim_connection *first;
  tl_client *honest;
} match;

static void begin(match *game, game_policy policy, bool first_decodes) {
  game->host = game_host(policy);
  MUST(tl_sim_init(&game->sim, game->host, 1, &failure));
  game->first = game_join(&game->sim, first_decodes);
  game->honest = game_join(&game->sim, true)->client;
  if (policy == PREDICTING_POLICY) player_predict(game->honest);
}

static void tick(match *game) {
  tl_sim_frame(&game->sim, TICK_SECONDS);
  if (game->host->world.tick % 4 == 0) player_look(game->honest);
  if (game->host->world.tick % 8 == 3) player_act(game->honest, 3);
}

static void finish(match *game) {
  player_look(game->honest);
  const tl_client_stats *stats = tl_client_statistics(game->honest);
  CHECK(stats->connection == TL_CONNECTED && !stats->dropped && !stats->desyncs);
  tl_sim_destroy(&game->sim);
  tl_client_destroy(game->honest);
  game_end(game->host);
}

static size_t drop_upstream(void *context, bool is_up, uint8_t bytes[TL_PAYLOAD_MAX], size_t size) {
  return (void)context, (void)bytes, is_up ? 0 : size;
}

/* As if it had come in chunks, whose sizes few mutations would keep right. */
static void take_message(tl_host *host, tl_session *session, const pieces *piece) {
  tl_bytes *stream = &tl_session_messages(host->server, session)->receiver.bytes;
  CHECK(tl_append(&host->memory, stream, &(uint32_t){(uint32_t)piece->size}, 4));
  CHECK(!piece->size || tl_append(&host->memory, stream, piece->body, piece->size));
}

static void run_under(game_policy policy, const uint8_t *bytes, size_t size) {
  match game;
  begin(&game, policy, false);
  game.first->tap = drop_upstream;
  tl_client_id hostile = tl_player_of(game.first->session)->id;
  EACH_PIECE(piece, bytes, size) {
    tl_session *session = tl_session_find(game.host->server, hostile);
    unsigned verb = piece.verb % VERBS;
    if (verb == PACKET && session && piece.size && piece.size <= TL_PAYLOAD_MAX)
      tl_session_receive(game.host->server, session, piece.body, piece.size, game.sim.now);
    if (verb == MESSAGE && session) take_message(game.host, session, &piece);
    if (verb == TICK && game.host->world.tick < TICKS_MAX) tick(&game);
  }
  tick(&game), tick(&game);
  finish(&game);
}

static size_t overhear(void *context, bool is_up, uint8_t bytes[TL_PAYLOAD_MAX], size_t size) {
  if (is_up && !context) sow_piece(PACKET, bytes, size);
  return size;
}

/* What the client has put in its reliable stream since `offset`. */
static uint64_t sow_messages(const tl_sender *sender, uint64_t offset) {
  for (uint32_t size; offset < tl_sender_end(sender); offset += sizeof size + size) {
    const uint8_t *message = sender->bytes.items + (offset - sender->delivered);
    memcpy(&size, message, sizeof size);
    sow_piece(MESSAGE, message + sizeof size, size);
  }
  return offset;
}

static void sow_game(game_policy policy, unsigned first_turn, unsigned ticks, bool as_messages) {
  match game;
  begin(&game, policy, true);
  tl_client *client = game.first->client;
  game.first->tap = overhear, game.first->tap_context = as_messages ? &game : NULL;
  player_predict(client);
  uint64_t offset = 0;
  for (unsigned turn = first_turn; turn < first_turn + ticks; turn++) {
    sow_piece(TICK, NULL, 0);
    tick(&game);
    player_act(client, turn);
    if (as_messages) offset = sow_messages(&client->send.stream, offset);
    tl_client_acknowledge(client, game.sim.now);
  }
  size_t corrected;
  CHECK(ticks < 48 || tl_session_corrections(game.first->session, &corrected));
  finish(&game);
  tl_client_destroy(client);
  end_seed();
}

static void run(const uint8_t *bytes, size_t size) { run_under(USUAL_POLICY, bytes, size); }

static void sow(void) {
  for (unsigned turn = 0; turn < 12; turn += 2)
    sow_game(USUAL_POLICY, turn, 4, false), sow_game(USUAL_POLICY, turn, 4, true);
  sow_game(USUAL_POLICY, 0, 36, false), sow_game(USUAL_POLICY, 0, 14, true);
}

static void run_predicting(const uint8_t *bytes, size_t size) { run_under(PREDICTING_POLICY, bytes, size); }

/* The longest lasts until the client has reported its corrections. */
static void sow_predicting(void) {
  for (unsigned ticks = 6; ticks <= 48; ticks *= 2) sow_game(PREDICTING_POLICY, 8, ticks, false);
  sow_game(PREDICTING_POLICY, 0, 14, true);
}

const fuzz_target host_target = {"host", run, sow};
const fuzz_target predicting_host_target = {"predicting_host", run_predicting, sow_predicting};
