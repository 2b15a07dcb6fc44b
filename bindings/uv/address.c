#include "uv/address.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"

static bool parse(const char *text, tl_address *address) {
  const char *colon = strrchr(text, ':');
  if (!colon || !colon[1] || strlen(colon) > 6 || colon[1 + strspn(colon + 1, "0123456789")]) return false;
  long port = strtol(colon + 1, NULL, 10);
  bool is_ipv6 = *text == '[' && colon[-1] == ']';
  char host[TL_ADDRESS_TEXT_MAX];
  snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * is_ipv6, text + is_ipv6);
  *address = (tl_address){.family = is_ipv6 ? TL_IPV6 : TL_IPV4, .port = (uint16_t)port};
  return port <= UINT16_MAX &&
         !uv_inet_pton(is_ipv6 ? AF_INET6 : AF_INET, strcmp(host, "localhost") ? host : "127.0.0.1", address->bytes);
}

tl_status tl_address_parse(const char *text, tl_address *address, tl_error *error) {
  if (text && parse(text, address)) return *address = tl_address_unmapped(address), TL_OK;
  return tl_fail(error, TL_INVALID, "address \"%.100s\" is not of the form 127.0.0.1:4000 or [::1]:4000",
                 text ? text : "");
}

tl_status tl_address_parse_list(const char *text, tl_address *addresses, uint32_t most, uint32_t *count,
                                tl_error *error) {
  static const char separators[] = ", ";
  const char *at = text ? text + strspn(text, separators) : "";
  *count = 0;
  do {
    char item[2 * TL_ADDRESS_TEXT_MAX];
    size_t length = strcspn(at, separators);
    snprintf(item, sizeof item, "%.*s", (int)(length < sizeof item ? length : sizeof item), at);
    at += length + strspn(at + length, separators);
    tl_address address = {0};
    TL_TRY(tl_address_parse(item, &address, error));
    if (tl_address_is_among(&address, addresses, *count)) continue;
    if (*count == most) return tl_fail(error, TL_INVALID, "a list of addresses may have at most %u", most);
    addresses[(*count)++] = address;
  } while (*at);
  return TL_OK;
}

void tl_address_format(const tl_address *address, char text[TL_ADDRESS_TEXT_MAX]) {
  char host[INET6_ADDRSTRLEN];
  uv_inet_ntop(address->family == TL_IPV6 ? AF_INET6 : AF_INET, address->bytes, host, sizeof host);
  snprintf(text, TL_ADDRESS_TEXT_MAX, address->family == TL_IPV6 ? "[%s]:%u" : "%s:%u", host, address->port);
}

tl_status tl_fail_at_address(tl_error *error, const char *verb, const tl_address *address, int failure) {
  char text[TL_ADDRESS_TEXT_MAX];
  tl_address_format(address, text);
  return tl_fail(error, TL_IO, "cannot %s %s: %s", verb, text, uv_strerror(failure));
}
