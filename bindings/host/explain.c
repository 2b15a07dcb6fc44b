/* Finds what decides an entity's fate at one client, and says it in a designer's words. */
#include "tidelock/explain.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "host/host.h"
#include "server/inspect.h"

typedef struct tl_explainer {
  tl_explanation result;
  char text[2048], cause_line[TL_PLACE_MAX], tier_line[TL_PLACE_MAX];
} explainer;

typedef struct inquiry {
  explainer *out;
  tl_policy *policy;
  tl_world *world;
  const tl_rules *rules;
  const tl_player *player;
  bool has_viewpoint;
  uint32_t index;
  tl_relevance_report relevance;
  unsigned verdict; /* of classify */
  uint32_t subject; /* the entity that it was about: this one, or a parent that it hid */
  char verdict_line[TL_PLACE_MAX];
} inquiry;

TL_PRINTF(2) static void say(const inquiry *q, const char *format, ...) {
  size_t size = strlen(q->out->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(q->out->text + size, sizeof q->out->text - size, format, arguments);
  va_end(arguments);
}

/* Ends a sentence with the line, and returns a copy of that. */
static const char *cite(const inquiry *q, const char *line, char copy[TL_PLACE_MAX]) {
  if (!line || !*line) return say(q, "."), NULL;
  say(q, " (%s).", line);
  snprintf(copy, TL_PLACE_MAX, "%s", line);
  return copy;
}

static void blame(const inquiry *q, const char *cause, const char *line) {
  q->out->result.cause = cause;
  q->out->result.cause_line = cite(q, line, q->out->cause_line);
}

static void ask_classify(inquiry *q) {
  tl_policy_query query = {q->world, {0, q->player->avatar}, q->player->id, q->player->role, q->player->identity, 0,
                           {0}};
  q->verdict = TL_CLASSIFY_NONE;
  for (uint32_t at = q->index; at && q->rules->classify && q->verdict != TL_NO_TIER;
       at = q->world->entities.items[at].parent) {
    char line[TL_PLACE_MAX];
    query.entities[TL_OF_ENTITY] = at;
    unsigned verdict = tl_policy_trace_classify(q->policy, &query, line);
    if (at == q->index || verdict == TL_NO_TIER) {
      q->verdict = verdict;
      q->subject = at;
      memcpy(q->verdict_line, line, sizeof line);
    }
  }
}

static void describe_view(const inquiry *q, const char *relation) {
  unsigned kind = q->world->grid.places.items[q->index].kind;
  const tl_view *view = &q->rules->views[kind];
  say(q, "it is %.4g away, %s the view's ", q->out->result.distance, relation);
  if (view->shape == TL_VIEW_RADIUS)
    say(q, "radius of %g", view->reach[0]);
  else
    say(q, "box of %g by %g", 2 * view->reach[0], 2 * view->reach[1]);
  if (q->relevance.is_shown && view->shape == TL_VIEW_RADIUS && q->out->result.distance > view->reach[0])
    say(q, " with its margin of %g", view->margin);
  blame(q, "view", tl_policy_place(q->policy, TL_PLACE_VIEWS + kind));
}

static bool has_tier_that_reaches(const inquiry *q) {
  const tl_entity *entity = &q->world->entities.items[q->index];
  for (uint32_t t = 0; t < q->rules->tier_count; t++) {
    const tl_tier *tier = &q->rules->tiers[t];
    const tl_tier_kind *settings = &tier->kinds[entity->kind];
    if (tier->always && settings->matches &&
        tl_when_holds(&settings->conditions, tl_kind_of(q->world, entity), entity->lanes))
      return true;
  }
  return false;
}

static void explain_hiding(const inquiry *q) {
  say(q, " is hidden from client %" PRIu64 ": ", q->player->id);
  bool is_in_reach = q->relevance.in_view || q->index == q->player->avatar || has_tier_that_reaches(q);
  if (q->world->entities.items[q->index].born > q->world->tick) {
    say(q, "it has been spawned since the last tick");
    q->out->result.distance = -1;
    blame(q, "pending", NULL);
  } else if (!q->relevance.in_layer) {
    say(q, "it is in layer %u, where the client has no viewpoint", q->world->grid.places.items[q->index].layer);
    blame(q, "layer", NULL);
  } else if (!is_in_reach && !q->has_viewpoint) {
    say(q, "the client has no avatar and no viewpoint to see from, and is not a spectator");
    blame(q, "viewpoint", NULL);
  } else if (!is_in_reach) {
    describe_view(q, "outside");
  } else if (q->relevance.unknown_parent) {
    say(q, "the client may not know where its parent %" PRId64 " is",
        (int64_t)q->world->entities.items[q->relevance.unknown_parent].id);
    blame(q, "parent", NULL);
  } else if (q->verdict != TL_NO_TIER && q->relevance.lacks_parent) {
    say(q, "it has no position, and its parent %" PRId64 " is not shown",
        (int64_t)q->world->entities.items[q->world->entities.items[q->index].parent].id);
    blame(q, "parent", NULL);
  } else if (q->verdict == TL_NO_TIER) {
    say(q, "classify returned false");
    if (q->subject != q->index) say(q, " for its parent %" PRId64, (int64_t)q->world->entities.items[q->subject].id);
    blame(q, "classify", q->verdict_line);
  } else {
    say(q, "nothing hides it now, but the client's view has not yet taken it in");
    blame(q, "pending", NULL);
  }
}

static void explain_showing(const inquiry *q, const tl_tier *tier) {
  const tl_place *place = &q->world->grid.places.items[q->index];
  say(q, " is visible to client %" PRIu64 ": ", q->player->id);
  if (q->index == q->player->avatar) {
    say(q, "it is the client's avatar");
    blame(q, "avatar", NULL);
  } else if (q->player->is_spectator) {
    say(q, "the game has made the client a spectator, which sees everything");
    blame(q, "spectator", NULL);
  } else if (!place->has_position || q->rules->views[place->kind].shape == TL_VIEW_ALL) {
    say(q, place->has_position ? "the policy gives its kind no view" : "it has no position"),
        blame(q, "everywhere", NULL);
  } else if (q->relevance.in_view) {
    describe_view(q, "inside");
  } else if (q->relevance.carries_child) {
    say(q, "it carries an entity that is in view");
    blame(q, "child", NULL);
  } else if (tier->always || tier->keep) {
    say(q, "it is out of view, but its tier has %s", tier->always ? "always" : "keep");
    blame(q, "tier", tl_policy_place(q->policy, (unsigned)(tier - q->rules->tiers)));
  } else {
    say(q, "it has left the view, which has yet to notice");
    blame(q, "pending", NULL);
  }
}

static void explain_tier(const inquiry *q, const tl_tier *tier) {
  unsigned number = (unsigned)(tier - q->rules->tiers);
  const tl_kind *kind = tl_kind_of(q->world, &q->world->entities.items[q->index]);
  say(q, "\nIts tier is \"%s\": up to %.3g updates a second", q->out->result.tier = tier->name,
      q->rules->tick_rate * TL_TICK_PARTS / (double)tier->period);
  bool is_exact = true;
  for (unsigned f = 0; f < kind->fields.count; f++) {
    const tl_field *field = &kind->fields.items[f];
    double steps = tier->kinds[kind->index].fields[f].tolerance;
    if (steps == 0) continue;
    double units = field->type_class == TL_CLASS_INTEGER ? steps : steps / field->per_unit;
    say(q, ", %s within %.3g", field->name,
        field->type_class == TL_CLASS_ROTATION ? asin(units / 2) * 720 / TL_PI : units);
    is_exact = false;
  }
  say(q, "%s%s", is_exact ? ", exact" : "", q->verdict == number ? ", as classify says" : "");
  q->out->result.tier_line =
      cite(q, q->verdict == number ? q->verdict_line : tl_policy_place(q->policy, number), q->out->tier_line);
}

static void explain_sending(const inquiry *q) {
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
    say(q, "\nIt was sent on the last tick");
  else if (result->last_sent >= 0)
    say(q, "\nIt was last sent %.2f s ago, and not now because %s", result->last_sent, statuses[reason][1]);
  else
    say(q, "\nIt has not been sent yet, because %s", statuses[reason][1]);
  cite(q, reason == TL_WAIT_BUDGET ? tl_policy_place(q->policy, TL_PLACE_THROTTLE) : NULL, (char[TL_PLACE_MAX]){0});
  say(q, " It costs %.0f bytes a second.", result->bytes_per_second);
}

tl_status tl_host_explain(tl_host *host, tl_id id, tl_client_id client, const tl_explanation **explanation,
                          tl_error *error) {
  tl_session *session;
  inquiry q = {.policy = host->policies[0]};
  TL_TRY(tl_world_require(&host->world, id, &q.index, error));
  TL_TRY(tl_session_require(host->server, client, &session, error));
  if (!host->explainer && !(host->explainer = tl_allocate(&host->memory, sizeof *host->explainer)))
    return tl_fail_memory(error);
  q.out = host->explainer;
  q.world = &host->world;
  q.rules = q.policy->rules;
  q.player = tl_player_of(session);
  q.has_viewpoint = tl_session_inspect(session).viewpoint_count;
  q.relevance = tl_relevance_inspect(host->server, session, q.index);
  q.out->result = (tl_explanation){.visible = q.relevance.is_shown,
                                   .distance = isfinite(q.relevance.distance) ? q.relevance.distance : -1,
                                   .text = q.out->text,
                                   .last_sent = -1};
  *q.out->text = 0;
  *explanation = &q.out->result;
  tl_watch_memory();
  ask_classify(&q);
  if (tl_memory_ran_out()) return tl_fail_memory(error);
  say(&q, "%s %" PRId64, tl_kind_of(&host->world, &host->world.entities.items[q.index])->name, (int64_t)id);
  if (!q.relevance.is_shown) {
    explain_hiding(&q);
    if (q.relevance.is_kept) say(&q, "\nThe client keeps it as it last saw it.");
    return TL_OK;
  }
  const tl_tier *tier = &q.rules->tiers[q.relevance.tier];
  explain_showing(&q, tier);
  explain_tier(&q, tier);
  explain_sending(&q);
  return TL_OK;
}
