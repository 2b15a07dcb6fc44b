/* Events, one-shots and inputs come at most once, in order, and only where they may. What is reliable comes, unless
 * the client started over or its entity went out of sight. An entity that stays in sight does not despawn. */
#include "../support/wrap.h"
#include "client/client.h"
#include "model.h"

static const field text_field = {.options.type = TL_BYTES, .scalar = TL_BYTES};

void send_event(dice *d, int about) {
  bool is_secret = about != NONE && the.places[about].is_ghost;
  if (the.sent_event_count == SENT_EVENTS_MAX) return;
  sent_event sent = {
      .tick = the.tick, .to = NONE, .about = about, .life = about == NONE ? 0 : the.places[about].now.life};
  sent.is_reliable = chance(d, 0.8);
  sent.text = invent_text(d, (uint32_t)below(d, sent.is_reliable && chance(d, 0.05) ? 3000 : 30));
  const player *p = &the.players[below(d, the.player_count)];
  if (chance(d, 0.3) && p->id) sent.to = p->index;
  tl_field_value fields[] = {{"serial", tl_int(is_secret ? NONE : the.sent_event_count)}, {"text", sent.text}};
  tl_send_options options = {.size = sizeof options,
                             .to = sent.to == NONE ? 0 : p->id,
                             .about = about == NONE ? 0 : the.places[about].id,
                             .unreliable = !sent.is_reliable};
  if (!is_secret)
    trace("event %d: to %d, about %d", the.sent_event_count, sent.to, about),
        the.sent_events[the.sent_event_count++] = sent;
  MUST(tl_host_send(the.host, "report", fields, TL_COUNT(fields), &options, &last_error));
}

/* What is said of an entity as it despawns goes to those who saw it last. */
static const moment *last_sight(int index, uint32_t life, int tick) {
  const moment *m = &the.history[tick][index];
  if (!m->state || m->state->life != life) m = &the.history[tick - 1][index];
  return m->state && m->state->life == life ? m : &the.history[0][index];
}

static bool is_owed(const player *p, const sent_event *sent) {
  return sent->is_reliable && (sent->to == NONE || sent->to == p->index) && p->connected_tick &&
         p->connected_tick < sent->tick &&
         (sent->about == NONE || was_due(p, sent->about, sent->life, sent->tick, false));
}

static int first_owed(const player *p, int end) {
  for (int serial = p->next_event; serial < end; serial++)
    if (is_owed(p, &the.sent_events[serial])) return serial;
  return NONE;
}

static void hear_event(player *p, const tl_event *event) {
  int serial = (int)tl_state_field(event->message, "serial")->integer;
  if (serial < 0 || serial >= the.sent_event_count)
    return fail("event", "player %d hears of a hidden entity", p->index);
  sent_event *sent = &the.sent_events[serial];
  counted.events++;
  trace("player %d hears event %d", p->index, serial);
  if ((sent->to != NONE && sent->to != p->index) ||
      (sent->about != NONE && !last_sight(sent->about, sent->life, sent->tick)->sight[p->index]))
    fail("event", "player %d hears event %d, which is not for it", p->index, serial);
  if (event->id != (sent->about == NONE ? 0 : the.places[sent->about].id) ||
      !is_like(&text_field, tl_state_field(event->message, "text"), &sent->text, &(likeness){0}))
    fail("event", "player %d hears event %d altered", p->index, serial);
  if (sent->heard_by >> p->index & 1) fail("event", "player %d hears event %d twice", p->index, serial);
  sent->heard_by |= 1U << p->index;
  if (!sent->is_reliable) return;
  if (serial < p->next_event) fail("event", "player %d hears event %d after a later one", p->index, serial);
  if (first_owed(p, serial) != NONE) fail("event", "player %d missed event %d", p->index, first_owed(p, serial));
  p->next_event = serial + 1;
}

static bool is_play_owed(const player *p, int index, int number) {
  const play *shot = &the.places[index].plays[number];
  return was_due(p, index, shot->life, shot->tick, true);
}

/* A play may come just before the change that takes the player out of its field's audience. */
static bool may_hear_play(const player *p, int index, int number) {
  const play *shot = &the.places[index].plays[number];
  const moment *m = last_sight(index, shot->life, shot->tick);
  unsigned sight = m->sight[p->index], before = the.history[shot->tick - 1][index].sight[p->index];
  if (shot->owner == p->id) before |= MAY_SEE | AS_OWNER;
  return sight && is_in_audience(&kind_of(m->state)->fields[kind_of(m->state)->animation], sight | before);
}

