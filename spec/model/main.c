#include <getopt.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "model.h"

enum { HANG_SECONDS = 120 };

world the;
settings asked;
totals counted;

static const char usage[] =
    "Plays seeded games over a faulty network, and checks every client against a model.\n"
    "  --seed N     the first seed; 1 by default\n"
    "  --seeds N    how many; 1 by default\n"
    "  --game G     only the random `worlds`, the `match` under a stock policy, or the predicted `skirmish`\n"
    "  --check C    only the check of that name can fail\n"
    "  --threads N  the host's threads in the second world of each seed\n"
    "  --crowd      enough entities and clients for threads to share them\n"
    "  --turning    parents turn their children\n"
    "  --plant F    plants a fault from faults.c, and stops when a check finds it\n"
    "  --verbose    tells what happens on each tick\n";

static const struct {
  const char *name;
  bool (*run)(uint64_t seed);
} games[] = {{"worlds", run_worlds}, {"match", run_match}, {"skirmish", run_skirmish}};

static bool is_game(const char *name) {
  for (size_t i = 0; i < TL_COUNT(games); i++)
    if (!strcmp(games[i].name, name)) return true;
  return false;
}

static bool passes(uint64_t seed) {
  for (size_t i = 0; i < TL_COUNT(games); i++)
    if ((!asked.only_game || !strcmp(games[i].name, asked.only_game)) && !games[i].run(seed)) return false;
  return true;
}

static bool read_number(const char *text, uint64_t *number) {
  char *end;
  *number = strtoull(text, &end, 10);
  return *text >= '0' && *text <= '9' && !*end;
}

static bool read_options(int count, char **arguments, uint64_t *first, uint64_t *seeds) {
  static const struct option options[] = {{"seed", 1, 0, 's'},    {"seeds", 1, 0, 'n'},
                                          {"threads", 1, 0, 't'}, {"crowd", 0, 0, 'c'},
                                          {"plant", 1, 0, 'p'},   {"verbose", 0, 0, 'v'},
                                          {"game", 1, 0, 'g'},    {"check", 1, 0, 'k'},
                                          {"turning", 0, 0, 'r'}, {0}};
  uint64_t threads = 0;
  bool is_sound = true;
  for (int option; is_sound && (option = getopt_long(count, arguments, "", options, NULL)) != -1;) {
    switch (option) {
      case 's': is_sound = read_number(optarg, first); break;
      case 'n': is_sound = read_number(optarg, seeds); break;
      case 't': is_sound = read_number(optarg, &threads) && threads <= 64; break;
      case 'c': asked.is_crowd = true; break;
      case 'r': asked.turns = true; break;
      case 'v': asked.is_verbose = true; break;
      case 'p': is_sound = is_fault(asked.fault = optarg); break;
      case 'k': asked.only_check = optarg; break;
      case 'g': is_sound = is_game(asked.only_game = optarg); break;
      default: is_sound = false;
    }
  }
  asked.threads = (uint32_t)threads;
  return is_sound && optind == count;
}

int main(int count, char **arguments) {
  uint64_t first = 1, seeds = 1, failures = 0;
  if (!read_options(count, arguments, &first, &seeds)) return fputs(usage, stderr), 2;
  static char path[] = "/tmp/tidelock-model-XXXXXX";
  int file = mkstemp(path);
  if (file < 0) return perror(path), 2;
  close(file);
  asked.policy_path = path;
  prepare_replay(*arguments, count - 1, arguments + 1);
  uint64_t done = 0;
  for (; done < seeds && !(failures && asked.fault); done++) {
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = HANG_SECONDS}, NULL);
    failures += !passes(first + done);
  }
  unlink(path);
  printf("seeds %" PRIu64 ", failures %" PRIu64 ", ticks %" PRIu64 ", states %" PRIu64 ", events %" PRIu64
         ", one_shots %" PRIu64 ", reconnections %" PRIu64 ", reloads %" PRIu64 ", kept %" PRIu64 ", damaged %" PRIu64
         ", compared %" PRIu64 ", peak_bytes %" PRIu64,
         done, failures, counted.ticks, counted.states, counted.events, counted.one_shots, counted.reconnections,
         counted.reloads, counted.kept, counted.damaged, counted.compared, counted.peak_bytes);
  printf(", resumptions %" PRIu64 ", relaunches %" PRIu64, counted.resumptions, counted.relaunches);
  printf(", frames %" PRIu64 ", changes %" PRIu64 ", floods %" PRIu64 ", mounts %" PRIu64 ", inputs %" PRIu64
         ", strides %" PRIu64 ", deaths %" PRIu64,
         counted.frames, counted.changes, counted.floods, counted.mounts, counted.inputs, counted.strides,
         counted.deaths);
  printf(", foreseen %" PRIu64 ", withdrawn %" PRIu64 ", steps %" PRIu64 ", turns %" PRIu64 ", corrections %" PRIu64
         "\n",
         counted.foreseen, counted.withdrawn, counted.steps, counted.turns, counted.corrections);
  return failures != 0;
}
