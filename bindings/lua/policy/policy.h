#pragma once

#include "replicate/rules.h"

/* Runs a policy file in a fresh sandbox, checks it against the rules' schema, and adds its view and tiers to them. */
tl_status tl_policy_compile(const char *path, tl_rules *rules, tl_error *error);
