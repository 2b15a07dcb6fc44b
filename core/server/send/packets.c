/* Writes a client's datagrams for one tick, remembers what each carried, and hands them to the transports. */
#include "protocol/keyframe_codec.h"
#include "server/send/send.h"

#define HEARTBEAT_SECONDS 0.1
#define GLIDING_HEARTBEAT_SECONDS 0.05
#define SHORT_HEARTBEAT_SECONDS 0.3
#define REPORT_SECONDS 0.25
#define CHECKSUM_SECONDS 1.0
#define REPAIR_SECONDS 0.1 /* beside a round trip */
#define HARM_MAX 0.45      /* the error that a keyframe's loss would cause, in tolerances, times the chance of it */
#define HOLDING_TICK_RATE_MIN 10.0
#define STREAM_QUEUE_SECONDS 0.25
#define STREAM_PROBE_SECONDS 0.5

enum {
  STATE_BYTES_PER_TICK = 32 * TL_PAYLOAD_MAX,
  CHUNKS_PER_TICK = 16,
  CHUNK_OVERHEAD = 3,
  PACKET_BYTES_MAX = TL_HEAD_BYTES_MAX + TL_PREDICTED_LIST_BYTES_MAX + TL_KEYFRAME_BYTES_MAX + 128
};
_Static_assert(PACKET_BYTES_MAX <= TL_FRAGMENTS_MAX * TL_FRAGMENT_BYTES, "any record must fit in one packet");

/* What is needed while one client's packets are written. */
typedef struct packet_builder {
  tl_worker *worker;
  tl_server *server;
  tl_session *session;
  tl_session_link *link;
  tl_scheduler *scheduler;
  tl_head head;
  tl_writer writer;
  tl_sent_packet *sent; /* just past the end of the link's ring */
  tl_allowance allowance;
  bool holds;    /* what is pending waits for the next tick's packet */
  bool is_short; /* something had to wait for lack of bytes */
} packet_builder;

/* The last place in the window is for a heartbeat, which repeats until the client answers. */
static bool is_stalled(const tl_session_link *link) { return link->sequence - link->acknowledged >= TL_WINDOW - 1; }

static bool has_passed(const tl_server *server, int64_t since, double seconds) {
  return server->world->tick - since >= (int64_t)(tl_ticks_in(server, seconds) + 1e-6);
}

static uint32_t milliseconds(double seconds) { return (uint32_t)fmin(seconds * 1000 + 0.5, 1e9); }

static tl_report report_for(const tl_rules *rules, const tl_session *session) {
  const tl_throttle *throttle = &session->scheduler.pacer.throttle;
  double between_packets =
      throttle->down_rate > 0 ? fmin(ceil(rules->tick_rate / throttle->down_rate - 1e-9), TL_PERIOD_MAX) : 1;
  return (tl_report){.rtt_ms = milliseconds(session->link.rtt),
                     .fastest_period = (uint32_t)fmax(tl_whole_ticks(rules->fastest_period), between_packets),
                     .up_interval_ms = throttle->up_rate > 0 ? milliseconds(1 / throttle->up_rate) : 0,
                     .delay_min_ms = milliseconds(throttle->delay_min),
                     .delay_max_ms = milliseconds(throttle->delay_max),
                     .has_prediction = rules->predicted_tier != TL_TIERS_MAX,
                     .snap_distance = (float)rules->snap_distance,
                     .fade_ms = milliseconds(rules->fade_time)};
}

