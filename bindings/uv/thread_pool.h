#include "uv/thread.h"
