/* The address that a listener binds, and those by which tokens name it. */
#include <sodium.h>

#include "base/error.h"
#include "host/host.h"
#include "host/listen/listener.h"

const tl_listener *tl_host_token_listener(const tl_host *host) {
  const tl_listener *listener = host->listeners;
  while (listener && !listener->public_count) listener = listener->next;
  return listener;
}

tl_status tl_listener_read_addresses(tl_listener *listener, tl_error *error) {
  const tl_listen_options *options = &listener->options;
  TL_TRY(tl_address_parse(options->address ? options->address : "127.0.0.1:4000", &listener->local, error));
  if (!listener->kind->takes_tokens) return TL_OK;
  if (options->public_address)
    return tl_address_parse_list(options->public_address, listener->public, TL_TOKEN_ADDRESSES_MAX,
                                 &listener->public_count, error);
  listener->public[0] = listener->local;
  listener->public_count = 1;
  if (!tl_address_is_any(&listener->local)) return TL_OK;
  const tl_listener *earlier = tl_host_token_listener(listener->host);
  if (!earlier || options->transport == TL_UDP)
    return tl_fail(error, TL_INVALID, "listening on %s needs the public address that tokens will name",
                   options->address);
  memcpy(listener->public, earlier->public, sizeof listener->public);
  listener->public_count = earlier->public_count;
  return TL_OK;
}

static bool covers_ipv4_of(const tl_address *six, const tl_address *four) {
  return six->family == TL_IPV6 && tl_address_is_any(six) && four->family == TL_IPV4 && four->port == six->port;
}

tl_status tl_listener_check_families(const tl_listener *listener, tl_error *error) {
  for (const tl_listener *other = listener->host->listeners; other; other = other->next)
    if ((other->options.transport == TL_UDP) == (listener->options.transport == TL_UDP) &&
        (covers_ipv4_of(&other->local, &listener->local) || covers_ipv4_of(&listener->local, &other->local)))
      return tl_fail(error, TL_IO, "cannot listen on %s beside %s: [::] serves IPv4 too, so listen on it alone",
                     listener->options.address ? listener->options.address : "the default address", other->bound);
  return TL_OK;
}

void tl_listener_note_bound(tl_listener *listener) {
  for (uint32_t i = 0; i < listener->public_count; i++)
    if (!listener->public[i].port) listener->public[i].port = listener->local.port;
  tl_address_format(&listener->local, listener->bound);
}

bool tl_host_is_named(const tl_host *host, const tl_connect_info *info) {
  for (const tl_listener *listener = host->listeners; listener; listener = listener->next)
    for (uint32_t i = 0; i < info->address_count; i++)
      if (tl_address_is_among(&info->addresses[i], listener->public, listener->public_count)) return true;
  return false;
}

static void add_public(const tl_listener *listener, tl_connect_info *info) {
  for (uint32_t i = 0; i < listener->public_count && info->address_count < TL_TOKEN_ADDRESSES_MAX; i++)
    if (!tl_address_is_among(&listener->public[i], info -> addresses, info -> address_count))
      info->addresses[info->address_count++] = listener->public[i];
}

/* UDP's, if there are any, as a UDP client can go only where its token says. */
void tl_listener_addresses_for_tokens(const tl_listener *listener, char text[TL_ADDRESS_LIST_MAX]) {
  tl_connect_info info = {0};
  for (const tl_listener *other = listener->host->listeners; other; other = other->next)
    if (other->kind->takes_tokens && other->options.transport == TL_UDP &&
        !sodium_memcmp(other->key, listener->key, TL_KEY_BYTES))
      add_public(other, &info);
  if (!info.address_count) add_public(listener, &info);
  for (uint32_t i = 0; i < info.address_count; i++) {
    if (i) *text++ = ' ';
    tl_address_format(&info.addresses[i], text);
    text += strlen(text);
  }
}
