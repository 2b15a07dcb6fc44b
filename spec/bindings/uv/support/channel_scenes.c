/* Plays a scene between a channel server and its callers on loopback, and prints what each side saw.
   Arguments: scene, then any of ws, cert=FILE, key=FILE, trusted=FILE, bind=HOST, name=HOST, and the scene's own. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../../../support/shortage.h"
#include "uv/channel/channel.h"
#include "uv/file.h"
#include "uv/tcp.h"

enum { BIG = 3 << 20, CROWD = 100, PATIENCE_SECONDS = 20 };

typedef struct side {
  tl_channel *channel, *all[CROWD];
  int opens, messages, pongs, ends;
  bool echoes;
  char log[1 << 14];
} side;

static char **arguments;
static uv_loop_t *loop;
static side host, guest;
static tl_certificate *certificate;
static tl_channel_server *server;
static tl_channel_server_options serving;
static tl_channel_config config = {.message_max = BIG};
static tl_address address;
static uint8_t pattern[BIG];

static const char *option(const char *prefix, const char *otherwise) {
  for (char **at = arguments; *at; at++)
    if (!strncmp(*at, prefix, strlen(prefix))) return *at + strlen(prefix);
  return otherwise;
}

#define NOTE(self, ...) \
  snprintf((self)->log + strlen((self)->log), sizeof(self)->log - strlen((self)->log), __VA_ARGS__)

static void close_host(void) {
  tl_channel_close(host.channel);
  tl_channel_server_close(server);
  host.channel = NULL;
  server = NULL;
}

static void say(side *self, const char *text) { tl_channel_send(self->channel, (const uint8_t *)text, strlen(text)); }

static void after_hook(side *self, const char *hook) {
  if (self != &host || strcmp(option("close_in=", ""), hook) != 0) return;
  if (host.channel) say(&host, "bye");
  close_host();
}

static void *on_opened(void *context, tl_channel *channel, const tl_address *remote) {
  (void)remote;
  side *self = context;
  self->channel = self->all[self->opens++ % CROWD] = channel;
  NOTE(self, " opened");
  if (self == &host && option("greet", NULL)) tl_channel_send(channel, pattern, 5000), tl_channel_flush(channel);
  after_hook(self, "opened");
  if (self != &host || !option("decline", NULL)) return self;
  return self->channel = NULL;
}

static void on_message(void *owner, const uint8_t *bytes, size_t size) {
  side *self = owner;
  self->messages++;
  if (size < 16)
    NOTE(self, " '%.*s'", (int)size, (const char *)bytes);
  else
    NOTE(self, " #%zu%s", size, memcmp(bytes, pattern, size) ? " damaged" : "");
  if (self->echoes) tl_channel_send(self->channel, bytes, size);
  after_hook(self, "message");
}

static void on_pong(void *owner) {
  ((side *)owner)->pongs++;
  NOTE((side *)owner, " pong");
  after_hook(owner, "pong");
}

static void on_closed(void *owner, tl_channel_fault fault, const char *cause) {
  static const char *const names[] = {"UNREACHABLE", "UNTRUSTED", "LOST", "BROKE_LIMIT"};
  side *self = owner;
  self->channel = NULL;
  self->ends++;
  NOTE(self, fault == TL_CHANNEL_LOST ? " %s" : " %s(%s)", names[fault], cause);
  after_hook(self, "closed");
}

static void on_refused(void *context, const tl_address *remote, const char *cause) {
  (void)context, (void)remote;
  host.ends++;
  NOTE(&host, " refused(%s)", cause);
  after_hook(&host, "refused");
}

static bool on_upgrade(void *context, const tl_http_request *request) {
  after_hook(context, "upgrade");
  return strcmp(request->path, "/forbidden") != 0;
}

static void on_request(void *context, const tl_http_request *request, tl_http_exchange *exchange) {
  NOTE(&host, " %s %s", request->method, request->path);
  for (const char *at = request->query; *at; at += strlen(at) + 1) NOTE(&host, " <%s>", at);
  NOTE(&host, " [%s|%s|%s|%d]", request->host, request->origin, request->authorization, request->is_forwarded);
  static const char *const headers[] = {"X-Bad", "a\r\nX-Smuggled: b", "X-Good", "c", NULL};
  tl_http_respond(exchange, 200, "text/plain", headers, pattern, strcmp(request->path, "/big") ? 3 : BIG);
  after_hook(context, "request");
}

static const tl_channel_hooks hooks = {on_opened, on_message, on_closed, on_pong};

static void await(const int *counter, int wanted) {
  for (double end = tl_now() + PATIENCE_SECONDS; *counter < wanted && tl_now() < end;) tl_loop_run(NULL, loop, 0.001);
}

static void check(tl_status status, const tl_error *error) {
  if (status == TL_OK) return;
  printf("error %s\n", error->message);
  close_host();
  tl_loop_destroy(loop);
  exit(0);
}

static void listen_here(void) {
  char text[80];
  tl_error error;
  snprintf(text, sizeof text, "%s:0", option("bind=", "127.0.0.1"));
  check(tl_address_parse(text, &address, &error), &error);
  if (option("cert=", NULL) && !certificate)
    check(tl_certificate_open(NULL, option("cert=", NULL), option("key=", NULL), &certificate, &error), &error);
  serving.certificate = certificate;
  check(tl_channel_listen(loop, &address, &serving, &server, &error), &error);
}

static void dial(void) {
  char text[80];
  tl_error error;
  snprintf(text, sizeof text, "%s:%u%s", option("name=", option("bind=", "127.0.0.1")), address.port,
           option("path=", ""));
  tl_channel_dial_options options = {config, text,          option("cert=", NULL), option("trusted=", NULL),
                                     &guest, .hooks = hooks};
  check(tl_channel_dial(loop, &options, &guest.channel, &error), &error);
}

static void join(void) {
  listen_here();
  dial();
  await(&guest.opens, 1);
  await(&host.opens, 1);
}

/* Returns the host's own loop. */
static uv_loop_t *join_apart(void) {
  uv_loop_t *guests = loop, *hosts = loop = tl_loop_create(NULL);
  listen_here();
  loop = guests;
  dial();
  for (double end = tl_now() + PATIENCE_SECONDS; !(guest.opens && host.opens) && tl_now() < end;)
    tl_loop_run(NULL, hosts, 0), tl_loop_run(NULL, guests, 0.001);
  return hosts;
}

