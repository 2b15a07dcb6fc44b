/* Reads the replicator for the inspector, and changes nothing. bindings/web/inspector/feed.js reads its structs. */
#include <inttypes.h>

#include "inspector/inspector.h"
#include "protocol/keyframe_codec.h"

enum { VIEW_MESSAGE = 1, WORLD_MESSAGE = 2, DOTS_MAX = 20000, SAMPLE_SLOTS = 256, RECORD_PREFIX_BITS = 2 };

typedef struct view_head {
  uint64_t message;
  tl_client_id client; /* 0 if there is no such client */
  tl_id avatar;
  double viewpoint_count, viewpoint[2], shape, reach[2]; /* the first eye, and the widest view */
  double rtt, loss, budget;
} view_head;

typedef struct view_entry {
  tl_id id;
  double at[2];
  float miss[3]; /* from there to where it is drawn */
  uint16_t kind;
  uint8_t tier;
  bool is_drawn;
} view_entry;

typedef struct world_head {
  uint64_t message;
  tl_box bounds;
  double left_out;
} world_head;

typedef struct dot {
  tl_id id;
  float at[2];
} dot;

void tl_probe_links(const tl_host *host, tl_spread *rtt, tl_spread *loss) {
  *rtt = *loss = (tl_spread){0};
  double count = 0;
  for (uint32_t i = 0; i < host->server.sessions.count; i++) {
    const tl_session *session = host->server.sessions.items[i];
    if (!session->sink || session->acknowledged_tick == TL_NEVER) continue;
    count++;
    rtt->mean += session->rtt;
    rtt->most = fmax(rtt->most, session->rtt);
    loss->mean += session->congestion.loss;
    loss->most = fmax(loss->most, session->congestion.loss);
  }
  rtt->mean /= fmax(count, 1);
  loss->mean /= fmax(count, 1);
}

uint64_t tl_probe_roster(const tl_host *host) {
  uint64_t came = host->server.last_client_id, went = came - host->server.sessions.count;
  return 1 + came + went;
}

void tl_probe_clients(const tl_host *host, tl_draft *draft) {
  for (uint32_t i = 0; i < host->server.sessions.count; i++) {
    const tl_session *session = host->server.sessions.items[i];
    tl_draft_say(draft, "%s{\"id\":%" PRIu64, i ? "," : "", session->id);
    tl_draft_string(draft, ",\"identity\":", session->identity);
    tl_draft_string(draft, ",\"role\":", session->role);
    tl_draft_add(draft, "}", 1);
  }
}

static view_head describe_client(const tl_server *server, const tl_session *session) {
  view_head head = {VIEW_MESSAGE,
                    session->id,
                    session->avatar_id,
                    session->viewpoint_count,
                    .rtt = session->rtt,
                    .loss = session->congestion.loss,
                    .budget = session->pacer.throttle.budget};
  if (session->viewpoint_count) memcpy(head.viewpoint, session->viewpoints->at, sizeof head.viewpoint);
  for (uint32_t k = 0; k < server->world->schema->kinds.count; k++) {
    const tl_view *view = &server->rules->views[k];
    if (view->shape == TL_VIEW_ALL || view->reach[0] <= head.reach[0]) continue;
    head.shape = view->shape;
    head.reach[0] = view->reach[0];
    head.reach[1] = view->reach[view->shape == TL_VIEW_BOX];
  }
  return head;
}

void tl_probe_view(const tl_host *host, tl_client_id client, tl_draft *draft) {
  const tl_server *server = &host->server;
  const tl_session *session = client ? tl_session_find(server, client) : NULL;
  view_head head = session ? describe_client(server, session) : (view_head){.message = VIEW_MESSAGE};
  tl_draft_add(draft, &head, sizeof head);
  for (uint32_t i = 0; session && i < session->slots.count; i++) {
    const tl_slot *slot = &session->slots.items[i];
    if (slot->state != TL_SLOT_VIEWED || session->cold_slots.items[i].is_kept) continue;
    const tl_place *place = &host->world.grid.places.items[slot->entity];
    const tl_tier *tier = tl_tier_at(server->rules, server->tracks.all.items[slot->track].tier);
    double drawn[3] = {0};
    view_entry entry = {.id = host->world.entities.items[slot->entity].id,
                        .at = {place->has_position ? place->at[0] : NAN, place->at[1]},
                        .kind = place->kind,
                        .tier = (uint8_t)(tier - server->rules->tiers),
                        .is_drawn = tl_slot_drawn_at(server, session, slot, drawn)};
    for (int axis = 0; entry.is_drawn && axis < 3; axis++) entry.miss[axis] = (float)(drawn[axis] - place->at[axis]);
    tl_draft_add(draft, &entry, sizeof entry);
  }
}

