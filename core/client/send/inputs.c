/* A client's inputs. Each is repeated until the host has it, so that a loss costs no round trip. Those of a game that
 * gives one on every frame are merged to one a tick, since the host skips any more and no prediction could follow that.
 */
#include "base/error.h"
#include "client/state.h"
#include "protocol/upstream.h"

/* Inputs are kept this long after their ack was due. The host counts on their being gone within 30 s. */
#define HISTORY_SECONDS 8.0
#define HISTORY_SECONDS_MAX 25.0
/* A client that resumes keeps the inputs of this long, which the host lets catch up. */
#define RESUMED_HISTORY_SECONDS 1.0
/* An input whose ack is overdue is sent this often. */
#define OVERDUE_INPUT_SECONDS 0.1
/* A game that steps once a tick, whenever its frames come, is never more than one tick ahead. */
#define AHEAD_TICKS 1.5
/* The host lets this much come at once. */
#define MAKE_UP_SECONDS 0.1

typedef struct waiting_input {
  uint64_t discrete; /* a hash of its fields that are not smooth */
  uint8_t size;
  uint8_t bytes[TL_INPUT_BYTES_MAX];
} waiting_input;

/* Merges the inputs of one kind. Times are in ticks. */
typedef struct tl_input_merger {
  double due;        /* from the last frame until another may go */
  double merged;     /* how many merged inputs may be made up for on a long frame */
  double offered_at; /* the time of the frame that gave the last input, in seconds */
  uint64_t sent;     /* the `discrete` of the last input that was sent */
  bool is_merging;
  uint8_t count;
  waiting_input waiting[2];
} tl_input_merger;

tl_status tl_client_may_send(const tl_client *client, bool is_reliable, tl_error *error) {
  if (client->prediction.steps.is_running) return tl_fail(error, TL_INVALID, "a step cannot send");
  if (client->stats.connection == TL_CONNECTED || (is_reliable && tl_client_is_away(client))) return TL_OK;
  return tl_fail(error, TL_FULL, "the client is not connected");
}

static void forget_old_inputs(tl_client *client, int64_t drawn, double seconds) {
  int64_t history = (int64_t)(seconds * client->host.tick_rate * TL_DRAWN_PARTS), age = 0;
  for (tl_ring *inputs = &client->inputs.sent; inputs->head != inputs->tail; inputs->head++) {
    age = drawn - tl_input_at(client, inputs->head)->drawn;
    if (age <= history && inputs->tail - inputs->head < TL_INPUTS_MAX) break;
    client->stats.resets += !client->inputs.has_overflowed;
    client->inputs.has_overflowed = true;
  }
  /* One outage is one reset, however many inputs it costs. */
  if (age < history * 3 / 4) client->inputs.has_overflowed = false;
}

void tl_client_drop_stale_inputs(tl_client *client, double now) {
  const tl_clock *clock = &client->playback.clock;
  double drawn = (clock->drawn + clock->held + now - clock->drawn_at) * client->host.tick_rate;
  forget_old_inputs(client, llround(drawn * TL_DRAWN_PARTS), RESUMED_HISTORY_SECONDS);
  tl_release(client->inputs.mergers);
  client->inputs.mergers = NULL;
}

/* False when out of memory. */
static bool queue_input(tl_client *client, uint32_t kind, const waiting_input *given, bool is_repeat) {
  int64_t meant_for = tl_prediction_date_input(client, kind, is_repeat);
  if (meant_for < 0) return true;
  if (!tl_ring_reserve(&client->memory, &client->inputs.sent, tl_sent_input, 1) ||
      !tl_ring_reserve(&client->memory, &client->prediction.inputs, tl_logged_input, 1))
    return false;
  /* An input's time runs on while the playback is held, so that it shows how long an outage was. */
  double tick = client->playback.tick + client->playback.clock.held * client->host.tick_rate;
  int64_t drawn = llround((client->playback.clock.is_drawing ? tick : (double)client->host.tick) * TL_DRAWN_PARTS);
  forget_old_inputs(client, drawn, fmin(HISTORY_SECONDS + client->stats.rtt, HISTORY_SECONDS_MAX));
  tl_sent_input *sent = tl_input_at(client, client->inputs.sent.tail++);
  TL_ASSERT(given->size && given->size <= TL_INPUT_BYTES_MAX);
  *sent = (tl_sent_input){.drawn = drawn, .input = {.tick = meant_for, .size = given->size}};
  memcpy(sent->input.bytes, given->bytes, given->size);
  client->send.has_unsent = true;
  tl_prediction_advance(client, &sent->input, kind);
  return true;
}

