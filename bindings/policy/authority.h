/* Calls a policy's functions for writes and conflicts. What they give back lasts until the next call on that policy. */
#pragma once

#include "policy/conflict.h"
#include "policy/policy.h"
#include "tidelock/host.h"

/* Asks the function of a kind's field, or with TL_NO_FIELD of the whole kind. `merged` is set for TL_MERGED, and may
 * be a map of maps. False if the function failed; the policy's `failure` then says why. */
bool tl_policy_resolve(tl_policy *policy, const tl_kind *kind, int field, const tl_contender *held,
                       const tl_contender *incoming, tl_outcome *outcome, tl_value *merged);

/* Asks a kind's `check`. `entity` is NULL for a spawn. True if it accepts; `fields` and `count` then say what. */
bool tl_policy_check_write(tl_policy *policy, const tl_kind *kind, const tl_state *entity, const tl_client_info *client,
                           const tl_field_value **fields, size_t *count);

/* Reads the table on top of the stack, as compile.lua gives it. */
void tl_policy_read_authority(lua_State *L, tl_policy *policy);
