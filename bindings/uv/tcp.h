/* Non-blocking TCP sockets. libuv's own streams are not used, as their writes can raise SIGPIPE in the program that
   embeds this library. Calls that give a descriptor give -1 and set errno when they fail. */
#pragma once

#include "uv/loop.h"

/* `address` gets the port that was bound. */
int tl_tcp_listen(tl_address *address);
int tl_tcp_accept(int listener, tl_address *remote);

/* Once the socket is writable, ask whether it connected. */
int tl_tcp_dial(const tl_address *remote);
bool tl_tcp_is_connected(int descriptor);

ssize_t tl_tcp_send(int descriptor, const uint8_t *bytes, size_t size);
