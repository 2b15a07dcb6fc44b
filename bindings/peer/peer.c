/* The public calls on a peer: creating and destroying it, its event queue, its characters, its mailbox, and driving a
 * manual peer. */
#include "peer/peer.h"

#include <math.h>
#include <stdlib.h>

#include "mailbox/mailbox.h"
#include "peer/characters.h"

/* ---- Events ----
 *
 * If nobody drains the queue, the oldest events are lost. Anyone can cause refusals, so they get only half of it. */

static tl_peer_event *take_oldest(tl_peer *peer) {
  TL_ASSERT(peer->first_event < peer->next_event && peer->refusals_queued <= peer->next_event - peer->first_event);
  tl_peer_event *event = peer->events[peer->first_event++ % TL_PEER_EVENTS_MAX];
  peer->refusals_queued -= event->type == TL_PEER_EVENT_REFUSAL;
  return event;
}

static void queue_event(void *context, const tl_peer_event *event) {
  tl_peer *peer = context;
  if (event->type == TL_PEER_EVENT_REFUSAL && peer->refusals_queued == TL_PEER_EVENTS_MAX / 2) {
    peer->ledger.counts.lost_events++;
    return;
  }
  const char *texts[] = {event->id, event->peer, event->code, event->text, event->field};
  size_t size = sizeof *event;
  for (size_t i = 0; i < TL_COUNT(texts); i++) size += texts[i] ? strlen(texts[i]) + 1 : 0;
  tl_peer_event *copy = tl_allocate(&peer->ledger.memory, size);
  bool is_full = peer->next_event - peer->first_event == TL_PEER_EVENTS_MAX;
  peer->ledger.counts.lost_events += is_full || !copy;
  if (!copy) return;
  char *room = (char *)(copy + 1);
  for (size_t i = 0; i < TL_COUNT(texts); i++) {
    if (!texts[i]) continue;
    size_t length = strlen(texts[i]) + 1;
    texts[i] = memcpy(room, texts[i], length);
    room += length;
  }
  *copy = (tl_peer_event){event->type, texts[0], texts[1], texts[2], texts[3], texts[4]};
  if (is_full) tl_release(take_oldest(peer));
  peer->refusals_queued += event->type == TL_PEER_EVENT_REFUSAL;
  peer->events[peer->next_event++ % TL_PEER_EVENTS_MAX] = copy;
}

const tl_peer_event *tl_peer_next_event(tl_peer *peer) {
  tl_release(peer->taken_event);
  peer->taken_event = peer->first_event == peer->next_event ? NULL : take_oldest(peer);
  return peer->taken_event;
}

/* ---- Creating and destroying ---- */

_Static_assert(sizeof((tl_peer_counts){0}.conflicts) == sizeof(uint64_t[TL_STRATEGIES][TL_OUTCOMES]), "one count each");

/* Any sum of two such times fits in 64 bits of nanoseconds. */
#define SECONDS_MAX 4.5e9

enum { DEFAULT_CHARACTERS = 1024 };

static int64_t nanoseconds(double seconds) { return llround(seconds * 1e9); }

tl_status tl_peer_public_key(const uint8_t secret[TL_PEER_KEY_BYTES], uint8_t key[TL_PEER_KEY_BYTES], tl_error *error) {
  tl_peer_keys keys;
  if (!tl_peer_keys_from_seed(secret, &keys)) return tl_fail(error, TL_IO, "libsodium cannot start");
  memcpy(key, keys.public_key, TL_PEER_KEY_BYTES);
  sodium_memzero(&keys, sizeof keys);
  return TL_OK;
}

static tl_status check_options(tl_peer_options *options, tl_error *error) {
  if (options->interval == 0) options->interval = 30;
  if (options->max_age == 0) options->max_age = 300;
  if (!options->secret) return tl_fail(error, TL_INVALID, "a peer needs a secret");
  if (!options->members || !options->member_count || options->member_count >= TL_PEERS_MAX)
    return tl_fail(error, TL_INVALID, "a peer needs from 1 to %d others", TL_PEERS_MAX - 1);
  if (!(options->interval >= 1 && options->interval <= 600))
    return tl_fail(error, TL_INVALID, "interval must be from 1 to 600");
  if (!(options->max_age >= 1 && options->max_age <= 1e9))
    return tl_fail(error, TL_INVALID, "max_age must be from 1 to 1e9");
  if (!(options->expire_after >= 0 && options->expire_after <= 1e9))
    return tl_fail(error, TL_INVALID, "expire_after must be from 0 to 1e9");
  if (options->max_characters > 65536) return tl_fail(error, TL_LIMIT, "max_characters must be at most 65536");
  bool uses_sockets = options->listen || options->discovery_listen || options->discovery_announce;
  for (size_t i = 0; i < options->member_count; i++) uses_sockets |= options->members[i].address != NULL;
  if (options->send && uses_sockets)
    return tl_fail(error, TL_INVALID, "a peer with its own transport has no addresses");
  return tl_allocator_check(options->allocator, error);
}

