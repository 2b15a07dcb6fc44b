#include "protocol/ids.h"

static uint64_t code_id(tl_coder c, uint64_t id, unsigned bits, unsigned order) {
  if (tl_code_flag(c, id >> bits == 1)) return TL_BIT(bits) | tl_code_bits(c, id, bits);
  return tl_code_number(c, id, order, UINT64_MAX);
}

uint64_t tl_code_id(tl_coder c, uint64_t id) { return code_id(c, id, TL_ENTITY_ID_BITS, 6); }
uint64_t tl_code_client_id(tl_coder c, uint64_t id) { return code_id(c, id, TL_CLIENT_ID_BITS, 0); }
