/* tl_host_explain: finds why a client sees an entity or not, and how it is sent, and says so in plain sentences. */
#include "tidelock/explain.h"

#include <inttypes.h>
#include <stdio.h>

#include "host/host.h"
#include "server/inspect.h"

/* The last explanation, and the text that it points to. */
typedef struct tl_explainer {
  tl_explanation result;
  tl_field_value corrections[TL_CORRECTION_COUNTS_MAX];
  char text[2048], cause_line[TL_PLACE_MAX], tier_line[TL_PLACE_MAX];
} tl_explainer;

/* The entity and client that are being explained, and the facts gathered about them. */
typedef struct explain_query {
  tl_explainer *out;
  tl_policy *policy;
  tl_world *world;
  const tl_rules *rules;
  const tl_entity *entity;
  const tl_player *player;
  bool has_viewpoint;
  uint32_t index;
  tl_relevance_report relevance;
  unsigned classified; /* what `classify` returned: a tier, TL_NO_TIER or TL_CLASSIFY_NONE */
  uint32_t subject;    /* the entity that `classified` is about: this one, or a hidden parent */
  char classify_line[TL_PLACE_MAX];
} explain_query;

#define SAY(q, ...) tl_text_append((q)->out->text, sizeof((q)->out->text), __VA_ARGS__)

/* Ends a sentence, citing a "file:line" of the policy if there is one. Returns its copy, or NULL. */
static const char *cite(const explain_query *q, const char *line, char copy[TL_PLACE_MAX]) {
  snprintf(copy, TL_PLACE_MAX, "%s", line ? line : "");
  if (line && *line) SAY(q, " (%s)", line);
  SAY(q, ".");
  return *copy ? copy : NULL;
}

static void set_cause(const explain_query *q, const char *cause, const char *line) {
  q->out->result.cause = cause;
  q->out->result.cause_line = cite(q, line, q->out->cause_line);
}

/* A parent that `classify` hides also hides its children, so this asks about each ancestor too. False
 * when out of memory. */
static bool ask_classify(explain_query *q) {
  tl_policy_query query = {q->world, {0, q->player->avatar}, q->player->id, q->player->role, q->player->identity, 0,
                           {0}};
  uint64_t failures = q->world->memory->failures;
  q->classified = TL_CLASSIFY_NONE;
  for (uint32_t at = q->index; at && q->rules->classify && q->classified != TL_NO_TIER;
       at = q->world->entities.items[at].parent) {
    char line[TL_PLACE_MAX];
    query.entities[TL_OF_ENTITY] = at;
    unsigned result = tl_policy_trace_classify(q->policy, &query, line);
    if (q->world->memory->failures != failures || tl_sandbox_lacked_memory(q->policy->sandbox)) return false;
    if (at == q->index || result == TL_NO_TIER) {
      q->classified = result;
      q->subject = at;
      memcpy(q->classify_line, line, sizeof line);
    }
  }
  return true;
}

static void describe_view(const explain_query *q, const char *relation) {
  unsigned kind = q->world->grid.places.items[q->index].kind;
  const tl_view *view = &q->rules->views[kind];
  SAY(q, "it is %.4g away, %s the view's ", q->out->result.distance, relation);
  if (view->shape == TL_VIEW_RADIUS)
    SAY(q, "radius of %g", view->reach[0]);
  else
    SAY(q, "box of %g by %g", 2 * view->reach[0], 2 * view->reach[1]);
  if (q->relevance.is_shown && view->shape == TL_VIEW_RADIUS && q->out->result.distance > view->reach[0])
    SAY(q, " with its margin of %g", view->margin);
  set_cause(q, "view", tl_policy_place(q->policy, TL_PLACE_VIEWS + kind));
}

static bool has_tier_that_reaches(const explain_query *q) {
  for (uint32_t t = 0; t < q->rules->tier_count; t++) {
    const tl_tier *tier = &q->rules->tiers[t];
    const tl_tier_kind *settings = &tier->kinds[q->entity->kind];
    if (tier->always && settings->matches &&
        tl_when_holds(&settings->conditions, tl_kind_of(q->world, q->entity), q->entity->lanes))
      return true;
  }
  return false;
}