static tl_status add_member(tl_ledger *ledger, const char *name, const uint8_t *key, tl_error *error) {
  TL_ASSERT(ledger->member_count < TL_PEERS_MAX);
  if (!name || !*name || strlen(name) > TL_LEDGER_NAME_MAX)
    return tl_fail(error, TL_INVALID, "a peer's name must have from 1 to %d bytes", TL_LEDGER_NAME_MAX);
  tl_peer_fault fault = tl_peer_envelope_write(
      &ledger->memory, &(tl_peer_envelope){.type = TL_LEDGER_HELLO, .from = name}, &ledger->line);
  if (fault == TL_PEER_NO_MEMORY) return tl_fail_memory(error);
  if (fault) return tl_fail(error, TL_INVALID, "a peer's name must be UTF-8");
  if (!key) return tl_fail(error, TL_INVALID, "peer \"%s\" needs a key", name);
  if (tl_ledger_member_named(ledger, name) >= 0) return tl_fail(error, TL_INVALID, "two peers are named \"%s\"", name);
  tl_ledger_member *member = &ledger->members[ledger->member_count++];
  memcpy(member->name, name, strlen(name) + 1);
  memcpy(member->key, key, sizeof member->key);
  member->forgotten = member->newest = INT64_MIN;
  for (int i = 0; i < TL_LEDGER_REMEMBERED; i++) member->stamps[i] = INT64_MIN;
  return TL_OK;
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const tl_ledger_member *)a)->name, ((const tl_ledger_member *)b)->name);
}

static void send_to_caller(void *context, uint8_t member, const uint8_t *bytes, size_t size) {
  tl_peer *peer = context;
  const char *to = peer->ledger.members[member].name;
  if (peer->ledger.is_plain)
    peer->send(peer->context, to, bytes, size);
  else if (tl_peer_box(peer, member, bytes, size))
    peer->send(peer->context, to, peer->outgoing.items, peer->outgoing.count);
}

static tl_status start(tl_peer *peer, const tl_peer_options *options, tl_error *error) {
  tl_ledger *ledger = &peer->ledger;
  if (!tl_peer_keys_from_seed(options->secret, &ledger->keys)) return tl_fail(error, TL_IO, "libsodium cannot start");
  randombytes_buf(ledger->hash_key, sizeof ledger->hash_key);
  TL_TRY(add_member(ledger, options->name, ledger->keys.public_key, error));
  for (size_t i = 0; i < options->member_count; i++)
    TL_TRY(add_member(ledger, options->members[i].name, options->members[i].key, error));
  qsort(ledger->members, ledger->member_count, sizeof *ledger->members, by_name);
  ledger->self = (uint8_t)tl_ledger_member_named(ledger, options->name);
  ledger->interval = nanoseconds(options->interval);
  ledger->max_age = nanoseconds(options->max_age);
  ledger->expire_after = nanoseconds(options->expire_after);
  /* By default there is room for all that the members can create while apart, so that they still come to agree. */
  ledger->max_to_create = options->max_characters ? options->max_characters : DEFAULT_CHARACTERS;
  ledger->max_characters = ledger->max_to_create * (options->max_characters ? 1U : ledger->member_count);
  ledger->is_plain = options->plain;
  ledger->logs_decisions = options->logs_decisions;
  ledger->context = peer;
  ledger->report = queue_event;
  ledger->resolve = tl_peer_merge;
  peer->send = options->send;
  peer->context = options->context;
  if (peer->send) {
    if (!options->plain) TL_TRY(tl_peer_make_box_keys(peer, error));
    ledger->send = send_to_caller;
    ledger->linked = (uint8_t)((TL_BIT(ledger->member_count) - 1) & ~TL_BIT(ledger->self));
  } else {
    TL_TRY(tl_peer_open_links(peer, options, error));
  }
  return tl_peer_open_policy(peer, options->policy, error);
}

tl_status tl_peer_create(const tl_peer_options *given, tl_peer **created, tl_error *error) {
  tl_peer_options options;
  TL_TRY(tl_options_read(&options, sizeof options, given, error));
  TL_TRY(check_options(&options, error));
  tl_peer *peer = tl_allocate_from(options.allocator, sizeof *peer);
  if (!peer) return tl_fail_memory(error);
  peer->ledger.memory.allocator = options.allocator;
  tl_status status = start(peer, &options, error);
  if (status != TL_OK) return tl_peer_destroy(peer), status;
  *created = peer;
  return TL_OK;
}

