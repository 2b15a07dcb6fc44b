/* A token bucket spreads the budget evenly, and a history of the last second makes it a hard cap. */
#include "link/pacer.h"

#include <math.h>

#include "protocol/packet.h"

/* A datagram is worth its overhead at this share of a second's budget. */
#define WORTHWHILE_SHARE 0.04
#define WORTHWHILE_MIN 64
/* A budget is spread over a little more than a second, so that it holds in the seconds that jitter makes. */
#define HISTORY_SECONDS 1.05
/* Records are chosen before their packet's head is written, which may then be this much longer than is usual. */
#define RESERVE_BYTES 32

typedef struct tick_bytes {
  int64_t tick, bytes;
} tick_bytes;

static void allow_bytes(tl_memory *memory, tl_pacer *pacer, int64_t tick, double tick_rate, tl_allowance *allowance) {
  tl_ring *history = &pacer->spendings;
  for (; history->head != history->tail; history->head++) {
    const tick_bytes *oldest = tl_ring_at(history, tick_bytes, history->head);
    if ((double)(tick - oldest->tick) < floor(HISTORY_SECONDS * tick_rate + 1e-9)) break;
    pacer->last_second -= oldest->bytes;
  }
  TL_ASSERT(pacer->last_second >= 0);
  double budget = pacer->throttle.budget, worthwhile = fmax(budget * WORTHWHILE_SHARE, WORTHWHILE_MIN);
  double most = worthwhile + 2 * budget / tick_rate;
  pacer->byte_credit = fmin(pacer->byte_credit + budget / HISTORY_SECONDS / tick_rate, most);
  int64_t room = (int64_t)budget - RESERVE_BYTES - pacer->last_second;
  if (tl_ring_reserve(memory, history, tick_bytes, 1))
    *tl_ring_at(history, tick_bytes, history->tail++) = (tick_bytes){tick, 0};
  else
    room = 0;
  allowance->bytes = tl_min(allowance->bytes, tl_min(room, (int64_t)pacer->byte_credit));
  allowance->worthwhile = tl_max(allowance->worthwhile, (int64_t)fmin(worthwhile, TL_PAYLOAD_MAX));
  /* Something larger than the whole budget may go after a silent second, and its debt is paid off afterward. */
  if (pacer->byte_credit < most)
    allowance->indivisible = tl_min(allowance->indivisible, allowance->bytes);
  else if (pacer->last_second || !room)
    allowance->indivisible = tl_min(allowance->indivisible, room);
}

void tl_pacer_allow(tl_memory *memory, tl_pacer *pacer, int64_t tick, double tick_rate, tl_allowance *allowance) {
  if (pacer->throttle.budget > 0) allow_bytes(memory, pacer, tick, tick_rate, allowance);
  if (pacer->throttle.down_rate == 0) return;
  double earned = pacer->throttle.down_rate / tick_rate;
  /* Only the fraction of a datagram carries over. */
  pacer->datagram_credit = fmin(pacer->datagram_credit + earned, earned + 0.999);
  allowance->datagrams = tl_min(allowance->datagrams, (int64_t)floor(pacer->datagram_credit + 1e-9));
  allowance->bytes = tl_min(allowance->bytes, allowance->datagrams * TL_PAYLOAD_MAX);
}

void tl_pacer_spend(tl_pacer *pacer, size_t bytes) {
  if (pacer->throttle.down_rate > 0) pacer->datagram_credit--;
  if (pacer->throttle.budget == 0) return;
  tl_ring_at(&pacer->spendings, tick_bytes, pacer->spendings.tail - 1)->bytes += (int64_t)bytes;
  pacer->last_second += (int64_t)bytes;
  pacer->byte_credit -= (double)bytes;
}
