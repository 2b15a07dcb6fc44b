/* A hostile host, behind the encryption, against a client that acts and reads all that it is shown. */
#include "../../support/later_hello.h"
#include "../../support/later_record.h"
#include "../game.h"

enum { PACKET, FRAME, MESSAGE, RECONNECT, VERBS };

static double now;

static void discard(void *transport, const uint8_t *bytes, size_t size) {
  (void)transport;
  CHECK(size <= TL_PAYLOAD_MAX);
  touch_bytes(bytes, size);
}

static double tell_time(void *transport) { return (void)transport, now; }
static void hang_up(void *transport) { (void)transport; }

/* As if it had come in chunks, whose sizes few mutations would keep right. */
static void take_message(tl_client *client, const pieces *piece) {
  tl_bytes *stream = &client->receive.stream.bytes;
  CHECK(tl_append(&client->memory, stream, &(uint32_t){(uint32_t)piece->size}, 4));
  CHECK(!piece->size || tl_append(&client->memory, stream, piece->body, piece->size));
  tl_client_take_messages(client);
}

static void run(const uint8_t *bytes, size_t size) {
  static const tl_client_driver port = {discard, tell_time, hang_up};
  tl_client *client = tl_client_create(NULL, &port, &now);
  now = 0;
  player_predict(client);
  EACH_PIECE(piece, bytes, size) {
    unsigned verb = piece.verb % VERBS;
    if (verb == PACKET && piece.size && piece.size <= TL_PAYLOAD_MAX)
      tl_client_take_packet(client, piece.body, piece.size, now);
    if (verb == MESSAGE) take_message(client, &piece);
    if (verb == RECONNECT && client->stats.connection == TL_CONNECTED) {
      client->stats.connection = TL_RECONNECTING;
      if (piece.verb / VERBS % 2)
        tl_client_resume(client, now);
      else
        CHECK(tl_client_start_over(client));
    }
    if (verb != FRAME) continue;
    now += (double)piece_word(&piece, 0, 1) * TICK_SECONDS / 4;
    tl_client_frame(client);
    player_look(client);
    if (piece.size > 1) player_act(client, piece.body[1]);
  }
  tl_client_frame(client);
  player_look(client);
  tl_client_destroy(client);
}

typedef struct tapping {
  bool unpacks;
  uint64_t later_types; /* if any, the hello is a later release's */
  unsigned loses_every, count;
  tl_receiver receiver;
} tapping;

/* Sows the messages that a chunk completes, and leaves its packet with no body. */
static void sow_unpacked(tapping *tap, tl_reader *packet, tl_head *head) {
  CHECK(tl_receiver_read(&heap, &tap->receiver, packet));
  for (tl_reader message; tl_receiver_peek(&tap->receiver, &message); tl_receiver_drop(&tap->receiver, &message))
    sow_piece(MESSAGE, message.bytes, message.size);
  uint8_t bytes[TL_PAYLOAD_MAX];
  tl_writer writer = {.bytes = bytes};
  head->body = TL_BODY_NONE;
  tl_head_write(&writer, head);
  sow_piece(PACKET, bytes, tl_whole_bytes(writer.bits));
}

static size_t overhear(void *context, bool is_up, uint8_t bytes[TL_PAYLOAD_MAX], size_t size) {
  tapping *tap = context;
  if (is_up) return size;
  if (tap->loses_every && ++tap->count % tap->loses_every == 0) return 0;
  tl_reader packet = {.bytes = bytes, .size = size};
  tl_head head = {0};
  tl_head_read(&packet, 0, 0, &head);
  if (tap->unpacks && !packet.failed && head.body == TL_BODY_CHUNK)
    sow_unpacked(tap, &packet, &head);
  else
    sow_piece(PACKET, bytes, size);
  return size;
}

static void sow_game(game_policy policy, unsigned ticks, tapping tap) {
  static const char crowded[1400] = "too much for one datagram";
  tl_host *host = game_host(policy);
  tl_sim sim;
  MUST(tl_sim_init(&sim, host, 1, &failure));
  tl_sim_connection *link = game_join(&sim, true);
  tl_client *client = link->client;
  link->tap = overhear, link->tap_context = &tap;
  later_release release = {TL_PROTOCOL_VERSION, .features = 5, .types = tap.later_types};
  if (tap.later_types) CHECK(greet_as_later(host->server, link->session, release));
  player_predict(client);
  tl_client *other = policy == PREDICTING_POLICY ? game_join(&sim, true)->client : NULL;
  if (!tap.unpacks)
    tl_host_set(host, CHEST, VALUES({"note", {TL_VALUE_BYTES, sizeof crowded, .as.bytes = crowded}}), NULL);
  for (unsigned tick = 0; tick < ticks; tick++) {
    tl_sim_frame(&sim, TICK_SECONDS);
    player_act(client, tick);
    if (other) player_act(other, 1);
    sow_piece(FRAME, (uint8_t[]){4, (uint8_t)tick}, 2);
  }
  CHECK(client->stats.connection == TL_CONNECTED && client->stats.updates);
  CHECK(!other || client->prediction.entities.count > 2);
  tl_sim_destroy(&sim);
  tl_client_destroy(other);
  tl_client_destroy(client);
  game_end(host);
  tl_receiver_destroy(&tap.receiver);
  end_seed();
}

