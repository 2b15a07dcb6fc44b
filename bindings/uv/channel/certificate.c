/* The files are polled. A watch would miss a change that is made outside a container or on another machine. */
#include <math.h>

#include "base/error.h"
#include "uv/channel/internal.h"
#include "uv/file.h"

#define POLL_SECONDS 0.1
#define RETRY_SECONDS 5.0

struct tl_certificate {
  tl_tls *tls;
  char *chain, *key;
  uint64_t seen, tried; /* the stamp of the two files at the last poll, and at the last reading */
  double poll_due, retry_due;
};

/* 0 for a path that leads to no regular file. */
static uint64_t stamp_file(const char *path) {
  uv_stat_t status;
  return tl_file_stat(path, &status) || !S_ISREG(status.st_mode) ? 0 : tl_file_stamp(&status);
}

static uint64_t stamp_pair(const tl_certificate *self) {
  return tl_mix(stamp_file(self->chain)) ^ stamp_file(self->key);
}

tl_status tl_certificate_open(const tl_allocator *allocator, const char *chain, const char *private_key,
                              tl_certificate **certificate, tl_error *error) {
  if (!chain || !private_key) return tl_fail(error, TL_INVALID, "TLS needs both a certificate and a private key");
  tl_certificate *self = tl_allocate_from(allocator, sizeof *self);
  if (!self || !(self->chain = tl_copy_string(allocator, chain)) ||
      !(self->key = tl_copy_string(allocator, private_key)))
    return tl_certificate_close(self), tl_fail_memory(error);
  self->seen = self->tried = stamp_pair(self);
  self->retry_due = INFINITY;
  tl_status status = tl_tls_for_server(chain, private_key, &self->tls, error);
  if (status != TL_OK) return tl_certificate_close(self), status;
  *certificate = self;
  return TL_OK;
}

void tl_certificate_close(tl_certificate *self) {
  if (!self) return;
  tl_tls_release(self->tls);
  tl_release_all(self->chain, self->key, self);
}

tl_tls *tl_certificate_tls(const tl_certificate *self) { return self ? self->tls : NULL; }

tl_renewal tl_certificate_reread(tl_certificate *self, double now, tl_error *error) {
  self->seen = self->tried = stamp_pair(self);
  self->retry_due = now + RETRY_SECONDS;
  /* Only regular files are read, as opening a pipe would block the game. */
  const char *absent = !stamp_file(self->chain) ? self->chain : !stamp_file(self->key) ? self->key : NULL;
  if (absent) tl_describe(error, TL_IO, "cannot use %s: it is missing, out of reach or not a regular file", absent);
  tl_tls *tls;
  if (absent || tl_tls_for_server(self->chain, self->key, &tls, error) != TL_OK) return TL_RENEWAL_FAILED;
  tl_tls_release(self->tls);
  self->tls = tls;
  self->retry_due = INFINITY;
  return TL_RENEWAL_DONE;
}

tl_renewal tl_certificate_update(tl_certificate *self, double now, tl_error *error) {
  if (now < self->poll_due) return TL_RENEWAL_NONE;
  self->poll_due = now + POLL_SECONDS;
  uint64_t before = self->seen;
  self->seen = stamp_pair(self);
  /* The two files are written one after the other, so they are read only once both have stopped changing. */
  if (self->seen != before) return TL_RENEWAL_NONE;
  if (self->seen != self->tried) return tl_certificate_reread(self, now, error);
  /* The last failure may not have been the fault of the files, as with no descriptor to spare. It is reported only
   * once. */
  bool has_recovered = now >= self->retry_due && tl_certificate_reread(self, now, error) == TL_RENEWAL_DONE;
  return has_recovered ? TL_RENEWAL_DONE : TL_RENEWAL_NONE;
}
