/* Includes the whole C API of Tidelock, a state synchronization engine. To read it, start with types.h for the rules
 * that all calls follow, then schema.h, host.h and client.h. docs/c-api.md is the guide. */
#ifndef TIDELOCK_H
#define TIDELOCK_H

#include "tidelock/animation.h"
#include "tidelock/animation_buffer.h"
#include "tidelock/attach.h"
#include "tidelock/authority.h"
#include "tidelock/bodies.h"
#include "tidelock/client.h"
#include "tidelock/dialects.h"
#include "tidelock/explain.h"
#include "tidelock/formats.h"
#include "tidelock/handles.h"
#include "tidelock/hierarchy.h"
#include "tidelock/host.h"
#include "tidelock/inspector.h"
#include "tidelock/mailbox.h"
#include "tidelock/messages.h"
#include "tidelock/peer.h"
#include "tidelock/reads.h"
#include "tidelock/recording.h"
#include "tidelock/rewind.h"
#include "tidelock/simulation.h"
#include "tidelock/token.h"

#endif