/* What the packets to a client that only watches have held. */
typedef struct watching {
  const tl_session *session;
  bool adds_later_records;
  unsigned count, short_heads, slot_sets, follows, later_records;
} watching;

static size_t overhear_crowd(void *context, bool is_up, uint8_t bytes[TL_PAYLOAD_MAX], size_t size) {
  watching *seen = context;
  if (is_up) return size;
  if (++seen->count % 13 == 0) return 0;
  const tl_session_link *link = &seen->session->link;
  for (uint64_t at = link->flights.records.head; at != link->flights.records.tail; at++)
    seen->follows += tl_ring_at(&link->flights.records, tl_sent_record, at)->follows_entry;
  tl_payload_prefix prefix = {0};
  tl_code_prefix(TL_READING(&((tl_reader){.bytes = bytes, .size = size})), &prefix, 0, 0);
  seen->short_heads += prefix.is_short;
  tl_reader packet = {.bytes = bytes, .size = size};
  tl_head head;
  tl_head_read(&packet, 0, 0, &head);
  if (head.body == TL_BODY_RECORDS)
    seen->slot_sets += tl_code_records_head(TL_READING(&packet), (tl_records_head){0}).back != 0;
  size_t edited = seen->adds_later_records ? add_later_record(bytes, size, link->sequence, 0) : size;
  seen->later_records += edited != size;
  sow_piece(PACKET, bytes, edited);
  return edited;
}

/* Bolts that run, circle, jitter and pause, on a link with delay. Short heads come only once the client has sent no
 * message for a second. */
static watching sow_crowd(bool has_policy, unsigned bolts, bool adds_later_records) {
  enum { FIRST_BOLT = 500, QUIET_TICKS = 24, TICKS = 60 };
  tl_host *host = game_host(has_policy ? USUAL_POLICY : NO_POLICY);
  tl_sim sim;
  tl_sim_connection *link;
  MUST(tl_sim_init(&sim, host, 1, &failure));
  for (unsigned i = 0; i < 2 * bolts; i++)
    MUST(tl_host_spawn(host, "bolt", VALUES({"id", tl_int(FIRST_BOLT + i)}), &(tl_id){0}, &failure));
  MUST(tl_sim_connect(&sim, &(tl_client_info){.identity = "ada", .role = "player"}, (tl_conditions){.latency = 0.04},
                      true, &link, &failure));
  /* A predicted avatar would put an input ack in every head. */
  if (!has_policy) host->server->rules->predicts = false;
  tl_client *client = link->client;
  watching seen = {link->session, adds_later_records, .count = 0};
  link->tap = overhear_crowd, link->tap_context = &seen;
  for (unsigned tick = 0; tick < TICKS; tick++) {
    for (unsigned i = 0; tick >= QUIET_TICKS && i < bolts; i++) {
      double time = (i % 8 == 3 && tick > 45 ? 45 : tick) * TICK_SECONDS, turn = i % 3 * (i % 2 ? 2 : 40) * time;
      tl_host_set(host, FIRST_BOLT + 2 * i, VALUES({"position", tl_vec2(3 * time + cos(turn), sin(turn))}), NULL);
    }
    tl_sim_frame(&sim, TICK_SECONDS);
    sow_piece(FRAME, (uint8_t[]){4}, 1);
  }
  CHECK(client->stats.updates && !client->stats.desyncs);
  tl_sim_destroy(&sim);
  tl_client_destroy(client);
  game_end(host);
  end_seed();
  return seen;
}

static void sow(void) {
  watching exact = sow_crowd(false, 32, false);
  CHECK(exact.short_heads && exact.slot_sets && exact.follows);
  CHECK(sow_crowd(true, 12, false).follows && sow_crowd(false, 2, true).later_records);
  for (unsigned i = 0; i < 8; i++)
    sow_game(i % 4 ? USUAL_POLICY : NO_POLICY, 4 + 5 * i,
             (tapping){.unpacks = i % 3 != 2, .loses_every = i % 2 ? 0 : 5});
  for (unsigned i = 0; i < 3; i++)
    sow_game(PREDICTING_POLICY, 16 + 12 * i, (tapping){.unpacks = i != 1, .loses_every = i ? 5 : 0});
  sow_game(NO_POLICY, 12, (tapping){.unpacks = true, .later_types = ~TL_BIT(TL_POSITION)});
}

const fuzz_target client_target = {"client", run, sow};
