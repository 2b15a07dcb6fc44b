/* A peer, against any line, and against members that sign whatever they like. */
#include "host/peer/peer.h"

#include "../fuzz.h"

/* The first byte chooses the policy. The rest of a verb's byte chooses who signs, and whether the other relays it. */
enum { LINE, STATE, CHARACTER, HELLO, RELAY, WAIT, VERBS };
enum { START = 1700000000, CHARACTER_HEAD = 16 };

static const char *const names[] = {"a", "b", "c"};
static tl_peer_keys keys[3];
static int64_t stamp;

static void discard(void *context, const char *to, const uint8_t *bytes, size_t size) {
  (void)context, touch_text(to), touch_bytes(bytes, size);
}

static tl_peer *create(unsigned self, bool merges, void (*send)(void *, const char *, const uint8_t *, size_t)) {
  for (uint8_t i = 0; i < 3 && !*keys[i].secret; i++) CHECK(tl_peer_keys_from_seed((uint8_t[32]){i + 1}, &keys[i]));
  unsigned one = (self + 1) % 3, other = (self + 2) % 3;
  tl_peer_member members[] = {{.name = names[one], keys[one].public_key},
                              {.name = names[other], keys[other].public_key}};
  tl_peer_options options = {sizeof options,
                             names[self],
                             keys[self].secret,
                             members,
                             2,
                             .expire_after = 100,
                             .policy = merges ? SOURCE_ROOT "/spec/fuzz/peer_policy.lua" : NULL,
                             .max_characters = 3,
                             .logs_decisions = true,
                             .send = send};
  tl_peer *peer;
  MUST(tl_peer_create(&options, &peer, &failure));
  MUST(tl_peer_advance(peer, START, &failure));
  return peer;
}

static void take_line(tl_peer *peer, const uint8_t *bytes, size_t size) {
  tl_peer_message *message;
  tl_peer_receive(peer, bytes, size, &failure);
  if (tl_peer_parse(&heap, bytes, size, &message)) return;
  tl_peer_discovery_open(&message->envelope, &(tl_peer_discovery){0});
  tl_release(message);
}

static void take_signed(tl_peer *peer, unsigned signer, bool is_relayed, const char *type, const uint8_t *payload,
                        size_t size) {
  tl_peer_envelope envelope = {type, names[signer], NULL, payload, size, tl_peer_time_from(peer->ledger.now + ++stamp)};
  tl_bytes line = {0}, relay = {0};
  tl_peer_message *message;
  bool is_signed = !tl_peer_sign(&heap, &envelope, &keys[signer], &line);
  if (is_signed && !is_relayed) tl_peer_receive(peer, line.items, line.count, &failure);
  if (is_signed && is_relayed && !tl_peer_parse(&heap, line.items, line.count, &message)) {
    CHECK(tl_append(&heap, &relay, message->signature, sizeof message->signature) &&
          !tl_peer_envelope_write(&heap, &envelope, &relay));
    take_signed(peer, 3 - signer, false, TL_LEDGER_RELAY, relay.items, relay.count);
    tl_release(message);
  }
  tl_release(line.items), tl_release(relay.items);
}

/* Gets past the checksum. The body is a date, x, a stat's value, and then texts, each ended by a zero. */
static tl_bytes character_from(const pieces *piece) {
  char texts[4][300] = {0};
  for (size_t at = CHARACTER_HEAD, i = 0; i < 4 && at < piece->size; at += strlen(texts[i++]) + 1)
    memcpy(texts[i], piece->body + at, (size_t)tl_min((int64_t)(piece->size - at), sizeof *texts - 1));
  tl_stat stat = {texts[3], 0};
  tl_peer_state state = {texts[0], texts[1], texts[2], .game_stats = {&stat, *stat.name != 0},
                         .updated.seconds = START + (int32_t)piece_word(piece, 0, 4) * INT64_C(3)},
                *copy;
  memcpy(&state.x, &(uint32_t){(uint32_t)piece_word(piece, 4, 4)}, 4);
  memcpy(&stat.value, &(uint64_t){piece_word(piece, 8, 8)}, 8);
  tl_bytes payload = {0};
  if (!tl_peer_state_copy(&heap, &state, &copy)) tl_peer_state_write(&heap, copy, &payload), tl_release(copy);
  return payload;
}