static void echo(void) {
  static const size_t sizes[] = {0, 125, 126, 65535, 65536, 65537, BIG, 3};
  host.echoes = true;
  join();
  for (int i = 0; i < 8; i++) tl_channel_send(guest.channel, pattern, sizes[i]);
  tl_channel_flush(guest.channel);
  await(&guest.messages, 8);
  tl_channel_ping(host.channel);
  tl_channel_ping(guest.channel);
  await(&host.pongs, config.framing == TL_FRAMING_WEBSOCKET);
  await(&guest.pongs, config.framing == TL_FRAMING_WEBSOCKET);
  tl_channel_send(guest.channel, pattern, BIG);
  NOTE(&guest, " backlog=%d", tl_channel_backlog(guest.channel) >= BIG);
}

/* The guest speaks, pings and leaves, as far as the host lets it. */
static void visit(void) {
  listen_here();
  dial();
  for (double end = tl_now() + PATIENCE_SECONDS; !guest.opens && !guest.ends && tl_now() < end;)
    tl_loop_run(NULL, loop, 0.001);
  if (guest.channel) say(&guest, "a"), say(&guest, "b"), tl_channel_flush(guest.channel);
  if (host.channel && option("close_in=pong", NULL)) tl_channel_ping(host.channel);
  if (!option("leave", NULL)) return await(&guest.ends, 1);
  tl_channel_close(guest.channel);
  guest.channel = NULL;
  await(&host.ends, 1);
}

/* The host, on a loop of its own, is gone before the guest looks; it left input unread, and the guest writes on. */
static void goodbye(void) {
  uv_loop_t *hosts = join_apart();
  say(&guest, "unread"), tl_channel_flush(guest.channel);
  tl_channel_send(host.channel, pattern, 40000);
  say(&host, "bye");
  close_host();
  tl_loop_destroy(hosts);
  for (int i = 0; i < 4; i++) say(&guest, "late"), tl_channel_flush(guest.channel);
  await(&guest.ends, 1);
}

