/* Keeps a client's queue from overflowing. These formats cannot ask the host to slow down, and a client drops what it
 * has no room for. So half of the queue may go at once, and half again in each frame of a slow client. */
#include "dialects/dialect.h"

#define SLOW_FRAMES_A_SECOND 30.0
/* After a lost segment all that is under way arrives together, and must leave room for the next tick's. */
#define UNDELIVERED_SHARE 0.75

static void earn(tl_dialect_client *self) {
  tl_pace *pace = &self->pace;
  double queue = (double)self->map->options.queue, now = tl_server_now(tl_host_server(self->host));
  double earned = pace->tick ? (now - pace->earned_at) * SLOW_FRAMES_A_SECOND * queue / 2 : INFINITY;
  double most = fmin(queue / 2, queue * UNDELIVERED_SHARE - (double)pace->undelivered);
  bool was_short = pace->tick && pace->credit < 1;
  pace->credit = fmin(pace->credit + earned + 1e-6, most);
  pace->reserved = was_short ? ceil(pace->credit / 2) : 0;
  pace->earned_at = now;
  pace->tick = tl_host_world(self->host)->tick;
}

int64_t tl_dialect_client_room(tl_dialect_client *self, bool is_for_events) {
  if (!self->map->dialect->is_paced) return INT32_MAX;
  if (self->pace.tick != tl_host_world(self->host)->tick) earn(self);
  return (int64_t)fmax(self->pace.credit - (is_for_events ? self->pace.reserved : 0), 0);
}
