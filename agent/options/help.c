#include "agent/options/options.h"

#include <string.h>

enum {
    NAME_WIDTH = 16
};

const char *options_version(void) {
    return "sampler " SAMPLER_VERSION "\n";
}

static const char before_events[] =
    "Usage: java -agentpath:/path/to/libsampler.so[=OPTION,OPTION=VALUE,...] ...\n"
    "\n"
    "With no options, samples CPU time and writes sampler-<pid>.collapsed.gz on exit.\n"
    "\n"
    "Output\n"
    "  file=PATH        One profile: .collapsed, .folded or .txt, each with an\n"
    "                   optional .gz; .html; .pb.gz; or .samples, .jfr or .otlp,\n"
    "                   which keep every sample. In PATH, %p is the pid, %t the UTC\n"
    "                   start, %h the host, %e the event, %n{MAX} a counter and\n"
    "                   %{NAME} a variable\n"
    "  jfr              Write JFR, by default to sampler-<pid>.jfr\n"
    "  dir=PATH         Profile continuously: each window's samples and sums\n"
    "  loop=TIME        The length of a window (60s with dir)\n"
    "  maxsize=SIZE     Delete the oldest windows in dir beyond this size (1g)\n"
    "  maxage=TIME      Delete windows in dir that are older than this (7d)\n"
    "  times=false      With dir, write only the sums, and no .samples file\n"
    "  timeout=TIME     Stop and write after this long\n"
    "  service=NAME     Recorded with each profile\n"
    "  tag=KEY:VALUE    Recorded with each profile; may be repeated\n"
    "\n"
    "Events\n"
    "  interval=TIME    CPU time between samples (10ms)\n";

static const char after_events[] =
    "  event=NAME       Take this event in place of cpu; may be repeated\n"
    "  Pauses need no option: an output that keeps every sample has them.\n"
    "\n"
    "Stacks\n"
    "  cstack=MODE      Native frames: mixed (default), vmx (thread start too) or no\n"
    "  jstackdepth=N    The most frames in a stack (2048)\n"
    "  include=GLOB     Keep only stacks with a matching frame; may be repeated\n"
    "  exclude=GLOB     Drop stacks with a matching frame; may be repeated\n"
    "  threads          Put the thread at the root: [main tid=123]\n"
    "  ann              Mark compiled _[j], C1 _[1], inlined _[i], interpreted _[0]\n"
    "  lines            Add line numbers: Thread.run:840\n"
    "  sig              Add method signatures\n"
    "  dot              Write java.lang.Thread, not java/lang/Thread\n"
    "  simple           Leave out packages\n"
    "  lib              Add the library to native frames: libc.so.6`read\n"
    "  raw              Keep the counters and addresses in generated class names\n"
    "  nohidden         Drop the frames that Java's own stack traces hide\n"
    "\n"
    "The agent\n"
    "  backend=NAME     Stack walker: auto (default), hotspot, async, portable, openj9\n"
    "  memlimit=SIZE    The most memory to use (64m)\n"
    "  cpulimit=N%      Sample less often above this share of the CPU (10%)\n"
    "  signal=N         The signal for the timers (SIGPROF, unless it is taken)\n"
    "  log=PATH         Append messages to a file, not to standard error\n"
    "  loglevel=LEVEL   debug, info, warn (default), error or none\n"
    "  strict           Do not let the JVM start if profiling cannot\n"
    "  standby          Do not profile until the sampler command or the Java API asks\n"
    "  nocontrol        Do not listen for the sampler command\n"
    "  stop, status     With jcmd's JVMTI.agent_load: stop profiling; log its health\n"
    "  help, version    Print this text, or the version\n"
    "\n"
    "TIME is like 500us, 10ms, 30s, 5min, 1h30m or 7d. SIZE is like 512k, 64m or 1g.\n";

void options_help(event_table *events, struct buffer *text) {
    static const char *const values[] = {
        [RATE_NONE] = "", [RATE_TIME] = "[=TIME]", [RATE_SIZE] = "[=SIZE]", [RATE_COUNT] = "[=N]"};
    buffer_append_text(text, before_events);
    const struct event_type *type;
    for (unsigned event = 0; (type = events(event)); event++) {
        if (type->selection != SELECT_ON_REQUEST)
            continue;
        const char *value = values[type->rate_kind];
        int gap = NAME_WIDTH - (int)(strlen(type->name) + strlen(value));
        buffer_printf(text, "  %s%s%s%*s %s\n", type->name, value, gap < 0 ? "\n" : "",
                      gap < 0 ? NAME_WIDTH + 2 : gap, "", type->help);
    }
    buffer_append_text(text, after_events);
}
