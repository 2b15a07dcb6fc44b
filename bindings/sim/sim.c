#include "sim/sim.h"

#include <stdio.h>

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
  tl_host_repeat_ids(host);
  *sim = (tl_sim){
      .host = host, .seed = seed, .now = (double)tl_host_world(host)->tick / tl_host_settings(host)->tick_rate};
  return TL_OK;
}

static void destroy_connection(tl_sim_connection *connection) {
  tl_simulated_link_destroy(&connection->down);
  tl_simulated_link_destroy(&connection->up);
  tl_inbox_destroy(&connection->inbox);
  tl_release(connection);
}

static void disconnect_client(tl_sim_connection *connection, const char *reason) {
  if (!connection->client) return;
  connection->client->transport = NULL;
  tl_client_disconnect(connection->client, reason);
  if (connection->owns_client) tl_client_destroy(connection->client);
}

void tl_sim_destroy(tl_sim *sim) {
  for (uint32_t i = 0; i < sim->connections.count; i++) {
    tl_sim_connection *connection = sim->connections.items[i];
    disconnect_client(connection, "HOST_CLOSED");
    if (connection->session) tl_session_close(tl_host_server(sim->host), connection->session);
    destroy_connection(connection);
  }
  tl_release_all(sim->connections.items, sim->arrivals.items, sim->arrival_bytes.items);
  *sim = (tl_sim){0};
}

static void send_over(tl_sim_connection *connection, tl_simulated_link *link, const uint8_t *bytes, size_t size) {
  uint8_t tapped[TL_PAYLOAD_MAX];
  if (connection->is_away) return;
  if (connection->tap) {
    size = connection->tap(connection->tap_context, link == &connection->up, memcpy(tapped, bytes, size), size);
    bytes = tapped;
  }
  if (size) tl_simulated_link_send(&connection->sim->memory, link, bytes, size, connection->sim->now);
}

static void send_down(void *connection, const uint8_t *bytes, size_t size) {
  send_over(connection, &((tl_sim_connection *)connection)->down, bytes, size);
}

static void send_up(void *connection, const uint8_t *bytes, size_t size) {
  send_over(connection, &((tl_sim_connection *)connection)->up, bytes, size);
}

/* Gives the client the packets that have arrived, and returns the time. */
static double pump(void *transport) {
  tl_sim_connection *connection = transport;
  uint8_t bytes[TL_PAYLOAD_MAX];
  size_t size;
  double arrived;
  while (tl_simulated_link_receive(&connection->down, connection->sim->now, bytes, &size, &arrived)) {
    if (connection->client)
      tl_client_take_packet(connection->client, bytes, size, arrived);
    else
      tl_inbox_receive(&connection->inbox, bytes, size, arrived, arrived + 2 * connection->down.conditions.jitter);
  }
  return connection->sim->now;
}

/* The host learns on its next tick that the client has left, so that destroying a client runs no callback. */
static void hang_up(void *transport) {
  tl_sim_connection *connection = transport;
  connection->client = NULL;
  connection->tap = NULL;
  connection->has_left = true;
}

static void kick(void *connection) {
  disconnect_client(connection, "KICKED");
  hang_up(connection);
}

static const tl_transport_kind transport_kind = {.send = send_down, .hang_up = kick};

