#ifndef TIDELOCK_H
#define TIDELOCK_H

#include "tidelock/client.h"
#include "tidelock/host.h"
#include "tidelock/messages.h"
#include "tidelock/token.h"

#endif
