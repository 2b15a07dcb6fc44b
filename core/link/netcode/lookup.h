/* Finds the connection that a datagram belongs to: by its address, or failing that by its sequence. netcode has no
 * connection id, but a Tidelock client's sequences start at random, so their high bytes serve as one. lookup.c also has
 * tl_netcode_server_open, which tries a bounded number of keys, and its prefetch. */
#pragma once

#include "link/netcode/server.h"

tl_netcode_connection *tl_lookup_address(const tl_netcode_server *server, const tl_address *address);

/* These two do nothing if the place is taken or memory is short, and may be called again. A connection that shares its
 * address with an earlier one is found by its sequence. */
void tl_lookup_add_address(tl_netcode_connection *conn);
void tl_lookup_add_sequence(tl_netcode_connection *conn, uint64_t sequence);

void tl_lookup_remove_address(tl_netcode_connection *conn);
void tl_lookup_remove_sequence(tl_netcode_connection *conn);
