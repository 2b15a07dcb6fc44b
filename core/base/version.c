/* The library's version, for the public API. */
#include "tidelock/types.h"

const char *tl_version(void) { return TL_VERSION; }
