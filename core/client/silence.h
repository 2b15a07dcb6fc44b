/* Judges a link by silence across the pauses of the client's own thread. What waited in the socket meanwhile may be
 * old, and the host has heard nothing either. */
#pragma once

#include "client/client.h"

typedef struct tl_silence {
  double timeout; /* the token's; 0 for none */
  bool is_stream;
  bool has_overslept; /* a pause was longer than the timeout */
  double heard_at, resumed_at;
} tl_silence;

/* Call it once the link is established. */
void tl_silence_start(tl_silence *silence, int32_t timeout, bool is_stream, double now);

/* In place of tl_clock_turn. */
bool tl_silence_turn(tl_silence *silence, tl_client *client, double now, double backlog);

/* After each message from the host has been taken in. */
void tl_silence_hear(tl_silence *silence, const tl_client *client, double now);

/* Take in what has arrived first. */
bool tl_silence_has_timed_out(const tl_silence *silence, const tl_client *client, double now);
