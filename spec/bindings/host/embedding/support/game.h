/* A small game on the public API alone, for the programs of this folder. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tidelock/tidelock.h>

extern _Thread_local tl_error error;

#define EXPECT(condition) \
  ((condition)            \
       ? (void)0          \
       : (fprintf(stderr, "%s:%d: not so: %s (%s)\n", __FILE__, __LINE__, #condition, error.message), exit(1)))
#define MUST(call) EXPECT((call) == TL_OK)
#define REFUSES(status, words, call) EXPECT((call) == (status) && strstr(error.message, words))

/* Fails after half a minute. */
#define UNTIL(condition) for (double end = now() + 30; !(condition); EXPECT(now() < end))

double now(void);
void rest(void); /* for a millisecond */

/* Kind "dot" has position, count, label, tags, pose and turn. The input and the event "note" have a count. */
void describe_game(tl_host_options *options);
tl_host *create_host(tl_host_options options); /* describes the game, unless that is done */
void forget_game(const tl_host_options *options);
tl_client *connect_to(tl_host *host, tl_transport transport, const tl_allocator *allocator);

/* "ann" listens, and "bob" dials her. */
void create_peers(tl_peer *peers[2], const char *policy, const tl_allocator *allocator);

int64_t count_of(const tl_state *state); /* -1 for NULL */