static bool begin_packet(packet_builder *p, tl_body body) {
  tl_server *server = p->server;
  tl_session *session = p->session;
  tl_memory *memory = server->world->memory;
  if (!tl_reserve(memory, &p->worker->outbox, (size_t)p->worker->outbox.count + 3 * (size_t)PACKET_BYTES_MAX) ||
      !tl_reserve(memory, &p->worker->datagrams, p->worker->datagrams.count + TL_FRAGMENTS_MAX) ||
      !tl_ring_reserve(memory, &p->link->packets, tl_sent_packet, 1))
    return false;
  tl_head *head = &p->head;
  head->sequence = tl_min(p->link->sequence + 1, p->link->acknowledged + TL_WINDOW);
  head->acknowledged = p->link->acknowledged;
  head->tick = server->world->tick;
  head->body = body;
  head->has_near_tick = head->tick - p->link->acknowledged_tick < (int64_t)TL_BIT(TL_SHORT_TICK_BITS - 2);
  head->has_full_tick = head->tick - p->link->acknowledged_tick >= (int64_t)TL_BIT(TL_TICK_BITS - 2);
  head->has_report = head->has_full_tick || has_passed(server, p->scheduler->report_tick, REPORT_SECONDS);
  if (head->has_report) {
    head->report = report_for(server->rules, session);
    p->scheduler->report_tick = head->tick;
  }
  head->has_checksum = session->view.slots.count && has_passed(server, p->scheduler->checksum_tick, CHECKSUM_SECONDS);
  if (head->has_checksum) {
    tl_session_checksum(server, session, &head->checksum);
    p->scheduler->checksum_tick = head->tick;
  }
  head->has_input_ack =
      (session->messages || server->rules->predicts) && tl_messages_input_ack(server, session, &head->input_ack);
  uint8_t predicted[TL_PREDICTED_LIST_ROOM];
  if (head->has_input_ack && server->prediction.has_ticks && p->scheduler->sent_tick != head->tick) {
    head->input_ack.predicted = predicted;
    head->input_ack.predicted_size = tl_predicted_list_write(server, session, predicted);
  }
  p->sent = tl_ring_at(&p->link->packets, tl_sent_packet, p->link->packets.tail);
  *p->sent = (tl_sent_packet){.time = is_stalled(p->link) ? NAN : server->now, .has_records = body == TL_BODY_RECORDS};
  p->writer = (tl_writer){.bytes = p->worker->outbox.items + p->worker->outbox.count};
  tl_prefetch(p->writer.bytes + (size_t)4 * TL_CACHE_LINE, (size_t)3 * TL_CACHE_LINE);
  tl_head_write(&p->writer, head);
  head->input_ack.predicted = NULL;
  return true;
}

static void add_datagram(packet_builder *p, size_t size) {
  p->worker->datagrams.items[p->worker->datagrams.count++] =
      (tl_datagram){p->session, p->worker->outbox.count, (uint32_t)size};
  p->worker->outbox.count += (uint32_t)size;
  TL_ASSERT(size <= TL_PAYLOAD_MAX && p->worker->outbox.count <= p->worker->outbox.capacity);
  size_t wire_size = tl_wire_size(size, p->link->datagrams++);
  tl_pacer_spend(&p->scheduler->pacer, wire_size);
  p->allowance.bytes -= (int64_t)wire_size;
  p->allowance.indivisible = tl_min(p->allowance.indivisible, p->allowance.bytes);
  p->allowance.datagrams--;
  p->sent->bytes += (uint16_t)wire_size;
  p->worker->counts.wire_bytes += wire_size;
  p->worker->counts.packets++;
}

static void add_fragments(packet_builder *p, size_t size) {
  tl_bytes *outbox = &p->worker->outbox;
  size_t last = (size - 1) / TL_FRAGMENT_BYTES;
  TL_ASSERT(last < TL_FRAGMENTS_MAX);
  outbox->count += (uint32_t)size;
  for (size_t index = 0; index <= last; index++) {
    size_t start = index * TL_FRAGMENT_BYTES, part = index < last ? TL_FRAGMENT_BYTES : size - start;
    tl_writer writer = {.bytes = outbox->items + outbox->count};
    tl_payload_prefix prefix = {p->head.sequence, .is_fragment = true, (unsigned)index, (unsigned)last};
    tl_code_prefix(TL_WRITING(&writer), &prefix, 0, 0);
    memcpy(writer.bytes + TL_FRAGMENT_HEAD, p->writer.bytes + start, part);
    add_datagram(p, TL_FRAGMENT_HEAD + part);
  }
}