static uint64_t hash_discrete(const tl_unpacked *input) {
  const tl_kind *kind = input->kind;
  uint64_t hash = 0;
  for (uint32_t f = kind->smooth_count; f < kind->fields.count; f++) {
    tl_lane lane = input->lanes[kind->fields.items[f].lane];
    uint64_t value = (uint64_t)lane.number;
    if (kind->bulk >> f & 1) value = lane.blob ? tl_hash_bytes(lane.blob->bytes, lane.blob->size) : 0;
    hash = tl_mix(hash + 1 + value);
  }
  return hash;
}

static bool send(tl_client *client, tl_input_merger *merger, const waiting_input *input) {
  merger->due++;
  bool is_repeat = merger->sent == input->discrete;
  merger->sent = input->discrete;
  return queue_input(client, (uint32_t)(merger - client->inputs.mergers), input, is_repeat);
}

static bool send_oldest(tl_client *client, tl_input_merger *merger) {
  TL_ASSERT(merger->count);
  waiting_input oldest = merger->waiting[0];
  if (--merger->count) merger->waiting[0] = merger->waiting[1];
  return send(client, merger, &oldest);
}

/* The newest wins, but not over a change of a discrete field: a button may be down for just one frame. */
static void merge(const tl_client *client, tl_input_merger *merger, const waiting_input *input) {
  uint64_t oldest = merger->waiting[0].discrete;
  if (!merger->count || (merger->count == 1 && oldest != merger->sent && oldest != input->discrete))
    merger->count++;
  else
    merger->merged = fmin(merger->merged + 1, MAKE_UP_SECONDS * client->host.tick_rate);
  TL_ASSERT(merger->count && merger->count <= TL_COUNT(merger->waiting));
  merger->waiting[merger->count - 1] = *input;
}

/* Queues a packed input, or keeps it for the next tick and sets `waits`. False when out of memory. */
static bool offer_input(tl_client *client, const uint8_t *bytes, size_t size, bool *waits) {
  tl_client_inputs *inputs = &client->inputs;
  const tl_schema *types = client->host.input_types;
  if (!inputs->mergers) inputs->mergers = tl_allocate(&client->memory, types->kinds.count * sizeof *inputs->mergers);
  if (!inputs->mergers || !tl_message_unpack(&client->memory, types, bytes, size, &inputs->unpacked)) return false;
  tl_input_merger *merger = &inputs->mergers[inputs->unpacked.kind->index];
  waiting_input input = {.discrete = hash_discrete(&inputs->unpacked), .size = (uint8_t)size};
  memcpy(input.bytes, bytes, size);

  double now = client->playback.now, since_last = (now - merger->offered_at) * client->host.tick_rate;
  merger->offered_at = now;
  /* Several in one frame are steps that the game has counted out itself. */
  bool is_counted = !(since_last > 0);
  if (is_counted) {
    merger->is_merging = false;
  } else if (!merger->is_merging && merger->due > AHEAD_TICKS && since_last < 1) {
    merger->is_merging = true;
    merger->due = 1 - since_last;
  }
  if ((*waits = merger->is_merging)) return merge(client, merger, &input), true;
  bool is_queued = true;
  while (merger->count) is_queued &= send_oldest(client, merger);
  is_queued &= send(client, merger, &input);
  if (is_counted) merger->due = 0;
  return is_queued;
}

static bool release(tl_client *client, tl_input_merger *merger, double ticks) {
  merger->due = fmax(merger->due, 0) - ticks;
  if (merger->due > 0) return true;
  if (!merger->count) merger->is_merging = false;
  while (merger->count && merger->due <= 0) {
    bool repeats =
        merger->count == 1 && merger->due <= -1 && merger->merged >= 1 && merger->waiting[0].discrete == merger->sent;
    merger->merged -= repeats;
    if (!(repeats ? send(client, merger, merger->waiting) : send_oldest(client, merger))) return false;
  }
  /* Frames have become slower than ticks. */
  if (merger->due < 0 && merger->merged < 1) merger->is_merging = false;
  return true;
}

void tl_client_release_inputs(tl_client *client, double ticks) {
  tl_input_merger *mergers = client->inputs.mergers;
  for (uint32_t k = 0; mergers && k < client->host.input_types->kinds.count; k++)
    if (client->stats.connection == TL_CONNECTED && !release(client, &mergers[k], ticks))
      tl_client_out_of_memory(client);
}

tl_status tl_client_input(tl_client *client, const char *name, const tl_field_value *fields, size_t count,
                          uint64_t *sequence, tl_error *error) {
  TL_TRY(tl_client_may_send(client, false, error));
  client->send.scratch.count = 0;
  TL_TRY(tl_message_pack(&client->memory, client->host.input_types, &(tl_message_form){"input", TL_INPUT_BYTES_MAX},
                         name, fields, count, &client->send.scratch, error));
  bool waits;
  uint64_t count_before = client->inputs.sent.tail;
  if (!offer_input(client, client->send.scratch.items, client->send.scratch.count, &waits))
    return tl_fail_memory(error);
  if (sequence) *sequence = client->inputs.sent.tail + (waits || client->inputs.sent.tail == count_before);
  return TL_OK;
}

