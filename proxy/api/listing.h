/* Virtual topics as Metadata describes them, from what the broker tells this client of sources. */
#pragma once

#include "proxy/session/exchange.h"

/*
 * Every topic that the client may see: the broker's list, less hidden sources, with the virtual
 * topics. `response` is the broker's answer to a request for all topics.
 */
MUST_USE bool listing_complete(struct exchange *exchange, struct metadata_response *response);

/*
 * Asks about the sources of the named topics, and gives a response that lists those names alone.
 * A name that is no virtual topic's is listed as unknown.
 */
MUST_USE struct metadata_response *listing_of(struct exchange *exchange, struct string_list names,
                                              bool with_operations);

/* Whether a route keeps this real topic out of listings. Takes NULL. */
bool listing_hides(const struct real_topic *real);
