/* A server's certificate and private key, read again when their files change. */
#pragma once

#include "base/memory.h"
#include "tidelock/types.h"

typedef struct tl_certificate tl_certificate;

typedef enum tl_renewal {
  TL_RENEWAL_NONE,  /* nothing to report */
  TL_RENEWAL_DONE,  /* connections from now on get the new pair */
  TL_RENEWAL_FAILED /* the old pair stays, and the files will be tried again */
} tl_renewal;

/* `chain` and `private_key` are the paths of PEM files. */
tl_status tl_certificate_open(const tl_allocator *allocator, const char *chain, const char *private_key,
                              tl_certificate **certificate, tl_error *error);

/* The servers that use it must be closed first. NULL is allowed. */
void tl_certificate_close(tl_certificate *certificate);

/* Call it often: it looks at the files ten times a second. */
tl_renewal tl_certificate_update(tl_certificate *certificate, double now, tl_error *error);

/* Reads the files, changed or not. */
tl_renewal tl_certificate_reread(tl_certificate *certificate, double now, tl_error *error);
