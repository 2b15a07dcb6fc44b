/* A random policy for what to predict. */
#include "skirmish.h"

#define ANY_OF(d, ...) ((const char *const[]){__VA_ARGS__})[below(d, TL_COUNT(((const char *[]){__VA_ARGS__})))]

void invent_prediction(void) {
  dice *d = &the.dice;
  const char *bolt = ANY_OF(d, "nil", "true", "{ owned = true }", "{ owned = true }", "{ owned = true, within = 6 }");
  const char *crate = ANY_OF(d, "nil", "true", "{ within = 3 }", "{ within = 8 }");
  const char *raft = ANY_OF(d, "nil", "true", "{ within = 5 }");
  const char *walker = ANY_OF(d, "nil", "nil", "true", "{ within = 5 }");
  const char *missing = ANY_OF(d, "wait", "neutral", "repeat");
  double catch_up = ONE_OF(d, 1, 1, 1, 0.3, 0);
  const char *tolerance = ANY_OF(d, "nil", "{ position = 0.05, yaw = 3 }");
  double rate = ONE_OF(d, 1000, 1000, 10);
  const char *throttle = ANY_OF(d, "nil", "nil", "nil", "{ budget = 8000 }", "{ packet_rate = 10 }");
  fight.fills = strcmp(missing, "wait") != 0;

  char text[1024];
  snprintf(text, sizeof text,
           "return { view = %s, tiers = { { rate = %g, tolerance = %s } }, throttle = %s, prediction = { kinds = "
           "{ bolt = %s, crate = %s, raft = %s, walker = %s }, missing_input = '%s', catch_up = %g } }",
           fight.has_view ? "{ radius = 10 }" : "nil", fmin(rate, the.tick_rate), tolerance, throttle, bolt, crate,
           raft, walker, missing, catch_up);
  trace("policy: %s", text);
  FILE *file = fopen(asked.policy_path, "w");
  if (!file) return fail("call", "cannot write %s", asked.policy_path);
  fputs(text, file);
  fclose(file);
}
