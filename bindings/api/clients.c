/* The two public calls whose options choose between the native protocol and a dialect. They are in a layer above both,
 * so that the host need not know of dialects. */
#include "dialects/endpoint.h"

tl_status tl_host_listen(tl_host *host, const tl_listen_options *given, const char **bound, tl_error *error) {
  tl_listen_options options;
  TL_TRY(tl_options_read(&options, sizeof options, given, error));
  if (options.dialect) return tl_dialect_listen(host, &options, bound, error);
  const tl_listener_kind *kind = options.transport == TL_UDP ? &tl_datagram_listener : &tl_stream_listener;
  return tl_host_add_listener(host, kind, options, bound, error);
}

tl_status tl_host_attach(tl_host *host, const tl_attach_options *given, tl_client_id *client, tl_error *error) {
  tl_attach_options options;
  TL_TRY(tl_options_read(&options, sizeof options, given, error));
  if (!options.identity) options.identity = "";
  if (!options.role) options.role = "player";
  if (!options.send) return tl_fail(error, TL_INVALID, "attaching needs send");
  if (strlen(options.identity) > TL_IDENTITY_MAX || strlen(options.role) > TL_ROLE_MAX)
    return tl_fail(error, TL_INVALID, "an identity has at most %d bytes, and a role %d", TL_IDENTITY_MAX, TL_ROLE_MAX);
  if (!tl_host_has_room(host))
    return tl_fail(error, TL_FULL, "the host is at its limit of %u clients", tl_host_settings(host)->max_clients);
  return (options.dialect ? tl_dialect_attach : tl_host_attach_native)(host, &options, client, error);
}
