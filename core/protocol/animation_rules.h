/* The layout of what a client needs to predict animations: how one-shots give way, and the rules for base states. It
 * follows the clip library in the same message. */
#pragma once

#include "protocol/coder.h"
#include "schema/clips.h"

/* `mappings` are the policy's. */
size_t tl_animation_rules_bytes_max(const tl_clip_library *library, const tl_mapping *mappings,
                                    const tl_schema *schema);

/* A writer changes nothing, and needs no memory. A reader passes no mappings, and adds to a library that it has read.
 * It fails if the bytes are malformed or memory runs out. */
void tl_code_animation_rules(tl_coder c, tl_memory *memory, tl_clip_library *library, tl_mapping *mappings,
                             const tl_schema *schema);
