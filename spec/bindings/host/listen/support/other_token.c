/* other_token KEY ADDRESS ISSUED LIFETIME dated|undated
 * Prints in base64 a token that was issued at that Unix time. An undated one is as another service would make it, with
 * bytes of its own at the end of the user data. */
#include <sodium.h>

#include "../../../../support/check.h"
#include "link/netcode/token.h"
#include "uv/address.h"

int main(int count, char **arguments) {
  uint8_t key[TL_KEY_BYTES], bytes[TL_TOKEN_BYTES];
  if (count != 6 || sodium_init() < 0 ||
      sodium_hex2bin(key, sizeof key, arguments[1], strlen(arguments[1]), NULL, NULL, NULL))
    return 1;
  tl_private_token token = {.info = {.timeout = 10, .address_count = 1}};
  check(tl_address_parse(arguments[2], token.info.addresses, &error));
  double issued = strtod(arguments[3], NULL);
  memset(token.user_data + 192, 7, TL_USER_DATA_BYTES - 192);
  if (!strcmp(arguments[5], "dated")) tl_issue_date_write(token.user_data, (uint64_t)(issued * 1e6));
  tl_token_write(&token, key, (uint64_t)issued, (uint64_t)issued + strtoull(arguments[4], NULL, 10), bytes);
  char text[sodium_base64_ENCODED_LEN(TL_TOKEN_BYTES, sodium_base64_VARIANT_ORIGINAL)];
  fputs(sodium_bin2base64(text, sizeof text, bytes, sizeof bytes, sodium_base64_VARIANT_ORIGINAL), stdout);
  return 0;
}
