/* Writes a client's datagrams for one tick, and remembers what each carried. */
#include "replicate/replicator.h"
#include "world/key_codec.h"

#define HEARTBEAT_SECONDS 0.1
#define GLIDING_HEARTBEAT_SECONDS 0.05
#define REPORT_SECONDS 0.25

enum {
  STATE_BYTES_PER_TICK = 32 * TL_PAYLOAD_MAX,
  CHUNKS_PER_TICK = 16,
  PACKET_BYTES_MAX = TL_HEAD_BYTES_MAX + TL_KEY_BYTES_MAX + 128
};
_Static_assert(PACKET_BYTES_MAX <= TL_FRAGMENTS_MAX * TL_FRAGMENT_BYTES, "any record must fit in one packet");

typedef struct packet {
  tl_replicator *replicator;
  tl_session *session;
  tl_head head;
  tl_writer writer;
  tl_sent_packet sent;
} packet;

/* The last place in the window is for a heartbeat, which repeats until the client answers. */
static bool is_stalled(const tl_session *session) { return session->sequence - session->acknowledged >= TL_WINDOW - 1; }

static bool has_passed(const tl_replicator *replicator, int64_t since, double seconds) {
  return (double)(replicator->world->tick - since) >= floor(seconds * replicator->rules->tick_rate + 1e-6);
}

static bool begin_packet(packet *p, tl_body body) {
  tl_replicator *replicator = p->replicator;
  tl_session *session = p->session;
  tl_memory *memory = replicator->world->memory;
  if (!tl_reserve(memory, &replicator->outbox, (size_t)replicator->outbox.count + 3 * (size_t)PACKET_BYTES_MAX) ||
      !tl_reserve(memory, &replicator->datagrams, replicator->datagrams.count + TL_FRAGMENTS_MAX) ||
      !tl_ring_reserve(memory, &session->packets, tl_sent_packet, 1))
    return false;
  tl_head *head = &p->head;
  head->sequence = tl_min(session->sequence + 1, session->acknowledged + TL_WINDOW);
  head->acknowledged = session->acknowledged;
  head->tick = replicator->world->tick;
  head->body = body;
  head->has_full_tick = head->tick - session->acknowledged_tick >= (int64_t)TL_BIT(TL_TICK_BITS - 2);
  head->has_report = head->has_full_tick || has_passed(replicator, session->report_tick, REPORT_SECONDS);
  if (head->has_report) {
    head->report =
        (tl_report){(uint32_t)fmin(session->rtt * 1000 + 0.5, 1e9), tl_whole_ticks(replicator->rules->fastest_period)};
    session->report_tick = head->tick;
  }
  p->sent = (tl_sent_packet){.time = is_stalled(session) ? NAN : replicator->now};
  p->writer = (tl_writer){.bytes = replicator->outbox.items + replicator->outbox.count};
  tl_head_write(&p->writer, head);
  return true;
}

static void add_datagram(packet *p, size_t size) {
  tl_replicator *replicator = p->replicator;
  replicator->datagrams.items[replicator->datagrams.count++] =
      (tl_datagram){p->session, replicator->outbox.count, (uint32_t)size};
  replicator->outbox.count += (uint32_t)size;
  replicator->stats.wire_bytes += tl_wire_size(size, p->session->datagrams++);
  replicator->stats.packets++;
}

static void add_fragments(packet *p, size_t size) {
  tl_bytes *outbox = &p->replicator->outbox;
  size_t last = (size - 1) / TL_FRAGMENT_BYTES;
  outbox->count += (uint32_t)size;
  for (size_t index = 0; index <= last; index++) {
    size_t start = index * TL_FRAGMENT_BYTES, part = index < last ? TL_FRAGMENT_BYTES : size - start;
    tl_writer writer = {.bytes = outbox->items + outbox->count};
    tl_put(&writer, (uint64_t)p->head.sequence, TL_SEQUENCE_BITS);
    tl_put(&writer, 1 | index << 1 | last << 5, 9);
    memcpy(writer.bytes + TL_FRAGMENT_HEAD, p->writer.bytes + start, part);
    add_datagram(p, TL_FRAGMENT_HEAD + part);
  }
}

static void finish_packet(packet *p) {
  tl_session *session = p->session;
  size_t size = tl_whole_bytes(p->writer.bits);
  if (size <= TL_PAYLOAD_MAX)
    add_datagram(p, size);
  else
    add_fragments(p, size);
  if (p->head.sequence > session->sequence)
    *tl_ring_at(&session->packets, tl_sent_packet, session->packets.tail++) = p->sent;
  session->sequence = p->head.sequence;
  session->sent_tick = p->head.tick;
  /* A packet's loss shows only when a later one arrives. */
  session->owes_heartbeat = p->head.body != TL_BODY_NONE;
}

