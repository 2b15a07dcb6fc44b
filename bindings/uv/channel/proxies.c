#include "uv/channel/proxies.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"

#define SEPARATORS ", \t"

enum { ADDRESS_BITS = 128, IPV4_BITS = 32 };

/* IPv4 is kept in its IPv6 form, so that one comparison serves both. */
typedef struct address_range {
  tl_address start;
  unsigned bits;
} address_range;

struct tl_proxies {
  size_t count;
  address_range ranges[];
};

static address_range range_around(const tl_address *address, unsigned bits) {
  address_range around = {tl_address_mapped(address), bits};
  for (unsigned bit = bits; bit < ADDRESS_BITS; bit++) around.start.bytes[bit / 8] &= (uint8_t) ~(128U >> bit % 8);
  return around;
}

static bool is_same_start(address_range a, address_range b) {
  return !memcmp(a.start.bytes, b.start.bytes, sizeof a.start.bytes);
}

static bool copy_word(char word[TL_ADDRESS_TEXT_MAX], const char *start, size_t length) {
  return length < TL_ADDRESS_TEXT_MAX && snprintf(word, TL_ADDRESS_TEXT_MAX, "%.*s", (int)length, start) >= 0;
}

static bool parse_bare(const char *text, tl_address *address) {
  bool is_ipv6 = strchr(text, ':');
  *address = (tl_address){.family = is_ipv6 ? TL_IPV6 : TL_IPV4};
  return !uv_inet_pton(is_ipv6 ? AF_INET6 : AF_INET, text, address->bytes);
}

static bool parse_prefix(const char *digits, const tl_address *address, unsigned *bits) {
  size_t length = strlen(digits);
  if (!length || length > 3 || strspn(digits, "0123456789") != length) return false;
  *bits = (unsigned)strtoul(digits, NULL, 10) + (address->family == TL_IPV4 ? ADDRESS_BITS - IPV4_BITS : 0);
  return *bits <= ADDRESS_BITS;
}

static tl_status parse_range(const char *start, size_t length, address_range *parsed, tl_error *error) {
  char word[TL_ADDRESS_TEXT_MAX];
  size_t bare = strcspn(start, SEPARATORS "/");
  tl_address address;
  unsigned bits = ADDRESS_BITS;
  if (!copy_word(word, start, bare) || !parse_bare(word, &address) || !copy_word(word, start, length) ||
      (bare < length && !parse_prefix(word + bare + 1, &address, &bits)))
    return tl_fail(error, TL_INVALID, "trusted_proxies: \"%.*s\" is not of the form 10.0.0.1, 10.0.0.0/8 or fd00::/8",
                   (int)(length < 100 ? length : 100), start);
  *parsed = range_around(&address, bits);
  /* Whoever wrote 10.0.0.5/8 may have meant one machine. */
  if (is_same_start(*parsed, range_around(&address, ADDRESS_BITS))) return TL_OK;
  return tl_fail(error, TL_INVALID, "trusted_proxies: \"%s\" is not the first address of its range", word);
}

tl_status tl_proxies_parse(const tl_allocator *allocator, const char *list, tl_proxies **proxies, tl_error *error) {
  tl_proxies *self = tl_allocate_from(allocator, sizeof *self + (strlen(list) / 2 + 1) * sizeof(address_range));
  if (!self) return tl_fail_memory(error);
  for (const char *at = list; *(at += strspn(at, SEPARATORS));) {
    size_t length = strcspn(at, SEPARATORS);
    tl_status status = parse_range(at, length, &self->ranges[self->count++], error);
    if (status != TL_OK) return tl_release(self), status;
    at += length;
  }
  *proxies = self;
  return TL_OK;
}

bool tl_proxies_include(const tl_proxies *proxies, const tl_address *address) {
  for (size_t i = 0; proxies && i < proxies->count; i++)
    if (is_same_start(proxies->ranges[i], range_around(address, proxies->ranges[i].bits))) return true;
  return false;
}

/* Some proxies add a port, and some put brackets around IPv6. */
static bool parse_entry(const char *start, size_t length, tl_address *address) {
  char word[TL_ADDRESS_TEXT_MAX];
  bool has_brackets = length > 2 && *start == '[' && start[length - 1] == ']';
  if (has_brackets) start++, length -= 2;
  return copy_word(word, start, length) &&
         (parse_bare(word, address) || tl_address_parse(word, address, NULL) == TL_OK);
}

/* Each proxy appends its own client's address, so the entries left of the first untrusted address may be forged. */
tl_address tl_proxies_find_client(const tl_proxies *proxies, tl_address sender, const char *forwarded_for) {
  for (size_t end = strlen(forwarded_for), start; tl_proxies_include(proxies, &sender); end = start) {
    while (end && strchr(SEPARATORS, forwarded_for[end - 1])) end--;
    for (start = end; start && !strchr(SEPARATORS, forwarded_for[start - 1]);) start--;
    tl_address entry;
    if (!parse_entry(forwarded_for + start, end - start, &entry)) break;
    /* The proxy's own port keeps two clients at one address apart. */
    if (!entry.port) entry.port = sender.port;
    sender = tl_address_unmapped(&entry);
  }
  return sender;
}