/* A one-shot has only its name, so every play that it could be is followed. */
static void hear_one_shot(player *p, int index, int name) {
  uint64_t cursors = 0;
  bool is_reachable = false;
  counted.one_shots++;
  trace("player %d hears %d play %s", p->index, index, one_shots[name]);
  for (int number = 0; number < the.places[index].play_count; number++) {
    is_reachable |= p->bonds[index].cursors >> number & 1;
    if (is_reachable && the.places[index].plays[number].name == name && may_hear_play(p, index, number))
      cursors |= TL_BIT(number + 1);
    is_reachable &= !is_play_owed(p, index, number);
  }
  p->bonds[index].cursors = cursors;
  if (!cursors) fail("one-shot", "player %d hears entity %d play %s out of turn", p->index, index, one_shots[name]);
}

static void hear_error(player *p, const char *code) {
  if (!strcmp(code, "STARTED_OVER")) return start_over(p);
  bool is_expected = !strcmp(code, "RATE_LIMITED") || (p->has_run_ahead && !strcmp(code, "INVALID_INPUT")) ||
                     (p->may_start_over && !strcmp(code, "EVENTS_LOST"));
  if (!is_expected) fail("connection", "player %d is told %s", p->index, code);
}

/* A parent that is in sight for one child and then for another may leave between the two. */
static bool has_stayed(const player *p, int index, int tick) {
  for (const place *child = the.places; child != the.places + the.place_count; child++)
    if (child->now.life && child->now.parent == index) return false;
  return was_due(p, index, the.places[index].now.life, tick, false);
}

WRAP(void, tl_replica_retire, tl_client *client, tl_replica *replica) {
  for (const player *p = the.players; p != the.players + the.player_count; p++) {
    int index = p->client == client && p->id == client->stats.id ? place_of(replica->id) : NONE;
    if (index != NONE && has_stayed(p, index, (int)replica->ended - 1))
      fail("resumption", "player %d loses entity %d, which stayed in sight", p->index, index);
  }
  REAL(tl_replica_retire)(client, replica);
}

void check_events(player *p) {
  for (const tl_event *event; (event = tl_client_next_event(p->client));) {
    int index = place_of(event->id);
    if (event->type == TL_EVENT_MESSAGE) hear_event(p, event);
    if (event->type == TL_EVENT_ERROR) hear_error(p, event->text);
    if (event->id && (index == NONE || the.places[index].is_ghost))
      return fail("sight", "player %d is told of a hidden entity", p->index);
    for (int name = 0; event->type == TL_EVENT_ANIMATION && name < (int)TL_COUNT(one_shots); name++)
      if (!strcmp(event->text, one_shots[name])) hear_one_shot(p, index, name);
  }
}

static bool has_heard_plays(const player *p, int index) {
  for (int number = the.places[index].play_count; !(p->bonds[index].cursors >> number & 1); number--)
    if (!number || is_play_owed(p, index, number - 1)) return false;
  return true;
}

bool has_heard_all(const player *p, bool complains) {
  int serial = first_owed(p, the.sent_event_count), index = 0;
  while (index < the.place_count && has_heard_plays(p, index)) index++;
  bool is_heard = tl_max(p->heard, p->forgiven) == p->sent;
  if (complains && serial != NONE) fail("event", "player %d never hears event %d", p->index, serial);
  if (complains && index < the.place_count) fail("one-shot", "player %d never hears entity %d play", p->index, index);
  if (complains && !is_heard) fail("upstream", "the host never hears player %d's last event", p->index);
  return serial == NONE && index == the.place_count && is_heard;
}

void send_upstream(player *p) {
  dice *d = &p->dice;
  if (chance(d, 0.3) && tl_client_statistics(p->client)->connection == TL_CONNECTED) {
    tl_field_value serial = {"serial", tl_int(++p->inputs_sent)};
    MUST(tl_client_input(p->client, "report", &serial, 1, NULL, &last_error));
  }
  if (!chance(d, 2 / the.tick_rate)) return;
  tl_field_value fields[] = {{"serial", tl_int(++p->sent)},
                             {"text", invent_text(d, (uint32_t)below(d, chance(d, 0.05) ? 3000 : 30))}};
  MUST(tl_client_send(p->client, "report", fields, TL_COUNT(fields), NULL, &last_error));
}

void on_event(void *context, tl_host *host, const tl_client_info *client, const tl_state *event) {
  (void)context, (void)host;
  player *p = player_named(client->identity);
  int64_t serial = tl_state_field(event, "serial")->integer;
  counted.events++;
  if (serial <= p->heard || serial > tl_max(p->heard, p->forgiven) + 1)
    fail("upstream", "player %d's event %" PRId64 " follows %" PRId64, p->index, serial, p->heard);
  p->heard = serial;
}

void on_input(void *context, tl_host *host, const tl_client_info *client, const tl_state *input) {
  (void)context, (void)host;
  player *p = player_named(client->identity);
  int64_t serial = tl_state_field(input, "serial")->integer;
  if (serial <= p->inputs_heard || serial > p->inputs_sent)
    fail("upstream", "player %d's input %" PRId64 " follows %" PRId64, p->index, serial, p->inputs_heard);
  p->inputs_heard = serial;
}
