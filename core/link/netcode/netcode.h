#include "link/netcode/client.h"
#include "link/netcode/server.h"
