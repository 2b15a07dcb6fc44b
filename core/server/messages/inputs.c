/* Paces a client's inputs. Each tick earns one input of each name, so a client that sends more gains no speed. Unused
 * earnings are banked, so that late inputs can catch up. Inputs that the bank cannot pay for are skipped. */
#include "server/state.h"

/* The bank pays for one more input a tick, so this is both the most that is caught up and the longest that it takes. */
#define BANK_SECONDS 1.0
/* A client that gave no inputs for a time is taken to have had a long frame, of at most this. The rest was idling. */
#define LONG_FRAME_SECONDS 0.25
/* A backlog that the bank cannot pay for, and that lasts this long, is not jitter. */
#define STANDING_SECONDS 0.5
/* Later inputs wait this long for a missing one, or a quarter of the round trip if that is more. */
#define MISSING_SECONDS 0.75
/* A client's clock leads by as long as the host has stalled, and a longer stall than this ends the connection. */
#define FUTURE_SECONDS 30.0

static const tl_input *input_at(const tl_message_queue *messages, uint64_t position) {
  return tl_ring_at(&messages->inputs, tl_input, position);
}

static tl_input_account *account_of(const tl_server *server, tl_message_queue *messages, const tl_input *input) {
  tl_reader reader = {.bytes = input->bytes, .size = input->size};
  return &messages->accounts[tl_packed_kind(server->input_types, &reader)->index];
}

/* A client whose clock has been set back dates its later inputs earlier, and the ones before them must not wait. */
static int64_t tick_of(const tl_server *server, const tl_message_queue *messages, const tl_input *input) {
  if (!server->prediction.has_ticks) return 0;
  return tl_min(input->tick, input_at(messages, messages->inputs.tail - 1)->tick);
}

/* A missing input is given up only while later ones keep coming. Otherwise it delays little, and will arrive. */
static void give_up_missing(const tl_server *server, tl_session *session) {
  tl_message_queue *messages = session->messages;
  int64_t tick = server->world->tick;
  double patience = tl_ticks_in(server, fmax(MISSING_SECONDS, session->link.rtt / 4));
  if (messages->received < messages->awaited && (double)(tick - messages->awaited_since) > patience &&
      (double)(messages->inputs.tail - messages->awaited) > patience / 2) {
    messages->received = messages->awaited;
    while (messages->received < messages->inputs.tail && input_at(messages, messages->received)->size)
      messages->received++;
  }
  if (messages->received >= messages->awaited)
    messages->awaited = messages->inputs.tail, messages->awaited_since = tick;
}

/* In ticks, by the client's own dates: how long before its newest input it gave this one. */
static double age_of(const tl_message_queue *messages, const tl_input *input) {
  return fmax((double)(input_at(messages, messages->inputs.tail - 1)->drawn - input->drawn) / TL_DRAWN_PARTS, 0);
}

/* An input that is meant for a tick needs none of this, since its tick says how late it is. */
static void forfeit_idling(const tl_server *server, const tl_message_queue *messages, tl_input_account *account,
                           const tl_input *input) {
  if (account->drawn == TL_NEVER)
    account->bank = fmin(age_of(messages, input), tl_ticks_in(server, LONG_FRAME_SECONDS));
  else if ((double)(input->drawn - account->drawn) / TL_DRAWN_PARTS > tl_input_credit_max(server))
    account->bank = fmin(account->bank, age_of(messages, input) + tl_ticks_in(server, LONG_FRAME_SECONDS));
}

static void count_arrivals(const tl_server *server, tl_message_queue *messages) {
  /* The client has given up on all that were counted. */
  if (messages->counted < messages->inputs.head) {
    messages->counted = messages->inputs.head;
    for (uint32_t k = 0; k < server->input_types->kinds.count; k++)
      messages->accounts[k].waiting = messages->accounts[k].skipping = 0;
  }
  for (; messages->counted < messages->received; messages->counted++) {
    const tl_input *input = input_at(messages, messages->counted);
    if (!input->size) continue;
    if (tick_of(server, messages, input) > server->world->tick + 1) break;
    tl_input_account *account = account_of(server, messages, input);
    if (!tick_of(server, messages, input)) forfeit_idling(server, messages, account, input);
    account->drawn = input->drawn;
    account->arrived = server->world->tick;
    if (!account->waiting++) account->even = account->arrived;
  }
}