static void explain_hiding(const explain_query *q) {
  SAY(q, " is hidden from client %" PRIu64 ": ", q->player->id);
  bool is_in_reach = q->relevance.in_view || q->index == q->player->avatar || has_tier_that_reaches(q);
  if (q->entity->born > q->world->tick) {
    SAY(q, "it has been spawned since the last tick");
    q->out->result.distance = -1;
    set_cause(q, "pending", NULL);
  } else if (!q->relevance.in_layer) {
    SAY(q, "it is in layer %u, where the client has no viewpoint", q->world->grid.places.items[q->index].layer);
    set_cause(q, "layer", NULL);
  } else if (!is_in_reach && !q->has_viewpoint) {
    SAY(q, "the client has no avatar and no viewpoint to see from, and is not a spectator");
    set_cause(q, "viewpoint", NULL);
  } else if (!is_in_reach) {
    describe_view(q, "outside");
  } else if (q->relevance.unknown_parent) {
    SAY(q, "the client may not know where its parent %" PRId64 " is",
        (int64_t)q->world->entities.items[q->relevance.unknown_parent].id);
    set_cause(q, "parent", NULL);
  } else if (q->classified != TL_NO_TIER && q->relevance.lacks_parent) {
    SAY(q, "it has no position, and its parent %" PRId64 " is not shown",
        (int64_t)q->world->entities.items[q->entity->parent].id);
    set_cause(q, "parent", NULL);
  } else if (q->classified == TL_NO_TIER) {
    SAY(q, "classify returned false");
    if (q->subject != q->index) SAY(q, " for its parent %" PRId64, (int64_t)q->world->entities.items[q->subject].id);
    set_cause(q, "classify", q->classify_line);
  } else {
    SAY(q, "nothing hides it now, but the client's view has not yet taken it in");
    set_cause(q, "pending", NULL);
  }
}

static void explain_showing(const explain_query *q, const tl_tier *tier) {
  const tl_place *place = &q->world->grid.places.items[q->index];
  SAY(q, " is visible to client %" PRIu64 ": ", q->player->id);
  if (q->index == q->player->avatar) {
    SAY(q, "it is the client's avatar");
    set_cause(q, "avatar", NULL);
  } else if (q->player->is_spectator) {
    SAY(q, "the game has made the client a spectator, which sees everything");
    set_cause(q, "spectator", NULL);
  } else if (!place->has_position || q->rules->views[place->kind].shape == TL_VIEW_ALL) {
    SAY(q, place->has_position ? "the policy gives its kind no view" : "it has no position");
    set_cause(q, "everywhere", NULL);
  } else if (q->relevance.in_view) {
    describe_view(q, "inside");
  } else if (q->relevance.carries_child) {
    SAY(q, "it carries an entity that is in view");
    set_cause(q, "child", NULL);
  } else if (tier->always || tier->keep) {
    SAY(q, "it is out of view, but its tier has %s", tier->always ? "always" : "keep");
    set_cause(q, "tier", tl_policy_place(q->policy, (unsigned)(tier - q->rules->tiers)));
  } else {
    SAY(q, "it has left the view, which has yet to notice");
    set_cause(q, "pending", NULL);
  }
}

static void explain_tier(const explain_query *q, const tl_tier *tier) {
  unsigned number = (unsigned)(tier - q->rules->tiers);
  const tl_kind *kind = tl_kind_of(q->world, q->entity);
  SAY(q, "\nIts tier is \"%s\": up to %.3g updates a second", q->out->result.tier = tier->name,
      q->rules->tick_rate * TL_TICK_PARTS / (double)tier->period);
  bool is_exact = true;
  for (unsigned f = 0; f < kind->fields.count; f++) {
    const tl_field *field = &kind->fields.items[f];
    double steps = tier->kinds[kind->index].fields[f].tolerance;
    if (steps == 0) continue;
    double units = field->type_class == TL_CLASS_INTEGER ? steps : steps / field->per_unit;
    SAY(q, ", %s within %.3g", field->name,
        field->type_class == TL_CLASS_ROTATION ? asin(units / 2) * 720 / TL_PI : units);
    is_exact = false;
  }
  SAY(q, "%s%s", is_exact ? ", exact" : "", q->classified == number ? ", as classify says" : "");
  q->out->result.tier_line =
      cite(q, q->classified == number ? q->classify_line : tl_policy_place(q->policy, number), q->out->tier_line);
}

