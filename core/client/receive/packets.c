/* Takes in the host's packets. Each is read whole before it is applied, so that a malformed one changes nothing. */
#include "client/state.h"
#include "protocol/keyframe_codec.h"
#include "protocol/records.h"

/* The longest that a packet waits for one it overtook, and the wait while the host's clock is unknown. */
#define HOLD_MAX 0.25
#define FIRST_HOLD 0.03

/* A node's size is a guess, as its kind cannot be read before its replica has been fetched. */
enum { PREFETCHED_NODE_BYTES = 4 * TL_CACHE_LINE, PREFETCHED_SLOTS_MAX = 256 };

/* A client that has slept since its last packet has nothing in its cache. */
static void prefetch_slot(const tl_client *client, uint32_t slot) {
  if (!tl_replica_in(client, slot)) return;
  tl_prefetch(client->replicas.slots.items[slot].replica, sizeof(tl_replica) + TL_CACHE_LINE);
  tl_prefetch(client->replicas.slots.items[slot].newest, PREFETCHED_NODE_BYTES);
}

/* Checks the acknowledged keyframes against the host's checksum, and asks for a snapshot if they differ. */
static void verify_checksum(tl_client *client, const tl_head *head) {
  uint64_t sum = 0;
  uint32_t end = (uint32_t)tl_min(head->checksum.first + head->checksum.count, client->replicas.slots.capacity);
  for (uint32_t slot = head->checksum.first; slot < end; slot++) prefetch_slot(client, slot);
  for (uint32_t slot = head->checksum.first; slot < end; slot++) {
    const tl_replica *replica = tl_replica_in(client, slot);
    const tl_node *base = tl_replica_baseline(replica, head->acknowledged);
    if (!base) continue;
    sum = tl_replica_bulk_checksum(sum, replica, tl_node_keyframe(base)->apart, head->acknowledged);
    sum = tl_keyframe_checksum(sum, replica->id, tl_node_keyframe(base), replica->kind);
  }
  if (tl_checksum_bits(sum) != head->checksum.sum) return tl_client_ask_for_snapshot(client);
  /* No snapshot would clear a slot that the host has never used. */
  for (uint32_t slot = head->checksum.first + head->checksum.count;
       head->checksum.is_last && slot < client->replicas.slots.capacity; slot++)
    tl_client_vacate(client, slot, head->tick);
}

static void read_node(tl_client *client, tl_reader *reader, tl_keyframe_context *context, int64_t tick, bool is_plain,
                      tl_replica_update *update) {
  tl_pool *pool = &client->replicas.pools[context->kind->index].nodes;
  update->node = tl_pool_take(&client->memory, pool);
  reader->failed |= !update->node;
  if (!update->node) return;
  tl_keyframe *keyframe = tl_node_keyframe(memset(update->node, 0, pool->block_size));
  keyframe->tick = tick;
  context->glide_shift = client->host.glide_shift;
  context->memory = &client->memory;
  tl_keyframe_read(reader, context, keyframe, is_plain);
}

/* A follow record's base is its entry, which is the slot's oldest keyframe until a later one is acknowledged. */
static void read_difference(tl_client *client, tl_reader *reader, const tl_head *head, const tl_record_head *record,
                            tl_replica_update *update) {
  prefetch_slot(client, update->slot);
  const tl_replica *replica = tl_replica_in(client, update->slot);
  const tl_node *base =
      record->type == TL_RECORD_FOLLOW ? replica->oldest : tl_replica_baseline(replica, head->acknowledged);
  int64_t tick = head->tick - record->age;
  reader->failed |= !base || tick < tl_node_keyframe(replica->newest)->tick;
  if (!base || reader->failed) return;
  tl_prefetch(base->older, base->older ? sizeof *base + tl_keyframe_size(replica->kind) : 0);
  tl_keyframe_context context = {.kind = replica->kind,
                                 .base = tl_node_keyframe(base),
                                 .older = base->older ? tl_node_keyframe(base->older) : NULL,
                                 .follows_entry = record->type == TL_RECORD_FOLLOW,
                                 .base_tick = tl_node_keyframe(base)->tick};
  read_node(client, reader, &context, tick, record->is_plain, update);
}

