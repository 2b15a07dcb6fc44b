/* The two ways in for a dialect's clients: a listener, and a transport of the embedder's. */
#pragma once

#include "dialects/client.h"

/* The work of tl_host_listen (listeners.c) and tl_host_attach (endpoint.c), for options that have a dialect. */
tl_status tl_dialect_listen(tl_host *host, tl_listen_options *options, const char **bound, tl_error *error);
tl_status tl_dialect_attach(tl_host *host, const tl_attach_options *options, tl_client_id *client, tl_error *error);

/* Looks in the table of dialects. NULL if the options name none of them. */
const tl_dialect_kind *tl_dialect_of(const tl_dialect_options *options);

/* Checks the options and builds the field map. Even after a failure, destroy the endpoint. */
tl_status tl_dialect_endpoint_create(tl_host *host, tl_listener *listener, const tl_dialect_options *given,
                                     tl_dialect_endpoint **endpoint, tl_error *error);
void tl_dialect_endpoint_destroy(tl_dialect_endpoint *self); /* NULL is allowed */
