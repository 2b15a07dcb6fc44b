/* Reads a packet whole before applying any of it, so that a malformed one changes nothing. */
#include "client/client.h"
#include "protocol/keyframe_codec.h"
#include "protocol/records.h"

static void read_node(tl_client *client, tl_reader *reader, tl_keyframe_context *context, int64_t tick, bool is_plain,
                      tl_update *update) {
  tl_pool *pool = &client->pools[context->kind->index].nodes;
  update->node = tl_pool_take(&client->memory, pool);
  reader->failed |= !update->node;
  if (!update->node) return;
  tl_keyframe *keyframe = tl_node_keyframe(memset(update->node, 0, pool->block_size));
  keyframe->tick = tick;
  context->glide_shift = client->glide_shift;
  context->memory = &client->memory;
  tl_keyframe_read(reader, context, keyframe, is_plain);
}

static void read_difference(tl_client *client, tl_reader *reader, const tl_head *head, int64_t tick, bool is_plain,
                            tl_update *update) {
  tl_client_prefetch_slot(client, update->slot);
  const tl_replica *replica = tl_replica_in(client, update->slot);
  const tl_node *base = tl_replica_baseline(replica, head->acknowledged);
  reader->failed |= !base || tick < tl_node_keyframe(replica->newest)->tick;
  if (!base || reader->failed) return;
  tl_prefetch(base->older, base->older ? sizeof *base + tl_keyframe_size(replica->kind) : 0);
  tl_keyframe_context context = {.kind = replica->kind,
                                 .base = tl_node_keyframe(base),
                                 .older = base->older ? tl_node_keyframe(base->older) : NULL};
  read_node(client, reader, &context, tick, is_plain, update);
}

static void read_record(tl_client *client, tl_reader *reader, const tl_head *head, tl_update *update) {
  tl_record_head record = tl_record_head_read(reader, client->schema->kinds.count);
  if (reader->failed) return;
  int64_t tick = head->tick - record.age;
  if (record.type == TL_RECORD_LATE) return read_difference(client, reader, head, tick, record.is_plain, update);
  update->awaits_marker = record.has_marker;
  if (record.type != TL_RECORD_ENTER)
    update->ended = record.type == TL_RECORD_LEAVE ? tick : head->tick - record.end_age;
  if (record.type == TL_RECORD_LEAVE) return;
  update->enters = record.id;
  if (record.has_birth) update->born = tick - record.birth_age;
  tl_keyframe_context context = {.kind = &client->schema->kinds.items[record.kind], .base = client->blank};
  read_node(client, reader, &context, tick, false, update);
}

static void read_records(tl_client *client, tl_reader *reader, const tl_head *head) {
  tl_addressing addressing = tl_code_addressing(TL_READING(reader), (tl_addressing){0});
  for (uint64_t slot = 0; !reader->failed && !tl_at_end(reader); slot++) {
    slot += tl_gap_read(reader, addressing);
    tl_update update = {.slot = (uint32_t)slot, .born = TL_NEVER, .ended = INT64_MAX};
    reader->failed |= slot >= TL_SLOTS_MAX || !tl_push(&client->memory, &client->updates, update);
    if (!reader->failed) read_record(client, reader, head, &client->updates.items[client->updates.count - 1]);
  }
}

static void apply_update(tl_client *client, const tl_head *head, const tl_update *update) {
  tl_replica *replica = tl_replica_in(client, update->slot);
  /* Only a state that had gone wrong disagrees with an entry. */
  if (replica && update->enters &&
      (replica->id != update->enters || replica->kind->index != tl_node_keyframe(update->node)->kind ||
       tl_node_keyframe(update->node)->tick < tl_node_keyframe(replica->newest)->tick)) {
    tl_client_vacate(client, update->slot, tl_node_keyframe(update->node)->tick);
    replica = NULL;
  }
  if (update->node) {
    update->node->sequence = head->sequence;
    client->stats.updates++;
    if (replica) {
      tl_replica_add(client, replica, update->node, head->acknowledged);
      if (update->enters && client->stats.desyncs) tl_client_disown_later_stays(client, replica);
    } else if (!(replica = tl_replica_begin(client, update))) {
      tl_node_release(client, update->node);
      tl_client_disconnect(client, "OUT_OF_MEMORY");
      return;
    }
    client->slots.items[update->slot] = (tl_replica_slot){replica, update->node};
  }
  if (replica && update->awaits_marker) replica->awaits_marker = true;
  if (update->ended != INT64_MAX) tl_client_vacate(client, update->slot, update->ended);
}

