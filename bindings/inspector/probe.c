/* Reads the replicator for the inspector, and changes nothing. bindings/web/inspector/feed.js reads its structs. */
#include <inttypes.h>

#include "inspector/inspector.h"

enum { VIEW_MESSAGE = 1, WORLD_MESSAGE = 2, DOTS_MAX = 20000 };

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
  for (uint32_t i = 0; i < tl_server_session_count(tl_host_server(host)); i++) {
    const tl_session *session = tl_server_session(tl_host_server(host), i);
    tl_session_report link = tl_session_inspect(session);
    if (!tl_player_of(session)->transport_kind || !link.has_answered) continue;
    count++;
    rtt->mean += link.rtt;
    rtt->most = fmax(rtt->most, link.rtt);
    loss->mean += link.loss;
    loss->most = fmax(loss->most, link.loss);
  }
  rtt->mean /= fmax(count, 1);
  loss->mean /= fmax(count, 1);
}

uint64_t tl_probe_roster(const tl_host *host) {
  uint64_t came = tl_server_last_client_id(tl_host_server(host)),
           went = came - tl_server_session_count(tl_host_server(host));
  return 1 + came + went;
}

void tl_probe_clients(const tl_host *host, tl_draft *draft) {
  for (uint32_t i = 0; i < tl_server_session_count(tl_host_server(host)); i++) {
    const tl_session *session = tl_server_session(tl_host_server(host), i);
    tl_draft_say(draft, "%s{\"id\":%" PRIu64, i ? "," : "", tl_player_of(session)->id);
    tl_draft_string(draft, ",\"identity\":", tl_player_of(session)->identity);
    tl_draft_string(draft, ",\"role\":", tl_player_of(session)->role);
    tl_draft_add(draft, "}", 1);
  }
}

static view_head describe_client(const tl_host *host, const tl_session *session) {
  tl_session_report link = tl_session_inspect(session);
  view_head head = {VIEW_MESSAGE,         tl_player_of(session)->id, tl_player_of(session)->avatar_id,
                    link.viewpoint_count, .rtt = link.rtt,           .loss = link.loss,
                    .budget = link.budget};
  if (link.viewpoint_count) memcpy(head.viewpoint, link.viewpoint, sizeof head.viewpoint);
  for (uint32_t k = 0; k < tl_host_world(host)->schema->kinds.count; k++) {
    const tl_view *view = &tl_host_policy(host)->rules->views[k];
    if (view->shape == TL_VIEW_ALL || view->reach[0] <= head.reach[0]) continue;
    head.shape = view->shape;
    head.reach[0] = view->reach[0];
    head.reach[1] = view->reach[view->shape == TL_VIEW_BOX];
  }
  return head;
}

void tl_probe_view(const tl_host *host, tl_client_id client, tl_draft *draft) {
  const tl_server *server = tl_host_server(host);
  const tl_session *session = client ? tl_session_find(server, client) : NULL;
  view_head head = session ? describe_client(host, session) : (view_head){.message = VIEW_MESSAGE};
  tl_draft_add(draft, &head, sizeof head);
  for (uint32_t i = 0; session && i < tl_session_inspect(session).slot_count; i++) {
    tl_slot_report slot = tl_slot_inspect(server, session, i);
    if (!slot.entity || slot.is_kept) continue;
    const tl_place *place = &tl_host_world(host)->grid.places.items[slot.entity];
    double drawn[3] = {0};
    view_entry entry = {.id = tl_host_world(host)->entities.items[slot.entity].id,
                        .at = {place->has_position ? place->at[0] : NAN, place->at[1]},
                        .kind = place->kind,
                        .tier = slot.sending_tier,
                        .is_drawn = tl_slot_drawn_at(server, session, i, drawn)};
    for (int axis = 0; entry.is_drawn && axis < 3; axis++) entry.miss[axis] = (float)(drawn[axis] - place->at[axis]);
    tl_draft_add(draft, &entry, sizeof entry);
  }
}

void tl_probe_world(const tl_host *host, const tl_box *box, tl_draft *draft) {
  const tl_world *world = tl_host_world(host);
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
