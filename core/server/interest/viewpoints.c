/* Where a client sees from: its avatar, and the viewpoints that the game gives it. */
#include "server/interest/interest.h"

static void count_viewpoints(tl_session *session) {
  session->interest.viewpoint_count = session->interest.avatar_has_position + session->interest.given_viewpoint_count;
  session->interest.viewpoints = session->interest.viewpoint_storage + !session->interest.avatar_has_position;
  session->interest.must_refresh = true;
}

void tl_session_look_from(tl_server *server, tl_session *session, uint32_t index) {
  tl_world *world = server->world;
  const tl_entity *entity = &world->entities.items[index];
  session->player.avatar = index;
  session->player.avatar_id = entity->id;
  session->interest.avatar_has_position = world->grid.places.items[index].has_position;
  tl_world_position(world, index, session->interest.viewpoint_storage[0].at);
  session->interest.viewpoint_storage[0].layer = world->grid.places.items[index].layer;
  count_viewpoints(session);
  if (index && !entity->owner) tl_world_set_owner(world, index, session->player.id);
}

static tl_status to_viewpoint(const tl_world *world, const tl_viewpoint *wanted, tl_active_viewpoint *viewpoint,
                              tl_error *error) {
  *viewpoint = (tl_active_viewpoint){.layer = wanted->layer, .entity = wanted->entity};
  memcpy(viewpoint->at, wanted->position, sizeof viewpoint->at);
  if (!wanted->entity)
    return isfinite(viewpoint->at[0] + viewpoint->at[1] + viewpoint->at[2])
               ? TL_OK
               : tl_fail(error, TL_INVALID, "a viewpoint's position must be finite");
  uint32_t index;
  TL_TRY(tl_world_require(world, wanted->entity, &index, error));
  if (!world->grid.places.items[index].has_position)
    return tl_fail(error, TL_INVALID, "a viewpoint's entity needs a position");
  tl_world_position(world, index, viewpoint->at);
  viewpoint->layer = world->grid.places.items[index].layer;
  viewpoint->index = index;
  return TL_OK;
}

tl_status tl_session_set_viewpoints(const tl_server *server, tl_session *session, const tl_viewpoint *given,
                                    size_t count, tl_error *error) {
  if (count > TL_VIEWPOINTS_MAX)
    return tl_fail(error, TL_LIMIT, "a client has at most %d viewpoints", TL_VIEWPOINTS_MAX);
  tl_active_viewpoint viewpoints[TL_VIEWPOINTS_MAX];
  for (size_t i = 0; i < count; i++) TL_TRY(to_viewpoint(server->world, &given[i], &viewpoints[i], error));
  /* A moving camera is set on every tick. The view can wait for its routine refresh, unless the camera leaps. */
  bool is_same_set = count == session->interest.given_viewpoint_count;
  for (size_t i = 0; i < count; i++) {
    tl_active_viewpoint *viewpoint = &session->interest.viewpoint_storage[1 + i];
    is_same_set &= viewpoint->layer == viewpoints[i].layer && viewpoint->entity == viewpoints[i].entity;
    double moved = tl_distance_squared(viewpoint->at, viewpoints[i].at);
    if (moved > 0) session->view.refreshed_tick = TL_NEVER;
    session->interest.must_refresh |= moved > tl_square(server->rules->rescan_distance);
    *viewpoint = viewpoints[i];
  }
  session->interest.given_viewpoint_count = (uint32_t)count;
  if (!is_same_set) count_viewpoints(session);
  return TL_OK;
}

/* Returns whether the entity is still there. If not, the viewpoint stays where it was. */
static bool follow(const tl_world *world, tl_session *session, tl_active_viewpoint *viewpoint, uint32_t index,
                   tl_id id) {
  const tl_entity *entity = &world->entities.items[index];
  const tl_place *place = &world->grid.places.items[index];
  bool is_there = id && entity->id == id && !(entity->flags & TL_DESPAWNED);
  session->interest.must_refresh |= !is_there || entity->flags & TL_RELEVANCE_DIRTY;
  if (is_there) memcpy(viewpoint->at, place->at, sizeof viewpoint->at), viewpoint->layer = place->layer;
  return is_there;
}

void tl_session_follow_viewpoints(const tl_world *world, tl_session *session) {
  if (session->player.avatar &&
      !follow(world, session, session->interest.viewpoint_storage, session->player.avatar, session->player.avatar_id))
    session->player.avatar = 0, session->player.avatar_id = 0;
  session->interest.must_refresh |= (world->entities.items[session->player.avatar].flags & TL_VIEWER_DIRTY) != 0;
  for (tl_active_viewpoint *viewpoint = session->interest.viewpoint_storage + 1;
       viewpoint <= session->interest.viewpoint_storage + session->interest.given_viewpoint_count; viewpoint++)
    if (viewpoint->entity && !follow(world, session, viewpoint, viewpoint->index, viewpoint->entity))
      viewpoint->entity = 0;
}

void tl_session_set_spectator(tl_session *session, bool is_spectator) {
  session->interest.must_refresh |= session->player.is_spectator != is_spectator;
  session->player.is_spectator = is_spectator;
}
