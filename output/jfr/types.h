/* The types that a JFR file of ours declares. types.c has their fields. Not signal-safe. */
#pragma once

#include "support/buffer.h"

enum jfr_type {
    JFR_METADATA_RECORD,
    JFR_CONSTANTS_RECORD,

    JFR_BOOLEAN,
    JFR_BYTE,
    JFR_CHAR,
    JFR_SHORT,
    JFR_INT,
    JFR_LONG,
    JFR_FLOAT,
    JFR_DOUBLE,
    JFR_STRING,
    JFR_THREAD,
    JFR_CLASS,
    JFR_CLASS_LOADER,
    JFR_PACKAGE,
    JFR_METHOD,
    JFR_SYMBOL,
    JFR_STACK_TRACE,
    JFR_STACK_FRAME,
    JFR_FRAME_TYPE,
    JFR_THREAD_STATE,

    JFR_FIRST_ANNOTATION,
    JFR_LABEL = JFR_FIRST_ANNOTATION,
    JFR_CATEGORY,
    JFR_CONTENT_TYPE,
    JFR_TIMESTAMP,
    JFR_TIMESPAN,
    JFR_DATA_AMOUNT,
    JFR_MEMORY_ADDRESS,

    JFR_FIRST_EVENT,
    JFR_EXECUTION_SAMPLE = JFR_FIRST_EVENT,
    JFR_WALL_CLOCK_SAMPLE,
    JFR_ALLOCATION_SAMPLE,
    JFR_LIVE_OBJECT,
    JFR_MALLOC,
    JFR_MONITOR_ENTER,
    JFR_THREAD_PARK,
    JFR_OTHER_SAMPLE,
    JFR_GC_PAUSE,
    JFR_VM_OPERATION,
    JFR_REQUEST,
    JFR_REQUEST_COUNT,
    JFR_PROCESS_READING,
    JFR_PROPERTY,
    JFR_ACTIVE_SETTING,
    JFR_TYPE_COUNT
};

/* The record that describes them all. It is the same in every chunk, as Mission Control takes an
 * event whose fields change for another. */
void jfr_append_metadata(struct buffer *out);