void tl_peer_destroy(tl_peer *peer) {
  if (!peer) return;
  tl_watch_close(peer->watch);
  tl_peer_links_destroy(peer->links);
  tl_handle_close(peer->discovery.socket);
  tl_handle_close(peer->timer);
  tl_loop_destroy(peer->own_loop);
  tl_policy_destroy(peer->policy);
  tl_schema_destroy(peer->schema);
  while (tl_peer_next_event(peer)) continue;
  tl_release_all(peer->policy_path, peer->outgoing.items, peer->decoded.items, peer->clear.items);
  tl_ledger_destroy(&peer->ledger);
  sodium_memzero(peer, sizeof *peer);
  tl_release(peer);
}

/* ---- Characters ---- */

tl_status tl_peer_write(tl_peer *peer, const tl_character *character, bool has_position, tl_error *error) {
  if (character->stat_count > TL_PEER_STATS_MAX || character->romance_count > TL_PEER_STATS_MAX)
    return tl_fail(error, TL_LIMIT, "a map holds at most %d stats", TL_PEER_STATS_MAX);
  tl_peer_state state = tl_peer_state_of(character);
  /* The clock is set without tl_ledger_advance, which could free what the caller has just read and is writing back. */
  if (!peer->send) peer->ledger.now = tl_unix_nanoseconds();
  unsigned given = (unsigned)has_position << TL_CHARACTER_POSITION | 1U << TL_CHARACTER_STATE |
                   (unsigned)(character->animation != NULL) << TL_CHARACTER_ANIMATION |
                   (unsigned)(character->stats != NULL) << TL_CHARACTER_STATS |
                   (unsigned)(character->romance != NULL) << TL_CHARACTER_ROMANCE;
  TL_TRY(tl_ledger_set(&peer->ledger, &state, given, error));
  tl_peer_wake(peer);
  return TL_OK;
}

tl_status tl_peer_set(tl_peer *peer, const tl_character *character, tl_error *error) {
  return tl_peer_write(peer, character, true, error);
}

static const tl_character *read_entry(tl_peer *peer, const tl_ledger_entry *entry) {
  if (!entry || !entry->shown) return NULL;
  peer->character = tl_character_of(entry->shown);
  peer->character.writer = peer->ledger.members[entry->writer].name;
  peer->character.version = entry->version;
  peer->character.time = (double)entry->time / 1e9;
  return &peer->character;
}

const tl_character *tl_peer_get(tl_peer *peer, const char *id) {
  return read_entry(peer, tl_ledger_find(&peer->ledger, id));
}

const tl_character *tl_peer_next(tl_peer *peer, size_t *cursor) {
  const tl_character *character = NULL;
  while (!character && *cursor < peer->ledger.entries.count)
    character = read_entry(peer, peer->ledger.entries.items[(*cursor)++]);
  return character;
}

/* ---- Driving a manual peer ---- */

tl_status tl_peer_advance(tl_peer *peer, double time, tl_error *error) {
  if (!peer->send) return tl_fail(error, TL_INVALID, "only a peer with its own transport is told the time");
  if (!(time >= 0 && time <= SECONDS_MAX)) return tl_fail(error, TL_INVALID, "time must be from 0 to %g", SECONDS_MAX);
  tl_ledger_advance(&peer->ledger, nanoseconds(time));
  tl_ledger_flush(&peer->ledger, peer->ledger.linked, UINT32_MAX);
  return TL_OK;
}

tl_status tl_peer_receive(tl_peer *peer, const uint8_t *bytes, size_t size, tl_error *error) {
  if (!peer->send) return tl_fail(error, TL_INVALID, "only a peer with its own transport is handed messages");
  const char *code = tl_peer_unbox(peer, bytes, size);
  if (!code) return TL_OK;
  return tl_fail(error, strcmp(code, tl_peer_fault_name(TL_PEER_NO_MEMORY)) != 0 ? TL_INVALID : TL_NO_MEMORY, "%s",
                 code);
}

const tl_peer_counts *tl_peer_statistics(tl_peer *peer) {
  tl_ledger_measure(&peer->ledger);
  return &peer->ledger.counts;
}

/* ---- The mailbox ---- */

static tl_status run(void *peer, const tl_mailbox_command *command, tl_error *error) {
  return tl_peer_set(peer, command->character, error);
}

static bool fill(void *peer, tl_published_snapshot *published) {
  size_t cursor = 0;
  for (const tl_character *character; (character = tl_peer_next(peer, &cursor));)
    if (!tl_snapshot_add_character(published, character)) return false;
  return true;
}

tl_status tl_peer_mailbox(tl_peer *peer, size_t max_bytes, tl_mailbox **mailbox, tl_error *error) {
  static const tl_mailbox_hooks kind = {"peer", TL_COMMAND_CHARACTER, run, fill};
  return tl_mailbox_create(&kind, peer, peer->ledger.memory.allocator, max_bytes, mailbox, error);
}
