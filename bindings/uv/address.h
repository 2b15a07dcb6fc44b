/* Addresses as text, such as 127.0.0.1:4000 or [::1]:4000. */
#pragma once

#include "link/netcode/address.h"
#include "tidelock/types.h"

enum { TL_ADDRESS_TEXT_MAX = 64 };

tl_status tl_address_parse(const char *text, tl_address *address, tl_error *error);

/* For a list with spaces or commas between. It must have from one to `most`; one that is repeated is kept once. */
tl_status tl_address_parse_list(const char *text, tl_address *addresses, uint32_t most, uint32_t *count,
                                tl_error *error);

void tl_address_format(const tl_address *address, char text[TL_ADDRESS_TEXT_MAX]);