static void finish_packet(packet_builder *p) {
  size_t size = tl_whole_bytes(p->writer.bits);
  if (size <= TL_PAYLOAD_MAX)
    add_datagram(p, size);
  else
    add_fragments(p, size);
  if (p->head.sequence > p->link->sequence) {
    p->link->packets.tail++;
    tl_congestion_spend(&p->link->congestion, p->sent->bytes);
  }
  TL_ASSERT(p->head.sequence - p->link->acknowledged <= TL_WINDOW);
  p->link->sequence = p->head.sequence;
  p->scheduler->sent_tick = p->head.tick;
  p->scheduler->ends_with_body = p->head.body != TL_BODY_NONE;
  p->scheduler->owes_heartbeat = p->head.body > TL_BODY_RECORDS;
}

static int64_t overhead(const packet_builder *p) { return tl_session_overhead(p->server, p->session); }

static bool may_send(const packet_builder *p) { return p->allowance.datagrams > 0 && !is_stalled(p->link); }

/* A lost keyframe leaves its entity off course until it is repaired. If the turn was sharp enough for that to show, and
 * the link loses enough, the next packet carries the keyframe again. */
static void repeat_sharp_turns(packet_builder *p, const tl_record *records, uint32_t count) {
  double harm = p->link->congestion.loss * (p->link->rtt + REPAIR_SECONDS) * 4;
  if (harm * UINT8_MAX <= HARM_MAX) return;
  unsigned most = (unsigned)(HARM_MAX / harm);
  for (const tl_record *record = records; record != records + count; record++) {
    if (TL_LIKELY(record->encoded.sharpness <= most) || tl_slot_at(p->session, record->slot)->state != TL_SLOT_VIEWED)
      continue;
    tl_slot_copy_baselines(p->server, p->session, record->slot);
    tl_slot_at(p->session, record->slot)->waiting_since = (uint32_t)p->server->world->tick;
    tl_bit_set(p->session->view.pending.items, record->slot);
  }
}

/* Each of these returns whether something is left waiting for bytes. */
static bool send_records(packet_builder *p) {
  tl_worker *worker = p->worker;
  tl_session *session = p->session;
  if (!may_send(p)) p->allowance.bytes = p->allowance.indivisible = 0;
  bool is_left = session->view.is_urgent = !tl_session_schedule(worker, session, &p->allowance, &p->head);
  const tl_record *records = worker->records.items;
  uint32_t count = worker->records.count, done = 0;
  if (count) worker->lags[tl_clamp(p->server->world->tick - tl_session_horizon(session).since, 0, TL_LAGS - 1)]++;
  for (; done < count && may_send(p) && tl_flights_reserve(p->server->world->memory, session, count - done) &&
         begin_packet(p, TL_BODY_RECORDS);
       finish_packet(p))
    done += tl_records_pack(worker, session, records + done, count - done, done ? records[done - 1].slot + 1 : 0,
                            p->head.sequence, &p->writer);
  session->view.is_urgent |= done < count;
  if (!is_left) repeat_sharp_turns(p, records, done);
  return is_left;
}