static void earn(const tl_server *server, tl_input_account *account) {
  double earned = 1 + fmin(account->bank, 1), taken = fmin(earned, tl_input_credit_max(server) - account->credit);
  account->credit += taken;
  account->bank = fmin(account->bank + 1 - taken, tl_ticks_in(server, BANK_SECONDS));
}

/* A backlog to which nothing is added drains by itself. Any other backlog would become permanent lag. */
static bool must_skip(const tl_server *server, const tl_message_queue *messages, const tl_input_account *account) {
  double standing = tl_ticks_in(server, STANDING_SECONDS);
  int64_t lasted = server->world->tick - account->even;
  if ((double)lasted > standing && (double)(account->arrived - account->even) > standing / 2) return true;
  const tl_input *oldest = input_at(messages, messages->inputs.head);
  return oldest->size && age_of(messages, oldest) > tl_ticks_in(server, BANK_SECONDS);
}

/* Keeps so few inputs that the credit is full again once they are applied, ready for the link's jitter. */
static void skip_oldest(tl_server *server, tl_session *session, tl_input_account *account) {
  double most = tl_input_credit_max(server);
  uint32_t kept = (uint32_t)fmax(account->credit + account->bank - most + 1, 1), skipped = account->waiting - kept;
  TL_ASSERT(kept <= account->waiting);
  account->skipping += skipped;
  account->waiting = kept;
  /* Clocks that drift apart cost an input now and then, which is no fault of the client's. */
  if (skipped > most) tl_messages_send_error(server, session, TL_RATE_LIMITED);
}

void tl_inputs_begin_tick(tl_server *server, tl_session *session) {
  if (!server->input_types) return;
  tl_message_queue *messages = session->messages;
  give_up_missing(server, session);
  count_arrivals(server, messages);
  for (uint32_t k = 0; k < server->input_types->kinds.count; k++) {
    tl_input_account *account = &messages->accounts[k];
    earn(server, account);
    double affordable = account->credit + account->bank;
    if (account->waiting > affordable && must_skip(server, messages, account)) skip_oldest(server, session, account);
    if (account->waiting <= affordable) account->even = server->world->tick;
  }
}

/* Where missing inputs are made up, the steady one has a step for each tick, and needs no credit. */
static bool is_paced_by_ticks(const tl_server *server, const tl_session *session, const tl_input_account *account) {
  const tl_message_queue *messages = session->messages;
  return messages->steady.avatar && account == &messages->accounts[server->prediction.steady_input - 1];
}

const tl_state *tl_inputs_next(tl_server *server, tl_session *session, tl_unpacked *into, int64_t *tick) {
  tl_message_queue *messages = session->messages;
  tl_world *world = server->world;
  for (; messages->inputs.head < messages->counted; messages->inputs.head++) {
    const tl_input *input = input_at(messages, messages->inputs.head);
    /* Input acks go on until the client has heard of the last input. */
    messages->heard_tick = tl_max(messages->heard_tick, world->tick);
    if (!input->size) continue;
    tl_input_account *account = account_of(server, messages, input);
    if (account->skipping) {
      account->skipping--;
      continue;
    }
    bool is_paced = is_paced_by_ticks(server, session, account);
    *tick = tick_of(server, messages, input);
    /* One with no tick takes the next, so a few of those may wait for theirs. */
    if (is_paced ? !*tick && messages->steady.through > world->tick && account->waiting <= tl_input_credit_max(server)
                 : account->credit < 1)
      return NULL;
    uint64_t failures = world->memory->failures;
    const tl_state *state = tl_message_unpack(world->memory, server->input_types, input->bytes, input->size, into);
    if (!state && world->memory->failures != failures) return NULL;
    TL_ASSERT(account->waiting > 0);
    account->waiting--;
    double drawn = (double)input->drawn / TL_DRAWN_PARTS;
    if (!state || drawn > (double)world->tick + tl_ticks_in(server, FUTURE_SECONDS)) {
      tl_messages_send_error(server, session, TL_INVALID_INPUT);
      server->stats.malformed++;
      continue;
    }
    account->credit -= !is_paced;
    messages->drawn_tick = tl_bound(drawn, 1e-9, (double)world->tick);
    messages->inputs.head++;
    return state;
  }
  return NULL;
}

int64_t tl_session_input_tick(const tl_server *server, const tl_session *session) {
  return server->prediction.has_ticks ? session->messages->predicted_tick : server->world->tick + 1;
}

uint64_t tl_session_input_sequence(const tl_session *session) { return session->messages->inputs.head; }