/* A connection with no client reads only enough of a packet to acknowledge it. */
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
  static const tl_client_driver driver = {send_up, pump, hang_up};
  if (who->avatar) TL_TRY(tl_world_require(tl_host_world(sim->host), who->avatar, &(uint32_t){0}, error));
  if (!tl_host_has_room(sim->host))
    return tl_fail(error, TL_LIMIT, "the host is at its limit of %u clients", tl_host_settings(sim->host)->max_clients);
  if (!tl_reserve(&sim->memory, &sim->connections, sim->connections.count + 1)) return tl_fail_memory(error);
  tl_sim_connection *connection = tl_allocate(&sim->memory, sizeof *connection);
  if (!connection) return tl_fail_memory(error);
  *connection = (tl_sim_connection){
      .sim = sim, .inbox = {.memory = &sim->memory, .context = &connection->inbox, .deliver = read_head_only}};
  connection->avatar = who->avatar;
  snprintf(connection->identity, sizeof connection->identity, "%s", who->identity);
  snprintf(connection->role, sizeof connection->role, "%s", who->role);
  if (decodes) connection->client = tl_client_create(NULL, &driver, connection);
  if (!decodes || connection->client)
    connection->session = tl_host_admit(sim->host, who, &tl_native_sink, &transport_kind, connection);
  if (!connection->session) {
    tl_client_destroy(connection->client);
    destroy_connection(connection);
    return tl_fail_memory(error);
  }
  uint64_t stream = tl_mix(sim->seed) + 2 * tl_server_client_ids(tl_host_server(sim->host))->count;
  connection->down = (tl_simulated_link){.conditions = conditions, .random = tl_mix(stream)};
  connection->up = (tl_simulated_link){.conditions = conditions, .random = tl_mix(stream + 1)};
  if (connection->client) connection->client->stats.id = tl_player_of(connection->session)->id;
  *made = sim->connections.items[sim->connections.count++] = connection;
  return TL_OK;
}

void tl_sim_close_client(tl_client *client) {
  tl_sim_connection *connection = client->transport;
  if (!connection) return tl_client_destroy(client);
  connection->tap = NULL;
  connection->owns_client = true;
  if (tl_client_drain(client)) tl_client_destroy(client);
}

void tl_sim_undo_connect(tl_sim *sim) {
  TL_ASSERT(sim->connections.count);
  tl_sim_connection *connection = sim->connections.items[--sim->connections.count];
  tl_client_destroy(connection->client);
  tl_host_dismiss(sim->host, connection->session);
  destroy_connection(connection);
}

void tl_sim_drop(tl_sim_connection *connection, double seconds) {
  connection->must_drop = true;
  connection->returns_at = connection->sim->now + seconds;
}

static void lose_connection(tl_sim_connection *connection) {
  tl_client *client = connection->client;
  connection->must_drop = false;
  if (connection->is_away || !client || client->stats.connection == TL_DISCONNECTED) return;
  tl_simulated_link_empty(&connection->down);
  tl_simulated_link_empty(&connection->up);
  tl_inbox_release(&client->receive.inbox, HUGE_VAL);
  if (client->stats.connection == TL_CONNECTED)
    client->stats.connection = TL_RECONNECTING, client->stats.reason = "CONNECTION_LOST";
  tl_session_suspend(tl_host_server(connection->sim->host), connection->session);
  connection->is_away = true;
  connection->kept_until = connection->sim->now + tl_host_settings(connection->sim->host)->grace;
}

static void dismiss(tl_sim_connection *connection) {
  if (connection->session) tl_host_dismiss(connection->sim->host, connection->session);
  connection->session = NULL;
}

static void reconnect(tl_sim_connection *connection) {
  tl_host *host = connection->sim->host;
  bool is_resumed = connection->session && tl_session_resume(tl_host_server(host), connection->session);
  if (connection->session && !is_resumed && !tl_session_restart(tl_host_server(host), connection->session))
    dismiss(connection);
  tl_host_counters(host)->reconnections += connection->session != NULL;
  tl_client_info who = {0, tl_host_get(host, connection->avatar) ? connection->avatar : 0, connection->identity,
                        connection->role};
  if (!connection->session)
    connection->session = tl_host_admit(host, &who, &tl_native_sink, &transport_kind, connection);
  if (!connection->session) return disconnect_client(connection, "SERVER_FULL"), hang_up(connection);
  tl_player *player = tl_player_of(connection->session);
  player->transport_kind = &transport_kind;
  player->transport = connection;
  player->is_blocked = connection->is_away = false;
  /* The game's callbacks may have closed the client. */
  tl_client *client = connection->client;
  if (client && is_resumed) tl_client_resume(client, connection->sim->now);
  if (client && !is_resumed && !tl_client_start_over(client)) tl_client_out_of_memory(client);
}

