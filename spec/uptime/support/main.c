/* Plays the game, and prints a line of JSON for each period. It fails at the first broken promise.
   Arguments: the policy's path, then any of these as NAME=NUMBER.
     tick, link, version, client, entity   where those counters start
     periods, ticks                        how many periods, and how long each is
     rest, outage                          ticks between two periods: with nothing to send, or with no link
     record                                a path, to record the game to */
#include <inttypes.h>
#include <malloc.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "game.h"

enum { SETTLING_TICKS = 3 * TICK_RATE };

tl_error failure;

void expect(const game *self, bool holds, const char *format, ...) {
  if (holds) return;
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "at tick %" PRId64 ": ", self->host ? self->host->world.tick : 0);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  fflush(NULL);
  _Exit(EXIT_FAILURE);
}

static const char *text_option(char **arguments, const char *name) {
  size_t size = strlen(name);
  for (; *arguments; arguments++)
    if (!strncmp(*arguments, name, size) && (*arguments)[size] == '=') return *arguments + size + 1;
  return NULL;
}

static int64_t option(char **arguments, const char *name, int64_t otherwise) {
  const char *text = text_option(arguments, name);
  return text ? strtoll(text, NULL, 10) : otherwise;
}

static size_t heap_bytes(void) {
#ifdef __SANITIZE_ADDRESS__
  extern size_t __sanitizer_get_current_allocated_bytes(void);
  return __sanitizer_get_current_allocated_bytes();
#else
  struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
#endif
}

static void report(game *self) {
  const tally *t = &self->tally;
  uint64_t version;
  tl_client_id writer;
  MUST(self, tl_host_version(self->host, self->walkers[0], &version, &writer, &failure));
  printf("{\"digest\":\"%016" PRIx64 "\",\"heap\":%zu,", t->digest, heap_bytes());
  printf("\"error\":%.9f,\"worst_error\":%.9f,\"delay\":%.9f,\"lag\":%.9f,", t->error / fmax((double)t->samples, 1),
         t->worst_error, t->delay / fmax((double)t->frames, 1), t->lag / fmax((double)t->inputs, 1));
  printf("\"counts\":{\"samples\":%" PRId64 ",\"inputs\":%" PRId64 ",\"unreliable\":%" PRId64 ",\"notes\":%" PRId64
         ",\"one_shots\":%" PRId64 ",\"joins\":%" PRId64 ",\"spawns\":%" PRId64 ",\"reloads\":%" PRId64 "},",
         t->samples, t->inputs, t->unreliable, t->notes, t->one_shots, t->joins, t->spawns, t->reloads);
  printf("\"reached\":{\"tick\":%" PRId64 ",\"link\":%" PRId64 ",\"version\":%" PRId64 ",\"client\":%" PRIu64
         ",\"entity\":%" PRIu64 "}}\n",
         self->host->world.tick, least_link_counter(self->players->link),
         tl_min((int64_t)version, (int64_t)tl_host_policy_version(self->host)),
         tl_id_source_next(&self->host->server->client_ids, TL_CLIENT_ID_BITS),
         tl_id_source_next(&self->host->world.ids, TL_ENTITY_ID_BITS));
}

/* The way up fails first and heals first, so the first thing that the host hears again is about an old packet. */
static void cut_off(game *self, player *who, int64_t ticks) {
  tl_conditions *up = &who->link->up.conditions, *down = &who->link->down.conditions;
  double loss = up->loss;
  for (int64_t at = 0; at < ticks; at++) {
    up->loss = at < ticks - TICK_RATE ? 1 : loss, down->loss = at > TICK_RATE ? 1 : loss;
    player_chatter(self, who);
    game_pause(self, 1);
  }
  down->loss = loss;
}

static void interrupt(game *self, int64_t rest, int64_t outage) {
  game_pause(self, SETTLING_TICKS);
  if (rest) leap(self, rest);
  self->is_recovering = outage > 0;
  cut_off(self, self->players, outage);
  game_pause(self, SETTLING_TICKS);
  game_play(self, SETTLING_TICKS);
  self->is_recovering = false;
}

/* The stone's first move follows a rest as long as the whole run. */
static void finish(game *self) {
  self->stone_x = NAN;
  for (int i = 1; i <= TICK_RATE; i++, game_pause(self, 1))
    MUST(self,
         tl_host_set(self->host, self->stone, &(tl_field_value){"position", tl_vec2(2.5, i / 20.0)}, 1, &failure));
  game_pause(self, SETTLING_TICKS);
  for (player *who = self->players; who != self->players + PLAYERS; who++) player_expect_settled(self, who);
  expect(self, self->one_shots_seen == self->one_shots_played, "a one-shot was lost or came again");
  const tl_host_stats *stats = tl_host_statistics(self->host);
  expect(self, !stats->malformed && !stats->policy_error, "the host found a packet malformed, or its policy failed");
  game_stop(self);
}

int main(int count, char **arguments) {
  if (count < 2) return fputs("the first argument is the policy's path\n", stderr), EXIT_FAILURE;
  static game self;
  self.ages = (ages){option(arguments, "tick", 0), option(arguments, "link", 0), option(arguments, "version", 0),
                     option(arguments, "client", 0), option(arguments, "entity", 0)};
  int64_t rest = option(arguments, "rest", 0), outage = option(arguments, "outage", 0);
  game_start(&self, arguments[1]);
  const char *recording = text_option(arguments, "record");
  if (recording) MUST(&self, tl_host_record(self.host, recording, &failure));
  for (int64_t left = option(arguments, "periods", 1); left > 0; left--) {
    game_play(&self, option(arguments, "ticks", 3000));
    report(&self);
    if (left > 1 && (rest || outage)) interrupt(&self, rest, outage);
    self.tally = (tally){0};
  }
  finish(&self);
  return EXIT_SUCCESS;
}
