/* Addresses as text, such as 127.0.0.1:4000 or [::1]:4000. */
#pragma once

#include "link/netcode/address.h"
#include "tidelock/types.h"

enum { TL_ADDRESS_TEXT_MAX = 64 };

tl_status tl_address_parse(const char *text, tl_address *address, tl_error *error);
void tl_address_format(const tl_address *address, char text[TL_ADDRESS_TEXT_MAX]);