/* A newborn is drawn once the tick after its birth has come through whole, so that it never hangs and then leaps. */
static void settle_doubts(tl_client *client, const tl_head *head) {
  bool follows_gap = head->sequence != client->inbox.ack.newest + 1;
  client->has_doubts = false;
  for (uint32_t i = 0; i < client->noted.count; i++) {
    tl_replica *replica = client->noted.items[i];
    if (!replica->doubt) continue;
    client->has_doubts = true;
    bool awaits_repair = replica->doubt > replica->newest->sequence;
    if (replica->newest->sequence == head->sequence || (awaits_repair && head->acknowledged < replica->doubt)) continue;
    if (follows_gap)
      replica->doubt = head->sequence;
    else if (head->tick > replica->born + 1 || (head->tick > replica->born && head->body == TL_BODY_NONE))
      replica->doubt = 0;
  }
}

static void take_head(tl_client *client, const tl_head *head, double arrived) {
  client->inbox.ack.known = head->acknowledged;
  client->newest_tick = head->tick;
  if (head->has_report) {
    client->report = head->report;
    client->stats.rtt = client->inbox.round_trip = head->report.rtt_ms / 1000.0;
    client->fastest_period = head->report.fastest_period;
    client->inbox.ack_interval = head->report.up_interval_ms / 1000.0;
    client->clock.delay_min = head->report.delay_min_ms / 1000.0;
    client->clock.delay_max = head->report.delay_max_ms ? head->report.delay_max_ms / 1000.0 : TL_DELAY_MAX;
  }
  /* Only the packets that follow the scheduling know what it deferred. */
  for (unsigned tier = 0; head->body <= TL_BODY_RECORDS && tier < TL_TIERS_MAX; tier++)
    client->complete[tier] =
        tl_max(client->complete[tier], head->tick - (head->lagging >> tier & 1 ? head->lags[tier] : 0));
  if (head->has_input_ack && client->schema) tl_client_take_input_ack(client, head);
  if (client->schema) tl_clock_sample(&client->clock, (double)head->tick / client->tick_rate, arrived);
}

static void take_unreliable(tl_client *client, const tl_reader *packet) {
  tl_reader message;
  for (size_t at = tl_whole_bytes(packet->bits); tl_unreliable_peek(packet->bytes + at, packet->size - at, &message);
       at += TL_UNRELIABLE_SIZE_BYTES + message.size)
    client->stats.dropped +=
        !tl_message_is(message.bytes, message.size, TL_MESSAGE_EVENT) || !tl_client_take_event(client, &message, true);
}

bool tl_client_decode(void *context, const uint8_t *bytes, size_t size, double arrived) {
  tl_client *client = context;
  if (client->stats.connection == TL_DISCONNECTED) return false;
  tl_client_prefetch_slots(client);
  tl_reader reader = {.bytes = bytes, .size = size};
  tl_head head;
  tl_head_read(&reader, client->inbox.ack.newest, client->newest_tick, &head);
  reader.failed |= head.tick < client->newest_tick || head.acknowledged < client->inbox.ack.known ||
                   head.acknowledged > client->inbox.ack.newest;
  /* The hello was lost; the host sends these again. */
  if (!reader.failed && head.body == TL_BODY_RECORDS && !client->schema) return false;
  if (!reader.failed && head.has_checksum && client->schema) tl_client_verify_checksum(client, &head);
  bool has_records = !reader.failed && head.body == TL_BODY_RECORDS;
  size_t body_start = reader.bits;
  client->updates.count = 0;
  if (has_records) read_records(client, &reader, &head);
  if (!reader.failed && head.body == TL_BODY_NONE) reader.failed = !tl_at_end(&reader);
  if (!reader.failed && head.body == TL_BODY_CHUNK)
    reader.failed = !tl_receiver_read(&client->memory, &client->receiver, &reader);
  if (reader.failed) {
    for (uint32_t i = 0; i < client->updates.count; i++) tl_node_release(client, client->updates.items[i].node);
    client->stats.dropped++;
    /* A wrong baseline can make sound records unreadable. */
    if (has_records) tl_client_ask_for_snapshot(client);
    return false;
  }
  if (head.body == TL_BODY_RECORDS) client->state_bits += reader.bits - body_start;

  tl_client_prefetch_past(client);
  for (uint32_t i = 0; i < client->updates.count; i++) apply_update(client, &head, &client->updates.items[i]);
  if (head.body == TL_BODY_CHUNK) tl_client_take_messages(client);
  if (head.body == TL_BODY_UNRELIABLE) take_unreliable(client, &reader);
  if (client->has_doubts) settle_doubts(client, &head);
  take_head(client, &head, arrived);
  return true;
}
