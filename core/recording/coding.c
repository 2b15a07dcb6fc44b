#include "recording/coding.h"

#include <sodium.h>

void tl_out_raw(tl_out *out, const void *bytes, size_t size) {
  out->failed = out->failed || (size && !tl_append(&out->memory, &out->bytes, bytes, size));
}

void tl_out_bytes(tl_out *out, const void *bytes, size_t size) {
  tl_out_number(out, size);
  tl_out_raw(out, bytes, size);
}

void tl_out_name(tl_out *out, const char *name) { tl_out_raw(out, name ? name : "", name ? strlen(name) + 1 : 1); }

void tl_out_real(tl_out *out, double real) {
  uint64_t bits;
  memcpy(&bits, &real, sizeof bits);
  tl_out_number(out, bits);
}

static void refuse(tl_in *in) { in->failed = true, in->at = in->end; }

uint64_t tl_in_number(tl_in *in, uint64_t most) {
  uint64_t number = 0;
  for (unsigned shift = 0; !in->failed && shift < 64 && in->at != in->end; shift += 7) {
    uint8_t byte = *in->at++;
    number |= (uint64_t)(byte & 127) << shift;
    if (number > most || (shift == 63 && byte > 1)) break;
    if (byte < 128) return number;
  }
  return refuse(in), 0;
}

uint64_t tl_in_change(tl_in *in, uint64_t before) {
  uint64_t coded = tl_in_number(in, UINT64_MAX);
  return before + (coded >> 1 ^ (0 - (coded & 1)));
}

tl_in tl_in_bytes(tl_in *in) {
  uint64_t size = tl_in_number(in, UINT32_MAX);
  if (size > (uint64_t)(in->end - in->at)) refuse(in), size = 0;
  in->at += size;
  return (tl_in){in->at - size, in->at, in->failed};
}

const char *tl_in_name(tl_in *in, size_t longest) {
  const uint8_t *name = in->at, *zero = in->failed ? NULL : memchr(name, 0, (size_t)(in->end - name));
  if (!zero || (size_t)(zero - name) > longest) return refuse(in), "";
  in->at = zero + 1;
  return (const char *)name;
}

double tl_in_real(tl_in *in) {
  uint64_t bits = tl_in_number(in, UINT64_MAX);
  double real;
  memcpy(&real, &bits, sizeof real);
  return real;
}

uint64_t tl_block_checksum(uint64_t offset, const uint8_t *bytes, size_t size) {
  uint8_t key[crypto_shorthash_siphash24_KEYBYTES] = {0}, sum[crypto_shorthash_siphash24_BYTES];
  tl_store_le(key, offset, 8);
  crypto_shorthash_siphash24(sum, bytes, size, key);
  return tl_load_le(sum, 8);
}
