#ifndef TIDELOCK_H
#define TIDELOCK_H

#include "tidelock/animation.h"
#include "tidelock/authority.h"
#include "tidelock/client.h"
#include "tidelock/host.h"
#include "tidelock/messages.h"
#include "tidelock/peer.h"
#include "tidelock/rewind.h"
#include "tidelock/token.h"

#endif
