/* The process's limit on open files, which many systems start at 1,024 and let a program raise. */
#pragma once

#include <stdint.h>

/* Raises the limit to `wanted`, or as near as the hard limit allows, and never lowers it. Gives the limit now. */
uint64_t tl_open_files_allow(uint64_t wanted);
static inline uint64_t tl_open_files_limit(void) { return tl_open_files_allow(0); }

/* Takes what socket or accept gave, which may be -1 with errno, and raises the limit if little of it is left. Waiting
 * until then spares a program that uses select, which fails past 1,024. Keeps errno. */
void tl_open_files_make_room(int descriptor);
