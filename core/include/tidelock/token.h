/* Connect tokens, in the netcode 1.02 format. A login service that shares the host's key issues one per connection. */
#ifndef TIDELOCK_TOKEN_H
#define TIDELOCK_TOKEN_H

#include "tidelock/types.h"

#define TL_KEY_BYTES 32
#define TL_TOKEN_BYTES 2048
#define TL_TICKET_BYTES 16 /* the secret by which a client that comes back claims its place */

/* Zero is the default of every member but size, key and address. */
typedef struct tl_token_options {
  size_t size;
  const uint8_t *key; /* TL_KEY_BYTES */
  /* The host as clients reach it: "203.0.113.5:4000". There may be up to 32, with spaces or commas between. */
  const char *address;
  const char *identity; /* up to 127 bytes */
  const char *role;     /* up to 63 bytes; "player" by default */
  double expires_in;    /* how long the token may wait to be used; 30 by default */
  double timeout;       /* the silence that ends the connection; 10 by default */
} tl_token_options;

TL_API tl_status tl_key_generate(uint8_t key[TL_KEY_BYTES], tl_error *error);

/* The token holds the connection's keys, so send it to the client over a secure channel. It connects once, and only to
 * a listener that was bound before the token was issued. */
TL_API tl_status tl_token_issue(const tl_token_options *options, uint8_t token[TL_TOKEN_BYTES], tl_error *error);

#endif
