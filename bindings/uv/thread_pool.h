/* The threads behind a tl_thread_pool. */
#pragma once

#include "base/memory.h"
#include "base/thread_pool.h"
#include "tidelock/types.h"

/* Starts `size` less one threads. Stop the crew even if this fails. */
tl_status tl_thread_pool_start(tl_memory *memory, tl_thread_pool *thread_pool, uint32_t size, tl_error *error);
void tl_thread_pool_stop(tl_thread_pool *thread_pool);
