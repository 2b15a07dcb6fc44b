/* Non-blocking TCP sockets. libuv's own streams are not used, as their writes can raise SIGPIPE in the program that
   embeds this library. Calls that give a descriptor give -1 and set errno when they fail. */
#pragma once

#include "uv/address.h"
#include "uv/loop.h"

/* `address` gets the port that was bound. */
tl_status tl_tcp_serve(const tl_allocator *allocator, uv_loop_t *loop, tl_address *address, int *listener,
                       uv_poll_t **poll, tl_error *error);
int tl_tcp_accept(int listener, tl_address *remote);

/* Once the socket is writable, ask whether it connected. */
int tl_tcp_dial(const tl_address *remote);
bool tl_tcp_is_connected(int descriptor);
const char *tl_tcp_failure(int descriptor);

/* For a link whose owner has timeouts of its own, and wants a slow reader to show at once. */
void tl_tcp_suit_players(int descriptor);

/* Lets the system queue all that it has room for, as before closing. */
void tl_tcp_take_all(int descriptor);

/* UV_READABLE, UV_WRITABLE, and UV_DISCONNECT for a connection that has ended both ways, as they stand now. */
int tl_tcp_events(int descriptor);

ssize_t tl_tcp_send(int descriptor, const uint8_t *bytes, size_t size);
bool tl_tcp_would_block(void);

/* Discards unread input first, which would make the system reset the connection and drop what is still to be sent. */
void tl_tcp_close(int descriptor);
