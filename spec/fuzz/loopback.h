/* Raw sockets between two ends in this process. Closing one resets it, so that no port is left waiting. */
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include "fuzz.h"

typedef enum framing { BY_LENGTH, AS_TEXT, AS_BINARY } framing;

int loopback_dial(int type, uint16_t port);
int loopback_listen(uint16_t *port);
int loopback_accept(int listener); /* -1 if nobody has dialled */

/* The other end may have hung up. What it has said is thrown away. */
void loopback_say(int file, const void *bytes, size_t size);

/* Says what comes before a message of that size. */
void loopback_announce(int file, framing how, bool is_client, size_t size);
