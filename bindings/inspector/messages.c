#include "inspector/messages.h"

#include <stdio.h>

#include "server/authority/authority.h"
#include "tidelock/explain.h"

enum { DECISIONS_SENT = 8, DOTS_MAX = 20000, BILLION = 1000000000 };

/* Avoids %f, since the game may have set a locale with decimal commas. */
void tl_put_fixed_point(tl_json_writer *out, const char *before, double number) {
  if (!(fabs(number) < 1e18)) number = 0;
  if (fabs(number) >= BILLION || number == floor(number)) return tl_json_put_integer(out, before, llround(number));
  long long billionths = llround(fabs(number) * BILLION);
  char text[TL_JSON_NUMBER_TEXT];
  snprintf(text, sizeof text, "%s%lld.%09lld", number < 0 ? "-" : "", billionths / BILLION, billionths % BILLION);
  tl_json_put(out, before);
  tl_json_put(out, text);
}

/* JSON messages. Entity ids go as strings, since a JavaScript number cannot hold 64 bits. */

static void put_row(tl_json_writer *out, bool is_first, const double *numbers, size_t count) {
  for (size_t i = 0; i < count; i++) tl_put_fixed_point(out, i ? "," : is_first ? "[" : ",[", numbers[i]);
  tl_json_put(out, "]");
}

/* The position of the first item that is yet to be sent and is still in its ring. */
static uint64_t first_unsent(uint64_t sent, uint64_t count, uint64_t kept) {
  TL_ASSERT(sent <= count);
  return count - sent > kept ? count - kept : sent;
}

static void put_timeline(tl_json_writer *out, const tl_timeline *timeline, const tl_page_progress *sent) {
  tl_json_put(out, ",\"history\":[");
  uint64_t first = first_unsent(sent->summary_count, timeline->summary_count, TL_SUMMARIES_KEPT);
  for (uint64_t at = first; at < timeline->summary_count; at++) {
    const tl_second_summary *s = &timeline->summaries[at % TL_SUMMARIES_KEPT];
    const double row[] = {s->time,    s->wire_bytes, s->state_bytes, s->tick.mean,    s->tick.max,      s->rtt.mean,
                          s->rtt.max, s->loss.mean,  s->loss.max,    s->game_seconds, s->policy_seconds};
    put_row(out, at == first, row, TL_COUNT(row));
  }
  tl_json_put(out, "],\"marks\":[");
  first = first_unsent(sent->change_count, timeline->change_count, TL_POLICY_CHANGES_KEPT);
  for (uint64_t at = first; at < timeline->change_count; at++) {
    const tl_policy_change *change = &timeline->changes[at % TL_POLICY_CHANGES_KEPT];
    tl_put_fixed_point(out, at == first ? "{\"time\":" : ",{\"time\":", change->time);
    tl_json_put_integer(out, ",\"version\":", (int64_t)change->version);
    tl_json_put(out, change->is_rollback ? ",\"rollback\":1}" : ",\"rollback\":0}");
  }
  tl_json_put(out, "]");
}

static void put_tiers(tl_json_writer *out, const tl_rules *rules, const double *byte_rates) {
  tl_json_put(out, ",\"tiers\":[");
  for (uint32_t t = 0; t < rules->tier_count; t++) {
    const tl_tier *tier = &rules->tiers[t];
    tl_json_put_string(out, t ? ",{\"name\":" : "{\"name\":", tier->name);
    tl_put_fixed_point(out, ",\"rate\":", rules->tick_rate * TL_TICK_PARTS / (double)tier->period);
    tl_put_fixed_point(out, ",\"within\":", sqrt(tier->within_squared));
    tl_put_fixed_point(out, ",\"bytes\":", byte_rates[t]);
    tl_json_put_integer(out, ",\"predicted\":", t == rules->predicted_tier);
    tl_json_put(out, tier->is_fallback ? ",\"fallback\":1}" : ",\"fallback\":0}");
  }
  tl_json_put(out, "]");
}

static void put_samples(tl_json_writer *out, const tl_schema *schema, const tl_kind_bits *bits) {
  tl_json_put(out, ",\"samples\":[");
  for (uint32_t k = 0, count = 0; k < schema->kinds.count; k++)
    for (unsigned f = 0; f <= TL_FIELDS_MAX; f++)
      if (bits[k].of[f] >= 1) put_row(out, count++ == 0, (const double[]){k, f, round(bits[k].of[f])}, 3);
  tl_json_put(out, "]");
}

static void put_corrections(tl_json_writer *out, const tl_session *session) {
  size_t count = 0;
  const tl_correction_count *counts = session ? tl_session_corrections(session, &count) : NULL;
  tl_json_put(out, ",\"corrections\":[");
  for (size_t i = 0; i < count; i++)
    put_row(out, i == 0, (const double[]){counts[i].kind, counts[i].field, counts[i].count}, 3);
  tl_json_put(out, "]");
}

