/* libuv handles that can be let go at any moment: each frees itself once the loop has closed it. */
#pragma once

#include <uv.h>

#include "link/netcode/netcode.h"

static inline double tl_now(void) { return (double)uv_hrtime() / 1e9; }

/* A loop of one's own. Destroying it finishes closing the handles that were let go. */
uv_loop_t *tl_loop_create(void);
void tl_loop_destroy(uv_loop_t *loop);
void tl_loop_run(uv_loop_t *loop, double seconds);

/* For a handle at the start of a malloc'd block. NULL is allowed. */
void tl_handle_close(void *handle);

uv_timer_t *tl_timer_create(uv_loop_t *loop, void *data);

/* Fires once, no sooner than `deadline` on tl_now's clock less a millisecond, and never in this turn of the loop. */
void tl_timer_arm(uv_timer_t *timer, uv_timer_cb fire, double deadline);

/* udp.c */
typedef struct tl_socket tl_socket;
typedef void tl_receive_datagram(void *context, const tl_address *from, const uint8_t *bytes, size_t size);

tl_status tl_address_parse(const char *text, tl_address *address, tl_error *error);
void tl_address_format(const tl_address *address, char text[TL_ADDRESS_TEXT_MAX]);

/* `address` gets the port that was bound. */
tl_status tl_socket_open(uv_loop_t *loop, tl_address *address, tl_receive_datagram *receive, void *context,
                         tl_socket **socket, tl_error *error);

/* What the system has no room for is lost, like any datagram. */
void tl_socket_send(tl_socket *socket, const tl_address *to, const uint8_t *bytes, size_t size);

/* Does nothing unless `to` is a broadcast address. */
void tl_socket_allow_broadcast_to(tl_socket *socket, const tl_address *to);

/* watch.c: calls `changed` once a burst of writes to the files has ended. They need not exist yet, nor their folders.
   The paths are copied, and `changed` may close the watch. */
typedef struct tl_watch tl_watch;
tl_status tl_watch_open(uv_loop_t *loop, const char *const *paths, size_t count, void (*changed)(void *context),
                        void *context, tl_watch **watch, tl_error *error);
void tl_watch_close(tl_watch *watch);
