/* From a `tls` section of the route table to OpenSSL's objects. */
#pragma once

#include "proxy/net/tls.h"

#include <openssl/ssl.h>

/* A new connection with the context's present certificates. */
MUST_USE SSL *certificates_begin(struct tls_context *context, struct error *error);
