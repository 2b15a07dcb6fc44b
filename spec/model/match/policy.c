/* A stock policy as it is shipped, with a rule for carts and sometimes another budget. */
#include "match.h"

static const stock_policy stock[] = {{"default", 100, HUGE_VAL, HUGE_VAL},
                                     {"mmo", 1000, 64000, HUGE_VAL},
                                     {"shooter", HUGE_VAL, 96000, HUGE_VAL},
                                     {"slow_link", 60, 2000, 5},
                                     {"viewport", 30, 32000, 30}};

static const char ending[] =
    "end)()\n"
    "policy.writes = { thing = { fields = { 'position' } } }\n"
    "local stock = policy.throttle or {}\n"
    "if budget and type(stock) == 'table' then\n"
    "  stock.budget, policy.throttle = budget, stock\n"
    "elseif budget then\n"
    "  function policy.throttle(link) local limits = stock(link); limits.budget = budget; return limits end\n"
    "end\n"
    "return policy\n";

void choose_stock_policy(void) {
  game.policy = &stock[below(&the.dice, TL_COUNT(stock))];
  double budget = ONE_OF(&the.dice, 0, 0, 32000, 32000, 8000, 2000);
  game.budget = budget > 0 ? budget : game.policy->budget;
  trace("%s.lua with a budget of %g, at %g ticks a second", game.policy->name, game.budget, the.tick_rate);

  char name[1024], text[16384];
  snprintf(name, sizeof name, "%s/%s.lua", STOCK_POLICIES, game.policy->name);
  FILE *file = fopen(name, "r");
  if (!file) return fail("call", "cannot read %s", name);
  int size = (int)fread(text, 1, sizeof text, file);
  fclose(file);
  if (!(file = fopen(asked.policy_path, "w"))) return fail("call", "cannot write %s", asked.policy_path);
  fprintf(file, "local budget = %g > 0 and %g\nlocal policy = (function()\n%.*s%s", budget, budget, size, text, ending);
  fclose(file);
}