/* Does for a client that is away what a listener and the client's connection would. */
static void await_return(tl_sim_connection *connection) {
  double now = connection->sim->now;
  if (connection->session && (now > connection->kept_until || tl_session_kick_cause(connection->session)))
    dismiss(connection);
  bool may_return = connection->client && connection->client->stats.connection != TL_DISCONNECTED &&
                    !tl_server_is_closing(tl_host_server(connection->sim->host));
  if (may_return && now >= connection->returns_at) reconnect(connection);
}

static double next_tick_time(const tl_sim *sim) {
  return (double)(tl_host_world(sim->host)->tick + 1) / tl_host_settings(sim->host)->tick_rate;
}

/* Sends the inputs and events that each client was given since its last frame, before time moves on. */
static void flush_clients(tl_sim *sim) {
  for (uint32_t i = 0; i < sim->connections.count; i++) {
    tl_client *client = sim->connections.items[i]->client;
    if (client && client->send.has_unsent) tl_client_acknowledge(client, sim->now);
  }
}

void tl_sim_collect_for_host(tl_sim *sim) {
  flush_clients(sim);
  sim->now = next_tick_time(sim);
  uint32_t kept = 0;
  for (uint32_t i = 0; i < sim->connections.count; i++) {
    tl_sim_connection *connection = sim->connections.items[i];
    if (connection->client && connection->owns_client && tl_client_drain(connection->client))
      tl_client_destroy(connection->client);
    if (connection->must_drop) lose_connection(connection);
    if (connection->is_away) await_return(connection);
    /* A client that is closed while it is away cannot say goodbye. */
    if (connection->has_left &&
        !(connection->session &&
          (connection->is_away || tl_session_has_messages(tl_host_server(sim->host), connection->session)))) {
      dismiss(connection);
      destroy_connection(connection);
      continue;
    }
    sim->connections.items[kept++] = connection;
    tl_sim_datagram datagram = {.session = connection->session};
    while (tl_reserve(&sim->memory, &sim->arrival_bytes, sim->arrival_bytes.count + TL_PAYLOAD_MAX) &&
           tl_simulated_link_receive(&connection->up, sim->now, sim->arrival_bytes.items + sim->arrival_bytes.count,
                                     &datagram.size, &datagram.arrived) &&
           tl_push(&sim->memory, &sim->arrivals, datagram))
      sim->arrival_bytes.count += (uint32_t)datagram.size;
  }
  sim->connections.count = kept;
}

void tl_sim_draw(tl_sim *sim) {
  tl_server_flush(tl_host_server(sim->host));
  for (uint32_t i = 0; i < sim->connections.count; i++) {
    tl_sim_connection *connection = sim->connections.items[i];
    if (connection->client) {
      tl_client_frame(connection->client);
      continue;
    }
    uint8_t bytes[TL_PAYLOAD_MAX + TL_WRITER_SLACK];
    tl_inbox_release(&connection->inbox, pump(connection));
    tl_writer writer = {.bytes = bytes};
    if (tl_inbox_write_ack(&connection->inbox, sim->now, false, &writer))
      send_up(connection, bytes, tl_whole_bytes(writer.bits));
  }
}

void tl_sim_tick_host(tl_sim *sim) {
  const uint8_t *bytes = sim->arrival_bytes.items;
  for (uint32_t i = 0; i < sim->arrivals.count; bytes += sim->arrivals.items[i++].size) {
    const tl_sim_datagram *datagram = &sim->arrivals.items[i];
    if (i + 8 < sim->arrivals.count) tl_session_prefetch_receive(datagram[8].session);
    tl_session_receive(tl_host_server(sim->host), datagram->session, bytes, datagram->size, datagram->arrived);
  }
  sim->arrivals.count = sim->arrival_bytes.count = 0;
  tl_host_step(sim->host, sim->now);
}

void tl_sim_frame(tl_sim *sim, double seconds) {
  double end = sim->now + seconds;
  flush_clients(sim);
  while (next_tick_time(sim) <= end + 1e-7) {
    tl_sim_collect_for_host(sim);
    tl_sim_tick_host(sim);
    tl_server_flush(tl_host_server(sim->host));
  }
  sim->now = fmax(end, sim->now);
  tl_sim_draw(sim);
}