static void put_write_totals(tl_json_writer *out, const tl_write_totals *totals) {
  for (int answer = TL_ANSWER_DONE + 1; answer < TL_ANSWERS; answer++) {
    tl_json_put_string(out, answer == TL_ANSWER_DONE + 1 ? ",\"refusals\":{" : ",", tl_answer_codes[answer]);
    tl_json_put_integer(out, ":", (int64_t)totals->refusals[answer]);
  }
  uint64_t conflicts = 0;
  for (int strategy = 0; strategy < TL_STRATEGIES; strategy++)
    for (int outcome = 0; outcome < TL_OUTCOMES; outcome++) conflicts += totals->outcomes[strategy][outcome];
  tl_json_put_integer(out, "},\"conflicts\":", (int64_t)conflicts);
}

/* Decisions that the game has taken from the ring stay there until overwritten, so they can be read behind its head. */
static void put_decisions(tl_json_writer *out, const tl_ring *conflicts) {
  tl_json_put(out, ",\"decisions\":[");
  for (uint64_t back = 1; back <= DECISIONS_SENT && back <= conflicts->tail && back <= conflicts->capacity; back++) {
    const tl_conflict *conflict = tl_ring_at(conflicts, tl_conflict, conflicts->tail - back);
    if (!conflict->field) break;
    tl_json_put_integer(out, back == 1 ? "{\"entity\":\"" : ",{\"entity\":\"", (int64_t)conflict->id);
    tl_json_put_integer(out, "\",\"heldBy\":", (int64_t)conflict->held_by);
    tl_json_put_integer(out, ",\"writtenBy\":", (int64_t)conflict->written_by);
    tl_json_put_string(out, ",\"field\":", conflict->field);
    tl_put_fixed_point(out, ",\"time\":", conflict->time);
    tl_json_put_string(out, ",\"strategy\":", conflict->strategy);
    tl_json_put_string(out, ",\"outcome\":", conflict->outcome);
    tl_json_put(out, "}");
  }
  tl_json_put(out, "]");
}

static void put_kinds(tl_json_writer *out, const tl_schema *schema) {
  tl_json_put(out, ",\"kinds\":[");
  for (uint32_t k = 0; k < schema->kinds.count; k++) {
    const tl_kind *kind = &schema->kinds.items[k];
    tl_json_put_string(out, k ? ",{\"name\":" : "{\"name\":", kind->name);
    tl_json_put(out, ",\"fields\":[");
    for (uint32_t f = 0; f < kind->fields.count; f++) tl_json_put_string(out, f ? "," : "", kind->fields.items[f].name);
    tl_json_put(out, "]}");
  }
  tl_json_put(out, "]");
}

static void put_clients(tl_json_writer *out, const tl_server *server) {
  tl_json_put(out, ",\"clients\":[");
  for (uint32_t i = 0; i < tl_server_session_count(server); i++) {
    const tl_player *player = tl_player_of(tl_server_session(server, i));
    tl_json_put_integer(out, i ? ",{\"id\":" : "{\"id\":", (int64_t)player->id);
    tl_json_put_string(out, ",\"identity\":", player->identity);
    tl_json_put_string(out, ",\"role\":", player->role);
    tl_json_put(out, "}");
  }
  tl_json_put(out, "]");
}

void tl_put_page_status(tl_json_writer *out, const tl_timeline *timeline, const tl_kind_bits *bits, tl_client_id client,
                        tl_page_progress *sent) {
  tl_host *host = timeline->host;
  tl_server *server = tl_host_server(host);
  const tl_host_stats *stats = tl_host_statistics(host);
  tl_json_put_integer(out, "{\"type\":\"status\",\"entities\":", (int64_t)stats->entities);
  tl_json_put_integer(out, ",\"version\":", (int64_t)tl_host_policy_version(host));
  tl_put_fixed_point(out, ",\"tickRate\":", tl_host_settings(host)->tick_rate);
  tl_json_put_string(out, ",\"policy\":", tl_host_settings(host)->policy);
  tl_json_put_string(out, ",\"error\":", stats->policy_error);
  put_timeline(out, timeline, sent);
  put_tiers(out, tl_host_policy(host)->rules, timeline->tier_rates);
  put_samples(out, tl_host_world(host)->schema, bits);
  tl_json_put_integer(out, ",\"client\":", (int64_t)client);
  put_corrections(out, client ? tl_session_find(server, client) : NULL);
  put_write_totals(out, tl_server_write_totals(server));
  put_decisions(out, &tl_server_write_totals(server)->conflicts);
  if (!sent->has_kinds) put_kinds(out, tl_host_world(host)->schema);
  /* The list's version rises whenever a client joins or leaves, and is never the 0 of a new page. */
  uint64_t joined = tl_server_client_ids(server)->count, left = joined - tl_server_session_count(server);
  if (sent->client_list_version != 1 + joined + left) put_clients(out, server);
  tl_json_put(out, "}");
  *sent = (tl_page_progress){timeline->summary_count, timeline->change_count, 1 + joined + left, .has_kinds = true};
}