void tl_probe_world(const tl_host *host, const tl_box *box, tl_draft *draft) {
  const tl_world *world = &host->world;
  world_head head = {WORLD_MESSAGE, {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}}, 0};
  uint8_t *room = tl_draft_room(draft, sizeof head + (size_t)tl_min(world->entities.count, DOTS_MAX) * sizeof(dot));
  if (!room) return;
  size_t count = 0;
  for (uint32_t index = 1; index < world->entities.count; index++) {
    const tl_place *place = &world->grid.places.items[index];
    if (!place->bucket || !place->has_position) continue;
    bool is_inside = true;
    for (int axis = 0; axis < 2; axis++) {
      double at = place->at[axis];
      head.bounds.low[axis] = at < head.bounds.low[axis] ? at : head.bounds.low[axis];
      head.bounds.high[axis] = at > head.bounds.high[axis] ? at : head.bounds.high[axis];
      is_inside &= at >= box->low[axis] && at <= box->high[axis];
    }
    if (is_inside && count == DOTS_MAX) head.left_out++;
    if (!is_inside || count == DOTS_MAX) continue;
    dot found = {world->entities.items[index].id, {(float)place->at[0], (float)place->at[1]}};
    memcpy(room + sizeof head + count++ * sizeof found, &found, sizeof found);
  }
  memcpy(room, &head, sizeof head);
  draft->bytes.count += (uint32_t)(sizeof head + count * sizeof(dot));
}

/* Measures again what a run of one client's slots was sent on this tick. Their baselines have not moved since. */
void tl_probe_bits(const tl_host *host, uint64_t random, tl_kind_bits *kinds) {
  const tl_server *server = &host->server;
  if (!server->sessions.count) return;
  const tl_session *session = server->sessions.items[(random >> 20) % server->sessions.count];
  uint32_t count = (uint32_t)tl_min(session->slots.count, SAMPLE_SLOTS);
  if (session->is_foreign || !count) return;
  double weight = (double)session->slots.count / count;
  for (uint32_t i = 0, at = (uint32_t)(random & 0xFFFFF) % session->slots.count; i < count; i++, at++) {
    if (at == session->slots.count) at = 0;
    const tl_slot *slot = &session->slots.items[at];
    if (slot->state != TL_SLOT_VIEWED || !slot->sent || slot->sent_tick != (uint32_t)host->world.tick) continue;
    bool is_entry = !slot->acknowledged[0] || slot->absolutes_owed;
    tl_keyframe_context context = {.kind = &host->world.schema->kinds.items[slot->sent->kind],
                                   .base = is_entry ? server->blank : slot->acknowledged[0],
                                   .older = is_entry ? NULL : slot->acknowledged[1],
                                   .tick = tl_max(slot->sent->tick, slot->joined),
                                   .glide_shift = server->tracks.glide_shift};
    context.jumps_after =
        is_entry ? session->cold_slots.items[slot - session->slots.items].entered : context.base->tick;
    uint32_t bits[TL_FIELDS_MAX + 1] = {[TL_FIELDS_MAX] = RECORD_PREFIX_BITS};
    tl_keyframe_measure(&context, slot->sent, bits);
    double *sums = kinds[slot->sent->kind].of;
    for (uint32_t f = 0; f < context.kind->fields.count; f++) sums[f] += weight * bits[f];
    sums[TL_FIELDS_MAX] += weight * bits[TL_FIELDS_MAX];
  }
}