static void note_flight(packet *p, uint32_t index, size_t bits) {
  tl_replicator *replicator = p->replicator;
  tl_session *session = p->session;
  tl_slot *slot = &session->slots.items[index];
  tl_key *key = tl_slot_key(replicator, slot);
  *tl_ring_at(&session->flights, tl_flight, session->flights.tail++) =
      (tl_flight){key, index, slot->state != TL_SLOT_VIEWED};
  p->sent.flights++;
  tl_bit_clear(session->pending.items, index);
  slot->last_sequence = (uint32_t)p->head.sequence;
  slot->was_sent = true;
  slot->sent = key;
  replicator->tier_bits[slot->tier] += bits;
  if (!key) return;
  key->references++;
  replicator->tier_stats[slot->tier].updates++;
  if (slot->state != TL_SLOT_VIEWED) return;
  session->gliding_count += (uint32_t)key->glides - slot->glides;
  slot->glides = key->glides;
  if (key->apart) tl_bulk_want(replicator, session, index);
}

/* Returns how many of the records went in. */
static uint32_t write_records(packet *p, const tl_record *records, uint32_t count) {
  tl_writer *writer = &p->writer;
  size_t start = writer->bits;
  unsigned order = tl_bit_length((records[count - 1].slot + 1 - count) / count);
  tl_put_number(writer, order, 0);
  uint32_t written = 0;
  for (uint32_t next_slot = 0; written < count; next_slot = records[written++].slot + 1) {
    const tl_record *record = &records[written];
    size_t width = tl_number_width(record->slot - next_slot, order) + tl_record_width(record);
    if (written && writer->bits + width > (size_t)8 * TL_PAYLOAD_MAX) break;
    tl_put_number(writer, record->slot - next_slot, order);
    tl_record_write(p->replicator, record, writer);
    note_flight(p, record->slot, width);
  }
  p->replicator->state_bits += writer->bits - start;
  return written;
}

static void send_records(packet *p) {
  tl_replicator *replicator = p->replicator;
  tl_session *session = p->session;
  int64_t room = TL_WINDOW - 1 - (session->sequence - session->acknowledged);
  tl_session_schedule(replicator, session, (size_t)tl_clamp(room * TL_PAYLOAD_MAX / 4, 0, STATE_BYTES_PER_TICK),
                      &p->head);
  uint32_t count = replicator->records.count;
  if (!tl_ring_reserve(replicator->world->memory, &session->flights, tl_flight, count)) return;
  for (uint32_t done = 0; done < count && !is_stalled(session) && begin_packet(p, TL_BODY_RECORDS); finish_packet(p))
    done += write_records(p, replicator->records.items + done, count - done);
}

static void send_chunks(packet *p) {
  tl_sender *sender = &p->session->sender;
  for (int sent = 0; sent < CHUNKS_PER_TICK && sender->bytes.count && !is_stalled(p->session); sent++) {
    tl_chunk *chunk = tl_sender_next(p->replicator->world->memory, sender, TL_CHUNK_BYTES_MAX);
    if (!chunk || !begin_packet(p, TL_BODY_CHUNK)) return;
    if (chunk->offset >= p->session->hello_end) p->replicator->state_bits += 8 * (uint64_t)chunk->size;
    tl_sender_write(sender, chunk, p->head.sequence, &p->writer);
    p->sent.has_chunk = true;
    finish_packet(p);
  }
}

void tl_session_write(tl_replicator *replicator, tl_session *session) {
  packet p = {.replicator = replicator, .session = session};
  bool is_greeting = session->sender.delivered < session->hello_end;
  if (is_greeting) send_chunks(&p);
  if (session->sender.cut >= session->hello_end) send_records(&p);
  if (session->bulk_waiting.count) tl_bulk_send(replicator, session);
  if (!is_greeting) send_chunks(&p);
  /* Records mean nothing to a client that lost the hello, so only a heartbeat can draw its answer. */
  if (session->sent_tick == replicator->world->tick && !is_greeting) return;
  double interval = session->gliding_count ? GLIDING_HEARTBEAT_SECONDS : HEARTBEAT_SECONDS;
  if ((session->owes_heartbeat || has_passed(replicator, session->sent_tick, interval)) &&
      begin_packet(&p, TL_BODY_NONE))
    finish_packet(&p);
}
