/* What the host's HTTP answers have in common. */
#pragma once

#include "uv/channel/channel.h"

/* Whether it came from this machine and was meant for it: not by a proxy, nor by a name that merely resolves here. */
bool tl_http_is_local(const tl_http_request *request);

/* Whether it names no origin, or comes from a page of the server that it asks. */
bool tl_http_is_own_origin(const tl_http_request *request);

const char *tl_http_content_type(const char *name);

/* NULL if the query has none of that name. */
const char *tl_http_argument(const tl_http_request *request, const char *name);

/* The content type follows from the ending of `name`. Pages from `origin`, unless that is "", may read it. */
void tl_http_send(tl_http_exchange *exchange, int status, const char *name, const char *origin, const void *body,
                  size_t size);
void tl_http_refuse(tl_http_exchange *exchange, int status, const char *cause);