static void explain_sending(const explain_query *q) {
  static const char *const statuses[][2] = {
      [TL_WAIT_NONE] = {"sent", ""},
      [TL_WAIT_REST] = {"rest", "it has not changed"},
      [TL_WAIT_TOLERANCE] = {"tolerance", "the client's picture is within the tolerance"},
      [TL_WAIT_RATE] = {"rate", "it has changed, but its tier's rate allows no update yet"},
      [TL_WAIT_BUDGET] = {"budget", "the client's budget went to entities that weigh more or have waited longer"},
      [TL_WAIT_LINK] = {"link", "the client's link can take no more"},
      [TL_WAIT_POLICY] = {"policy", "the policy's functions have not had time to answer"}};
  tl_explanation *result = &q->out->result;
  tl_wait_reason reason = q->relevance.wait_reason;
  result->status = statuses[reason][0];
  result->bytes_per_second = q->relevance.bytes_per_second;
  result->last_sent = q->relevance.last_sent;
  if (reason == TL_WAIT_NONE)
    SAY(q, "\nIt was sent on the last tick");
  else if (result->last_sent >= 0)
    SAY(q, "\nIt was last sent %.2f s ago, and not now because %s", result->last_sent, statuses[reason][1]);
  else
    SAY(q, "\nIt has not been sent yet, because %s", statuses[reason][1]);
  cite(q, reason == TL_WAIT_BUDGET ? tl_policy_place(q->policy, TL_PLACE_THROTTLE) : NULL, (char[TL_PLACE_MAX]){0});
  SAY(q, " It costs %.0f bytes a second.", result->bytes_per_second);
}

static void explain_prediction(const explain_query *q) {
  const tl_predicted_kind *rule = q->rules->prediction.kinds ? &q->rules->prediction.kinds[q->entity->kind] : NULL;
  bool is_owned = q->entity->owner == q->player->id;
  if ((q->out->result.predicted = q->relevance.tier == q->rules->predicted_tier))
    SAY(q, "\nThe client predicts it, as %s.",
        q->index == q->player->avatar ? "the host has a step" : "prediction.kinds says");
  else if (rule && rule->is_named && rule->owned != TL_OWNED_OR_NOT && is_owned != (rule->owned == TL_OWNED))
    SAY(q, "\nThe client does not predict it, because it %s it.", is_owned ? "owns" : "does not own");
  else if (rule && rule->is_named && tl_square(q->relevance.distance) > rule->within_squared)
    SAY(q, "\nThe client does not predict it, because it is not within %g.", sqrt(rule->within_squared));
}

static void list_corrections(const explain_query *q, const tl_session *session) {
  const tl_kind *kind = tl_kind_of(q->world, q->entity);
  tl_explanation *result = &q->out->result;
  size_t count;
  const tl_correction_count *counts = tl_session_corrections(session, &count);
  result->corrections = q->out->corrections;
  for (size_t i = 0; i < count; i++) {
    if (counts[i].kind != kind->index) continue;
    const char *name = kind->fields.items[counts[i].field].name;
    if (!result->correction_count) SAY(q, "\nThe client has corrected its predictions of this kind: ");
    SAY(q, "%s%s %u time%s", result->correction_count ? ", " : "", name, counts[i].count,
        counts[i].count == 1 ? "" : "s");
    q->out->corrections[result->correction_count++] = (tl_field_value){name, tl_int(counts[i].count)};
  }
  if (result->correction_count) SAY(q, ".");
}

tl_status tl_host_explain(tl_host *host, tl_id id, tl_client_id client, const tl_explanation **explanation,
                          tl_error *error) {
  tl_session *session;
  explain_query q = {.policy = tl_host_policy(host), .world = &host->world, .rules = tl_host_policy(host)->rules};
  TL_TRY(tl_world_require(&host->world, id, &q.index, error));
  TL_TRY(tl_session_require(host->server, client, &session, error));
  if (!host->explainer && !(host->explainer = tl_allocate(&host->memory, sizeof *host->explainer)))
    return tl_fail_memory(error);
  q.out = host->explainer;
  q.entity = &host->world.entities.items[q.index];
  q.player = tl_player_of(session);
  q.has_viewpoint = tl_session_inspect(session).viewpoint_count;
  q.relevance = tl_relevance_inspect(host->server, session, q.index);
  q.out->result = (tl_explanation){.visible = q.relevance.is_shown,
                                   .distance = isfinite(q.relevance.distance) ? q.relevance.distance : -1,
                                   .text = q.out->text,
                                   .last_sent = -1};
  *q.out->text = 0;
  *explanation = &q.out->result;
  if (!ask_classify(&q)) return tl_fail_memory(error);
  SAY(&q, "%s %" PRId64, tl_kind_of(&host->world, q.entity)->name, (int64_t)id);
  if (!q.relevance.is_shown) {
    explain_hiding(&q);
    if (q.relevance.is_kept) SAY(&q, "\nThe client keeps it as it last saw it.");
    return TL_OK;
  }
  const tl_tier *tier = &q.rules->tiers[q.relevance.tier];
  explain_showing(&q, tier);
  explain_tier(&q, tier);
  explain_sending(&q);
  explain_prediction(&q);
  list_corrections(&q, session);
  return TL_OK;
}
