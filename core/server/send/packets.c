/* Writes a client's datagrams for one tick, and remembers what each carried. */
#include "protocol/keyframe_codec.h"
#include "server/internal.h"

#define HEARTBEAT_SECONDS 0.1
#define GLIDING_HEARTBEAT_SECONDS 0.05
#define SHORT_HEARTBEAT_SECONDS 0.3
#define REPORT_SECONDS 0.25
#define CHECKSUM_SECONDS 1.0
#define STREAM_QUEUE_SECONDS 0.25
#define STREAM_PROBE_SECONDS 0.5

enum {
  STATE_BYTES_PER_TICK = 32 * TL_PAYLOAD_MAX,
  CHUNKS_PER_TICK = 16,
  CHUNK_OVERHEAD = 3,
  PACKET_BYTES_MAX = TL_HEAD_BYTES_MAX + TL_KEYFRAME_BYTES_MAX + 128
};
_Static_assert(PACKET_BYTES_MAX <= TL_FRAGMENTS_MAX * TL_FRAGMENT_BYTES, "any record must fit in one packet");

typedef struct packet {
  tl_worker *worker;
  tl_server *server;
  tl_session *session;
  tl_head head;
  tl_writer writer;
  tl_sent_packet sent;
  tl_allowance allowance;
  bool is_short; /* something had to wait */
} packet;

/* The last place in the window is for a heartbeat, which repeats until the client answers. */
static bool is_stalled(const tl_session *session) { return session->sequence - session->acknowledged >= TL_WINDOW - 1; }

static bool has_passed(const tl_server *server, int64_t since, double seconds) {
  return server->world->tick - since >= (int64_t)(seconds * server->rules->tick_rate + 1e-6);
}

static uint32_t milliseconds(double seconds) { return (uint32_t)fmin(seconds * 1000 + 0.5, 1e9); }

static tl_report report_for(const tl_rules *rules, const tl_session *session) {
  const tl_throttle *throttle = &session->pacer.throttle;
  double between_packets =
      throttle->down_rate > 0 ? fmin(ceil(rules->tick_rate / throttle->down_rate - 1e-9), TL_PERIOD_MAX) : 1;
  return (tl_report){.rtt_ms = milliseconds(session->rtt),
                     .fastest_period = (uint32_t)fmax(tl_whole_ticks(rules->fastest_period), between_packets),
                     .up_interval_ms = throttle->up_rate > 0 ? milliseconds(1 / throttle->up_rate) : 0,
                     .delay_min_ms = milliseconds(throttle->delay_min),
                     .delay_max_ms = milliseconds(throttle->delay_max),
                     .has_prediction = rules->predicts,
                     .snap_distance = (float)rules->snap_distance,
                     .fade_ms = milliseconds(rules->fade_time)};
}

static bool begin_packet(packet *p, tl_body body) {
  tl_server *server = p->server;
  tl_session *session = p->session;
  tl_memory *memory = server->world->memory;
  if (!tl_reserve(memory, &p->worker->outbox, (size_t)p->worker->outbox.count + 3 * (size_t)PACKET_BYTES_MAX) ||
      !tl_reserve(memory, &p->worker->datagrams, p->worker->datagrams.count + TL_FRAGMENTS_MAX) ||
      !tl_ring_reserve(memory, &session->packets, tl_sent_packet, 1))
    return false;
  tl_head *head = &p->head;
  head->sequence = tl_min(session->sequence + 1, session->acknowledged + TL_WINDOW);
  head->acknowledged = session->acknowledged;
  head->tick = server->world->tick;
  head->body = body;
  head->has_full_tick = head->tick - session->acknowledged_tick >= (int64_t)TL_BIT(TL_TICK_BITS - 2);
  head->has_report = head->has_full_tick || has_passed(server, session->report_tick, REPORT_SECONDS);
  if (head->has_report) {
    head->report = report_for(server->rules, session);
    session->report_tick = head->tick;
  }
  head->has_checksum = session->slots.count && has_passed(server, session->checksum_tick, CHECKSUM_SECONDS);
  if (head->has_checksum) {
    tl_session_checksum(server, session, &head->checksum);
    session->checksum_tick = head->tick;
  }
  head->has_input_ack =
      (session->messages || server->rules->predicts) && tl_messages_input_ack(server, session, &head->input_ack);
  p->sent = (tl_sent_packet){.time = is_stalled(session) ? NAN : server->now};
  p->writer = (tl_writer){.bytes = p->worker->outbox.items + p->worker->outbox.count};
  tl_head_write(&p->writer, head);
  return true;
}