static bool send_chunks(packet_builder *p) {
  const tl_allowance *allowance = &p->allowance;
  for (int sent = 0; sent < CHUNKS_PER_TICK && tl_sender_has_work(&p->link->sender); sent++) {
    int64_t room = allowance->bytes - overhead(p) - CHUNK_OVERHEAD;
    int64_t uncut = (int64_t)(tl_sender_end(&p->link->sender) - p->link->sender.cut);
    if (!may_send(p) || (allowance->bytes < allowance->worthwhile && (!uncut || uncut > room))) return true;
    tl_chunk *chunk = tl_sender_next(p->server->world->memory, &p->link->sender, (size_t)tl_max(room, 0));
    if (chunk && chunk->size > room && chunk->size + overhead(p) + CHUNK_OVERHEAD > allowance->indivisible) return true;
    if (!chunk || !begin_packet(p, TL_BODY_CHUNK)) break;
    p->sent->chunk = tl_sender_write(&p->link->sender, chunk, p->head.sequence, &p->writer);
    p->sent->has_chunk = true;
    finish_packet(p);
  }
  return false;
}

/* Unreliable events are sent once, and never again. */
static bool send_unreliable(packet_builder *p) {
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
    tl_put_tail(&p->writer, unreliable->items, size);
    tl_drop_front(unreliable, size);
    finish_packet(p);
  }
  return unreliable->count;
}

/* Messages enter the stream only as it is about to send them, so that events and large values take turns. */
static void fill_stream(packet_builder *p) {
  tl_session *session = p->session;
  tl_fair_queue *queue = &p->scheduler->fair_queue;
  tl_sender *sender = &p->link->sender;
  int64_t sendable = tl_clamp(p->allowance.bytes, p->allowance.worthwhile, CHUNKS_PER_TICK * TL_CHUNK_BYTES_MAX);
  int64_t end = (int64_t)sender->cut + sendable, start = (int64_t)tl_sender_end(sender);
  bool has_events = tl_messages_has_ready(session), has_values = false;
  int64_t room = tl_max(end - start, 0),
          for_values = has_events ? tl_clamp((room + queue->events_lead) / 2, 0, room) : room;
  if (p->scheduler->bulk_waiting.count) has_values = tl_bulk_admit(p->worker, session, (size_t)for_values);
  int64_t middle = (int64_t)tl_sender_end(sender);
  if (has_events && room > for_values)
    tl_messages_admit(p->server->world->memory, session, (size_t)(room - for_values));
  if (has_events && !has_values && end > (int64_t)tl_sender_end(sender))
    tl_messages_admit(p->server->world->memory, session, (size_t)(end - (int64_t)tl_sender_end(sender)));
  queue->is_stream_shared = has_values && tl_messages_has_ready(session);
  queue->events_lead += (int32_t)((int64_t)tl_sender_end(sender) - middle - (middle - start));
  if (!queue->is_stream_shared) queue->events_lead = 0;
}

/* What a datagram is charged at least. Under a limit on the packet rate, a small one uses up the turn of a full one. */
static int64_t datagram_worth(const tl_throttle *throttle) {
  if (!(throttle->down_rate > 0)) return 0;
  return throttle->budget > 0 ? (int64_t)fmin(throttle->budget / throttle->down_rate, TL_PAYLOAD_MAX) : TL_PAYLOAD_MAX;
}

/* A datagram costs more than a few records do, in bytes and in time. So after one, a tick is skipped if the client's
 * playback delay can absorb that for all that is pending. */
static bool may_hold(const packet_builder *p) {
  const tl_rules *rules = p->server->rules;
  const tl_throttle *throttle = &p->scheduler->pacer.throttle;
  if (p->scheduler->sent_tick != p->server->world->tick - 1 || p->session->view.is_urgent ||
      p->scheduler->owes_heartbeat || rules->tick_rate < HOLDING_TICK_RATE_MIN)
    return false;
  return !(p->link->sender.bytes.count && tl_sender_has_work(&p->link->sender)) &&
         (throttle->delay_max == 0 ||
          tl_ticks_in(p->server, throttle->delay_max) >= tl_whole_ticks(rules->fastest_period) + 1);
}

/* Records, unreliable events and the stream take turns. While the one whose turn it is waits for bytes, the others
 * wait. */