/* The guest's loop is not run, so it reads nothing. */
static void stall(void) {
  serving.config.write_timeout = 0.2;
  uv_loop_t *guests = loop, *hosts = join_apart();
  tl_channel_send(host.channel, pattern, BIG);
  tl_channel_flush(host.channel);
  NOTE(&host, " backlog=%d", tl_channel_backlog(host.channel) > BIG / 2);
  loop = hosts;
  await(&host.ends, 1);
  close_host();
  tl_loop_destroy(hosts);
  loop = guests;
}

static void too_large(void) {
  serving.config.message_max = 100;
  join();
  tl_channel_send(guest.channel, pattern, 100);
  tl_channel_send(guest.channel, pattern, 101);
  tl_channel_flush(guest.channel);
  await(&guest.ends, 1);
}

/* Three callers in turn, where there is room for two; then one more, once the second is settled or gone. */
static void limit(void) {
  bool counts_addresses = option("addresses", NULL);
  *(counts_addresses ? &serving.per_address_max : &serving.handshakes_max) = 2;
  listen_here();
  for (int i = 1; i <= 2; i++) dial(), await(&guest.opens, i), await(&host.opens, i);
  dial();
  await(&guest.ends, 1);
  await(&host.opens, counts_addresses ? 2 : 3);
  (counts_addresses ? tl_channel_close : tl_channel_settle)(host.all[1]);
  dial();
  await(&host.opens, counts_addresses ? 3 : 4);
  for (int i = 0; i < host.opens; i++)
    if (i != counts_addresses) tl_channel_close(host.all[i]);
  host.channel = NULL;
  await(&guest.ends, 4);
}

static void crowd(void) {
  serving.per_address_max = 1;
  serving.exempts_loopback = true;
  listen_here();
  for (int i = 0; i < CROWD; i++) dial();
  await(&guest.opens, CROWD);
  await(&host.opens, CROWD);
  for (int i = 0; i < CROWD; i++) host.channel = host.all[i], say(&host, "bye"), tl_channel_close(host.channel);
  host.channel = NULL;
  await(&guest.ends, CROWD);
}

static void nobody(void) {
  listen_here();
  close_host();
  dial();
  await(&guest.ends, 1);
}

/* Leaves after each number of turns, so at each stage of connecting. */
static void abandon(void) {
  listen_here();
  for (int turns = 0; turns < 8; turns++) {
    dial();
    for (int turn = 0; turn < turns; turn++) tl_loop_run(NULL, loop, 0);
    tl_channel_close(guest.channel);
  }
  for (int turn = 0; turn < 50; turn++) tl_loop_run(NULL, loop, 0);
  await(&host.ends, host.opens);
  dial();
}

/* The guest's socket ends without a word from TLS or WebSocket. */
static void vanish(void) {
  join();
  for (int descriptor = 3; descriptor < 256; descriptor++) {
    struct sockaddr_in remote = {0};
    if (!getpeername(descriptor, (struct sockaddr *)&remote, &(socklen_t){sizeof remote}) &&
        remote.sin_family == AF_INET && ntohs(remote.sin_port) == address.port)
      shutdown(descriptor, SHUT_RDWR);
  }
  await(&host.ends, 1);
  await(&guest.ends, 1);
}

/* Serves until another program's output ends. The command finds the port in PORT. */
static void serve(void) {
  listen_here();
  char command[1024];
  snprintf(command, sizeof command, "PORT=%u; %s", address.port, option("command=", ""));
  FILE *output = popen(command, "r");
  if (!output) return;
  for (double end = tl_now() + PATIENCE_SECONDS; !tl_tcp_events(fileno(output)) && tl_now() < end;)
    tl_loop_run(NULL, loop, 0.001);
  close_host();
  tl_loop_run(NULL, loop, 0);
  pclose(output);
}

static int count_turns(double seconds) {
  int turns = 0;
  for (double end = tl_now() + seconds; tl_now() < end; turns++) uv_run(loop, UV_RUN_ONCE);
  return turns;
}

static void on_starved(void *context, const char *cause) { NOTE((side *)context, " starved(%.39s)", cause); }

static void exhausted(void) {
  serving.cannot_accept = on_starved;
  listen_here();
  int caller = tl_tcp_dial(&address);
  shortage taken = begin_shortage();
  int turns = count_turns(0.25);
  end_shortage(&taken);
  NOTE(&host, " spun=%d", turns > 20);
  await(&host.opens, 1);
  close(caller);
}

