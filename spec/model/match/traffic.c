/* Events and large values: a trickle of each at all times, and floods of more than a viewer can be sent. */
#include "match.h"

#define FLOOD_SHARE 1.3
/* A wider link is not worth the time that it takes to fill. */
#define FLOODED_CAPACITY_MAX 50000.0

/* `turn` counts the reliable events that go to one viewer alone. */
static tl_status send_note(tl_send_options options, int about, int64_t turn, uint32_t size) {
  static const char padding[FLOOD_BYTES];
  tl_field_value fields[] = {{"serial", tl_int(++game.serial)},
                             {"reliable", tl_bool(!options.unreliable)},
                             {"life", tl_int(about == NONE ? 0 : game.things[about].life)},
                             {"turn", tl_int(turn)},
                             {"text", {.type = TL_VALUE_BYTES, .count = size, .as.bytes = padding}}};
  options.size = sizeof options;
  options.about = id_of(about);
  tl_status status = tl_host_send(the.host, "note", fields, TL_COUNT(fields), &options, &last_error);
  if (status != TL_FULL || !options.unreliable) MUST(status);
  return status;
}

void send_about(int index) {
  thing *t = &game.things[index];
  bool is_reliable = chance(&the.dice, 0.7);
  send_note((tl_send_options){.unreliable = !is_reliable}, index, 0, 0);
  trace("%s event %" PRId64 " about %d", is_reliable ? "reliable" : "unreliable", game.serial, index);
  if (!is_reliable) return;
  t->last_event = game.serial;
  for (viewer *v = game.viewers; v != game.viewers + game.viewer_count; v++)
    if (v->of[index].is_known && v->of[index].life == t->life) game.lives[t->life].last_owed[v->index] = game.serial;
}

static void send_to(viewer *v, traffic kind, uint32_t size) {
  send_note((tl_send_options){.to = v->id, .unreliable = kind == UNRELIABLE}, NONE,
            kind == RELIABLE ? ++v->turns_sent : 0, size);
}

static void send_events(viewer *v, traffic kind) {
  if (the.tick % (int)(the.tick_rate / (kind == RELIABLE ? 2 : 5)) == 0) send_to(v, kind, 0);
  if (!(game.floods >> kind & 1) || capacity(v) > FLOODED_CAPACITY_MAX) return;
  double *owed = &v->flood_owed[kind - RELIABLE];
  for (*owed += FLOOD_SHARE * capacity(v) / the.tick_rate; *owed > 0; *owed -= FLOOD_BYTES)
    send_to(v, kind, FLOOD_BYTES);
}

/* Its version is in the value itself, as other fields may come before it. */
static void write_book(int book) {
  uint64_t words[LARGE_BYTES / 8] = {(uint64_t)++game.versions[book]};
  for (size_t i = 1; i < TL_COUNT(words); i++) words[i] = roll(&the.dice);
  tl_field_value text = {"text", {.type = TL_VALUE_BYTES, .count = sizeof words, .as.bytes = (const char *)words}};
  MUST(tl_host_set(the.host, book_id(book), &text, 1, &last_error));
}

void open_books(void) {
  for (int book = 0; book < BOOKS; book++) {
    tl_id id;
    MUST(tl_host_spawn(the.host, "book", &(tl_field_value){"id", tl_int((int64_t)book_id(book))}, 1, &id, &last_error));
  }
}

void send_traffic(void) {
  dice *d = &the.dice;
  if (game.has_floods && the.now >= game.floods_change_at) {
    game.floods = (unsigned)below(d, 1 << TRAFFIC_KINDS);
    game.floods_change_at = the.now + between(d, 6, 20);
    counted.floods++;
    trace("floods: state %d, large values %d, reliable %d, unreliable %d", game.floods >> STATE & 1,
          game.floods >> LARGE & 1, game.floods >> RELIABLE & 1, game.floods >> UNRELIABLE & 1);
  }
  double room = capacity(game.viewers);
  bool is_flood = game.floods >> LARGE & 1 && room <= FLOODED_CAPACITY_MAX;
  if (chance(d, (is_flood ? FLOOD_SHARE * room / LARGE_BYTES : 0.3) / the.tick_rate)) write_book(below(d, BOOKS));
  for (viewer *v = game.viewers; v != game.viewers + game.viewer_count; v++)
    if (v->id) send_events(v, RELIABLE), send_events(v, UNRELIABLE);
}
