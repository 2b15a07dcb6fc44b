/* The server's way back to the game's callbacks, the observers and the policy's Lua. */
#include "host/host.h"
#include "policy/policy.h"
#include "server/authority/authority.h"

static void step_avatar(tl_host *host, tl_id avatar, const tl_state *input) {
  const tl_state *state = tl_host_get(host, avatar);
  if (!state) return;
  tl_field_value changes[TL_CHANGES_MAX];
  size_t count = host->options.step(host->options.step_context, state, input, 1 / host->options.tick_rate, changes);
  tl_error error;
  if (tl_host_set(host, avatar, changes, count < TL_CHANGES_MAX ? count : TL_CHANGES_MAX, &error) != TL_OK)
    tl_host_log_rarely(host, "step", error.message);
}

static void take_input(void *context, tl_session *session, tl_unpacked *message) {
  tl_host *host = context;
  const tl_state *input = &message->state_buffer.state;
  TL_NOTIFY(host, input, session, message);
  tl_session_clear_refs(host->server, session, message, true);
  if (host->options.step) {
    step_avatar(host, tl_player_of(session)->avatar_id, input);
    tl_session_clear_refs(host->server, session, message, true); /* The step may have despawned a target. */
  }
  tl_client_info client = tl_session_info(host->server, session);
  if (host->options.input) host->options.input(host->options.context, host, &client, input);
}

static void take_event(void *context, tl_session *session, tl_unpacked *message) {
  tl_host *host = context;
  tl_client_info client = tl_session_info(host->server, session);
  TL_NOTIFY(host, event, session, message);
  tl_session_clear_refs(host->server, session, message, false);
  if (host->options.event) host->options.event(host->options.context, host, &client, &message->state_buffer.state);
}

static void tell_of_avatar(void *context, const tl_client_info *client) {
  const tl_host *host = context;
  if (host->avatar_changed) host->avatar_changed(host->options.context, client);
}

/* A host on simulated time leaves this to its caller. */
static void let_go(void *host, tl_session *session) {
  const tl_player *player = tl_player_of(session);
  if (((tl_host *)host)->timer && player->transport_kind) player->transport_kind->hang_up(player->transport);
}

static void log_error(void *host, const char *what, const char *message) { tl_host_log_rarely(host, what, message); }

static tl_answer check_write(void *host, const tl_kind *kind, const tl_state *entity, const tl_client_info *client,
                             const tl_field_value **fields, size_t *count) {
  tl_policy *policy = tl_host_policy(host);
  if (tl_policy_check_write(policy, kind, entity, client, fields, count)) return TL_ANSWER_DONE;
  return policy->has_failed ? TL_ANSWER_STALE : TL_ANSWER_INVALID_STATE;
}

static tl_outcome resolve(void *host, const tl_kind *kind, int field, const tl_contender *held,
                          const tl_contender *incoming, tl_value *merged) {
  tl_outcome outcome;
  return tl_policy_resolve(tl_host_policy(host), kind, field, held, incoming, &outcome, merged) ? outcome : TL_KEPT;
}

static bool awaits_rollback(void *host) {
  return tl_host_policy(host)->has_failed && tl_host_policy(host)->has_fallback;
}

tl_server_hooks tl_host_server_hooks(tl_host *host) {
  return (tl_server_hooks){host,      take_input,  take_event, tell_of_avatar, let_go,
                           log_error, check_write, resolve,    awaits_rollback};
}