/* Stands in for a limit on open files that only root could set. A sanitizer calls it before it can check anything. */
static long claimed_limit;
long real_sysconf(int name) __asm__("__sysconf");
__attribute__((visibility("default"), no_sanitize("address", "thread", "undefined"))) long sysconf(int name) {
  return name == _SC_OPEN_MAX && claimed_limit ? claimed_limit : real_sysconf(name);
}

static long peak_kilobytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

/* A visit on descriptors past 2,560. */
static void vast(void) {
  enum { TAKEN = 2600 };
  long before = peak_kilobytes();
  claimed_limit = strtol(option("limit=", "0"), NULL, 10);
  if (tl_open_files_allow(TAKEN + 100) < TAKEN + 100) return (void)NOTE(&host, " too few");
  for (int descriptor = 0; descriptor >= 0 && descriptor < TAKEN;) descriptor = dup(STDOUT_FILENO);
  visit();
  NOTE(&host, " swollen=%d", peak_kilobytes() - before > 50 << 10);
}

/* A bare socket sends standard input, `step` bytes a turn, and copies what it gets to the file `reply`.
   After the first `upgrade` bytes it waits for the WebSocket to open, as a client must. */
static void raw(void) {
  static uint8_t bytes[1 << 20], reply[1 << 16];
  size_t size = fread(bytes, 1, sizeof bytes, stdin), step = strtoul(option("step=", "1000000"), NULL, 10), at = 0;
  size_t upgrade = strtoul(option("upgrade=", "0"), NULL, 10);
  double pause = strtod(option("pause=", "0"), NULL);
  int wanted = (int)strtol(option("messages=", "1000"), NULL, 10);
  FILE *file = fopen(option("reply=", "/dev/null"), "wb");
  serving.config.read_timeout = strtod(option("timeout=", "0"), NULL);
  listen_here();
  int caller = tl_tcp_dial(&address);
  for (double end = tl_now() + PATIENCE_SECONDS; file && host.messages < wanted && tl_now() < end;) {
    size_t piece = at < upgrade && upgrade - at < step ? upgrade - at : step;
    if (upgrade && at == upgrade && !host.opens) piece = 0;
    if (at < upgrade && option("timeout=", NULL)) piece = upgrade - at;
    ssize_t sent = tl_tcp_send(caller, bytes + at, size - at < piece ? size - at : piece);
    if (sent > 0) at += (size_t)sent;
    tl_loop_run(NULL, loop, pause);
    ssize_t got = recv(caller, reply, sizeof reply, 0);
    if (got > 0) fwrite(reply, 1, (size_t)got, file);
    if (!got || (got < 0 && !tl_tcp_would_block())) break;
  }
  if (file) fclose(file);
  close(caller);
}

int main(int count, char **given) {
  static const struct {
    const char *name;
    void (*play)(void);
  } scenes[] = {
      {"echo", echo},   {"visit", visit},   {"goodbye", goodbye}, {"stall", stall},     {"too_large", too_large},
      {"limit", limit}, {"crowd", crowd},   {"nobody", nobody},   {"abandon", abandon}, {"exhausted", exhausted},
      {"raw", raw},     {"vanish", vanish}, {"serve", serve},     {"vast", vast}};
  if (count < 2) return 2;
  arguments = given + 2;
  signal(SIGPIPE, SIG_DFL);
  for (size_t i = 0; i < BIG; i++) pattern[i] = (uint8_t)('a' + i % 23);
  config.framing = option("ws", NULL) ? TL_FRAMING_WEBSOCKET : TL_FRAMING_LENGTH;
  serving = (tl_channel_server_options){config, .context = &host, .hooks = hooks, on_refused, on_upgrade, on_request};
  loop = tl_loop_create(NULL);
  for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
    if (!strcmp(given[1], scenes[i].name)) scenes[i].play();
  tl_channel_close(guest.channel);
  close_host();
  uv_run(loop, UV_RUN_NOWAIT);
  bool is_busy = uv_loop_alive(loop) && !loop->active_reqs.count;
  tl_loop_destroy(loop);
  tl_certificate_close(certificate);
  printf("host%s\nguest%s\n", host.log, guest.log);
  return is_busy || signal(SIGPIPE, SIG_DFL) != SIG_DFL;
}
