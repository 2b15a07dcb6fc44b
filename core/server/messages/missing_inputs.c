/* With `missing_input`, an avatar takes exactly one steady step for each tick, so holding inputs back gains nothing.
 *
 * An honest player's inputs are late only because of an outage. When they come, the steps that were made up are undone,
 * and the player sees no correction. That is safe only while those steps have changed nothing but the avatar's numbers,
 * and nothing else has changed the avatar. Otherwise they are final, and the late inputs are skipped. */
#include "server/state.h"

/* Jitter delays an input by less than this, so the avatar waits that long. */
#define PATIENCE_SECONDS 0.15

static tl_steady_input *steady_of(const tl_session *session) { return &session->messages->steady; }

static const tl_entity *avatar_of(const tl_server *server, const tl_session *session) {
  return &server->world->entities.items[session->player.avatar];
}

static size_t row_count(const tl_server *server) { return (size_t)server->rules->tick_rate + 2; }

static tl_lane *row_at(const tl_server *server, const tl_session *session, int64_t tick) {
  size_t width = tl_kind_of(server->world, avatar_of(server, session))->lane_count + 1U;
  return (tl_lane *)steady_of(session)->rows.items + (size_t)tick % row_count(server) * width;
}

static void save_row(const tl_server *server, const tl_session *session, int64_t tick) {
  const tl_entity *avatar = avatar_of(server, session);
  unsigned count = tl_kind_of(server->world, avatar)->lane_count;
  tl_lane *row = memcpy(row_at(server, session, tick), avatar->lanes, count * sizeof *row);
  row[count].number = avatar->parent;
}

/* Whether the parent, or one of those fields, differs from the row. A row does not keep blobs alive. */
static bool has_changed(const tl_server *server, const tl_session *session, int64_t tick, uint64_t fields) {
  const tl_entity *avatar = avatar_of(server, session);
  const tl_kind *kind = tl_kind_of(server->world, avatar);
  const tl_lane *row = row_at(server, session, tick);
  bool differs = row[kind->lane_count].number != avatar->parent;
  TL_EACH_BIT (f, fields & tl_all_fields(kind)) {
    const tl_field *field = &kind->fields.items[f];
    size_t size = (kind->bulk >> f & 1 ? 1U : field->width) * sizeof *row;
    differs |= memcmp(row + field->lane, avatar->lanes + field->lane, size) != 0;
  }
  return differs;
}

static void fill_through(tl_server *server, tl_session *session, int64_t tick) {
  tl_steady_input *steady = steady_of(session);
  tl_world *world = server->world;
  while (steady->through < tick && session->player.avatar_id == steady->avatar) {
    const tl_kind *kind = tl_kind_of(world, avatar_of(server, session));
    bool can_undo = tl_reserve(world->memory, &steady->rows, row_count(server) * (kind->lane_count + 1U));
    if (can_undo) save_row(server, session, steady->through);
    const tl_state *input =
        tl_missing_input_make(world->memory, server->input_types, &server->prediction, server->rules->tick_rate,
                              ++steady->through, &steady->last, &server->made_up);
    if (input && server->hooks.fill(server->hooks.context, session, input, steady->through)) can_undo = false;
    if (!can_undo || session->player.avatar_id != steady->avatar ||
        has_changed(server, session, steady->through - 1, kind->bulk | kind->refs))
      steady->final = steady->through;
    else
      save_row(server, session, steady->through);
  }
}

/* The policy's rules change an animation by themselves, and will again. */
static void check_undoable(const tl_server *server, const tl_session *session) {
  tl_steady_input *steady = steady_of(session);
  if (steady->final < steady->through &&
      has_changed(server, session, steady->through, ~tl_kind_of(server->world, avatar_of(server, session))->animations))
    steady->final = steady->through;
}

static void undo_after(tl_server *server, tl_session *session, int64_t tick) {
  tl_steady_input *steady = steady_of(session);
  const tl_kind *kind = tl_kind_of(server->world, avatar_of(server, session));
  uint64_t fields = tl_all_fields(kind) & ~(kind->bulk | kind->refs | kind->animations);
  tl_world_set_lanes(server->world, session->player.avatar, fields, row_at(server, session, tick), NULL);
  steady->through = tick;
  steady->last = steady->last_real;
}

static bool fills(const tl_server *server, const tl_session *session) {
  return tl_fills_inputs(&server->prediction) && session->player.avatar &&
         session->player.avatar_id == steady_of(session)->avatar;
}

void tl_steady_input_begin_tick(const tl_server *server, tl_session *session) {
  tl_steady_input *steady = steady_of(session);
  int64_t last_tick = server->world->tick;
  /* A new avatar, or a policy that has just begun to fill, owes no steps for the past. */
  tl_id avatar = tl_fills_inputs(&server->prediction) ? session->player.avatar_id : 0;
  if (avatar != steady->avatar) steady->avatar = avatar, steady->through = steady->final = last_tick;
  steady->final = tl_max(steady->final, tl_min(steady->through, last_tick - server->prediction.catch_up));
}

bool tl_steady_input_prepare(tl_server *server, tl_session *session, const tl_unpacked *input, int64_t tick) {
  tl_message_queue *messages = session->messages;
  tl_steady_input *steady = steady_of(session);
  int64_t now = server->world->tick + 1;
  bool is_steady = input->kind->index + 1U == server->prediction.steady_input;
  if (!tick) tick = is_steady && fills(server, session) ? steady->through + 1 : now;
  if (fills(server, session)) {
    check_undoable(server, session);
    steady->is_silent &= !is_steady;
    if (is_steady && (tick <= steady->final || tick > now)) return false;
    int64_t before = tl_max(tick - 1, steady->final);
    if (before < steady->through) undo_after(server, session, before);
    fill_through(server, session, before);
  }
  /* A cheat that dates its inputs as it likes gains no more time than that. */
  messages->predicted_tick = tl_clamp(tl_max(tick, messages->predicted_tick), now - server->prediction.catch_up, now);
  if (!is_steady) return true;
  steady->through = tl_max(steady->through, tick);
  tl_last_input_keep(&steady->last, input, tick);
  steady->last_real = steady->last;
  return true;
}

void tl_steady_input_finish(tl_session *session) { steady_of(session)->final = steady_of(session)->through; }

void tl_steady_input_end_tick(tl_server *server, tl_session *session) {
  tl_steady_input *steady = steady_of(session);
  if (!fills(server, session)) return;
  int64_t now = server->world->tick + 1;
  double patience = fmin(tl_ticks_in(server, PATIENCE_SECONDS), server->prediction.catch_up);
  steady->is_silent |= (double)(now - steady->through) > patience;
  if (!steady->is_silent) return;
  check_undoable(server, session);
  fill_through(server, session, now);
}