static void send_in_turn(packet_builder *p) {
  tl_session *session = p->session;
  tl_fair_queue *queue = &p->scheduler->fair_queue;
  if (session->messages || p->scheduler->bulk_waiting.count) fill_stream(p);
  unsigned kinds = 1U << TL_TRAFFIC_RECORDS, waiting = 0;
  if (session->messages && session->messages->unreliable_out.count && p->link->sender.delivered >= p->link->hello_end)
    kinds |= 1U << TL_TRAFFIC_UNRELIABLE;
  if (p->link->sender.bytes.count) kinds |= 1U << TL_TRAFFIC_STREAM;
  p->holds = !(kinds >> TL_TRAFFIC_UNRELIABLE & 1) && may_hold(p);
  if (p->holds) return;
  for (tl_traffic kind; kinds; kinds &= ~(1U << kind)) {
    kind = tl_fair_queue_next(queue, kinds);
    uint64_t bytes = p->worker->counts.wire_bytes, datagrams = p->link->datagrams;
    bool is_left = kind == TL_TRAFFIC_RECORDS  ? send_records(p)
                   : kind == TL_TRAFFIC_STREAM ? send_chunks(p)
                                               : send_unreliable(p);
    int64_t least = (int64_t)(p->link->datagrams - datagrams) * datagram_worth(&p->scheduler->pacer.throttle);
    tl_fair_queue_charge(queue, kind, tl_max((int64_t)(p->worker->counts.wire_bytes - bytes), least));
    waiting |= (unsigned)is_left << kind;
    if (is_left) p->allowance.bytes = p->allowance.indivisible = 0;
  }
  tl_fair_queue_settle(queue, waiting);
  p->is_short |= waiting != 0;
}

/* Until the hello is acknowledged, each send is followed by a heartbeat, since a client that lost it ignores records.
 */
static bool needs_heartbeat(const packet_builder *p, bool is_greeting) {
  if (p->scheduler->sent_tick == p->server->world->tick) return is_greeting;
  if (p->is_short) return has_passed(p->server, p->scheduler->sent_tick, SHORT_HEARTBEAT_SECONDS);
  double seconds = p->session->view.gliding_count ? GLIDING_HEARTBEAT_SECONDS : HEARTBEAT_SECONDS;
  return p->scheduler->owes_heartbeat || p->scheduler->ends_with_body ||
         has_passed(p->server, p->scheduler->sent_tick, seconds);
}

/* TCP queues all that the client has not read. So sending pauses for a slow reader, which then gets new state. */
static bool is_backed_up(const tl_server *server, const tl_session *session) {
  const tl_session_link *link = &session->link;
  if (!session->player.transport_kind->is_stream || link->packets.head == link->packets.tail) return false;
  double up_rate = session->scheduler.pacer.throttle.up_rate;
  double usual = link->congestion.link.round_trip + 4 * link->congestion.jitter + (up_rate > 0 ? 1 / up_rate : 0);
  return server->now - tl_ring_at(&link->packets, tl_sent_packet, link->packets.head)->time >
         usual + STREAM_QUEUE_SECONDS;
}

