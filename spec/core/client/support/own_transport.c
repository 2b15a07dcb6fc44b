/* Scenes for a client from tl_client_open. A real host runs in the same process, and the client's clock is set by
 * hand. The argument names the scene, which prints what the client saw. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "tidelock/tidelock.h"

enum { FRAMES_MAX = 3000 };

typedef struct own_transport {
  tl_host *host;
  tl_client *client;
  tl_client_id attached; /* or 0 for a client with a token */
  tl_id crate;
  uint8_t key[TL_KEY_BYTES], token[TL_TOKEN_BYTES];
  const char *address;
  int socket;
  bool is_cut;
  double time;
} own_transport;

static tl_error error;

static void check(tl_status status) {
  if (status == TL_OK) return;
  fprintf(stderr, "%s\n", error.message);
  exit(EXIT_FAILURE);
}

static double read_clock(void *context) { return ((own_transport *)context)->time; }

static void send_up(void *context, const uint8_t *bytes, size_t size) {
  own_transport *self = context;
  if (self->attached)
    check(tl_host_receive(self->host, self->attached, bytes, size, &error));
  else if (!self->is_cut)
    send(self->socket, bytes, size, 0);
}

static void send_down(void *context, const uint8_t *bytes, size_t size) {
  check(tl_client_receive(((own_transport *)context)->client, bytes, size, &error));
}

static const uint8_t *issue(own_transport *self) {
  tl_token_options options = {.size = sizeof options, .key = self->key, .address = self->address};
  check(tl_token_issue(&options, self->token, &error));
  return self->token;
}

static void renew(void *context, tl_client *client) { check(tl_client_renew(client, issue(context), &error)); }

static void start_host(own_transport *self) {
  tl_schema *schema;
  tl_field_options position = {.size = sizeof position, .type = TL_POSITION};
  check(tl_schema_create(&schema, &error));
  check(tl_schema_add_kind(schema, "crate", &error));
  check(tl_schema_add_field(schema, "crate", "position", &position, &error));
  check(tl_host_create(&(tl_host_options){.size = sizeof(tl_host_options), .schema = schema}, &self->host, &error));
  tl_schema_destroy(schema);
  check(tl_host_spawn(self->host, "crate", &(tl_field_value){"position", tl_vec3(3, 4, 0)}, 1, &self->crate, &error));
}

static void open_with_token(own_transport *self, bool reconnects) {
  check(tl_key_generate(self->key, &error));
  tl_listen_options listening = {.size = sizeof listening, .address = "127.0.0.1:0", .key = self->key};
  check(tl_host_listen(self->host, &listening, &self->address, &error));
  struct sockaddr_in host = {.sin_family = AF_INET,
                             .sin_port = htons((uint16_t)strtol(strchr(self->address, ':') + 1, NULL, 10)),
                             .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  self->socket = socket(AF_INET, SOCK_DGRAM, 0);
  if (self->socket < 0 || connect(self->socket, (struct sockaddr *)&host, sizeof host) != 0) exit(EXIT_FAILURE);
  tl_client_options options = {.size = sizeof options,
                               .token = issue(self),
                               .send = send_up,
                               .context = self,
                               .renew = reconnects ? renew : NULL};
  check(tl_client_open(&options, read_clock, &self->client, &error));
}

static void play_a_frame(own_transport *self) {
  self->time += 1.0 / 60;
  if (self->attached)
    tl_host_tick(self->host);
  else if (!self->is_cut)
    tl_host_run(self->host, 1.0 / 60);
  uint8_t bytes[TL_DATAGRAM_BYTES_MAX];
  for (ssize_t size; !self->attached && (size = recv(self->socket, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;)
    if (!self->is_cut) send_down(self, bytes, (size_t)size);
  tl_client_frame(self->client);
}

static const tl_client_stats *stats(const own_transport *self) { return tl_client_statistics(self->client); }

static void draw_the_crate(own_transport *self) {
  for (int frame = 0; frame < FRAMES_MAX; frame++) {
    play_a_frame(self);
    const tl_state *crate = tl_client_sample(self->client, self->crate);
    if (crate && stats(self)->connection == TL_CONNECTED) return (void)printf("x = %g\n", crate->world_position[0]);
  }
}

/* The host does not run meanwhile, so almost no real time passes. */
static void cut_the_link(own_transport *self) {
  double began = self->time;
  self->is_cut = true;
  for (int frame = 0; frame < FRAMES_MAX && stats(self)->connection == TL_CONNECTED; frame++) play_a_frame(self);
  self->is_cut = false;
  printf("%s after %.0f s\n", stats(self)->reason, self->time - began);
}

static void attach(own_transport *self) {
  tl_client_options options = {.size = sizeof options, .send = send_up, .context = self};
  check(tl_client_open(&options, read_clock, &self->client, &error));
  tl_attach_options attaching = {.size = sizeof attaching, .send = send_down, .context = self};
  check(tl_host_attach(self->host, &attaching, &self->attached, &error));
  draw_the_crate(self);
  check(tl_host_detach(self->host, self->attached, &error));
}

static void time_out(own_transport *self) {
  open_with_token(self, false);
  draw_the_crate(self);
  cut_the_link(self);
}

static void reconnect(own_transport *self) {
  open_with_token(self, true);
  draw_the_crate(self);
  tl_client_id id = stats(self)->id;
  cut_the_link(self);
  draw_the_crate(self);
  printf("%d reconnection, with %s id\n", (int)stats(self)->reconnections, stats(self)->id == id ? "its" : "another");
}

static void take_junk(own_transport *self) {
  static const uint8_t junk[2 * TL_DATAGRAM_BYTES_MAX] = {0x15, 7};
  open_with_token(self, false);
  const size_t sizes[] = {0, 1, 100, sizeof junk};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) send_down(self, junk, sizes[i]);
  printf("%d dropped\n", (int)stats(self)->dropped);
  draw_the_crate(self);
}

static void say_goodbye(own_transport *self) {
  open_with_token(self, false);
  draw_the_crate(self);
  tl_client_destroy(self->client);
  self->client = NULL;
  for (int frame = 0; frame < 120 && tl_host_statistics(self->host)->clients; frame++) tl_host_run(self->host, 0.01);
  printf("%d clients\n", (int)tl_host_statistics(self->host)->clients);
}

static void try_to_open(own_transport *self, tl_client_options options, double (*now)(void *context)) {
  options.size = sizeof options;
  if (tl_client_open(&options, now, &self->client, &error) == TL_INVALID) puts(error.message);
}

static void refuse(own_transport *self) {
  try_to_open(self, (tl_client_options){0}, read_clock);
  try_to_open(self, (tl_client_options){.send = send_up, .transport = TL_TCP}, read_clock);
  try_to_open(self, (tl_client_options){.send = send_up, .renew = renew}, read_clock);
  try_to_open(self, (tl_client_options){.send = send_up, .token = self->token}, read_clock);
  try_to_open(self, (tl_client_options){.send = send_up}, NULL);
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*play)(own_transport *self);
  } scenes[] = {{"attach", attach},  {"time_out", time_out},   {"reconnect", reconnect},
                {"junk", take_junk}, {"goodbye", say_goodbye}, {"refuse", refuse}};
  own_transport self = {0};
  start_host(&self);
  for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++)
    if (!strcmp(argv[1], scenes[i].name)) scenes[i].play(&self);
  tl_client_destroy(self.client);
  tl_host_destroy(self.host);
  return 0;
}