static void read_record(tl_client *client, tl_reader *reader, const tl_head *head, tl_records_head body,
                        tl_replica_update *update) {
  tl_record_head record = tl_record_head_read(reader, body, client->host.schema->kinds.count);
  if (reader->failed) return;
  if (record.type == TL_RECORD_UNKNOWN || (record.type == TL_RECORD_FOLLOW && !tl_replica_in(client, update->slot))) {
    reader->failed = (reader->bits += record.length) > 8 * reader->size;
    return;
  }
  if (record.type == TL_RECORD_DIFFERENCE || record.type == TL_RECORD_FOLLOW)
    return read_difference(client, reader, head, &record, update);
  int64_t tick = head->tick - record.age;
  update->awaits_marker = record.has_marker;
  if (record.type != TL_RECORD_ENTER)
    update->ended = record.type == TL_RECORD_LEAVE ? tick : head->tick - record.end_age;
  if (record.type == TL_RECORD_LEAVE) return;
  update->enters = record.id;
  if (record.has_birth) update->born = tick - record.birth_age;
  tl_keyframe_context context = {.kind = &client->host.schema->kinds.items[record.kind], .base = client->receive.blank};
  read_node(client, reader, &context, tick, false, update);
}

static void read_slot(tl_client *client, tl_reader *reader, const tl_head *head, tl_records_head body, uint64_t slot) {
  tl_replica_update update = {.slot = (uint32_t)slot, .born = TL_NEVER, .ended = INT64_MAX};
  reader->failed |= slot >= TL_SLOTS_MAX || !tl_push(&client->memory, &client->receive.updates, update);
  if (!reader->failed)
    read_record(client, reader, head, body, &client->receive.updates.items[client->receive.updates.count - 1]);
}

static void read_records(tl_client *client, tl_reader *reader, const tl_head *head) {
  tl_records_head body = tl_code_records_head(TL_READING(reader), (tl_records_head){0});
  tl_slot_set set = {0};
  if (body.back) {
    set = client->receive.sets[(uint64_t)(head->sequence - body.back) % TL_SLOT_SETS];
    reader->failed |= set.sequence != head->sequence - body.back;
  }
  for (uint64_t slot = 0, left = body.changes; !reader->failed && (body.back ? left-- : !tl_at_end(reader)); slot++) {
    slot += tl_gap_read(reader, body.order);
    if (slot < TL_SET_SLOTS) set.slots[slot / 64] ^= TL_BIT(slot % 64);
    if (!body.back) read_slot(client, reader, head, body, slot);
  }
  for (uint64_t word = 0; body.back && word < TL_SET_WORDS; word++)
    TL_EACH_BIT (bit, set.slots[word]) read_slot(client, reader, head, body, 64 * word + bit);
  reader->failed |= !tl_at_end(reader);
  set.sequence = head->sequence;
  if (!reader->failed) client->receive.sets[(uint64_t)head->sequence % TL_SLOT_SETS] = set;
}

/* A new entity is drawn once the tick after its birth has come through whole, so that it never hangs and then jumps. */
static void confirm_spawns(tl_client *client, const tl_head *head) {
  bool follows_gap = head->sequence != client->receive.inbox.ack.newest + 1;
  client->receive.has_unconfirmed = false;
  for (uint32_t i = 0; i < client->replicas.dirty.count; i++) {
    tl_replica *replica = client->replicas.dirty.items[i];
    if (!replica->unconfirmed_at) continue;
    client->receive.has_unconfirmed = true;
    bool awaits_repair = replica->unconfirmed_at > replica->newest->sequence;
    if (replica->newest->sequence == head->sequence || (awaits_repair && head->acknowledged < replica->unconfirmed_at))
      continue;
    if (follows_gap)
      replica->unconfirmed_at = head->sequence;
    else if (head->tick > replica->born + 1 || (head->tick > replica->born && head->body == TL_BODY_NONE))
      replica->unconfirmed_at = 0;
  }
}

static void take_head(tl_client *client, const tl_head *head, double arrived) {
  client->receive.inbox.ack.known = head->acknowledged;
  client->host.tick = head->tick;
  if (head->has_report) {
    client->host.report = head->report;
    client->stats.rtt = client->receive.inbox.round_trip = head->report.rtt_ms / 1000.0;
    client->receive.inbox.ack_interval = head->report.up_interval_ms / 1000.0;
    client->playback.clock.delay_min = head->report.delay_min_ms / 1000.0;
    client->playback.clock.delay_max = head->report.delay_max_ms ? head->report.delay_max_ms / 1000.0 : TL_DELAY_MAX;
  }
  /* Only packets that the host wrote after scheduling its records know which tiers lag. */
  for (unsigned tier = 0; head->body <= TL_BODY_RECORDS && tier < TL_TIERS_MAX; tier++)
    client->host.complete[tier] =
        tl_max(client->host.complete[tier], head->tick - (head->lagging >> tier & 1 ? head->lags[tier] : 0));
  if (!client->host.schema) return;
  if (head->has_input_ack) {
    tl_client_take_write_ack(client, head);
    tl_sender_acknowledge(&client->send.stream, head->input_ack.next_chunk, head->input_ack.early_chunks);
    tl_client_take_input_ack(client, head);
  }
  tl_clock_sample(&client->playback.clock, (double)head->tick / client->host.tick_rate, arrived);
}

