/* Who was profiled, as OpenTelemetry's semantic conventions say it. Not signal-safe. */
#pragma once

#include "output/metadata.h"

/* Appends a Resource's fields. The service and tags of `overrides` come first, then those of
 * `metadata`, and a tag replaces any attribute of its name. */
void otlp_append_resource(struct buffer *out, const struct metadata *metadata,
                          const struct metadata *overrides);

/* Append a KeyValue as `field`, or the fields of an AnyValue. Any bytes will do as text. */
void otlp_append_number_pair(struct buffer *out, unsigned field, const char *key, uint64_t number);
void otlp_append_text_value(struct buffer *out, const char *text, size_t size);
void otlp_append_number_value(struct buffer *out, uint64_t number);

/* Sets the service and tags of `overrides` from OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES.
 * After an error it has none of the latter. */
bool otlp_read_environment(struct metadata *overrides, struct error *error);

/* Calls `take` for each item of a variable's `key=value,key=value`, trimmed and percent-decoded.
 * False if the list is malformed, or `take` was. */
bool otlp_parse_pairs(const char *list,
                      bool (*take)(void *context, const char *key, const char *value),
                      void *context);
