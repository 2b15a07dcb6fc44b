#include "sim/sim.h"

#include "base/error.h"
#include "server/sink.h"

const char *const tl_link_names[] = {"lan", "wifi", "mobile", "satellite", "tor", NULL};
const tl_conditions tl_named_links[] = {
    {.latency = 0.001, .jitter = 0.0005},
    {.latency = 0.015, .jitter = 0.008, .loss = 0.01, .burst = 0.04},
    {.latency = 0.05, .jitter = 0.025, .loss = 0.03, .burst = 0.12, .bandwidth = 250000},
    {.latency = 0.3, .jitter = 0.02, .loss = 0.02, .burst = 0.25, .bandwidth = 125000},
    {.latency = 0.4, .jitter = 0.15, .loss = 0.02, .burst = 0.5, .bandwidth = 50000}};

tl_status tl_sim_init(tl_sim *sim, tl_host *host, uint64_t seed, tl_error *error) {
  if (!tl_host_simulate_time(host)) return tl_fail(error, TL_INVALID, "the host is already listening or simulated");
  *sim = (tl_sim){
      .host = host, .seed = seed, .now = (double)tl_host_world(host)->tick / tl_host_settings(host)->tick_rate};
  return TL_OK;
}

static void destroy_link(tl_sim_connection *link) {
  tl_simulated_link_destroy(&link->down);
  tl_simulated_link_destroy(&link->up);
  tl_inbox_destroy(&link->inbox);
  tl_release(link);
}

void tl_sim_destroy(tl_sim *sim) {
  for (uint32_t i = 0; i < sim->links.count; i++) {
    tl_sim_connection *link = sim->links.items[i];
    if (link->client) {
      link->client->transport = NULL;
      tl_client_disconnect(link->client, "HOST_CLOSED");
      if (link->owns_client) tl_client_destroy(link->client);
    }
    tl_session_close(tl_host_server(sim->host), link->session);
    destroy_link(link);
  }
  tl_release(sim->links.items);
  tl_release(sim->letters.items);
  tl_release(sim->letter_bytes.items);
  *sim = (tl_sim){0};
}

static void send_over(tl_sim_connection *link, tl_simulated_link *wire, const uint8_t *bytes, size_t size) {
  uint8_t tapped[TL_PAYLOAD_MAX];
  if (link->tap) {
    size = link->tap(link->tap_context, wire == &link->up, memcpy(tapped, bytes, size), size);
    bytes = tapped;
  }
  if (size) tl_simulated_link_send(&link->sim->memory, wire, bytes, size, link->sim->now);
}

static void send_down(void *link, const uint8_t *bytes, size_t size) {
  send_over(link, &((tl_sim_connection *)link)->down, bytes, size);
}

static void send_up(void *link, const uint8_t *bytes, size_t size) {
  send_over(link, &((tl_sim_connection *)link)->up, bytes, size);
}

static double pump(void *transport) {
  tl_sim_connection *link = transport;
  uint8_t bytes[TL_PAYLOAD_MAX];
  size_t size;
  double arrived;
  while (tl_simulated_link_receive(&link->down, link->sim->now, bytes, &size, &arrived)) {
    if (link->client)
      tl_client_take_packet(link->client, bytes, size, arrived);
    else
      tl_inbox_receive(&link->inbox, bytes, size, arrived, arrived + 2 * link->down.conditions.jitter);
  }
  return link->sim->now;
}

/* The host hears of it on its next tick, so that no callback runs from a destructor. */
static void hang_up(void *transport) {
  tl_sim_connection *link = transport;
  link->client = NULL;
  link->tap = NULL;
  link->has_left = true;
}

static void kick(void *transport) {
  tl_sim_connection *link = transport;
  if (link->client) {
    link->client->transport = NULL;
    tl_client_disconnect(link->client, "KICKED");
    if (link->owns_client) tl_client_destroy(link->client);
  }
  hang_up(link);
}

static bool read_head_only(void *context, const uint8_t *bytes, size_t size, double arrived) {
  (void)arrived;
  tl_inbox *inbox = context;
  tl_head head;
  tl_head_read(&(tl_reader){.bytes = bytes, .size = size}, inbox->ack.newest, 0, &head);
  inbox->ack.known = head.acknowledged;
  return true;
}

