/* Hands a client's inputs and events to the game. Each tick earns one input of each name, so more gain no speed. */
#include "replicate/replicator.h"

/* Credit is saved for this long, so that inputs which jitter bunched up can catch up. */
#define CREDIT_SECONDS 0.1
/* A backlog beyond this that does not shrink would be lag for good, and is skipped. */
#define BACKLOG_SECONDS 0.25
/* A client's clock may lead by this much after the host has stalled. */
#define FUTURE_SECONDS 1.0

static void trim_backlog(tl_replicator *replicator, tl_session *session) {
  tl_post *post = session->post;
  double rate = replicator->rules->tick_rate;
  uint64_t backlog = post->received - post->inputs.head;
  uint64_t kept = (uint64_t)(BACKLOG_SECONDS * rate + 1) * replicator->input_types->kinds.count;
  if (post->backlog > kept && backlog > kept && (double)backlog + rate / 4 > (double)post->backlog) {
    post->inputs.head = post->received - replicator->input_types->kinds.count;
    tl_post_complain(replicator, session, TL_RATE_LIMITED);
  }
  post->backlog = post->received - post->inputs.head;
}

double tl_most_credit(const tl_replicator *replicator) {
  return 1 + fmax(CREDIT_SECONDS * replicator->rules->tick_rate, 1);
}

void tl_post_begin_tick(tl_replicator *replicator, tl_session *session) {
  if (!replicator->input_types) return;
  double rate = replicator->rules->tick_rate, *credits = session->post->credits;
  for (uint32_t k = 0; k < replicator->input_types->kinds.count; k++)
    credits[k] = fmin(credits[k] + 1, tl_most_credit(replicator));
  if (replicator->world->tick % (int64_t)rate == 0) trim_backlog(replicator, session);
}

const tl_state *tl_post_next_input(tl_replicator *replicator, tl_session *session, tl_unpacked *into) {
  tl_post *post = session->post;
  tl_world *world = replicator->world;
  for (; post->inputs.head < post->received; post->inputs.head++) {
    const tl_input *input = tl_ring_at(&post->inputs, tl_input, post->inputs.head);
    if (!input->size) continue;
    tl_watch_memory();
    const tl_state *state = tl_message_unpack(world->memory, replicator->input_types, input->bytes, input->size, into);
    if (!state && tl_memory_ran_out()) return NULL;
    double drawn = (double)input->drawn / TL_DRAWN_PARTS;
    if (!state || drawn > (double)world->tick + FUTURE_SECONDS * replicator->rules->tick_rate) {
      tl_post_complain(replicator, session, TL_INVALID_INPUT);
      replicator->stats.malformed++;
      continue;
    }
    if (post->credits[into->kind->index] < 1) return NULL;
    post->credits[into->kind->index]--;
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
