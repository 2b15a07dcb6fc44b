/* What the server remembers of each writer and each written entity, and when a write counts as made. */
#include "server/state.h"

static void *find_or_add(tl_server *server, tl_map *map, uint64_t key, size_t size, bool *is_new) {
  void *found = (void *)(uintptr_t)tl_map_get(map, key);
  *is_new = !found;
  if (found || !tl_map_reserve(server->world->memory, map, 1) || !(found = tl_allocate(server->world->memory, size)))
    return found;
  tl_map_put(server->world->memory, map, key, (uintptr_t)found);
  return found;
}

tl_entity_ledger *tl_entity_ledger_of(tl_server *server, uint32_t index) {
  const tl_entity *entity = &server->world->entities.items[index];
  size_t size = sizeof(tl_entity_ledger) + tl_kind_of(server->world, entity)->fields.count * sizeof(tl_field_claim);
  bool is_new;
  tl_entity_ledger *ledger = find_or_add(server, &server->authority.ledgers, entity->id, size, &is_new);
  if (ledger && is_new) ledger->distance.real_at = (double)entity->born / server->rules->tick_rate - TL_SAVING_SECONDS;
  return ledger;
}

tl_client_ledger *tl_client_ledger_of(tl_server *server, const tl_session *session) {
  uint32_t kinds = server->world->schema->kinds.count;
  bool is_new;
  tl_client_ledger *client_ledger = find_or_add(server, &server->authority.client_ledgers, session->player.id,
                                                sizeof *client_ledger + kinds * sizeof *client_ledger->writes, &is_new);
  for (uint32_t k = 0; client_ledger && is_new && k < kinds; k++)
    client_ledger->writes[k] = (tl_token_buckets){.dated_at = -HUGE_VAL, .real_at = -HUGE_VAL};
  return client_ledger;
}

const tl_kind_authority *tl_write_rule(const tl_server *server, unsigned kind) {
  static const tl_kind_authority none = {0};
  const tl_kind_authority *kinds = server->rules->authority.kinds;
  return kinds ? &kinds[kind] : &none;
}

static void release_client_ledger(uint64_t address) {
  tl_client_ledger *client_ledger = (tl_client_ledger *)(uintptr_t)address;
  if (client_ledger) tl_release(client_ledger->spawned.items);
  tl_release(client_ledger);
}

void tl_client_ledger_forget(tl_server *server, tl_client_id id) {
  release_client_ledger(tl_map_get(&server->authority.client_ledgers, id));
  tl_map_remove(&server->authority.client_ledgers, id);
}

void tl_authority_destroy(tl_server *server) {
  tl_authority *authority = &server->authority;
  for (uint32_t i = 0; i < authority->ledgers.capacity; i++)
    tl_release((void *)(uintptr_t)authority->ledgers.entries[i].value);
  for (uint32_t i = 0; i < authority->client_ledgers.capacity; i++)
    release_client_ledger(authority->client_ledgers.entries[i].value);
  for (unsigned f = 0; f < TL_FIELDS_MAX; f++) tl_release(authority->host_writes[f].items);
  tl_map_destroy(&authority->ledgers);
  tl_map_destroy(&authority->client_ledgers);
  tl_unpacked_destroy(&authority->unpacked);
  tl_release_all(authority->packed.items, authority->totals.conflicts.items, authority->retired.items);
  tl_map_destroy(&authority->retirements);
  tl_map_destroy(&authority->avatars);
}

/* A dialect's client that writes nothing for the first of these times may have been cut off. It then has the second
 * to catch up. */
#define SILENCE_SECONDS 0.25
#define CATCH_UP_SECONDS 2.0
/* In seconds a second: how fast a long round trip is forgotten. */
#define LEAD_FADING 0.1

double tl_server_tick_seconds(const tl_server *server) {
  return (double)server->world->tick / server->rules->tick_rate;
}

/* Clients play on while the host stalls. */
void tl_server_keep_time(tl_server *server, double real_time) {
  tl_authority *authority = &server->authority;
  double start = real_time - tl_server_tick_seconds(server);
  if (authority->started_at == 0) authority->started_at = start;
  authority->stalled = fmax(authority->stalled, start - authority->started_at);
}

double tl_server_seconds(const tl_server *server) { return tl_server_tick_seconds(server) + server->authority.stalled; }

/* A client sets its dates back when the latency rises or the host has stalled, so only the steps forward count. They
 * lead by up to half a round trip while its measure of that is out of date. */
static void follow_date(const tl_server *server, const tl_session *session, tl_client_ledger *client_ledger,
                        const tl_write_request *request) {
  double claimed = (double)request->date / TL_DRAWN_PARTS / server->rules->tick_rate;
  client_ledger->lead = fmax(client_ledger->lead, session->link.rtt);
  double date = fmin(claimed, tl_server_seconds(server) + client_ledger->lead + 1 / server->rules->tick_rate);
  double step = fmax(date - client_ledger->date, 0);
  client_ledger->clock += step;
  client_ledger->lead -= step * LEAD_FADING;
  client_ledger->date = date;
}

/* A dialect has no dates, so what follows a silence may have been written at any time within it. */
static void note_arrival(const tl_server *server, tl_client_ledger *client_ledger) {
  double now = tl_server_seconds(server), silence = client_ledger->clock > 0 ? now - client_ledger->clock : 0;
  if (now > client_ledger->silence_ended + CATCH_UP_SECONDS) client_ledger->silence = 0;
  if (silence > SILENCE_SECONDS && silence > client_ledger->silence) {
    client_ledger->silence = fmin(silence, TL_LATE_SECONDS_MAX);
    client_ledger->silence_ended = now;
  }
  client_ledger->clock = now;
  client_ledger->date = tl_server_tick_seconds(server);
}

tl_client_ledger *tl_session_date_write(tl_server *server, const tl_session *session, const tl_write_request *request) {
  tl_client_ledger *client_ledger = tl_client_ledger_of(server, session);
  if (client_ledger && session->player.sink->has_timestamps)
    follow_date(server, session, client_ledger, request);
  else if (client_ledger)
    note_arrival(server, client_ledger);
  return client_ledger;
}

tl_client_id tl_server_last_writer(const tl_server *server, uint32_t index) {
  const tl_entity *entity = &server->world->entities.items[index];
  const tl_entity_ledger *ledger = (tl_entity_ledger *)(uintptr_t)tl_map_get(&server->authority.ledgers, entity->id);
  return ledger && ledger->written_version == entity->version ? ledger->writer : 0;
}

tl_write_totals *tl_server_write_totals(tl_server *server) { return &server->authority.totals; }

void tl_server_refuse_writes(tl_server *server) { server->authority.refuses_writes = true; }

void tl_session_set_position_step(tl_server *server, const tl_session *session, double step) {
  tl_client_ledger *ledger = tl_client_ledger_of(server, session);
  if (ledger) ledger->position_step = step;
}