static void write_packets(tl_worker *worker, tl_session *session) {
  tl_server *server = worker->server;
  tl_session_link *link = &session->link;
  tl_scheduler *scheduler = &session->scheduler;
  bool must_wait = is_backed_up(server, session);
  if (must_wait && !has_passed(server, scheduler->sent_tick, STREAM_PROBE_SECONDS)) return;
  int64_t places = TL_WINDOW - 1 - (link->sequence - link->acknowledged);
  packet_builder p;
  p.worker = worker;
  p.server = server;
  p.session = session;
  p.link = link;
  p.scheduler = scheduler;
  p.holds = p.is_short = false;
  p.head.lagging = 0;
  p.allowance = (tl_allowance){STATE_BYTES_PER_TICK, 0, INT64_MAX / 16, INT64_MAX};
  tl_pacer_allow(server->world->memory, &scheduler->pacer, server->world->tick, server->rules->tick_rate, &p.allowance);
  int64_t budgeted = p.allowance.bytes;
  p.allowance.bytes = tl_min(p.allowance.bytes, places * TL_PAYLOAD_MAX / 4);
  tl_congestion_allow(&link->congestion, &scheduler->pacer.throttle, server->now, server->rules->tick_rate,
                      &p.allowance);
  if (must_wait) p.allowance.bytes = p.allowance.indivisible = 0;
  bool is_link_the_limit = p.allowance.bytes < budgeted;
  uint64_t wire_bytes = worker->counts.wire_bytes;

  bool is_greeting = link->sender.delivered < link->hello_end;
  bool is_throttled = scheduler->pacer.throttle.budget > 0 || scheduler->pacer.throttle.down_rate > 0;
  if (is_greeting) p.is_short = send_chunks(&p);
  if (!is_greeting || (link->sender.cut >= link->hello_end && !is_throttled)) send_in_turn(&p);
  link->congestion.was_blocked |= scheduler->is_short_of_link = p.is_short && is_link_the_limit;

  /* No heartbeat is sent while the budget is being saved up. One is sent into a full window, which only an answer
   * empties. */
  budgeted -= (int64_t)(worker->counts.wire_bytes - wire_bytes);
  if (p.holds || budgeted < overhead(&p) || p.allowance.datagrams <= 0 || (p.is_short && !is_link_the_limit)) return;
  if (needs_heartbeat(&p, is_greeting) && begin_packet(&p, TL_BODY_NONE)) finish_packet(&p);
}

const tl_sink tl_native_sink = {.is_acknowledged = true,
                                .extrapolates = true,
                                .has_timestamps = true,
                                .is_thread_safe = true,
                                .write = write_packets};

/* ---- Flushing ----
 *
 * Transports that take many datagrams at once are served by the thread pool. Each worker sends the datagrams that it
 * wrote, which are all of a session's or none. */

/* Fewer datagrams than this are not worth waking other threads for. */
enum { SHARED_DATAGRAMS_MIN = 32 };

/* Sends the datagrams whose transports take one at a time. Returns how many others are left. */
static uint32_t send_singly(tl_worker *worker) {
  uint32_t left = 0;
  for (uint32_t i = 0; i < worker->datagrams.count; i++) {
    tl_datagram datagram = worker->datagrams.items[i];
    const tl_transport_kind *transport_kind = datagram.session->player.transport_kind;
    if (transport_kind->send_many)
      worker->datagrams.items[left++] = datagram;
    else
      transport_kind->send(datagram.session->player.transport, worker->outbox.items + datagram.offset, datagram.size);
  }
  return worker->datagrams.count = left;
}

static void send_the_rest(void *server, uint32_t worker_index) {
  tl_worker *worker = &((tl_server *)server)->workers[worker_index];
  const tl_datagram *datagrams = worker->datagrams.items;
  for (uint32_t first = 0, end = 0; first < worker->datagrams.count; first = end) {
    const tl_transport_kind *transport_kind = datagrams[first].session->player.transport_kind;
    while (end < worker->datagrams.count && datagrams[end].session->player.transport_kind == transport_kind) end++;
    transport_kind->send_many(worker->outbox.items, datagrams + first, end - first);
  }
  worker->datagrams.count = 0;
  tl_empty_and_trim(&worker->outbox);
}

void tl_server_flush(tl_server *server) {
  const tl_thread_pool *thread_pool = &server->world->thread_pool;
  uint32_t workers = tl_worker_count(server), left = 0;
  for (uint32_t i = 0; i < workers; i++) left += send_singly(&server->workers[i]);
  if (workers > 1 && left >= SHARED_DATAGRAMS_MIN)
    thread_pool->run(thread_pool->context, send_the_rest, server);
  else
    for (uint32_t i = 0; i < workers; i++) send_the_rest(server, i);
}
