/* Where a client sees from: its avatar, and the viewpoints that the game gives it. */
#include "base/error.h"
#include "replicate/sight.h"

static void renumber(tl_session *session) {
  session->eye_count = session->has_avatar_eye + session->viewpoint_count;
  session->eyes = session->eye_room + !session->has_avatar_eye;
  session->must_refresh = true;
}

void tl_session_set_avatar(tl_replicator *replicator, tl_session *session, uint32_t index) {
  tl_world *world = replicator->world;
  const tl_entity *entity = &world->entities.items[index];
  session->avatar = index;
  session->avatar_id = entity->id;
  session->has_avatar_eye = world->grid.places.items[index].has_position;
  tl_world_position(world, index, session->eye_room[0].at);
  session->eye_room[0].layer = world->grid.places.items[index].layer;
  renumber(session);
  if (index && !entity->owner) tl_world_set_owner(world, index, session->id);
}

static tl_status to_eye(const tl_world *world, const tl_viewpoint *viewpoint, tl_eye *eye, tl_error *error) {
  *eye = (tl_eye){.layer = viewpoint->layer, .entity = viewpoint->entity};
  memcpy(eye->at, viewpoint->position, sizeof eye->at);
  if (!viewpoint->entity)
    return isfinite(eye->at[0] + eye->at[1] + eye->at[2])
               ? TL_OK
               : tl_fail(error, TL_INVALID, "a viewpoint's position must be finite");
  uint32_t index;
  TL_TRY(tl_world_require(world, viewpoint->entity, &index, error));
  if (!world->grid.places.items[index].has_position)
    return tl_fail(error, TL_INVALID, "a viewpoint's entity needs a position");
  tl_world_position(world, index, eye->at);
  eye->layer = world->grid.places.items[index].layer;
  eye->index = index;
  return TL_OK;
}

tl_status tl_session_set_viewpoints(const tl_replicator *replicator, tl_session *session,
                                    const tl_viewpoint *viewpoints, size_t count, tl_error *error) {
  if (count > TL_VIEWPOINTS_MAX)
    return tl_fail(error, TL_LIMIT, "a client has at most %d viewpoints", TL_VIEWPOINTS_MAX);
  tl_eye eyes[TL_VIEWPOINTS_MAX];
  for (size_t i = 0; i < count; i++) TL_TRY(to_eye(replicator->world, &viewpoints[i], &eyes[i], error));
  /* A camera that only moves is set every tick, and can wait for the routine refresh unless it leaps. */
  bool is_same_set = count == session->viewpoint_count;
  for (size_t i = 0; i < count; i++) {
    tl_eye *eye = &session->eye_room[1 + i];
    is_same_set &= eye->layer == eyes[i].layer && eye->entity == eyes[i].entity;
    double moved = tl_distance_squared(eye->at, eyes[i].at);
    if (moved > 0) session->refreshed_tick = TL_NEVER;
    session->must_refresh |= moved > tl_square(replicator->rules->leap);
    *eye = eyes[i];
  }
  session->viewpoint_count = (uint32_t)count;
  if (!is_same_set) renumber(session);
  return TL_OK;
}

/* Returns whether the entity is still there. If not, the eye stays where it was. */
static bool follow(const tl_world *world, tl_session *session, tl_eye *eye, uint32_t index, tl_id id) {
  const tl_entity *entity = &world->entities.items[index];
  const tl_place *place = &world->grid.places.items[index];
  bool is_there = id && entity->id == id && !(entity->flags & TL_DESPAWNED);
  session->must_refresh |= !is_there || entity->flags & TL_ARRIVED;
  if (is_there) memcpy(eye->at, place->at, sizeof eye->at), eye->layer = place->layer;
  return is_there;
}

void tl_session_follow_eyes(const tl_world *world, tl_session *session) {
  if (session->avatar && !follow(world, session, session->eye_room, session->avatar, session->avatar_id))
    session->avatar = 0, session->avatar_id = 0;
  for (tl_eye *eye = session->eye_room + 1; eye <= session->eye_room + session->viewpoint_count; eye++)
    if (eye->entity && !follow(world, session, eye, eye->index, eye->entity)) eye->entity = 0;
}