void tl_put_page_explanation(tl_json_writer *out, tl_host *host, const tl_page_request *request) {
  const tl_explanation *found;
  tl_error error;
  tl_json_put_integer(out, "{\"type\":\"explanation\",\"entity\":\"", (int64_t)request->entity);
  tl_json_put_integer(out, "\",\"client\":", (int64_t)request->client);
  if (tl_host_explain(host, request->entity, request->client, &found, &error) == TL_OK) {
    tl_json_put_string(out, ",\"text\":", found->text);
    tl_json_put_string(out, ",\"tier\":", found->tier);
    tl_put_fixed_point(out, ",\"bytes\":", found->bytes_per_second);
  } else {
    tl_json_put_string(out, ",\"failure\":", error.message);
  }
  tl_json_put(out, "}");
}

/* Binary messages: a header and then entries, which feed.js reads by their offsets. */

enum { VIEW_MESSAGE = 1, WORLD_MESSAGE = 2 };

typedef struct view_header {
  uint64_t message;
  tl_client_id client; /* 0 if there is no such client */
  tl_id avatar;
  double viewpoint_count, viewpoint[2], shape, reach[2]; /* the first viewpoint, and the widest view of any kind */
  double rtt, loss, budget;
} view_header;

typedef struct view_entry {
  tl_id id;
  double at[2];
  float error[3]; /* from the true position to where the client draws it */
  uint16_t kind;
  uint8_t tier;
  bool is_drawn;
} view_entry;

typedef struct world_header {
  uint64_t message;
  tl_map_area bounds; /* of the whole world */
  double left_out;    /* entities in the area beyond DOTS_MAX */
} world_header;

typedef struct world_dot {
  tl_id id;
  float at[2];
} world_dot;

static view_header describe_client(const tl_host *host, const tl_session *session) {
  const tl_player *player = tl_player_of(session);
  tl_session_report link = tl_session_inspect(session);
  view_header header = {VIEW_MESSAGE,    player->id,        player->avatar_id,    link.viewpoint_count,
                        .rtt = link.rtt, .loss = link.loss, .budget = link.budget};
  if (link.viewpoint_count) memcpy(header.viewpoint, link.viewpoint, sizeof header.viewpoint);
  for (uint32_t k = 0; k < tl_host_world(host)->schema->kinds.count; k++) {
    const tl_view *view = &tl_host_policy(host)->rules->views[k];
    if (view->shape == TL_VIEW_ALL || view->reach[0] <= header.reach[0]) continue;
    header.shape = view->shape;
    header.reach[0] = view->reach[0];
    header.reach[1] = view->reach[view->shape == TL_VIEW_BOX];
  }
  return header;
}

void tl_put_page_view(tl_json_writer *out, const tl_host *host, tl_client_id client) {
  const tl_server *server = tl_host_server(host);
  const tl_world *world = tl_host_world(host);
  const tl_session *session = client ? tl_session_find(server, client) : NULL;
  view_header header = session ? describe_client(host, session) : (view_header){.message = VIEW_MESSAGE};
  tl_json_put_bytes(out, &header, sizeof header);
  for (uint32_t i = 0, count = session ? tl_session_inspect(session).slot_count : 0; i < count; i++) {
    tl_slot_report slot = tl_slot_inspect(server, session, i);
    if (!slot.entity || slot.is_kept) continue;
    const tl_place *place = &world->grid.places.items[slot.entity];
    double drawn[3] = {0};
    view_entry entry = {.id = world->entities.items[slot.entity].id,
                        .at = {place->has_position ? place->at[0] : NAN, place->at[1]},
                        .kind = place->kind,
                        .tier = slot.sending_tier,
                        .is_drawn = tl_slot_drawn_at(server, session, i, drawn)};
    for (int axis = 0; entry.is_drawn && axis < 3; axis++) entry.error[axis] = (float)(drawn[axis] - place->at[axis]);
    tl_json_put_bytes(out, &entry, sizeof entry);
  }
}

void tl_put_page_world(tl_json_writer *out, const tl_world *world, const tl_map_area *area) {
  world_header header = {WORLD_MESSAGE, {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}}, 0};
  char *room =
      tl_json_reserve(out, sizeof header + (size_t)tl_min(world->entities.count, DOTS_MAX) * sizeof(world_dot));
  if (!room) return;
  size_t count = 0;
  for (uint32_t index = 1; index < world->entities.count; index++) {
    const tl_place *place = &world->grid.places.items[index];
    if (!place->bucket || !place->has_position) continue;
    bool is_inside = true;
    for (int axis = 0; axis < 2; axis++) {
      double at = place->at[axis];
      header.bounds.low[axis] = at < header.bounds.low[axis] ? at : header.bounds.low[axis];
      header.bounds.high[axis] = at > header.bounds.high[axis] ? at : header.bounds.high[axis];
      is_inside &= at >= area->low[axis] && at <= area->high[axis];
    }
    if (is_inside && count == DOTS_MAX) header.left_out++;
    if (!is_inside || count == DOTS_MAX) continue;
    world_dot dot = {world->entities.items[index].id, {(float)place->at[0], (float)place->at[1]}};
    memcpy(room + sizeof header + count++ * sizeof dot, &dot, sizeof dot);
  }
  memcpy(room, &header, sizeof header);
  out->out->count += (uint32_t)(sizeof header + count * sizeof(world_dot));
}
