/* A player's frame, as docs/engines.md lays it out: take in, hear, draw, and give an input for each tick passed. */
#include "match.h"

#define TURNS_A_SECOND 0.25
#define CART_SPEED 2.0

tl_walk walking = {.input = "move", .max_speed = WALKING_SPEED, .acceleration = 40, .friction = 30};

void invent_viewer(viewer *v) {
  *v = (viewer){.index = (int)(v - game.viewers), .dice = roll(&the.dice), .walk.steady_since = HUGE_VAL};
  dice *d = &v->dice;
  v->predicts = chance(d, 0.85);
  v->is_hasty = chance(d, 0.1);
  v->frame_seconds = 1 / ONE_OF(d, 30, 60, 144, 144);
  v->frame_wobble = ONE_OF(d, 0, 0.02, 0.2);
  v->inputs_owed = between(d, 0.1, 0.9);
  v->next_frame_at = v->joins_at = chance(d, 0.5) ? between(d, 0, 0.1) : between(d, 1, 4);
  v->inputs = take(INPUTS_MAX * sizeof *v->inputs);
  the.players[v->index] = (player){.clock_start = between(d, 1, 1e6), .clock_rate = 1 + ONE_OF(d, 0, 1e-4, -1e-4)};
  trace("viewer %d draws %g frames a second%s%s", v->index, 1 / v->frame_seconds, v->predicts ? ", predicts" : "",
        v->is_hasty ? ", is hasty" : "");
  open_path(v);
}

static void join(viewer *v) {
  tl_attach_options attaching = {
      .size = sizeof attaching, .identity = (char[]){(char)('0' + v->index), 0}, .context = v, .send = send_down};
  tl_client_options options = {.size = sizeof options, .context = v, .send = send_up};
  become(NULL);
  MUST(tl_host_attach(the.host, &attaching, &v->id, &last_error));
  become(&the.players[v->index]);
  if (MUST(tl_client_connect(&options, &v->client, &last_error)) && v->predicts)
    tl_client_predict(v->client, tl_walk_step, &walking);
  v->framed_at = the.now;
}

/* The avatar walks in circles, and so does the cart, in whatever space the client has it. */
static void steer(viewer *v) {
  double heading = 2 * TL_PI * TURNS_A_SECOND * (double)v->given / the.tick_rate, x = cos(heading), y = sin(heading);
  note_input(v);
  tl_field_value input[] = {{"x", tl_number(x)}, {"y", tl_number(y)}, {"serial", tl_int(v->given)}};
  MUST(tl_client_input(v->client, "move", input, TL_COUNT(input), NULL, &last_error));
  const tl_state *cart = v->given % 4 ? NULL : tl_client_get(v->client, id_of(v->cart));
  if (!cart) return;
  tl_field_value moved = {"position", *tl_state_field(cart, "position")};
  moved.value.as.vector[0] += 4 * x * CART_SPEED / the.tick_rate;
  moved.value.as.vector[1] += 4 * y * CART_SPEED / the.tick_rate;
  /* Its last values outlast its end by a frame. */
  tl_status status = tl_client_set(v->client, id_of(v->cart), &moved, 1, NULL, &last_error);
  if (status != TL_NOT_FOUND) MUST(status);
}

static void draw(viewer *v) {
  for (int index = 0; index < game.thing_count; index++) {
    const tl_state *drawn = tl_client_sample(v->client, id_of(index));
    if (drawn) check_space(v, drawn);
    check_shown(v, index, drawn);
  }
}

void run_frame(viewer *v) {
  dice *d = &v->dice;
  if (!v->client) join(v);
  if (the.has_failed) return;
  become(&the.players[v->index]);
  deliver_down(v);
  tl_client_frame(v->client);
  counted.frames++;
  check_told(v);
  draw(v);
  double dt = the.now - v->framed_at;
  if (tl_client_statistics(v->client)->connection == TL_CONNECTED) {
    check_walk(v, dt);
    for (v->inputs_owed += dt * the.tick_rate * (v->is_hasty ? 1.5 : 1); v->inputs_owed >= 1; v->inputs_owed--)
      steer(v);
  } else {
    upset_inputs(v, the.now);
  }

  v->framed_at = the.now;
  v->next_frame_at = the.now + v->frame_seconds * (1 + between(d, -v->frame_wobble, v->frame_wobble));
  if (!chance(d, 0.04 * v->frame_seconds)) return;
  v->next_frame_at += ONE_OF(d, 0.1, 0.25, 0.5, 1.5);
  trace("viewer %d has a frame of %.2f s", v->index, v->next_frame_at - the.now);
  upset_inputs(v, v->next_frame_at);
  v->path.out_until = fmax(v->path.out_until, v->next_frame_at + round_trip(v));
}
