/* Hands a client's inputs and events to the game. Each tick earns one input of each name, so more gain no speed. What
 * a tick earned in vain is banked, so that late inputs catch up; those that the bank cannot pay for are skipped. */
#include "replicate/replicator.h"

/* So much may be applied on one tick, for inputs that jitter has bunched up. */
#define CREDIT_SECONDS 0.1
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

static double ticks_in(const tl_replicator *replicator, double seconds) {
  return seconds * replicator->rules->tick_rate;
}

static double most_credit(const tl_replicator *replicator) { return 1 + fmax(ticks_in(replicator, CREDIT_SECONDS), 1); }

static const tl_input *input_at(const tl_post *post, uint64_t position) {
  return tl_ring_at(&post->inputs, tl_input, position);
}

static tl_input_account *account_of(const tl_replicator *replicator, tl_post *post, const tl_input *input) {
  tl_reader reader = {.bytes = input->bytes, .size = input->size};
  return &post->accounts[tl_take_bounded(&reader, 2, replicator->input_types->kinds.count - 1)];
}

/* An event about a hidden entity can lead here, so nothing that the client sees may depend on when that was. */
void tl_post_open_accounts(const tl_replicator *replicator, tl_post *post) {
  for (uint32_t k = 0; replicator->input_types && k < replicator->input_types->kinds.count; k++)
    post->accounts[k] = (tl_input_account){.credit = most_credit(replicator), .drawn = TL_NEVER};
}

/* A missing input is given up only while later ones keep coming. Otherwise it holds up little, and will come. */
static void give_up_missing(const tl_replicator *replicator, tl_session *session) {
  tl_post *post = session->post;
  int64_t tick = replicator->world->tick;
  double patience = ticks_in(replicator, fmax(MISSING_SECONDS, session->rtt / 4));
  if (post->received < post->awaited && (double)(tick - post->awaited_since) > patience &&
      (double)(post->inputs.tail - post->awaited) > patience / 2) {
    post->received = post->awaited;
    while (post->received < post->inputs.tail && input_at(post, post->received)->size) post->received++;
  }
  if (post->received >= post->awaited) post->awaited = post->inputs.tail, post->awaited_since = tick;
}

/* In ticks, by the client's own dates: how long before its newest input it gave this one. */
static double age_of(const tl_post *post, const tl_input *input) {
  return fmax((double)(input_at(post, post->inputs.tail - 1)->drawn - input->drawn) / TL_DRAWN_PARTS, 0);
}

static void count_arrivals(const tl_replicator *replicator, tl_post *post) {
  /* The client has given up on all that were counted. */
  if (post->counted < post->inputs.head) {
    post->counted = post->inputs.head;
    for (uint32_t k = 0; k < replicator->input_types->kinds.count; k++)
      post->accounts[k].waiting = post->accounts[k].skipping = 0;
  }
  for (; post->counted < post->received; post->counted++) {
    const tl_input *input = input_at(post, post->counted);
    if (!input->size) continue;
    tl_input_account *account = account_of(replicator, post, input);
    if (account->drawn == TL_NEVER)
      account->bank = fmin(age_of(post, input), ticks_in(replicator, LONG_FRAME_SECONDS));
    else if ((double)(input->drawn - account->drawn) / TL_DRAWN_PARTS > most_credit(replicator))
      account->bank = fmin(account->bank, age_of(post, input) + ticks_in(replicator, LONG_FRAME_SECONDS));
    account->drawn = input->drawn;
    account->arrived = replicator->world->tick;
    if (!account->waiting++) account->even = account->arrived;
  }
}

static void earn(const tl_replicator *replicator, tl_input_account *account) {
  double earned = 1 + fmin(account->bank, 1), taken = fmin(earned, most_credit(replicator) - account->credit);
  account->credit += taken;
  account->bank = fmin(account->bank + 1 - taken, ticks_in(replicator, BANK_SECONDS));
}

/* A backlog to which nothing is added drains by itself. Any other would be lag for good. */
static bool must_skip(const tl_replicator *replicator, const tl_post *post, const tl_input_account *account) {
  double standing = ticks_in(replicator, STANDING_SECONDS);
  int64_t lasted = replicator->world->tick - account->even;
  if ((double)lasted > standing && (double)(account->arrived - account->even) > standing / 2) return true;
  const tl_input *oldest = input_at(post, post->inputs.head);
  return oldest->size && age_of(post, oldest) > ticks_in(replicator, BANK_SECONDS);
}

/* What is kept leaves the credit full once it has been caught up, ready for the link's jitter. */
static void skip_oldest(tl_replicator *replicator, tl_session *session, tl_input_account *account) {
  double most = most_credit(replicator);
  uint32_t kept = (uint32_t)fmax(account->credit + account->bank - most + 1, 1), skipped = account->waiting - kept;
  account->skipping += skipped;
  account->waiting = kept;
  /* Clocks that drift apart cost an input now and then, which is no fault of the client's. */
  if (skipped > most) tl_post_complain(replicator, session, TL_RATE_LIMITED);
}

void tl_post_begin_tick(tl_replicator *replicator, tl_session *session) {
  if (!replicator->input_types) return;
  tl_post *post = session->post;
  give_up_missing(replicator, session);
  count_arrivals(replicator, post);
  for (uint32_t k = 0; k < replicator->input_types->kinds.count; k++) {
    tl_input_account *account = &post->accounts[k];
    earn(replicator, account);
    double affordable = account->credit + account->bank;
    if (account->waiting > affordable && must_skip(replicator, post, account))
      skip_oldest(replicator, session, account);
    if (account->waiting <= affordable) account->even = replicator->world->tick;
  }
}

const tl_state *tl_post_next_input(tl_replicator *replicator, tl_session *session, tl_unpacked *into) {
  tl_post *post = session->post;
  tl_world *world = replicator->world;
  for (; post->inputs.head < post->counted; post->inputs.head++) {
    const tl_input *input = input_at(post, post->inputs.head);
    /* Receipts go on until the client has heard of the last. */
    post->heard_tick = tl_max(post->heard_tick, world->tick);
    if (!input->size) continue;
    tl_input_account *account = account_of(replicator, post, input);
    if (account->skipping) {
      account->skipping--;
      continue;
    }
    if (account->credit < 1) return NULL;
    tl_watch_memory();
    const tl_state *state = tl_message_unpack(world->memory, replicator->input_types, input->bytes, input->size, into);
    if (!state && tl_memory_ran_out()) return NULL;
    account->waiting--;
    double drawn = (double)input->drawn / TL_DRAWN_PARTS;
    if (!state || drawn > (double)world->tick + ticks_in(replicator, FUTURE_SECONDS)) {
      tl_post_complain(replicator, session, TL_INVALID_INPUT);
      replicator->stats.malformed++;
      continue;
    }
    account->credit--;
    post->drawn_tick = tl_bound(drawn, 1e-9, (double)world->tick);
    post->inputs.head++;
    return state;
  }
  return NULL;
}

bool tl_post_peek(const tl_post *post, tl_reader *message) {
  return tl_loose_peek(post->loose_in.items, post->loose_in.count, message) ||
         tl_receiver_peek(&post->receiver, message);
}

void tl_post_drop(tl_post *post, const tl_reader *message) {
  if (post->loose_in.count)
    tl_drop_front(&post->loose_in, TL_LOOSE_SIZE_BYTES + message->size);
  else if (message->failed)
    post->receiver.bytes.count = post->receiver.dropped = 0;
  else
    tl_receiver_drop(&post->receiver, message);
}
