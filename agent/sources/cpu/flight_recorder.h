/* From JDK 25, JFR has a CPU sampler that needs SIGPROF, and records nothing if it is taken. */
#pragma once

/* Leaves SIGPROF to it from the moment that JFR is in use. Call once, when the JVM is live. */
void flight_recorder_make_way(void);
/* For when sampling stops: leaves SIGPROF to it now, so as not to have to watch for it. */
void flight_recorder_stop_watching(void);
