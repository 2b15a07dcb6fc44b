/* Hands a tick's datagrams to their carriers. Those that take many at once are served by the crew: each member sends
 * what it wrote, which holds all of a session's datagrams or none. */
#include "server/internal.h"

/* Fewer than this are not worth waking anyone for. */
enum { SHARED_DATAGRAMS_MIN = 32 };

/* Returns how many are left. */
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

static void send_the_rest(void *server, uint32_t member) {
  tl_worker *worker = &((tl_server *)server)->workers[member];
  const tl_datagram *datagrams = worker->datagrams.items;
  for (uint32_t first = 0, end = 0; first < worker->datagrams.count; first = end) {
    const tl_transport_kind *transport_kind = datagrams[first].session->player.transport_kind;
    while (end < worker->datagrams.count && datagrams[end].session->player.transport_kind == transport_kind) end++;
    transport_kind->send_many(worker->outbox.items, datagrams + first, end - first);
  }
  worker->datagrams.count = worker->outbox.count = 0;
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
