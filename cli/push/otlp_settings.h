/* OpenTelemetry's standard variables for an exporter. */
#pragma once

#include "cli/push/server.h"

/* Fills in the protocol, the headers and the like, and whichever of the URL, the certificate
 * authorities and the timeout the command line has left out. No error quotes a header or a URL. */
bool otlp_read_settings(struct server_settings *settings, struct error *error);
