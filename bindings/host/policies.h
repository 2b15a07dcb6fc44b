/* A host's policy: the version in force, the earlier versions that a failure rolls back to, and hot reloading. */
#pragma once

#include <stdatomic.h>

#include "policy/policy.h"
#include "uv/watch.h"

enum { TL_POLICIES_KEPT = 4 };

/* Loads a saved policy on a thread of its own, so that no tick waits for it. */
typedef struct tl_policy_loader {
  uv_thread_t thread;
  bool is_running;
  bool must_restart;   /* a file was saved again meanwhile, or the thread could not start */
  atomic_bool is_done; /* the thread has set the next three members */
  tl_policy *policy;
  tl_status status;
  tl_error error;
  int64_t started_at; /* in Unix nanoseconds; 0 once the result has been taken */
} tl_policy_loader;

typedef struct tl_policies {
  tl_policy *versions[TL_POLICIES_KEPT]; /* the one in force, then earlier ones, newest first */
  tl_policy_limits limits;
  uint64_t last_version;
  uint64_t earlier_calls;  /* of Lua functions, by the versions that were in force before */
  bool has_logged_failure; /* of the version in force, which has none to roll back to */
  tl_error error;          /* the last failure since a policy loaded */
  tl_policy_loader loader;
  tl_watch *watch;
  tl_bytes watched_paths; /* each ended by a zero */
} tl_policies;

/* Reads and compiles the host's policy file. It changes nothing in the host, so any thread may call it. */
tl_status tl_policies_load(const tl_host *host, tl_policy **policy, tl_error *error);

/* Watches the files of the policy in force. `failed` is NULL, or a policy that did not load, whose files are watched
 * too, since the fix may be saved in one of them. */
void tl_policies_watch(tl_host *host, const tl_policy *failed);
void tl_policies_stop_watching(tl_policies *policies);

/* Before a tick: adopts a saved policy that has finished loading. */
void tl_policies_poll(tl_host *host);

/* After the animator has run: queues a warning if the policy's rules have overridden a state that the game set. */
void tl_policies_check_animation(tl_host *host);

/* After a tick: logs the policy's warnings, and rolls back a version if the policy failed. */
void tl_policies_check(tl_host *host);