bool tl_client_decode(void *context, const uint8_t *bytes, size_t size, double arrived) {
  tl_client *client = context;
  if (client->stats.connection == TL_DISCONNECTED) return false;
  size_t slots = (size_t)tl_min(client->replicas.slots.capacity, PREFETCHED_SLOTS_MAX);
  tl_prefetch(client->replicas.slots.items, slots * sizeof(tl_replica_slot));
  tl_reader reader = {.bytes = bytes, .size = size};
  tl_head head;
  tl_head_read(&reader, client->receive.inbox.ack.newest, client->host.tick, &head);
  reader.failed |= head.tick < client->host.tick || head.acknowledged < client->receive.inbox.ack.known ||
                   head.acknowledged > client->receive.inbox.ack.newest;
  /* The hello was lost; the host sends these again. */
  if (!reader.failed && head.body == TL_BODY_RECORDS && !client->host.schema) return false;
  if (!reader.failed && head.has_checksum && client->host.schema) verify_checksum(client, &head);
  bool has_records = !reader.failed && head.body == TL_BODY_RECORDS;
  size_t body_start = reader.bits;
  client->receive.updates.count = 0;
  if (has_records) read_records(client, &reader, &head);
  if (!reader.failed && head.body == TL_BODY_NONE) reader.failed = !tl_at_end(&reader);
  if (!reader.failed && head.body == TL_BODY_CHUNK)
    reader.failed = !tl_receiver_read(&client->memory, &client->receive.stream, &reader);
  if (reader.failed) {
    for (uint32_t i = 0; i < client->receive.updates.count; i++)
      tl_node_release(client, client->receive.updates.items[i].node);
    client->stats.dropped++;
    /* A wrong baseline can make sound records unreadable. */
    if (has_records) tl_client_ask_for_snapshot(client);
    return false;
  }
  if (has_records) client->receive.state_bits += reader.bits - body_start;

  tl_client_apply_updates(client, &head);
  if (head.body == TL_BODY_CHUNK) client->receive.stream_sequence = head.sequence, tl_client_take_messages(client);
  if (head.body == TL_BODY_UNRELIABLE) tl_client_take_unreliable(client, tl_tail_of(&reader));
  if (client->receive.has_unconfirmed) confirm_spawns(client, &head);
  take_head(client, &head, arrived);
  return true;
}

void tl_client_take_packet(tl_client *client, const uint8_t *bytes, size_t size, double now) {
  if (client->stats.connection == TL_DISCONNECTED) {
    client->receive.inbox.ack_is_due |= !strcmp(client->stats.reason, "KICKED");
    return;
  }
  tl_payload_prefix prefix = {0};
  tl_code_prefix(TL_READING(&((tl_reader){.bytes = bytes, .size = size})), &prefix, 0, client->host.tick);
  bool is_timed = !prefix.is_fragment && client->playback.clock.samples;
  double sent = is_timed ? (double)prefix.tick / client->host.tick_rate : 0;
  double wait = is_timed ? tl_clock_overdue(&client->playback.clock, sent) - now
                         : FIRST_HOLD + 4 * client->playback.clock.deviation;
  if (is_timed && client->playback.clock.held > 0) {
    tl_clock_resume(&client->playback.clock, sent);
    client->playback.tick = client->playback.clock.drawn * client->host.tick_rate;
  }
  tl_arrival arrival = tl_inbox_receive(&client->receive.inbox, bytes, size, now, now + tl_bound(wait, 0, HOLD_MAX));
  /* A packet that came too late says the most about jitter. */
  if (arrival == TL_ARRIVAL_LATE && is_timed && prefix.tick <= client->host.tick)
    tl_clock_sample(&client->playback.clock, sent, now);
  client->stats.dropped += arrival == TL_ARRIVAL_MALFORMED || arrival == TL_ARRIVAL_REPEATED;
  if (arrival == TL_ARRIVAL_REPEATED) return;
  client->stats.wire_bytes += tl_wire_size(size, client->receive.datagrams++);
  client->stats.packets++;
}
