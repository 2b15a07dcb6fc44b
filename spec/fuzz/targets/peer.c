/* A peer, against any line, against members that sign whatever they like, and against a meddler in a handshake. */
#include "peer/peer.h"

#include "../fuzz.h"

/* The first byte has the flags below. The rest of a verb's byte chooses who signs, and whether the other relays it; or
   for the last two, which end of a link hears the body, or the other end's last line with the body XORed into it. */
enum { MERGES = 1, PLAIN = 2, BY_FIELD = 4 };
enum { LINE, STATE, CHARACTER, HELLO, RELAY, WAIT, CHANGE, CHALLENGE, PROOF, BOX, SAY, PASS, VERBS };
enum { START = 1700000000, CHARACTER_HEAD = 16 };

static const char *const names[] = {"a", "b", "c"};
static tl_peer_keys keys[3];
static int64_t stamp;

static void discard(void *context, const char *to, const uint8_t *bytes, size_t size) {
  (void)context, touch_text(to), touch_bytes(bytes, size);
}

static tl_peer *create(unsigned self, unsigned flags, void (*send)(void *, const char *, const uint8_t *, size_t)) {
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
                             .policy = flags & BY_FIELD ? SOURCE_ROOT "/spec/fuzz/peer_fields.lua"
                                       : flags & MERGES ? SOURCE_ROOT "/spec/fuzz/peer_policy.lua"
                                                        : NULL,
                             .plain = flags & PLAIN,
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
  if (is_signed && !is_relayed) tl_ledger_receive(&peer->ledger, line.items, line.count);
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

/* An end of a link. Peer "a" listens, and "b" dials. */
typedef struct link_end {
  tl_peer *peer;
  tl_secure_link secure;
  tl_bytes said;
  bool has_ended;
} link_end;

static void keep_said(link_end *end) {
  const tl_bytes *line = &end->peer->outgoing;
  if (!line->count) return;
  end->said.count = 0;
  CHECK(!memchr(line->items, '\n', line->count) && tl_append(&heap, &end->said, line->items, line->count));
}

static void open_link(link_end ends[2], tl_peer *listener, unsigned flags) {
  ends[0] = (link_end){.peer = listener};
  ends[1] = (link_end){.peer = create(1, flags & PLAIN, discard)};
  for (int i = 0; i < 2; i++)
    CHECK(!tl_secure_link_open(ends[i].peer, &ends[i].secure, i, i ? "a" : NULL)), keep_said(&ends[i]);
  CHECK(!ends[0].said.count);
}

/* Once it has a proof, an end answers with a message. */
static void hear(link_end *end, const link_end *other, const uint8_t *bytes, size_t size) {
  if (end->has_ended) return;
  bool was_proven = end->secure.member >= 0;
  end->has_ended = tl_secure_link_receive(end->peer, &end->secure, bytes, size) != NULL;
  keep_said(end);
  bool is_proven = end->secure.member >= 0;
  if (is_proven && !end->peer->ledger.is_plain)
    CHECK(end->secure.member == other->peer->ledger.self &&
          !memcmp(end->secure.nonces, other->secure.nonces, sizeof end->secure.nonces));
  if (end->has_ended || (!was_proven && end->peer->outgoing.count)) return;
  tl_ledger *ledger = &end->peer->ledger;
  CHECK(tl_ledger_sign(ledger, TL_LEDGER_HELLO, NULL, ledger->digest, sizeof ledger->digest));
  CHECK(tl_secure_link_send(end->peer, &end->secure, ledger->line.items, ledger->line.count) == is_proven);
  keep_said(end);
}

static void pass(link_end *end, const link_end *other, const pieces *piece) {
  tl_bytes line = {0};
  if (!other->said.count) return;
  CHECK(tl_append(&heap, &line, other->said.items, other->said.count));
  for (size_t i = 0; i < piece->size && i < line.count; i++) line.items[i] ^= piece->body[i];
  hear(end, other, line.items, line.count);
  tl_release(line.items);
}

static void say_signed(link_end *end, const link_end *other, const char *type, const pieces *piece) {
  tl_ledger *ledger = &other->peer->ledger;
  if (tl_ledger_sign(ledger, type, NULL, piece->body, piece->size))
    hear(end, other, ledger->line.items, ledger->line.count);
}

/* The body's first bytes say how long before the write each field was changed, and the rest is the character. */
static void take_change(tl_peer *peer, unsigned signer, bool is_relayed, const pieces *piece) {
  if (piece->size < TL_CHARACTER_FIELDS) return;
  pieces rest = {.body = piece->body + TL_CHARACTER_FIELDS, .size = piece->size - TL_CHARACTER_FIELDS};
  int64_t time = START + (int32_t)piece_word(&rest, 0, 4) * INT64_C(3);
  tl_bytes state = character_from(&rest), payload = {0};
  for (int field = 0; field < TL_CHARACTER_FIELDS; field++) {
    int8_t age = (int8_t)piece->body[field];
    uint64_t date = age == INT8_MAX ? (uint64_t)TL_LEDGER_NEVER : (uint64_t)(time - age) * TL_SECOND;
    CHECK(tl_append(&heap, &payload, &date, sizeof date));
  }
  CHECK(!state.count || tl_append(&heap, &payload, state.items, state.count));
  take_signed(peer, signer, is_relayed, TL_LEDGER_CHANGE, payload.items, payload.count);
  tl_release(state.items), tl_release(payload.items);
}

static void run(const uint8_t *bytes, size_t size) {
  static const char *const types[VERBS] = {
      [STATE] = TL_PEER_STATE_SYNC, [HELLO] = TL_LEDGER_HELLO, [RELAY] = TL_LEDGER_RELAY};
  if (!size) return;
  tl_peer *peer = create(0, *bytes, discard);
  link_end ends[2];
  open_link(ends, peer, *bytes);
  double now = START;
  stamp = 0;
  EACH_PIECE(piece, bytes + 1, size - 1) {
    unsigned verb = piece.verb % VERBS, side = piece.verb / VERBS % 2, signer = 1 + side;
    bool is_relayed = piece.verb / VERBS / 2 % 2;
    if (verb == LINE) take_line(peer, piece.body, piece.size);
    if (verb == WAIT) MUST(tl_peer_advance(peer, now += (double)piece_word(&piece, 0, 1), &failure));
    if (types[verb]) take_signed(peer, signer, is_relayed, types[verb], piece.body, piece.size);
    if (verb == CHARACTER) {
      tl_bytes payload = character_from(&piece);
      take_signed(peer, signer, is_relayed, TL_PEER_STATE_SYNC, payload.items, payload.count);
      tl_release(payload.items);
    }
    if (verb == CHANGE) take_change(peer, signer, is_relayed, &piece);
    if (verb == BOX && piece.size && tl_peer_box(ends[1].peer, 0, piece.body, piece.size))
      tl_peer_receive(peer, ends[1].peer->outgoing.items, ends[1].peer->outgoing.count, &failure);
    if (verb == CHALLENGE || verb == PROOF)
      say_signed(&ends[side], &ends[!side], verb == PROOF ? TL_PEER_PROOF : TL_PEER_CHALLENGE, &piece);
    if (verb == SAY) hear(&ends[side], &ends[!side], piece.body, piece.size);
    if (verb == PASS) pass(&ends[side], &ends[!side], &piece);
    look(peer);
  }
  tl_release(ends[0].said.items), tl_release(ends[1].said.items);
  tl_peer_destroy(ends[1].peer), tl_peer_destroy(peer);
}

static void sow_flags(unsigned flags) { sow_bytes(&(uint8_t){(uint8_t)flags}, 1); }

static void overhear(void *context, const char *to, const uint8_t *bytes, size_t size) {
  tl_peer_message *message;
  if ((void)context, *to != 'a') return;
  sow_flags(PLAIN), sow_piece(LINE, bytes, size), end_seed();
  sow_flags(PLAIN), sow_piece(SAY, bytes, size), end_seed();
  sow_flags(0), sow_piece(BOX, bytes, size), end_seed();
  CHECK(!tl_peer_parse(&heap, bytes, size, &message));
  const tl_peer_envelope *envelope = &message->envelope;
  sow_bytes("", 1),
      sow_piece(strcmp(envelope->type, TL_LEDGER_HELLO) ? STATE : HELLO, envelope->payload, envelope->payload_size),
      end_seed();
  tl_release(message);
}

static void sow(void) {
  tl_peer *peer = create(1, PLAIN, overhear);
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
  for (unsigned flags = 0; flags <= BY_FIELD; flags++) {
    sow_flags(flags);
    for (uint8_t turn = 0; turn < 4; turn++) {
      uint8_t change[TL_CHARACTER_FIELDS + CHARACTER_HEAD + 17] = {0, INT8_MAX, turn},
                                                            *body = change + TL_CHARACTER_FIELDS;
      body[0] = turn, body[7] = body[15] = 0x40;
      memcpy(body + CHARACTER_HEAD, turn % 2 ? "cat\0sit\0idle\0joy" : "cat\0run\0busy\0joy", 17);
      if (flags < PLAIN)
        sow_piece(CHARACTER + VERBS * (unsigned)turn, body, CHARACTER_HEAD + 17);
      else
        sow_piece(CHANGE + VERBS * (unsigned)turn, change, sizeof change);
      sow_piece(WAIT, (uint8_t[]){turn == 3 ? 120 : 2}, 1);
    }
    end_seed();
  }
  for (unsigned flags = 0; flags <= PLAIN; flags += PLAIN) {
    sow_flags(flags);
    for (unsigned turn = 0; turn < 6; turn++) sow_piece(PASS + VERBS * (turn % 2), (uint8_t[20]){0}, 20);
    end_seed();
    sow_flags(flags), sow_piece(CHALLENGE, (uint8_t[32]){0}, 32), sow_piece(PROOF, (uint8_t[64]){0}, 64), end_seed();
    sow_flags(flags), sow_text(SAY, TL_PEER_GREETING "CQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="), end_seed();
  }
}

const fuzz_target peer_target = {"peer", run, sow};