double tl_client_overdue_before(const tl_client *client, double now) {
  return now - (1.25 * client->stats.rtt + 4 * client->playback.clock.deviation + 0.05 +
                2.0 * client->host.report.fastest_period / client->host.tick_rate);
}

static uint64_t first_unreceived(const tl_client *client) {
  return client->inputs.received > client->inputs.sent.head ? client->inputs.received : client->inputs.sent.head;
}

/* The gaps between copies grow with the input's age. A single loss then costs a frame, and a burst of them half its
 * length again. Copies in quick succession would be lost together. */
static bool is_due(const tl_client *client, const tl_sent_input *input, double now, double overdue) {
  if (!input->was_sent) return true;
  double gap = (input->sent_at - input->first_sent_at) * 0.4;
  if (input->first_sent_at < overdue) {
    double unanswered =
        (double)(client->inputs.sent.tail - first_unreceived(client)) * (TL_INPUT_HEAD_BYTES_USUAL + input->input.size);
    gap = fmax(OVERDUE_INPUT_SECONDS, unanswered / TL_RESENT_BYTES_A_SECOND);
  }
  return now - input->sent_at > fmax(gap, fmin(0.5 / client->host.tick_rate, 0.008));
}

bool tl_client_has_due_inputs(const tl_client *client, double now) {
  double overdue = tl_client_overdue_before(client, now);
  for (uint64_t at = client->inputs.sent.tail; at > first_unreceived(client); at--)
    if (is_due(client, tl_input_at(client, at - 1), now, overdue)) return true;
  /* Until the host knows that inputs were given up, its acks cannot correct the prediction. */
  return client->inputs.received < client->inputs.sent.head &&
         now - client->inputs.oldest_sent_at > OVERDUE_INPUT_SECONDS;
}

void tl_client_write_inputs(tl_client *client, double now, tl_writer *writer) {
  if (!tl_client_has_due_inputs(client, now)) return (void)tl_code_inputs_head(TL_WRITING(writer), NULL, 0);
  bool has_any = first_unreceived(client) != client->inputs.sent.tail;
  int64_t drawn = has_any ? tl_input_at(client, first_unreceived(client))->drawn : client->host.tick * TL_DRAWN_PARTS;
  client->inputs.oldest_sent_at = now;
  bool has_ticks = client->prediction.settings.has_ticks;
  int64_t tick = drawn / TL_DRAWN_PARTS;
  tl_code_inputs_head(TL_WRITING(writer), &(tl_inputs_head){client->inputs.sent.head + 1, drawn, has_ticks}, 0);
  double overdue = tl_client_overdue_before(client, now);
  const tl_logged_input *last = NULL;
  for (uint64_t at = first_unreceived(client), next = client->inputs.sent.head; at != client->inputs.sent.tail; at++) {
    tl_sent_input *sent = tl_input_at(client, at);
    tl_logged_input *input = &sent->input;
    if (!is_due(client, sent, now, overdue)) continue;
    if (tl_upstream_room(writer) < (size_t)TL_INPUT_HEAD_BYTES_MAX + input->size) break;
    bool differs = !last || last->size != input->size || memcmp(last->bytes, input->bytes, input->size) != 0;
    tl_input_entry entry = {at - next, sent->drawn - drawn, differs, input->size, input->bytes, input->tick - tick - 1};
    tl_code_input_entry(TL_WRITING(writer), &entry, has_ticks);
    if (!sent->was_sent) sent->first_sent_at = now;
    sent->was_sent = true;
    sent->sent_at = now;
    last = input;
    drawn = sent->drawn, tick = input->tick;
    next = at + 1;
  }
  tl_code_input_entry(TL_WRITING(writer), NULL, has_ticks);
}

void tl_client_take_input_ack(tl_client *client, const tl_head *head) {
  const tl_input_ack *input_ack = &head->input_ack;
  int64_t received = tl_expand(input_ack->received, TL_COUNTER_BITS, (int64_t)client->inputs.sent.head);
  if (received < (int64_t)input_ack->backlog || (uint64_t)received > client->inputs.sent.tail) return;
  client->inputs.received = (uint64_t)received;
  uint64_t applied = client->inputs.received - input_ack->backlog;
  if (applied < client->inputs.sent.head) return;
  client->inputs.sent.head = applied;
  tl_prediction_take_head(client, head, applied);
}