static void look(tl_peer *peer) {
  size_t cursor = 0;
  for (const tl_character *character; (character = tl_peer_next(peer, &cursor));) {
    CHECK(*character->id && *character->state);
    touch_text(character->animation), touch_text(character->writer);
    for (uint32_t i = 0; i < character->stat_count; i++) touch_text(character->stats[i].name);
  }
  for (const tl_peer_event *event; (event = tl_peer_next_event(peer));)
    touch_text(event->id), touch_text(event->peer), touch_text(event->code), touch_text(event->text);
  CHECK(tl_peer_statistics(peer)->characters <= 3);
}

static void run(const uint8_t *bytes, size_t size) {
  static const char *const types[VERBS] = {
      [STATE] = TL_PEER_STATE_SYNC, [HELLO] = TL_LEDGER_HELLO, [RELAY] = TL_LEDGER_RELAY};
  if (!size) return;
  tl_peer *peer = create(0, *bytes == 1, discard);
  double now = START;
  stamp = 0;
  EACH_PIECE(piece, bytes + 1, size - 1) {
    unsigned verb = piece.verb % VERBS, signer = 1 + piece.verb / VERBS % 2;
    bool is_relayed = piece.verb / VERBS / 2 % 2;
    if (verb == LINE) take_line(peer, piece.body, piece.size);
    if (verb == WAIT) MUST(tl_peer_advance(peer, now += (double)piece_word(&piece, 0, 1), &failure));
    if (types[verb]) take_signed(peer, signer, is_relayed, types[verb], piece.body, piece.size);
    if (verb == CHARACTER) {
      tl_bytes payload = character_from(&piece);
      take_signed(peer, signer, is_relayed, TL_PEER_STATE_SYNC, payload.items, payload.count);
      tl_release(payload.items);
    }
    look(peer);
  }
  tl_peer_destroy(peer);
}

static void overhear(void *context, const char *to, const uint8_t *bytes, size_t size) {
  tl_peer_message *message;
  if ((void)context, *to != 'a') return;
  sow_bytes("", 1), sow_piece(LINE, bytes, size), end_seed();
  CHECK(!tl_peer_parse(&heap, bytes, size, &message));
  const tl_peer_envelope *envelope = &message->envelope;
  sow_bytes("", 1),
      sow_piece(strcmp(envelope->type, TL_LEDGER_HELLO) ? STATE : HELLO, envelope->payload, envelope->payload_size),
      end_seed();
  tl_release(message);
}

static void sow(void) {
  tl_peer *peer = create(1, false, overhear);
  tl_stat stats[] = {{"joy", 70.25}, {"z\xC3\xA9<\n", -1e-9}};
  MUST(tl_peer_set(peer, &(tl_character){"cat", "idle", "sit", 3, 4.5F, stats, stats, .stat_count = 2, 1}, &failure));
  MUST(tl_peer_advance(peer, START + 1, &failure));
  tl_peer_destroy(peer);
  tl_bytes payload = {0}, line = {0};
  CHECK(!tl_peer_discovery_write(&heap, &(tl_peer_discovery){"tidelock", "b", 1}, &payload));
  CHECK(!tl_peer_envelope_write(
      &heap, &(tl_peer_envelope){TL_PEER_DISCOVERY, "b", NULL, payload.items, payload.count, {START, 5, 60}}, &line));
  sow_bytes("", 1), sow_piece(LINE, line.items, line.count), end_seed();
  tl_release(payload.items), tl_release(line.items);
  for (uint8_t merges = 0; merges < 2; merges++) {
    sow_bytes(&merges, 1);
    for (uint8_t turn = 0; turn < 4; turn++) {
      uint8_t body[CHARACTER_HEAD + 17] = {turn, [7] = 0x40, [15] = 0x40};
      memcpy(body + CHARACTER_HEAD, turn % 2 ? "cat\0sit\0idle\0joy" : "cat\0run\0busy\0joy", 17);
      sow_piece(CHARACTER + VERBS * (unsigned)turn, body, sizeof body),
          sow_piece(WAIT, (uint8_t[]){turn == 3 ? 120 : 2}, 1);
    }
    end_seed();
  }
}

const fuzz_target peer_target = {"peer", run, sow};