static void add_datagram(packet *p, size_t size) {
  p->worker->datagrams.items[p->worker->datagrams.count++] =
      (tl_datagram){p->session, p->worker->outbox.count, (uint32_t)size};
  p->worker->outbox.count += (uint32_t)size;
  size_t wire_size = tl_wire_size(size, p->session->datagrams++);
  tl_pacer_spend(&p->session->pacer, wire_size);
  p->allowance.bytes -= (int64_t)wire_size;
  p->allowance.indivisible = tl_min(p->allowance.indivisible, p->allowance.bytes);
  p->allowance.datagrams--;
  p->sent.bytes += (uint16_t)wire_size;
  p->worker->tally.wire_bytes += wire_size;
  p->worker->tally.packets++;
}

static void add_fragments(packet *p, size_t size) {
  tl_bytes *outbox = &p->worker->outbox;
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
  if (p->head.sequence > session->sequence) {
    *tl_ring_at(&session->packets, tl_sent_packet, session->packets.tail++) = p->sent;
    tl_congestion_spend(&session->congestion, p->sent.bytes);
  }
  session->sequence = p->head.sequence;
  session->sent_tick = p->head.tick;
  /* A packet's loss shows only when a later one arrives. */
  session->owes_heartbeat = p->head.body != TL_BODY_NONE;
}

static int64_t overhead(const packet *p) { return tl_session_overhead(p->server, p->session); }

static bool may_send(const packet *p) { return p->allowance.datagrams > 0 && !is_stalled(p->session); }

/* Each of these returns whether something is left waiting for bytes. */
static bool send_records(packet *p) {
  tl_server *server = p->server;
  tl_session *session = p->session;
  if (!may_send(p)) p->allowance.bytes = p->allowance.indivisible = 0;
  bool is_left = !tl_session_schedule(p->worker, session, &p->allowance, &p->head);
  uint32_t count = p->worker->records.count;
  if (!tl_ring_reserve(server->world->memory, &session->in_flight, tl_sent_record, count)) return is_left;
  for (uint32_t done = 0; done < count && may_send(p) && begin_packet(p, TL_BODY_RECORDS); finish_packet(p))
    done += p->sent.in_flight = tl_records_pack(p->worker, session, p->worker->records.items + done, count - done,
                                                p->head.sequence, &p->writer);
  return is_left;
}

static bool send_chunks(packet *p) {
  tl_session *session = p->session;
  const tl_allowance *allowance = &p->allowance;
  for (int sent = 0; sent < CHUNKS_PER_TICK && tl_sender_has_work(&session->sender); sent++) {
    int64_t room = allowance->bytes - overhead(p) - CHUNK_OVERHEAD;
    int64_t uncut = (int64_t)(tl_sender_end(&session->sender) - session->sender.cut);
    if (!may_send(p) || (allowance->bytes < allowance->worthwhile && (!uncut || uncut > room))) return true;
    tl_chunk *chunk = tl_sender_next(p->server->world->memory, &session->sender, (size_t)tl_max(room, 0));
    if (chunk && chunk->size > room && chunk->size + overhead(p) + CHUNK_OVERHEAD > allowance->indivisible) return true;
    if (!chunk || !begin_packet(p, TL_BODY_CHUNK)) break;

    tl_sender_write(&session->sender, chunk, p->head.sequence, &p->writer);
    p->sent.has_chunk = true;
    finish_packet(p);
  }
  return false;
}

