#include "tidelock/types.h"

const char *tl_version(void) { return TL_VERSION; }
