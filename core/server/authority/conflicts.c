/* Decides, field by field, between writers of an entity that clients share. */
#include <stdio.h>

#include "server/state.h"

/* The host wins a tie. */
#define HOST_RANK UINT64_MAX

static int64_t nanoseconds(const tl_server *server, double ticks) {
  return llround(ticks / server->rules->tick_rate * 1e9);
}

static void hold(tl_field_claim *last, const tl_claim *claim, const char *writer) {
  *last = (tl_field_claim){.claim = *claim, .is_held = true};
  snprintf(last->writer, sizeof last->writer, "%s", writer);
}

/* The host's own write always applies, and later ones must beat it. Few are ever contested, so only its tick is kept
 * until a client writes that field. */
void tl_server_claim_fields(tl_server *server, const uint32_t *indexes, size_t count, uint64_t fields) {
  const tl_world *world = server->world;
  int64_t tick = world->tick + 1;
  TL_EACH_BIT (f, fields) {
    if (!tl_reserve(world->memory, &server->authority.host_writes[f], world->entities.count)) continue;
    int64_t *ticks = server->authority.host_writes[f].items;
    for (size_t i = 0; i < count; i++) ticks[indexes[i]] = tick;
  }
}

/* A tick before the entity's birth is that of an earlier entity with its index. */
static void take_host_claim(const tl_write *write, int f, tl_field_claim *last) {
  tl_server *server = write->server;
  if (write->index >= server->authority.host_writes[f].capacity) return;
  int64_t *tick = &server->authority.host_writes[f].items[write->index];
  if (*tick < server->world->entities.items[write->index].born) return;
  tl_claim claim = {nanoseconds(server, (double)(*tick - 1)), HOST_RANK,
                    tl_priority_of(&server->rules->authority, "host")};
  hold(last, &claim, "host");
  *tick = 0;
}

/* A write is dated no later than it can have been sent, so a false date wins nothing. */
static tl_claim claim_of(const tl_write *write) {
  const tl_server *server = write->server;
  double latest = (double)server->world->tick + 1 - tl_ticks_in(server, write->session->link.rtt / 2);
  return (tl_claim){nanoseconds(server, fmin((double)write->request.date / TL_DRAWN_PARTS, latest)),
                    write->session->player.id, tl_priority_of(&server->rules->authority, write->session->player.role)};
}

static void note(const tl_write *write, int f, tl_outcome outcome, const tl_claim *held) {
  tl_server *server = write->server;
  tl_ring *conflicts = &server->authority.totals.conflicts;
  tl_strategy strategy = write->rule->fields[f].strategy;
  server->authority.totals.outcomes[strategy][outcome]++;
  if (conflicts->tail - conflicts->head == TL_CONFLICTS_KEPT) conflicts->head++;
  if (!tl_ring_reserve(server->world->memory, conflicts, tl_conflict, 1)) return;
  *tl_ring_at(conflicts, tl_conflict, conflicts->tail++) =
      (tl_conflict){write->request.id,
                    write->kind->fields.items[f].name,
                    tl_strategy_names[strategy],
                    tl_outcome_names[outcome],
                    held->rank == HOST_RANK ? 0 : held->rank,
                    write->session->player.id,
                    (double)(server->world->tick + 1) / server->rules->tick_rate};
}

/* If the function fails, what is held stays. */
static tl_outcome ask_policy(const tl_write *write, int f, const tl_field_claim *last, const tl_claim *claim,
                             tl_value *value) {
  const tl_value *current = tl_world_get_field(write->server->world, write->index, (unsigned)f);
  if (!current) return TL_KEPT;
  tl_contender held = {*current, (double)last->claim.time / 1e9, last->claim.priority, last->writer};
  tl_contender incoming = {*value, (double)claim->time / 1e9, claim->priority, write->session->player.role};
  const tl_server_hooks *hooks = &write->server->hooks;
  tl_value merged;
  tl_outcome outcome = hooks->resolve(hooks->context, write->kind, f, &held, &incoming, &merged);
  if (outcome == TL_MERGED) *value = merged;
  return outcome;
}

static tl_outcome decide(const tl_write *write, int f, const tl_field_claim *last, const tl_claim *claim,
                         tl_value *value) {
  int64_t window = write->server->rules->authority.window;
  tl_strategy strategy = write->rule->fields[f].strategy;
  /* One client's writes come in order, whatever their dates. */
  if (!last->is_held || last->claim.rank == claim->rank) return TL_REPLACED;
  bool conflicts = tl_claims_conflict(&last->claim, claim, window);
  tl_outcome outcome = conflicts && strategy == TL_BY_FUNCTION ? ask_policy(write, f, last, claim, value)
                       : tl_incoming_wins(strategy, &last->claim, claim, window) ? TL_REPLACED
                                                                                 : TL_KEPT;
  if (conflicts) note(write, f, outcome, &last->claim);
  return outcome;
}

tl_answer tl_write_contested(tl_write *write, tl_entity_ledger *ledger) {
  tl_claim claim = claim_of(write);
  tl_answer answer = TL_ANSWER_DONE;
  for (size_t i = 0; i < write->count; i++) {
    tl_field_value given = write->fields[i];
    int f = tl_kind_find(write->kind, given.name);
    take_host_claim(write, f, &ledger->claims[f]);
    tl_outcome outcome = decide(write, f, &ledger->claims[f], &claim, &given.value);
    if (outcome != TL_REPLACED) answer = TL_ANSWER_CONFLICT;
    if (outcome == TL_KEPT) continue;
    /* A merged value lasts only until the policy's next call, so each field is written in its turn. */
    tl_error error;
    if (tl_world_set(write->server->world, write->request.id, &given, 1, &error) == TL_OK) {
      hold(&ledger->claims[f], &claim, write->session->player.role);
      continue;
    }
    if (outcome != TL_MERGED) return TL_ANSWER_INVALID_STATE;
    write->server->hooks.log_error(write->server->hooks.context, "conflicts", error.message);
  }
  return answer;
}