/* They are never sent twice. */
static bool send_unreliable(packet *p) {
  if (!p->session->messages) return false;
  tl_bytes *unreliable = &p->session->messages->unreliable_out;
  while (unreliable->count && may_send(p)) {
    int64_t room = tl_min(p->allowance.bytes - overhead(p), TL_CHUNK_BYTES_MAX);
    size_t size = tl_unreliable_prefix(unreliable->items, unreliable->count, (size_t)tl_max(room, 0));
    if (size < unreliable->count && p->allowance.bytes < p->allowance.worthwhile) break;
    tl_reader first;
    if (!size && tl_unreliable_peek(unreliable->items, unreliable->count, &first) &&
        (int64_t)(TL_UNRELIABLE_SIZE_BYTES + first.size) + overhead(p) <= p->allowance.indivisible)
      size = TL_UNRELIABLE_SIZE_BYTES + first.size;
    if (!size || !begin_packet(p, TL_BODY_UNRELIABLE)) break;
    tl_put(&p->writer, 0, (unsigned)(-p->writer.bits % 8));
    tl_put_bytes(&p->writer, unreliable->items, size);
    tl_drop_front(unreliable, size);
    finish_packet(p);
  }
  return unreliable->count;
}

/* Messages enter the stream only as it is about to send them, so that events and large values take turns. */
static void fill_stream(packet *p) {
  tl_session *session = p->session;
  tl_fair_queue *queue = &session->fair_queue;
  tl_sender *sender = &session->sender;
  int64_t sendable = tl_clamp(p->allowance.bytes, p->allowance.worthwhile, CHUNKS_PER_TICK * TL_CHUNK_BYTES_MAX);
  int64_t end = (int64_t)sender->cut + sendable, start = (int64_t)tl_sender_end(sender);
  bool has_events = tl_messages_has_ready(session), has_values = false;
  int64_t room = tl_max(end - start, 0),
          for_values = has_events ? tl_clamp((room + queue->events_lead) / 2, 0, room) : room;
  if (session->bulk_waiting.count) has_values = tl_bulk_admit(p->worker, session, (size_t)for_values);
  int64_t middle = (int64_t)tl_sender_end(sender);
  if (has_events && room > for_values)
    tl_messages_admit(p->server->world->memory, session, (size_t)(room - for_values));
  if (has_events && !has_values && end > (int64_t)tl_sender_end(sender))
    tl_messages_admit(p->server->world->memory, session, (size_t)(end - (int64_t)tl_sender_end(sender)));
  queue->is_stream_shared = has_values && tl_messages_has_ready(session);
  queue->events_lead += (int32_t)((int64_t)tl_sender_end(sender) - middle - (middle - start));
  if (!queue->is_stream_shared) queue->events_lead = 0;
}

/* Under a packet rate, a small datagram uses up the turn of a full one. */
static int64_t datagram_worth(const tl_throttle *throttle) {
  if (!(throttle->down_rate > 0)) return 0;
  return throttle->budget > 0 ? (int64_t)fmin(throttle->budget / throttle->down_rate, TL_PAYLOAD_MAX) : TL_PAYLOAD_MAX;
}

/* While the kind whose turn it is waits for more bytes, so do the others. */
static void send_in_turn(packet *p) {
  tl_session *session = p->session;
  tl_fair_queue *queue = &session->fair_queue;
  if (session->messages || session->bulk_waiting.count) fill_stream(p);
  unsigned kinds = 1U << TL_TRAFFIC_RECORDS, waiting = 0;
  if (session->messages && session->messages->unreliable_out.count && session->sender.delivered >= session->hello_end)
    kinds |= 1U << TL_TRAFFIC_UNRELIABLE;
  if (session->sender.bytes.count) kinds |= 1U << TL_TRAFFIC_STREAM;
  for (tl_traffic kind; kinds; kinds &= ~(1U << kind)) {
    kind = tl_fair_queue_next(queue, kinds);
    uint64_t bytes = p->worker->tally.wire_bytes, datagrams = session->datagrams;
    bool is_left = kind == TL_TRAFFIC_RECORDS  ? send_records(p)
                   : kind == TL_TRAFFIC_STREAM ? send_chunks(p)
                                               : send_unreliable(p);
    tl_fair_queue_charge(queue, kind,
                         tl_max((int64_t)(p->worker->tally.wire_bytes - bytes),
                                (int64_t)(session->datagrams - datagrams) * datagram_worth(&session->pacer.throttle)));
    waiting |= (unsigned)is_left << kind;
    if (is_left) p->allowance.bytes = p->allowance.indivisible = 0;
  }
  tl_fair_queue_settle(queue, waiting);
  p->is_short |= waiting != 0;
}

