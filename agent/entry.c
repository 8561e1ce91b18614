#include <jvmti.h>