tl_status tl_sim_connect(tl_sim *sim, const tl_client_info *who, tl_conditions conditions, bool decodes,
                         tl_sim_connection **made, tl_error *error) {
  static const tl_client_port port = {send_up, pump, hang_up};
  static const tl_transport_kind transport_kind = {.send = send_down, .hang_up = kick};
  uint32_t avatar;
  if (who->avatar) TL_TRY(tl_world_require(tl_host_world(sim->host), who->avatar, &avatar, error));
  if (!tl_host_has_room(sim->host))
    return tl_fail(error, TL_LIMIT, "the host is at its limit of %u clients", tl_host_settings(sim->host)->max_clients);
  tl_sim_connection *link =
      tl_reserve(&sim->memory, &sim->links, sim->links.count + 1) ? tl_allocate(&sim->memory, sizeof *link) : NULL;
  if (!link) return tl_fail_memory(error);
  *link = (tl_sim_connection){.sim = sim,
                              .inbox = {.memory = &sim->memory, .context = &link->inbox, .deliver = read_head_only}};
  if (decodes) link->client = tl_client_create(NULL, &port, link);
  if (!decodes || link->client) link->session = tl_host_admit(sim->host, who, &tl_native_sink, &transport_kind, link);
  if (!link->session) {
    tl_client_destroy(link->client);
    destroy_link(link);
    return tl_fail_memory(error);
  }
  uint64_t stream = tl_mix(sim->seed) + 2 * tl_player_of(link->session)->id;
  link->down = (tl_simulated_link){.conditions = conditions, .random = tl_mix(stream)};
  link->up = (tl_simulated_link){.conditions = conditions, .random = tl_mix(stream + 1)};
  if (link->client) link->client->stats.id = tl_player_of(link->session)->id;
  *made = sim->links.items[sim->links.count++] = link;
  return TL_OK;
}

void tl_sim_close_client(tl_client *client) {
  tl_sim_connection *link = client->transport;
  if (link) link->tap = NULL, link->owns_client = true;
  if (!link || tl_client_drain(client)) tl_client_destroy(client);
}

void tl_sim_undo_connect(tl_sim *sim) {
  tl_sim_connection *link = sim->links.items[--sim->links.count];
  tl_client_destroy(link->client);
  tl_host_dismiss(sim->host, link->session);
  destroy_link(link);
}

static double next_tick_time(const tl_sim *sim) {
  return (double)(tl_host_world(sim->host)->tick + 1) / tl_host_settings(sim->host)->tick_rate;
}

/* What a client was given since its last frame leaves before time moves on. */
static void send_news(tl_sim *sim) {
  for (uint32_t i = 0; i < sim->links.count; i++) {
    tl_client *client = sim->links.items[i]->client;
    if (client && client->messages.has_news) tl_client_acknowledge(client, sim->now);
  }
}

void tl_sim_collect_for_host(tl_sim *sim) {
  send_news(sim);
  sim->now = next_tick_time(sim);
  uint32_t kept = 0;
  for (uint32_t i = 0; i < sim->links.count; i++) {
    tl_sim_connection *link = sim->links.items[i];
    if (link->client && link->owns_client && tl_client_drain(link->client)) tl_client_destroy(link->client);
    if (link->has_left && !tl_session_has_messages(tl_host_server(sim->host), link->session)) {
      tl_host_dismiss(sim->host, link->session);
      destroy_link(link);
      continue;
    }
    sim->links.items[kept++] = link;
    tl_sim_datagram letter = {.session = link->session};
    while (tl_reserve(&sim->memory, &sim->letter_bytes, sim->letter_bytes.count + TL_PAYLOAD_MAX) &&
           tl_simulated_link_receive(&link->up, sim->now, sim->letter_bytes.items + sim->letter_bytes.count,
                                     &letter.size, &letter.arrived) &&
           tl_push(&sim->memory, &sim->letters, letter))
      sim->letter_bytes.count += (uint32_t)letter.size;
  }
  sim->links.count = kept;
}

void tl_sim_draw(tl_sim *sim) {
  tl_server_flush(tl_host_server(sim->host));
  for (uint32_t i = 0; i < sim->links.count; i++) {
    tl_sim_connection *link = sim->links.items[i];
    if (link->client) {
      tl_client_frame(link->client);
      continue;
    }
    uint8_t bytes[TL_PAYLOAD_MAX + TL_WRITER_SLACK];
    tl_inbox_release(&link->inbox, pump(link));
    tl_writer writer = {.bytes = bytes};
    if (tl_inbox_write_ack(&link->inbox, sim->now, false, &writer)) send_up(link, bytes, tl_whole_bytes(writer.bits));
  }
}

void tl_sim_tick_host(tl_sim *sim) {
  const uint8_t *bytes = sim->letter_bytes.items;
  for (uint32_t i = 0; i < sim->letters.count; bytes += sim->letters.items[i++].size) {
    const tl_sim_datagram *letter = &sim->letters.items[i];
    if (i + 8 < sim->letters.count) tl_session_prefetch_receive(letter[8].session);
    tl_session_receive(tl_host_server(sim->host), letter->session, bytes, letter->size, letter->arrived);
  }
  sim->letters.count = sim->letter_bytes.count = 0;
  tl_host_step(sim->host, sim->now);
}

void tl_sim_frame(tl_sim *sim, double seconds) {
  double end = sim->now + seconds;
  send_news(sim);
  while (next_tick_time(sim) <= end + 1e-7) {
    tl_sim_collect_for_host(sim);
    tl_sim_tick_host(sim);
    tl_server_flush(tl_host_server(sim->host));
  }
  sim->now = fmax(end, sim->now);
  tl_sim_draw(sim);
}
