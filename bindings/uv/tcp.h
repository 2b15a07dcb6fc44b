/* Non-blocking TCP sockets. libuv's own streams are not used, as their writes can raise SIGPIPE in the program that
   embeds this library. Calls that give a descriptor give -1 and set errno when they fail. */
#pragma once

#include "uv/address.h"

/* `address` gets the port that was bound. */
int tl_tcp_listen(tl_address *address);
int tl_tcp_accept(int listener, tl_address *remote);

/* Starts to connect. Once the socket is writable, ask tl_tcp_is_connected. */
int tl_tcp_dial(const tl_address *remote);
bool tl_tcp_is_connected(int descriptor);

/* Why the socket did not connect. */
const char *tl_tcp_failure(int descriptor);

/* Keeps few unsent bytes in the system, so that a slow reader shows at once, and turns off the system's timeout for
 * unacknowledged data. For a connection whose owner has timeouts of its own. */
void tl_tcp_tune_for_latency(int descriptor);

/* Lets the system buffer as much as it has room for. Used before closing. */
void tl_tcp_buffer_all(int descriptor);

/* Polls without waiting. Gives UV_READABLE, UV_WRITABLE, and UV_DISCONNECT if the connection has ended both ways. */
int tl_tcp_events(int descriptor);

ssize_t tl_tcp_send(int descriptor, const uint8_t *bytes, size_t size);

/* Whether the errno of the last call only means "try again later". */
bool tl_tcp_would_block(void);

/* Discards unread input first, as that would make the system reset the connection and drop what is still to be sent. */
void tl_tcp_close(int descriptor);
