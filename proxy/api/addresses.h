/* Replaces brokers' addresses with the proxy's. One that is missed sends a client around us. */
#pragma once

#include "proxy/session/exchange.h"

/* May refresh the exchange's snapshot, so that a new broker's port is open before it is named. */
void advertise_brokers(struct exchange *exchange, struct broker_address_list *brokers);

/* For the tags of a Fetch or Produce response, which name new leaders. */
bool names_new_leaders(struct slice tags);
MUST_USE bool advertise_new_leaders(struct exchange *exchange, struct slice *tags);
