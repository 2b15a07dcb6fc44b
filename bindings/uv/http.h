/* Helpers for answering HTTP requests: checks on where a request comes from, its query, and responses with the usual
 * headers. */
#pragma once

#include "uv/channel/channel.h"

/* Whether the request came from this machine and was meant for it: not through a proxy, nor by a name that merely
 * resolves here. */
bool tl_http_is_local(const tl_http_request *request);

/* Whether the request has no Origin, or comes from a page of the server that it is sent to. */
bool tl_http_is_own_origin(const tl_http_request *request);

const char *tl_http_content_type(const char *name);

/* The value of one of the query's arguments, or NULL if there is none of that name. */
const char *tl_http_argument(const tl_http_request *request, const char *name);

/* Responds with a body whose content type follows from the extension of `name`. Pages from `origin`, unless that is "",
 * may read it. */
void tl_http_send(tl_http_exchange *exchange, int status, const char *name, const char *origin, const void *body,
                  size_t size);
void tl_http_refuse(tl_http_exchange *exchange, int status, const char *cause);