/* Records mean nothing to a client that lost the hello, so then only a heartbeat can draw its answer. */
static bool needs_heartbeat(const packet *p, bool is_greeting) {
  const tl_session *session = p->session;
  if (session->sent_tick == p->server->world->tick) return is_greeting;
  if (p->is_short) return has_passed(p->server, session->sent_tick, SHORT_HEARTBEAT_SECONDS);
  return session->owes_heartbeat || has_passed(p->server, session->sent_tick,
                                               session->gliding_count ? GLIDING_HEARTBEAT_SECONDS : HEARTBEAT_SECONDS);
}

/* A stream queues all that its reader has not reached. So sending waits for the reader, who then gets the newest. */
static bool is_backed_up(const tl_server *server, const tl_session *session) {
  if (!session->player.transport_kind->is_stream || session->packets.head == session->packets.tail) return false;
  double up_rate = session->pacer.throttle.up_rate;
  return server->now - tl_ring_at(&session->packets, tl_sent_packet, session->packets.head)->time >
         session->congestion.link.round_trip + 4 * session->congestion.jitter + (up_rate > 0 ? 1 / up_rate : 0) +
             STREAM_QUEUE_SECONDS;
}

static void write_packets(tl_worker *worker, tl_session *session) {
  tl_server *server = worker->server;
  bool must_wait = is_backed_up(server, session);
  if (must_wait && !has_passed(server, session->sent_tick, STREAM_PROBE_SECONDS)) return;
  int64_t places = TL_WINDOW - 1 - (session->sequence - session->acknowledged);
  packet p;
  p.worker = worker;
  p.server = server;
  p.session = session;
  p.is_short = false;
  p.head.lagging = 0;
  p.allowance = (tl_allowance){STATE_BYTES_PER_TICK, 0, INT64_MAX / 16, INT64_MAX};
  tl_pacer_allow(server->world->memory, &session->pacer, server->world->tick, server->rules->tick_rate, &p.allowance);
  int64_t budgeted = p.allowance.bytes;
  p.allowance.bytes = tl_min(p.allowance.bytes, places * TL_PAYLOAD_MAX / 4);
  tl_congestion_allow(&session->congestion, &session->pacer.throttle, server->now, server->rules->tick_rate,
                      &p.allowance);
  if (must_wait) p.allowance.bytes = p.allowance.indivisible = 0;
  bool is_link_the_limit = p.allowance.bytes < budgeted;
  uint64_t wire_bytes = worker->tally.wire_bytes;

  bool is_greeting = session->sender.delivered < session->hello_end;
  bool is_throttled = session->pacer.throttle.budget > 0 || session->pacer.throttle.down_rate > 0;
  if (is_greeting) p.is_short = send_chunks(&p);
  if (!is_greeting || (session->sender.cut >= session->hello_end && !is_throttled)) send_in_turn(&p);
  session->congestion.was_blocked |= session->is_short_of_link = p.is_short && is_link_the_limit;

  /* A budget that is being saved up is not spent on heartbeats. A full window is, as only an answer can empty it. */
  budgeted -= (int64_t)(worker->tally.wire_bytes - wire_bytes);
  if (budgeted < overhead(&p) || p.allowance.datagrams <= 0 || (p.is_short && !is_link_the_limit)) return;
  if (needs_heartbeat(&p, is_greeting) && begin_packet(&p, TL_BODY_NONE)) finish_packet(&p);
}

const tl_sink tl_native_sink = {.is_acknowledged = true,
                                .extrapolates = true,
                                .has_timestamps = true,
                                .is_thread_safe = true,
                                .write = write_packets};
