/* A client's own writes, as it is shown them before the host has answered. */
#pragma once

#include "client/playback/parents.h"
#include "schema/schema.h"

struct tl_given;

/* The tick of the state that a write made now goes on from. While the game cannot tell which parent a position would be
 * relative to, that is one for which the host refuses a move. */
int64_t tl_replica_seen(const struct tl_client *client, const struct tl_replica *replica);

/* Call this for the newest order, which is about that replica. */
void tl_client_overlay_request(struct tl_client *client, struct tl_replica *replica, struct tl_given *given);

void tl_client_age_overlays(struct tl_client *client);

/* Puts what the client has written over a state. `lanes` may be changed to point at `room`. */
void tl_client_overlay(const struct tl_client *client, const struct tl_replica *replica, bool drawn, double *values,
                       const tl_lane **lanes, tl_lane *room, tl_space *space);
